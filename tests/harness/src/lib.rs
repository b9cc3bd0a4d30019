//! Runs phid beside LLVM's tools. The tests and `cargo xtask` share it.

pub mod bitcode;
pub mod certificates;
pub mod daemon;
pub mod differential;
pub mod elf;
pub mod farm;
pub mod llvm;
pub mod load;
mod optimizer;
pub mod process;
pub mod proxy;
pub mod server;
pub mod tools;

pub use optimizer::{DEFAULT, distinct_outputs, optimize, pipelines};
