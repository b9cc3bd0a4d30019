//! PHI optimisations, with their analyses and cost models.
//!
//! [`optimize_function`] is a pure function of canonical text and [`Settings`]: nothing in it
//! depends on hash order, addresses, threads or the state of a cache. This crate does no I/O.

mod analysis;
mod codec;
mod context;
pub mod cost;
mod optimize;
mod outline;
mod pipeline;
mod remarks;
mod simplify;
mod ssa;
mod transform;
mod whole_text;
mod worklist;

pub use optimize::{Analysis, AnalysisCache, Outcome, Settings, optimize_function};
pub use outline::{BlockOutline, Outlined, Role, outline_function};
pub use pipeline::{Pipeline, UnknownPass};
pub use remarks::Remark;
pub use transform::{PASSES, Pass};
pub use whole_text::{Optimized, choose_target, optimize_text};
