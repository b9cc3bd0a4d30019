//! Runs phid beside LLVM's tools. The tests and `cargo xtask` share it.

pub mod certificates;
pub mod daemon;
pub mod differential;
pub mod elf;
pub mod farm;
pub mod llvm;
mod optimizer;
pub mod process;
pub mod proxy;

pub use optimizer::{DEFAULT, distinct_outputs, optimize, pipelines};
