//! The oracle's functions: every output has to refine its input, and be valid.

use std::ops::Range;

use anyhow::{Context, Result};
use phid_oracle::{check_refinement, generate, parse};

use super::{Findings, in_parallel};
use crate::llvm::Llvm;
use crate::{DEFAULT, bitcode, distinct_outputs};

/// Functions to a run of `opt`, which takes as long to start as to verify a hundred.
const BATCH: u64 = 250;

/// The rewrites counted are those of each pass alone.
pub fn generated(seeds: Range<u64>) -> Result<Findings> {
    in_parallel(0..(seeds.end - seeds.start).div_ceil(BATCH), |batch| {
        let start = seeds.start + batch * BATCH;
        Ok(run_batch(start..seeds.end.min(start + BATCH)))
    })
}

fn run_batch(seeds: Range<u64>) -> Findings {
    let mut findings = Findings::default();
    let inputs: Vec<_> = seeds.clone().map(generate::module).collect();
    let all = generate::concatenate(inputs.iter().map(String::as_str));
    findings.judge(format!("generated-from-{}", seeds.start), all.as_bytes(), |_| {
        bitcode::require_agreement(Llvm::NEWEST, all.as_bytes())
    });
    let mut outputs = Vec::new();
    for (seed, input) in seeds.zip(inputs) {
        findings.judge(format!("generated-{seed}"), input.as_bytes(), |findings| {
            let original = parse(&input)?;
            for (pipeline, optimized) in distinct_outputs(input.as_bytes())? {
                if pipeline != DEFAULT {
                    findings.count_rewrites(&optimized);
                }
                let output = String::from_utf8(optimized.text)?;
                if output == input {
                    continue;
                }
                let evidence = parse(&output)
                    .and_then(|optimized| check_refinement(&original, &optimized, seed))
                    .with_context(|| format!("under {pipeline}"))?;
                findings.checks += evidence.compared;
                findings.inconclusive += evidence.inconclusive;
                outputs.push((seed, pipeline, output));
            }
            Ok(())
        });
    }
    verify(&outputs, &mut findings);
    findings
}

/// Has `opt` verify all the outputs at once, and halves the set to find any that it rejects.
fn verify(outputs: &[(u64, &str, String)], findings: &mut Findings) {
    let renamed: Vec<_> = outputs
        .iter()
        .map(|(seed, pipeline, text)| {
            text.replace(&format!("@f{seed}("), &format!("@f{seed}.{pipeline}("))
        })
        .collect();
    let module = generate::concatenate(renamed.iter().map(String::as_str));
    match (Llvm::NEWEST.verify(module.as_bytes()), outputs) {
        (Ok(()), _) | (_, []) => {}
        (Err(error), [(seed, pipeline, _)]) => {
            let error = error.context(format!("under {pipeline}"));
            findings.judge(format!("generated-{seed}"), generate::module(*seed).as_bytes(), |_| {
                Err(error)
            });
        }
        (Err(_), _) => {
            outputs.chunks(outputs.len().div_ceil(2)).for_each(|half| verify(half, findings))
        }
    }
}
