//! Chores for working on phid. Run `cargo xtask --help`.

mod tools;
mod workspace;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Install the tools that are missing, then run every test
    Test,
}

fn main() -> Result<()> {
    let task = Task::parse();
    tools::install_missing()?;
    match task {
        Task::Test => test(),
    }
}

fn test() -> Result<()> {
    workspace::cargo(["test", "--workspace", "--locked", "--no-fail-fast"]).run()?;
    Ok(())
}
