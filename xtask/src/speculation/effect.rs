//! What `spec-phis` alone does to programs that have been through `-O2`, on the host.

use std::fs;

use anyhow::{Context, Result, ensure};
use phid_harness::process;
use phid_passes::{Pipeline, optimize_text};

use crate::corpus::modules::{Form, Variant};
use crate::corpus::projects;
use crate::corpus::workload::Program;

pub fn measure() -> Result<()> {
    crate::tools::install(&[("valgrind", "valgrind")])?;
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
        let (before, after) = (Cost::of(variant, &inputs)?, Cost::of(variant, &outputs)?);
        ensure!(before.printed == after.printed, "{variant} gives other answers");
        let change = |before: u64, after: u64| {
            format!("{before} | {:+.3}%", (after as f64 / before as f64 - 1.0) * 100.0)
        };
        println!(
            "| {} | {rewrites} | {} | {} |",
            project.name,
            change(before.instructions, after.instructions),
            change(before.bytes, after.bytes)
        );
    }
    Ok(())
}

struct Cost {
    printed: Vec<u8>,
    instructions: u64,
    bytes: u64,
}

impl Cost {
    fn of(variant: Variant, modules: &[Vec<u8>]) -> Result<Self> {
        // Only the code generator runs, since LLVM's own passes would undo this one.
        let program =
            Program::build(variant, modules, &["-O2", "-Xclang", "-disable-llvm-passes"])?
                .context("no workload")?;
        let counts = tempfile::NamedTempFile::new()?;
        let to_file = format!("--cachegrind-out-file={}", counts.path().display());
        let printed =
            program.run(&["valgrind", "--tool=cachegrind", "--cache-sim=no", &to_file])?;
        let sizes = process::output(
            &variant.llvm.tool("llvm-size", ["-A".as_ref(), program.path().as_os_str()]),
        )?;
        Ok(Self {
            printed,
            instructions: number_after("summary:", &fs::read_to_string(&counts)?)?,
            bytes: number_after(".text ", &String::from_utf8(sizes)?)?,
        })
    }
}

fn number_after(start: &str, text: &str) -> Result<u64> {
    let number = text.lines().find_map(|line| line.strip_prefix(start)?.split_whitespace().next());
    Ok(number.with_context(|| format!("no line starts with `{start}`"))?.parse()?)
}
