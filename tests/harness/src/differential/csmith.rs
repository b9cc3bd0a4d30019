//! Csmith's C programs: each prints a checksum of its state, which must not change.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Findings, in_parallel};
use crate::llvm::{FRONT_END_ONLY, Llvm};
use crate::{DEFAULT, optimize, pipelines, process};

/// Some programs never end; nearly all the others end at once.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);
pub(super) const INCLUDE: &str = "-I/usr/include/csmith";

pub fn csmith(seeds: Range<u64>) -> Result<Findings> {
    in_parallel(seeds, trial)
}

fn trial(seed: u64) -> Result<Findings> {
    let llvm = Llvm::NEWEST;
    let mut findings = Findings::default();
    let front_end = front_end(seed)?;
    let Some(expected) = llvm.interpret(&front_end, PATIENCE)? else {
        findings.inconclusive += 1;
        return Ok(findings);
    };
    // Each output costs a compilation, so the passes take turns at running alone.
    let alone: Vec<_> = pipelines().filter(|&pipeline| pipeline != DEFAULT).collect();
    let forms = [
        ("ssa", llvm.opt(&front_end, &["-passes=sroa"])?, alone[seed as usize / 2 % alone.len()]),
        ("o2", llvm.opt(&front_end, &["-O2"])?, DEFAULT),
        ("front-end", front_end, DEFAULT),
    ];
    for (form, input, pipeline) in forms {
        findings.judge(format!("csmith-{seed}-{form}"), &input, |findings| {
            check(&input, pipeline, &expected, findings)
                .with_context(|| format!("under {pipeline}"))
        });
    }
    Ok(findings)
}

pub(super) fn program(seed: u64) -> Result<Vec<u8>> {
    // Csmith leaves a file in the folder that it runs in.
    let folder = tempfile::tempdir()?;
    process::output(&duct::cmd!("csmith", "--seed", seed.to_string()).dir(folder.path()))
}

fn front_end(seed: u64) -> Result<Vec<u8>> {
    let debug = if seed.is_multiple_of(2) { "-g0" } else { "-g" };
    let args = [FRONT_END_ONLY, &[debug, INCLUDE, "-x", "c", "-", "-o", "-"]].concat();
    process::output(&Llvm::NEWEST.tool("clang", args).stdin_bytes(program(seed)?))
}

fn check(input: &[u8], pipeline: &str, expected: &[u8], findings: &mut Findings) -> Result<()> {
    let optimized = optimize(input, pipeline)?;
    findings.count_rewrites(&optimized);
    if optimized.text == input {
        return Ok(());
    }
    Llvm::NEWEST.verify(&optimized.text)?;
    let printed =
        Llvm::NEWEST.interpret(&optimized.text, 20 * PATIENCE)?.context("it never ends")?;
    ensure_same_checksum(&printed, expected)?;
    findings.checks += 1;
    Ok(())
}

pub(super) fn ensure_same_checksum(printed: &[u8], expected: &[u8]) -> Result<()> {
    ensure!(
        printed == expected,
        "it prints `{}`, not `{}`",
        printed.escape_ascii(),
        expected.escape_ascii()
    );
    Ok(())
}
