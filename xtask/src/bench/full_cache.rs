//! Starting on a cache that is full, and the commands that manage it.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use duct::{Expression, cmd};
use phid_cache::{Cache, Key, Layer, Limits};
use phid_harness::daemon::{Daemon, count};
use phid_harness::llvm::Llvm;
use phid_harness::process;

use super::heading;
use super::race::median;
use crate::corpus::modules::Variant;
use crate::corpus::projects::MINIAUDIO;

/// The default `cache_size`, of which an eighth is kept free.
const CAP: u64 = 1 << 30;
const RUNS: usize = 5;
/// What each cache is full of, with the layer and length of those entries.
const FILLINGS: [(&str, Layer, usize); 2] =
    [("function results", Layer::Results, 200), ("objects", Layer::Shards, 24 << 10)];

pub fn run(binary: &Path) -> Result<()> {
    heading(
        "A full cache",
        "Full of | Entries | Size | Start and a hit: `phid clang` | `phid opt`, 4 MB | `phid stats` \
         | `cache verify` | `cache gc` | `cp -R`",
    );
    let module = &Variant::ssa(&MINIAUDIO).modules()?[0];
    for (name, layer, length) in FILLINGS {
        let daemon = Daemon::start(binary)?;
        let (cache, saved) = (daemon.scratch("phid/cache"), daemon.scratch("saved"));
        let stop = || process::output(&daemon.phid(["stop"]));
        fs::write(daemon.scratch("a.c"), "#include <stdio.h>\nint f(void) { return puts(\"\"); }")?;
        let clang = Llvm::NEWEST.program("clang");
        let compile = daemon.phid([&clang, "-O2", "-c", "a.c"]).dir(daemon.scratch(""));
        let optimize =
            daemon.phid(["opt".as_ref(), module.as_os_str(), "-o".as_ref(), "a.ll".as_ref()]);
        let optimize = optimize.dir(daemon.scratch(""));

        // The entries that will be asked for lie in the middle, in a generation that is full.
        stop()?;
        fill(&cache, layer, length, CAP / 2)?;
        [&compile, &optimize].into_iter().try_for_each(|work| process::output(work).map(drop))?;
        stop()?;
        let (entries, bytes) = fill(&cache, layer, length, CAP / 16 * 13)?;
        let copy = time(&cmd!("cp", "-a", &cache, &saved))?;

        // Each start finds the databases as they were, since opening one changes it.
        let after_start = |work: &Expression| {
            let once = |_| {
                stop()?;
                for generation in fs::read_dir(saved.join("generations"))? {
                    let old = generation?.path();
                    let in_use = cache.join(old.strip_prefix(&saved)?);
                    fs::remove_dir_all(in_use.join("sled"))?;
                    cmd!("cp", "-a", old.join("sled"), old.join("keys"), in_use).run()?;
                }
                cmd!("sync").run()?;
                time(work)
            };
            (0..RUNS).map(once).collect::<Result<_>>().map(median)
        };
        let first_compile = after_start(&compile)?;
        ensure!(daemon.why(&daemon.scratch("a.o"))?.contains("hit: "), "the compile missed");
        let first_module = after_start(&optimize)?;
        ensure!(count(&daemon.optimize(module)?.1, "optimized")? == 0, "the module missed");
        let stats =
            median((0..RUNS).map(|_| time(&daemon.phid(["stats"]))).collect::<Result<_>>()?);
        let [verify, gc] = ["verify", "gc"].map(|action| time(&daemon.phid(["cache", action])));
        println!(
            "| {name} | {entries} | {} MiB | {first_compile:.0} ms | {first_module:.0} ms | {stats:.1} ms \
             | {:.0} ms | {:.0} ms | {copy:.0} ms |",
            bytes >> 20,
            verify?,
            gc?,
        );
    }
    Ok(())
}

/// Adds random entries, as a daemon would, until the cache takes `bytes`. Returns what it holds.
fn fill(folder: &Path, layer: Layer, length: usize, bytes: u64) -> Result<(u64, u64)> {
    let cache = Cache::open(folder, Limits { memory_bytes: 64 << 20, disk_bytes: CAP })?;
    let mut random = fastrand::Rng::with_seed(bytes);
    while cache.usage().disk_bytes < bytes {
        let session = cache.session();
        for _ in 0..(2 << 20) / length {
            let (mut key, mut value) = ([0; 32], vec![0; length]);
            random.fill(&mut key);
            random.fill(&mut value);
            session.put(layer, Key(key), value);
        }
        drop(session);
        cache.flush();
    }
    cache.flush_for_exit();
    Ok((cache.usage().disk_entries, cache.usage().disk_bytes))
}

/// In milliseconds.
fn time(command: &Expression) -> Result<f64> {
    let start = Instant::now();
    process::output(command)?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}
