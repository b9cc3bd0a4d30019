//! One shared daemon, with its default settings, under many clients.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use phid_harness::load::Load;

use super::heading;
use crate::corpus::modules::Variant;
use crate::corpus::projects::{LUA, SQLITE, ZSTD};

/// Clients, and the seconds that they run for.
const ROWS: [(usize, u64); 3] = [(1, 6), (8, 8), (64, 25)];

pub fn run(binary: &Path) -> Result<()> {
    let mut modules = Vec::new();
    for project in [&LUA, &ZSTD, &SQLITE] {
        for path in Variant::ssa(project).modules()? {
            modules.push(fs::read_to_string(path)?);
        }
    }
    let megabytes = |bytes: usize| bytes as f64 / 1e6;
    println!(
        "\n{} modules of Lua, zstd and SQLite, {:.2} MB on average. Of the requests, 70% are \
         unchanged, 20% have one function edited and 10% are new. Each is a `phid opt` process \
         with its own TLS connection, on the daemon's machine.",
        modules.len(),
        megabytes(modules.iter().map(String::len).sum::<usize>() / modules.len()),
    );
    heading(
        "A shared daemon",
        "Clients | Requests | Errors | Requests/s | MB/s | p50 | p99 | Daemon's CPU per request \
         | Its connection thread's | Peak memory",
    );
    for (clients, seconds) in ROWS {
        let (time, modules) = (Duration::from_secs(seconds), &modules);
        let outcome =
            Load { binary, modules, clients, rounds: usize::MAX, time, settings: "" }.run()?;
        let (requests, wall) = (outcome.latencies.len(), outcome.wall.as_secs_f64());
        let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
        println!(
            "| {clients} | {requests} | {} | {:.0} | {:.0} | {:.0} ms | {:.0} ms | {:.1} ms | {:.1} ms | {:.0} MB |",
            outcome.errors.len(),
            requests as f64 / wall,
            megabytes(outcome.input_bytes) / wall,
            milliseconds(outcome.percentile(50)),
            milliseconds(outcome.percentile(99)),
            milliseconds(outcome.processor_time) / requests as f64,
            milliseconds(outcome.connection_time) / requests as f64,
            megabytes(outcome.peak_kilobytes as usize * 1024),
        );
        outcome.errors.into_iter().try_for_each(Err)?;
    }
    Ok(())
}
