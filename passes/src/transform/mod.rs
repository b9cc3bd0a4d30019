//! The passes, and their table. Each is one function.
//!
//! A pass finds no unreachable blocks, counts every change with [`Context::fired`], and leaves
//! nothing for a second run of itself to do.

mod fold_phi;
mod freeze_phi;
mod invoke_to_call;
mod jump_threading;
mod mem2reg;
mod merge_stores;
mod phi_aggregates;
mod phi_cse;
mod phi_cycles;
mod spec_phis;

use phid_ir::Function;

use crate::context::Context;
use crate::cost::Target;

pub struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub(crate) stage: Stage,
    pub(crate) run: Run,
}

/// Where a pass stands in the default pipeline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    First,
    /// Repeated, with the others of this stage, until none of them changes anything.
    Repeated,
    Last,
}

#[derive(Clone, Copy)]
pub(crate) enum Run {
    /// It cannot see the target, so all targets share its cached results.
    Portable(fn(&mut Function, &mut Context)),
    ForTarget(fn(&mut Function, &mut Context, Target)),
}

/// In the order of the default pipeline.
pub const PASSES: &[Pass] = &[
    // Front-end output has hardly any PHIs before this.
    Pass {
        name: "mem2reg",
        summary: "Turn stack slots into values and PHIs",
        stage: Stage::First,
        run: Run::Portable(mem2reg::run),
    },
    // The two clean-ups come first, since every other pass is stopped by a needless PHI.
    Pass {
        name: "phi-cycles",
        summary: "Remove webs of PHIs that carry one value, or that nothing reads",
        stage: Stage::Repeated,
        run: Run::Portable(phi_cycles::run),
    },
    Pass {
        name: "phi-cse",
        summary: "Merge PHIs that always hold the same value",
        stage: Stage::Repeated,
        run: Run::Portable(phi_cse::run),
    },
    Pass {
        name: "phi-aggregates",
        summary: "Sink extractvalue and insertvalue below PHIs; reuse rebuilt aggregates",
        stage: Stage::Repeated,
        run: Run::Portable(phi_aggregates::run),
    },
    // After `phi-aggregates`, which shows that a pad resumes the very value that it caught.
    Pass {
        name: "invoke-to-call",
        summary: "Turn invokes that need no landing pad into calls",
        stage: Stage::Repeated,
        run: Run::Portable(invoke_to_call::run),
    },
    // Before `fold-phi`, which cannot see through a freeze.
    Pass {
        name: "freeze-phi",
        summary: "Move a freeze to the one PHI input that needs it",
        stage: Stage::Repeated,
        run: Run::Portable(freeze_phi::run),
    },
    Pass {
        name: "fold-phi",
        summary: "Move an operation into a PHI's inputs, where it folds",
        stage: Stage::Repeated,
        run: Run::Portable(fold_phi::run),
    },
    Pass {
        name: "jump-threading",
        summary: "Lead an edge straight to the branch target that it decides",
        stage: Stage::Repeated,
        run: Run::Portable(jump_threading::run),
    },
    // After threading, which would have to copy the merged store.
    Pass {
        name: "merge-stores",
        summary: "Merge the stores that end two arms into one store of a PHI",
        stage: Stage::Repeated,
        run: Run::Portable(merge_stores::run),
    },
    // Last and once: it trades size for speed, and would hide constants from the others.
    Pass {
        name: "spec-phis",
        summary: "Copy a PHI's users into its predecessors, where constants become immediates",
        stage: Stage::Last,
        run: Run::ForTarget(spec_phis::run),
    },
];
