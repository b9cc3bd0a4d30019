//! A quick, seeded slice of `cargo xtask differential`.

use std::path::Path;

use anyhow::Result;
use phid_harness::differential::{self, Findings};
use phid_passes::PASSES;

fn conclude(findings: &Findings) -> Result<()> {
    findings.conclude(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("differential"))?;
    assert!(findings.checks > findings.inconclusive, "too little was shown: {findings}");
    Ok(())
}

#[test]
fn every_pass_fires_on_generated_functions_and_refines_them() -> Result<()> {
    let findings = differential::generated(0..10_000)?;
    for pass in PASSES {
        let rewrites = findings.rewrites.get(pass.name).copied().unwrap_or_default();
        assert!(rewrites >= 100, "{} hardly fires: {findings}", pass.name);
    }
    conclude(&findings)
}

#[test]
fn csmith_programs_print_the_same_checksum() -> Result<()> {
    conclude(&differential::csmith(0..20)?)
}

#[test]
fn llvm_stress_modules_stay_valid() -> Result<()> {
    conclude(&differential::stress(0..50)?)
}
