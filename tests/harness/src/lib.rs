//! Runs phid beside LLVM's tools. The tests and `cargo xtask` share it.

pub mod daemon;
pub mod differential;
pub mod elf;
pub mod llvm;
mod optimizer;
pub mod process;

pub use optimizer::{DEFAULT, distinct_outputs, optimize, pipelines};
