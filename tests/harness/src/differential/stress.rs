//! `llvm-stress` modules: odd types and vectors. They cannot be run, so validity is the test.

use std::ops::Range;

use anyhow::{Context, Result};

use super::{Findings, in_parallel};
use crate::llvm::Llvm;
use crate::{bitcode, distinct_outputs, process};

pub fn stress(seeds: Range<u64>) -> Result<Findings> {
    in_parallel(seeds, trial)
}

fn trial(seed: u64) -> Result<Findings> {
    let args = [format!("-seed={seed}"), format!("-size={}", 50 + seed % 8 * 50)];
    let input = process::output(&Llvm::NEWEST.tool("llvm-stress", args))?;
    let mut findings = Findings::default();
    findings.judge(format!("stress-{seed}"), &input, |findings| {
        for (pipeline, optimized) in distinct_outputs(&input)? {
            if optimized.text != input {
                Llvm::NEWEST
                    .verify(&optimized.text)
                    .with_context(|| format!("under {pipeline}"))?;
                findings.count_rewrites(&optimized);
                findings.checks += 1;
            }
        }
        bitcode::require_agreement(Llvm::NEWEST, &input)
    });
    Ok(findings)
}
