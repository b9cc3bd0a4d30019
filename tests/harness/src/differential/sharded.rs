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
/// About half of all programs are replaced.
const MOST_REPLACEMENTS: u64 = 40;
const FEWEST_SHARDS: usize = 5;

/// A program that plain clang makes hang or crash, or that is too small for several shards, is replaced by another, so that
/// each seed is one check.
pub fn sharded(daemon: &Daemon, seeds: Range<u64>) -> Result<Findings> {
    in_parallel(seeds, |seed| {
        let mut findings = Findings::default();
        while !trial(daemon, seed, seed + findings.inconclusive * REPLACEMENT_STEP, &mut findings)?
        {
            findings.inconclusive += 1;
            ensure!(findings.inconclusive < MOST_REPLACEMENTS, "no program can be judged");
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
    let Ok(Some(expected)) = process::output_within(&link(folder, "clang.o")?, PATIENCE) else {
        return Ok(false);
    };
    let check = || {
        let launcher = daemon.phid([vec![&*clang], compile("phid.o")].concat());
        process::output(&launcher.env("PHID_SHARD_SIZE", shard_size).dir(folder))?;
        let object = folder.join("phid.o");
        elf::ensure_same_exports(&folder.join("clang.o"), &object)?;
        let printed = process::output_within(&link(folder, "phid.o")?, 20 * PATIENCE)?;
        ensure_same_checksum(&printed.context("it never ends")?, &expected)?;
        daemon.shards(&object)
    };
    let settings = format!("with {} and PHID_SHARD_SIZE={shard_size}", flags.join(" "));
    let shards = check().context(settings);
    // C lets a compiler remove an endless loop, and then whether the program ends is luck.
    let is_endless = || {
        process::output(
            &duct::cmd(&clang, [compile("plain.o"), vec!["-O0"]].concat()).dir(folder),
        )?;
        anyhow::Ok(process::output_within(&link(folder, "plain.o")?, 20 * PATIENCE)?.is_none())
    };
    if shards.as_ref().map_or_else(|_| is_endless(), |shards| Ok(shards.all < FEWEST_SHARDS))? {
        return Ok(false);
    }
    findings.checks += u64::from(shards.is_ok());
    findings.judge(format!("sharded-{seed}.c"), &source, |_| shards.map(drop));
    Ok(true)
}

fn link(folder: &Path, object: &str) -> Result<duct::Expression> {
    process::output(&Llvm::NEWEST.tool("clang", [object, "-o", "program"]).dir(folder))?;
    Ok(duct::cmd!(folder.join("program")))
}
