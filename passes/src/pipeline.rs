//! The table of passes, and the order in which they run.

use std::fmt;

use phid_ir::Function;

use crate::context::Context;
use crate::transform::*;

pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    stage: Stage,
    pub(crate) reads_target: bool,
    pub(crate) run: fn(&mut Function, &mut Context),
}

/// Where a pass stands in the default pipeline.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    First,
    /// Repeated, with the others of this stage, until none of them changes anything.
    Repeated,
    Last,
}

const fn pass(
    name: &'static str,
    summary: &'static str,
    stage: Stage,
    run: fn(&mut Function, &mut Context),
) -> Pass {
    Pass { name, summary, stage, reads_target: false, run }
}

/// In the order of the default pipeline.
pub const PASSES: &[Pass] = &[
    // Front-end output has hardly any PHIs before this.
    pass("mem2reg", "Turn stack slots into values and PHIs", Stage::First, mem2reg::run),
    // The two clean-ups come first, since every other pass is stopped by a needless PHI.
    pass(
        "phi-cycles",
        "Remove webs of PHIs that carry one value, or that nothing reads",
        Stage::Repeated,
        phi_cycles::run,
    ),
    pass("phi-cse", "Merge PHIs that always hold the same value", Stage::Repeated, phi_cse::run),
    pass(
        "phi-aggregates",
        "Sink extractvalue and insertvalue below PHIs; reuse rebuilt aggregates",
        Stage::Repeated,
        phi_aggregates::run,
    ),
    // After `phi-aggregates`, which shows that a pad resumes the very value that it caught.
    pass(
        "invoke-to-call",
        "Turn invokes that need no landing pad into calls",
        Stage::Repeated,
        invoke_to_call::run,
    ),
    // Before `fold-phi`, which cannot see through a freeze.
    pass(
        "freeze-phi",
        "Move a freeze to the one PHI input that needs it",
        Stage::Repeated,
        freeze_phi::run,
    ),
    pass(
        "fold-phi",
        "Move an operation into a PHI's inputs, where it folds",
        Stage::Repeated,
        fold_phi::run,
    ),
    pass(
        "jump-threading",
        "Lead an edge straight to the branch target that it decides",
        Stage::Repeated,
        jump_threading::run,
    ),
    // After threading, which would have to copy the merged store.
    pass(
        "merge-stores",
        "Merge the stores that end two arms into one store of a PHI",
        Stage::Repeated,
        merge_stores::run,
    ),
    // Last and once: it trades size for speed, and would hide constants from the others.
    Pass {
        reads_target: true,
        ..pass(
            "spec-phis",
            "Copy a PHI's users into its predecessors, where constants become immediates",
            Stage::Last,
            spec_phis::run,
        )
    },
];

/// Real code settles within a few rounds. The limit keeps the time for any input linear.
const MOST_ROUNDS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pipeline(Vec<Step>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Default,
    Pass(usize),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("unknown pass {name:?}; the passes are default, {}", PASSES.iter().map(|pass| pass.name).collect::<Vec<_>>().join(", "))]
pub struct UnknownPass {
    name: String,
}

impl Default for Pipeline {
    fn default() -> Self {
        Self(vec![Step::Default])
    }
}

impl Pipeline {
    /// Reads names with commas between them, which `opt`'s `function(...)` may enclose.
    pub fn parse(list: &str) -> Result<Self, UnknownPass> {
        let list = list.trim();
        let list = list
            .strip_prefix("function(")
            .and_then(|inner| inner.strip_suffix(')'))
            .unwrap_or(list);
        let step = |name: &str| match PASSES.iter().position(|pass| pass.name == name) {
            Some(index) => Ok(Step::Pass(index)),
            None if name == "default" => Ok(Step::Default),
            None => Err(UnknownPass { name: name.to_owned() }),
        };
        list.split(',').map(str::trim).map(step).collect::<Result<_, _>>().map(Self)
    }

    /// Whether the result can depend on the target.
    pub fn reads_target(&self) -> bool {
        self.0.iter().any(|step| match *step {
            Step::Default => true,
            Step::Pass(index) => PASSES[index].reads_target,
        })
    }

    /// Calls `run` with the index of each pass in turn; it says whether the pass changed anything.
    pub(crate) fn drive(&self, mut run: impl FnMut(usize) -> bool) {
        let of = |stage| (0..PASSES.len()).filter(move |&index| PASSES[index].stage == stage);
        for &step in &self.0 {
            let Step::Pass(index) = step else {
                of(Stage::First).for_each(|index| _ = run(index));
                // A pass leaves nothing for itself to do, so it is settled by its own change.
                let count = of(Stage::Repeated).count();
                let mut settled = 0;
                for index in of(Stage::Repeated).cycle().take(count * MOST_ROUNDS) {
                    settled = if run(index) { 1 } else { settled + 1 };
                    if settled == count {
                        break;
                    }
                }
                of(Stage::Last).for_each(|index| _ = run(index));
                continue;
            };
            run(index);
        }
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |step: &Step| match *step {
            Step::Default => "default",
            Step::Pass(index) => PASSES[index].name,
        };
        f.write_str(&self.0.iter().map(name).collect::<Vec<_>>().join(","))
    }
}
