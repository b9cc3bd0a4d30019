//! Csmith's programs through the launcher, cut into many shards, against plain clang.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::csmith::{INCLUDE, PATIENCE, ensure_same_checksum, program};
use super::{Findings, in_parallel};
use crate::daemon::Daemon;
use crate::llvm::Llvm;
use crate::{elf, process};

/// The seeds take turns. The lengths share no factor, so that every combination comes up.
const LEVELS: [&str; 5] = ["-O2", "-O1", "-O3", "-Os", "-O0"];
const EXTRAS: [&[&str]; 4] =
    [&[], &["-g"], &["-fPIC"], &["-ffunction-sections", "-fdata-sections"]];
/// With a size of 1, each of some hundred variables is a shard too.
const SHARD_SIZES: [&str; 3] = ["30", "200", "1"];
/// From a seed to its replacement, far beyond those of any run.
const REPLACEMENT_STEP: u64 = 100_000_000;

/// Programs that plain clang cannot finish in time are replaced, so that each seed is one check.
pub fn sharded(daemon: &Daemon, seeds: Range<u64>) -> Result<Findings> {
    in_parallel(seeds, |seed| {
        let mut findings = Findings::default();
        while !trial(daemon, seed, seed + findings.inconclusive * REPLACEMENT_STEP, &mut findings)?
        {
            findings.inconclusive += 1;
        }
        Ok(findings)
    })
}

/// Returns whether the program could be judged.
fn trial(daemon: &Daemon, turn: u64, seed: u64, findings: &mut Findings) -> Result<bool> {
    let turn = turn as usize;
    let (source, scratch) = (program(seed)?, tempfile::tempdir()?);
    let folder = scratch.path();
    fs::write(folder.join("program.c"), &source)?;
    let flags = [&[LEVELS[turn % LEVELS.len()]], EXTRAS[turn % EXTRAS.len()]].concat();
    let shard_size = SHARD_SIZES[turn % SHARD_SIZES.len()];
    let clang = Llvm::NEWEST.program("clang");
    let compile = |object| [&flags[..], &[INCLUDE, "-w", "-c", "program.c", "-o", object]].concat();

    process::output(&duct::cmd(&clang, compile("clang.o")).dir(folder))?;
    let Some(expected) = process::output_within(&link(folder, "clang.o")?, PATIENCE)? else {
        return Ok(false);
    };
    findings.judge(format!("sharded-{seed}.c"), &source, |findings| {
        let mut check = || {
            let launcher = daemon.phid([vec![&*clang], compile("phid.o")].concat());
            process::output(&launcher.env("PHID_SHARD_SIZE", shard_size).dir(folder))?;
            let object = folder.join("phid.o");
            ensure!(daemon.shards(&object)?.all > 1, "it is one shard");
            elf::ensure_same_exports(&folder.join("clang.o"), &object)?;
            let printed = process::output_within(&link(folder, "phid.o")?, 20 * PATIENCE)?;
            ensure_same_checksum(&printed.context("it never ends")?, &expected)?;
            findings.checks += 1;
            Ok(())
        };
        check()
            .with_context(|| format!("with {} and PHID_SHARD_SIZE={shard_size}", flags.join(" ")))
    });
    Ok(true)
}

fn link(folder: &Path, object: &str) -> Result<duct::Expression> {
    process::output(&Llvm::NEWEST.tool("clang", [object, "-o", "program"]).dir(folder))?;
    Ok(duct::cmd!(folder.join("program")))
}
