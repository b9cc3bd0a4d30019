//! What `spec-phis` alone does to programs that have been through `-O2`, on the host.

use std::fs;

use anyhow::{Context, Result};
use phid_passes::{Pipeline, optimize_text};

use crate::corpus::modules::{Form, Variant};
use crate::corpus::projects;
use crate::corpus::workload::{Cost, Program};

pub fn measure() -> Result<()> {
    println!(
        "| Program | Rewrites | Instructions run | Change | Code, bytes | Change |\n|---|--:|--:|--:|--:|--:|"
    );
    let pipeline = Pipeline::parse("spec-phis")?;
    for project in projects::ALL.iter().filter(|project| project.workload.is_some()) {
        let variant = Variant { form: Form::Optimized, ..Variant::ssa(project) };
        let inputs = variant.modules()?.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
        let (mut outputs, mut rewrites) = (Vec::new(), 0);
        for input in &inputs {
            let output = optimize_text(input, &pipeline, None)?;
            rewrites += output.rewrites.iter().map(|(_, count)| count).sum::<u64>();
            outputs.push(output.text);
        }
        let change = cost(variant, &inputs)?.compare(&cost(variant, &outputs)?);
        println!("| {} | {rewrites} | {} |", project.name, change.context(project.name)?);
    }
    Ok(())
}

fn cost(variant: Variant, modules: &[Vec<u8>]) -> Result<Cost> {
    // Only the code generator runs, since LLVM's own passes would undo this one.
    let program = Program::build(variant, modules, &["-O2", "-Xclang", "-disable-llvm-passes"])?;
    program.context("no workload")?.cost()
}
