//! Runs a pipeline on one function, from canonical text to canonical text.

use std::cell::Cell;

use bytes::Bytes;
use phid_ir::{Error, Facts, Function, Printed};

use crate::analysis::flow::Flow;
use crate::context::Context;
use crate::cost::Target;
use crate::remarks::{self, Remark};
use crate::transform::Run;
use crate::{PASSES, Pipeline};

/// The analyses that can be kept between runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Analysis {
    /// Fixed by the shape of a graph, whatever function it came from.
    Dominators,
    /// Fixed by the function being optimised, and by what has been done to it.
    UnsafeSets,
}

pub trait AnalysisCache {
    /// The stored form of an analysis, which `fixed_by` determines as [`Analysis`] describes.
    fn get_or_compute(
        &self,
        analysis: Analysis,
        fixed_by: &[u8],
        compute: &dyn Fn() -> Vec<u8>,
    ) -> Bytes;
}

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub pipeline: &'a Pipeline,
    pub target: Target,
    /// Whether to collect remarks. The code is the same either way.
    pub explain: bool,
    /// Whether to verify after every pass, and panic if that fails. Input is always verified.
    pub verify_each: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// `None` if the function stays as it is.
    pub printed: Option<Printed>,
    /// By index into [`PASSES`].
    pub rewrites: [u32; PASSES.len()],
    /// No pass ran: the function asks for that, or [is immovable](Function::is_immovable).
    pub is_optnone: bool,
    pub remarks: Vec<Remark>,
}

/// Optimises the function whose [`Canonical::bytes`](phid_ir::Canonical::bytes) are given.
/// `stage` is kept at the name of the work in hand, for the caller to report after a panic.
pub fn optimize_function(
    canonical: &[u8],
    settings: &Settings,
    cache: Option<&dyn AnalysisCache>,
    stage: &Cell<&'static str>,
) -> Result<Outcome, Error> {
    optimize_keeping(canonical, settings, cache, stage).map(|(outcome, _)| outcome)
}

/// Also gives the function as the passes left it, in which values still have the input's numbers.
pub(crate) fn optimize_keeping(
    canonical: &[u8],
    settings: &Settings,
    cache: Option<&dyn AnalysisCache>,
    stage: &Cell<&'static str>,
) -> Result<(Outcome, Function), Error> {
    stage.set("parser");
    let mut function = Function::parse(canonical)?;
    stage.set("verifier");
    let flow = Flow::of(&function);
    if let Some(cache) = cache {
        flow.load_dominators(cache);
    }
    phid_ir::verify(&function, |above, below| flow.dominates(above, below))?;

    let is_optnone = function.facts().contains(Facts::OPTNONE) || function.is_immovable();
    let mut outcome = Outcome { is_optnone, ..Outcome::default() };
    if !outcome.is_optnone {
        function.align_phis();
        let mut context = Context::new(&mut function, flow, cache);
        context.remarks = settings.explain.then(Vec::new);
        settings.pipeline.drive(|pass| {
            stage.set(PASSES[pass].name);
            run_pass(pass, &mut function, &mut context, settings)
        });
        outcome.rewrites = context.rewrites;
        outcome.remarks = remarks::drop_stale(&function, context.remarks.unwrap_or_default());
    }
    stage.set("printer");
    if function.has_use_lists() || outcome.rewrites.iter().any(|&count| count > 0) {
        outcome.printed = Some(function.print()?);
    }
    Ok((outcome, function))
}

fn run_pass(
    index: usize,
    function: &mut Function,
    context: &mut Context,
    settings: &Settings,
) -> bool {
    let pass = &PASSES[index];
    let before = context.rewrites[index];
    context.pass = index;
    match pass.run {
        Run::Portable(run) => run(function, context),
        Run::ForTarget(run) => {
            run(function, context, settings.target);
            context.history.extend_from_slice(settings.target.name().as_bytes());
        }
    }
    context.history.push(index as u8);
    if context.rewrites[index] == before {
        return false;
    }
    let flow = context.flow(function);
    if settings.verify_each
        && let Err(error) = phid_ir::verify(function, |above, below| flow.dominates(above, below))
    {
        let body = function.print().unwrap_or_default().body;
        panic!("{} left invalid IR: {error}\n{}", pass.name, String::from_utf8_lossy(&body));
    }
    true
}
