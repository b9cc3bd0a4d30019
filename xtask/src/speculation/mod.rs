//! `cargo xtask spec-phis`: whether the pass pays, and how its decisions compare with LLVM's.

mod decisions;
mod effect;

use std::path::PathBuf;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Options {
    /// Count instructions run and code size, with and without the pass
    Effect,
    /// Compare with LLVM 12 on SQLite
    Decisions {
        /// The folder that holds LLVM 12's `clang` and `opt`
        llvm12: PathBuf,
        /// List each PHI on which the two differ
        #[arg(long)]
        list: bool,
    },
}

pub fn run(options: &Options) -> Result<()> {
    match options {
        Options::Effect => effect::measure(),
        Options::Decisions { llvm12, list } => decisions::compare(&llvm12.canonicalize()?, *list),
    }
}
