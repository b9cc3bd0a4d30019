//! Compares the decisions of `spec-phis` with those of LLVM 12, the last release to have the pass.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use phid_harness::process;
use phid_ir::{Canonical, Module};
use phid_passes::cost::Target;
use phid_passes::{Pipeline, Remark, Settings, optimize_function};

use crate::census::checker;
use crate::corpus::projects::SQLITE;

const TRIPLES: [&str; 3] = ["x86_64-linux-gnu", "aarch64-linux-gnu", "riscv64-linux-gnu"];

pub fn compare(llvm12: &Path, list: bool) -> Result<()> {
    let opt = |args: &[&str], input: &[u8]| {
        process::output(&duct::cmd(llvm12.join("opt"), [&["-S"], args].concat()).stdin_bytes(input))
    };
    // clang 12 runs the legacy pass manager, which never had the pass.
    let clang = duct::cmd(
        llvm12.join("clang"),
        ["-O2", "-S", "-emit-llvm", "-w", "-o-", SQLITE.sources[0]],
    );
    let compiled = String::from_utf8(process::output(&clang.dir(SQLITE.source()?))?)?;
    // One module serves every target, since only the host has system headers.
    let portable = compiled
        .replace("\"target-cpu\"", "\"cpu\"")
        .replace("\"target-features\"", "\"features\"")
        .replace("\"tune-cpu\"", "\"tune\"");
    let input = String::from_utf8(opt(&["-passes=instnamer"], portable.as_bytes())?)?;

    let mut rows: BTreeMap<String, [u64; TRIPLES.len()]> = BTreeMap::new();
    for (column, triple) in TRIPLES.into_iter().enumerate() {
        let theirs = String::from_utf8(opt(
            &["-passes=spec-phis", &format!("-mtriple={triple}")],
            input.as_bytes(),
        )?)?;
        let ours = remarks(input.as_bytes(), Target::from_triple(triple)?)?;
        for ((before, after), remarks) in
            checker::functions(&input).iter().zip(checker::functions(&theirs)).zip(&ours)
        {
            // LLVM erases exactly the PHIs that it speculates around.
            let kept: HashSet<&str> = after.phis.iter().map(|phi| phi.name).collect();
            for phi in &before.phis {
                let remark = remarks.get(phi.name);
                let reason = || {
                    remark.map_or("it is no candidate".to_owned(), |remark| kind(&remark.message))
                };
                let row =
                    match (!kept.contains(phi.name), remark.is_some_and(|remark| remark.fired)) {
                        (true, true) => "Both fire".to_owned(),
                        (false, false) => "Both leave it".to_owned(),
                        (false, true) => "Only phid fires".to_owned(),
                        (true, false) => format!("Only LLVM fires: {}", reason()),
                    };
                if list && row.starts_with("Only") {
                    eprintln!("{triple}: {row}: {} in {}", phi.name, before.header);
                }
                rows.entry(row).or_default()[column] += 1;
            }
        }
    }
    println!("| PHIs | {} |\n|---{}|", TRIPLES.join(" | "), "|--:".repeat(TRIPLES.len()));
    for (row, counts) in rows {
        println!("| {row} | {} |", counts.map(|count| count.to_string()).join(" | "));
    }
    Ok(())
}

/// For each function, the remark about each PHI.
fn remarks(text: &[u8], target: Target) -> Result<Vec<HashMap<String, Remark>>> {
    let (module, pipeline) = (Module::index(text)?, Pipeline::parse("spec-phis")?);
    let settings = Settings { pipeline: &pipeline, target, explain: true, verify_each: true };
    let mut canonical = Canonical::default();
    let name = |remark: &Remark| {
        String::from_utf8_lossy(&remark.subject).split(' ').next().unwrap_or_default().to_owned()
    };
    let of_function = |function| {
        canonical.load(&module, function)?;
        let outcome = optimize_function(canonical.bytes(), &settings, None, &Cell::default())?;
        Ok(outcome.remarks.into_iter().map(|remark| (name(&remark), remark)).collect())
    };
    (0..module.function_count()).map(of_function).collect()
}

/// A refusal without its target and figures.
fn kind(message: &[u8]) -> String {
    let message = String::from_utf8_lossy(message);
    let words = message.split(' ').skip(if message.starts_with("on ") { 2 } else { 0 });
    words
        .map(|word| if word.parse::<u64>().is_ok() { "N" } else { word })
        .collect::<Vec<_>>()
        .join(" ")
}
