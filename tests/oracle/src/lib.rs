//! Decides whether an optimised function refines the original, by running both.
//!
//! `lli` gives poison and undef ordinary values, so it cannot see most of the ways in which a PHI
//! rewrite goes wrong. The interpreter here follows the language reference instead. It reads only
//! the subset of LLVM IR that [`generate`] writes, and what an optimiser makes of that.

mod arithmetic;
pub mod generate;
mod interpret;
mod parse;
mod refine;
mod syntax;
mod value;

pub use parse::parse;
pub use refine::{Evidence, check_refinement};
pub use syntax::Function;
