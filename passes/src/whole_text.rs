//! The plain way to optimise a module: one thread, no cache, and a check after every pass.

use std::cell::Cell;

use phid_ir::{Canonical, Error, ErrorKind, Module, MovedLabels, Splicer};

use crate::cost::Target;
use crate::{Outcome, PASSES, Pipeline, Settings, optimize_function};

pub struct Optimized {
    pub text: Vec<u8>,
    /// For every pass, by name.
    pub rewrites: Vec<(&'static str, u64)>,
    /// Functions left as they were because of an unknown instruction.
    pub skipped: usize,
}

/// The target that was asked for, else the module's, else the host.
pub fn choose_target(requested: Option<Target>, module: &Module) -> Target {
    requested.or_else(|| module.triple().map(Target::for_module)).unwrap_or_else(Target::host)
}

/// Gives what the daemon gives, and so serves tests as its reference.
pub fn optimize_text(
    text: &[u8],
    pipeline: &Pipeline,
    target: Option<Target>,
) -> Result<Optimized, Error> {
    let module = Module::index(text)?;
    let settings = Settings {
        pipeline,
        target: choose_target(target, &module),
        explain: false,
        verify_each: true,
    };
    let mut rewrites: Vec<_> = PASSES.iter().map(|pass| (pass.name, 0)).collect();
    let (mut labels, mut changed, mut skipped) = (MovedLabels::default(), Vec::new(), 0);
    for function in 0..module.function_count() {
        let mut canonical = Canonical::default();
        canonical.load(&module, function)?;
        let outcome = match optimize_function(canonical.bytes(), &settings, None, &Cell::default())
        {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                skipped += 1;
                Outcome::default()
            }
            outcome => outcome.map_err(|error| canonical.locate(&module, &error))?,
        };
        rewrites
            .iter_mut()
            .zip(outcome.rewrites)
            .for_each(|(total, count)| total.1 += u64::from(count));
        if let Some(printed) = outcome.printed {
            labels.add(function, &printed.moved_labels);
            changed.push((canonical, printed));
        }
    }
    let (mut splicer, mut pieces) = (Splicer::new(&module, &labels), Vec::new());
    for (canonical, printed) in &changed {
        splicer.apply(canonical.patch(&module, &printed.body, &labels), &mut pieces);
    }
    splicer.finish(changed.iter().any(|(_, printed)| printed.calls_debug_value), &mut pieces);
    Ok(Optimized { text: pieces.concat(), rewrites, skipped })
}
