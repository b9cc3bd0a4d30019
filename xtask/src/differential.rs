//! `cargo xtask differential`: the long runs on random programs.

use std::ops::Range;

use anyhow::Result;
use phid_harness::daemon::Daemon;
use phid_harness::differential::{self, Findings};

use crate::workspace::{self, Binary};

#[derive(clap::Args)]
pub struct Options {
    /// Functions to check with the reference interpreter
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    generated: u64,
    /// Csmith programs to run
    #[arg(long, value_name = "N", default_value_t = 2_000)]
    csmith: u64,
    /// llvm-stress modules to verify
    #[arg(long, value_name = "N", default_value_t = 5_000)]
    stress: u64,
    /// Csmith programs to build through the launcher, in many shards
    #[arg(long, value_name = "N", default_value_t = 500)]
    sharded: u64,
    /// The first seed of each kind
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    #[command(flatten)]
    binary: Binary,
}

type Run<'a> = &'a dyn Fn(Range<u64>) -> Result<Findings>;

pub fn run(options: &Options) -> Result<()> {
    let sharded = |seeds| differential::sharded(&Daemon::start(&options.binary.path()?)?, seeds);
    let kinds: [(_, _, Run); 4] = [
        ("generated functions", options.generated, &differential::generated),
        ("llvm-stress modules", options.stress, &differential::stress),
        ("Csmith programs", options.csmith, &differential::csmith),
        ("Csmith programs in shards", options.sharded, &sharded),
    ];
    let first = u64::from(options.seed);
    for (name, count, run) in kinds.into_iter().filter(|&(_, count, _)| count > 0) {
        eprintln!("Checking {count} {name}");
        let findings = run(first..first.saturating_add(count))?;
        println!("{count} {name}: {findings}");
        findings.conclude(&workspace::target().join("differential"))?;
    }
    Ok(())
}
