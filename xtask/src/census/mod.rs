//! `cargo xtask census`: what the passes find in the corpus, beside what LLVM's find.

pub mod checker;

use std::fs;

use anyhow::{Result, ensure};
use phid_harness::llvm::Llvm;
use phid_passes::{PASSES, Pipeline, optimize_text};

use self::checker::Census;
use crate::bench::PEER_PASSES;
use crate::corpus::modules::{Form, Variant};
use crate::corpus::projects;

/// Of `module` as `llvm` prints it.
pub fn census(llvm: Llvm, module: &[u8], passes: &[&str]) -> Result<Census> {
    Ok(checker::census(&String::from_utf8_lossy(&llvm.opt(module, passes)?)))
}

#[derive(Default)]
struct Column {
    input: Census,
    ours: Census,
    peer: Census,
    rewrites: [u64; PASSES.len()],
}

impl Column {
    fn of(variant: Variant) -> Result<Self> {
        let mut column = Self::default();
        for path in variant.modules()? {
            let input = fs::read(path)?;
            let output = optimize_text(&input, &Pipeline::default(), None)?;
            column.input += census(variant.llvm, &input, &[])?;
            column.ours += census(variant.llvm, &output.text, &[])?;
            column.peer += census(variant.llvm, &input, &[PEER_PASSES])?;
            column
                .rewrites
                .iter_mut()
                .zip(output.rewrites)
                .for_each(|(total, (_, count))| *total += count);
        }
        ensure!(column.ours.needless() == 0, "{variant} is left with {:?}", column.ours);
        Ok(column)
    }
}

pub fn run() -> Result<()> {
    let columns = |form| {
        projects::ALL
            .iter()
            .map(|project| Column::of(Variant { form, ..Variant::ssa(project) }))
            .collect::<Result<Vec<_>>>()
    };
    let (front_end, ssa, optimized) =
        (columns(Form::FrontEnd)?, columns(Form::Ssa)?, columns(Form::Optimized)?);
    let names: Vec<_> = projects::ALL.iter().map(|project| project.name).collect();
    println!("| | {} |\n|---{}|", names.join(" | "), "|--:".repeat(names.len()));
    let heading = |title: &str| println!("| **{title}** {}|", "| ".repeat(names.len()));
    let row = |title: &str, columns: &[Column], cell: &dyn Fn(&Column) -> u64| {
        println!(
            "| {title} | {} |",
            columns.iter().map(|column| cell(column).to_string()).collect::<Vec<_>>().join(" | ")
        );
    };
    let rewrites = |columns: &[Column]| {
        for (index, pass) in PASSES.iter().enumerate() {
            if columns.iter().any(|column| column.rewrites[index] > 0) {
                row(&format!("`{}`", pass.name), columns, &|column| column.rewrites[index]);
            }
        }
    };
    let counts = |columns: &[Column], what: &str, count: fn(&Census) -> u64| {
        row(&format!("{what}, before"), columns, &|column| count(&column.input));
        row(&format!("{what}, after phid"), columns, &|column| count(&column.ours));
        row(&format!("{what}, after `opt`"), columns, &|column| count(&column.peer));
    };

    heading("Front-end output");
    row(&format!("`{}`", PASSES[0].name), &front_end, &|column| column.rewrites[0]);
    heading("SSA");
    rewrites(&ssa);
    counts(&ssa, "Instructions", |census| census.instructions);
    counts(&ssa, "PHIs", |census| census.phis);
    counts(&ssa, "Needless PHIs", Census::needless);
    heading("After `opt -O2`");
    rewrites(&optimized);
    row("PHIs", &optimized, &|column| column.input.phis);
    row("Needless PHIs, before", &optimized, &|column| column.input.needless());
    row("Needless PHIs, after phid", &optimized, &|column| column.ours.needless());
    Ok(())
}
