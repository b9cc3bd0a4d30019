//! Random programs, each judged by something other than phid. A seed always gives the same one.

mod csmith;
mod generated;
mod sharded;
mod stress;

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use phid_passes::Optimized;
use rayon::prelude::*;

pub use csmith::csmith;
pub use generated::generated;
pub use sharded::sharded;
pub use stress::stress;

/// What a run has shown.
#[derive(Default)]
pub struct Findings {
    /// Judgements of an output that could have gone either way.
    pub checks: u64,
    /// Those that could not, because the original is undefined or runs too long.
    pub inconclusive: u64,
    /// By pass.
    pub rewrites: BTreeMap<&'static str, u64>,
    failures: Vec<Failure>,
}

struct Failure {
    name: String,
    input: Vec<u8>,
    error: anyhow::Error,
}

impl Findings {
    /// Fails if any input did, after saving each one in `folder` with the reason on top.
    pub fn conclude(&self, folder: &Path) -> Result<()> {
        let mut reasons = String::new();
        for (index, Failure { name, input, error }) in self.failures.iter().enumerate() {
            let reason = format!("{error:#}");
            let (file, marker) = if name.ends_with(".c") {
                (name.clone(), "//")
            } else {
                (format!("{name}.ll"), ";")
            };
            let comment: String = reason.lines().map(|line| format!("{marker} {line}\n")).collect();
            fs::create_dir_all(folder)?;
            fs::write(folder.join(file), [comment.as_bytes(), input].concat())?;
            if index < 5 {
                reasons += &format!("\n{name}: {reason}");
            }
        }
        let count = self.failures.len();
        ensure!(count == 0, "{count} inputs fail, and are saved in {}{reasons}", folder.display());
        Ok(())
    }

    /// Runs `check` on `input`, and keeps the input if it fails. It is IR unless `name` ends in `.c`.
    fn judge(&mut self, name: String, input: &[u8], check: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = check(self) {
            self.failures.push(Failure { name, input: input.into(), error });
        }
    }

    fn count_rewrites(&mut self, optimized: &Optimized) {
        for &(pass, count) in &optimized.rewrites {
            *self.rewrites.entry(pass).or_default() += count;
        }
    }

    fn merge(mut self, other: Findings) -> Findings {
        self.checks += other.checks;
        self.inconclusive += other.inconclusive;
        for (pass, count) in other.rewrites {
            *self.rewrites.entry(pass).or_default() += count;
        }
        self.failures.extend(other.failures);
        self
    }
}

/// An error from `trial` is the tools' failure, not phid's, and ends the run.
fn in_parallel(
    seeds: Range<u64>,
    trial: impl Fn(u64) -> Result<Findings> + Send + Sync,
) -> Result<Findings> {
    // Trials block while the optimiser works, so they must leave the global pool to it.
    rayon::ThreadPoolBuilder::new().build()?.install(|| {
        seeds
            .into_par_iter()
            .map(trial)
            .try_reduce(Findings::default, |all, one| Ok(all.merge(one)))
    })
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Findings { checks, inconclusive, failures, rewrites } = self;
        write!(
            f,
            "{checks} checks, {inconclusive} inconclusive, {} inputs failed",
            failures.len()
        )?;
        rewrites
            .iter()
            .try_for_each(|(pass, count)| write!(f, "\n  {pass:<16}{count:>10} rewrites"))
    }
}
