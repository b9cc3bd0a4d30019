//! Chores for working on phid. Run `cargo xtask --help`.

mod bench;
mod builds;
mod census;
mod corpus;
mod deb;
mod differential;
mod mutants;
mod speculation;
mod tools;
mod workspace;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Install the tools that are missing, then run every test
    Test,
    /// Optimise real programs, and check the output
    Corpus(corpus::Options),
    /// Build real projects through the launcher, and check them against clang's
    Projects(builds::Options),
    /// Optimise random programs, and check the output
    Differential(differential::Options),
    /// Count rewrites, instructions and PHIs in the corpus, beside opt's
    Census,
    /// Break each pass in turn, and check that the reference interpreter notices
    Mutants,
    /// Measure the spec-phis pass
    #[command(subcommand)]
    SpecPhis(speculation::Options),
    /// Time phid beside clang, ccache, sccache and opt, and print Markdown tables
    Bench(bench::Options),
    /// Build a Debian package
    Deb(deb::Options),
}

fn main() -> Result<()> {
    let task = Task::parse();
    if !matches!(task, Task::Deb(_)) {
        tools::install_missing()?;
    }
    match task {
        Task::Test => test(),
        Task::Corpus(options) => corpus::run(&options),
        Task::Projects(options) => builds::run(&options),
        Task::Differential(options) => differential::run(&options),
        Task::Census => census::run(),
        Task::Mutants => mutants::run(),
        Task::SpecPhis(options) => speculation::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Deb(options) => deb::run(&options),
    }
}

fn test() -> Result<()> {
    workspace::cargo(["test", "--workspace", "--locked", "--no-fail-fast"]).run()?;
    corpus::run(&corpus::Options::quick())?;
    builds::run(&builds::Options::quick())?;
    deb::check()
}
