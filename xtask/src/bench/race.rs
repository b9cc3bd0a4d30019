//! Times whole processes against each other.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use duct::Expression;
use phid_harness::daemon::Daemon;
use phid_harness::process;

pub struct Runner<'a> {
    /// Run before each measurement, off the clock.
    pub setup: Vec<Expression>,
    pub work: Box<dyn Fn() -> Result<()> + 'a>,
}

pub struct Track {
    pub daemon: Daemon,
    /// The file that every command writes.
    pub output: PathBuf,
    pub runs: u32,
}

impl Track {
    /// [`Self::race_all`], for a fixed number of runners.
    pub fn race<const N: usize>(&self, runners: [Runner; N]) -> Result<[f64; N]> {
        Ok(self.race_all(&runners)?[..].try_into()?)
    }

    /// Each runner's median time, in milliseconds. They take turns, so that a change in the
    /// machine's speed falls on all alike. The first round only warms up.
    pub fn race_all(&self, runners: &[Runner]) -> Result<Vec<f64>> {
        let mut times = vec![Vec::new(); runners.len()];
        for round in 0..=self.runs {
            for (runner, times) in runners.iter().zip(&mut times) {
                let time = self.time(runner)?;
                if round > 0 {
                    times.push(time);
                }
            }
        }
        Ok(times.into_iter().map(median).collect())
    }

    fn time(&self, runner: &Runner) -> Result<f64> {
        for command in &runner.setup {
            process::output(command)?;
        }
        // Freeing the last output's blocks is no part of anybody's work.
        if self.output.exists() {
            fs::remove_file(&self.output)?;
        }
        self.daemon.settle()?;
        let start = Instant::now();
        (runner.work)()?;
        let time = start.elapsed();
        ensure!(fs::metadata(&self.output)?.len() > 0, "a runner wrote nothing");
        Ok(time.as_secs_f64() * 1e3)
    }
}

impl Runner<'_> {
    pub fn after(setup: Vec<Expression>, command: Expression) -> Self {
        Self { setup, work: Box::new(move || Ok(command.run().map(drop)?)) }
    }
}

impl From<Expression> for Runner<'_> {
    fn from(command: Expression) -> Self {
        Self::after(Vec::new(), command)
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}
