//! `cargo xtask corpus`: real programs go through the `phid` binary and its daemon.

pub mod modules;
pub mod projects;
pub mod workload;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::PossibleValuesParser;
use phid_harness::daemon::{Daemon, count};
use phid_harness::llvm::Llvm;
use rayon::prelude::*;

use crate::workspace::Binary;
use modules::{Form, Variant};

#[derive(clap::Args)]
pub struct Options {
    /// Only these projects
    #[arg(value_parser = PossibleValuesParser::new(projects::ALL.iter().map(|project| project.name)))]
    projects: Vec<String>,
    /// Only the IR of these LLVM versions
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    llvm: Vec<u32>,
    #[command(flatten)]
    binary: Binary,
}

impl Options {
    /// The slice that belongs with the tests: the newest dialect and the oldest.
    pub fn quick() -> Options {
        Options {
            projects: vec![projects::LUA.name.into()],
            llvm: vec![Llvm::NEWEST.0, 14],
            binary: Binary::tested(),
        }
    }
}

pub fn run(options: &Options) -> Result<()> {
    let daemon = Daemon::start(&options.binary.path()?)?;
    let (mut passed, mut failed) = (0, 0);
    for &project in projects::ALL {
        if !options.projects.is_empty() && !options.projects.iter().any(|name| name == project.name)
        {
            continue;
        }
        for &llvm in project.compilers {
            if !options.llvm.is_empty() && !options.llvm.contains(&llvm.0) {
                continue;
            }
            let original =
                Variant { project, llvm, form: Form::FrontEnd, debug: false, edited: false };
            let sources =
                original.modules()?.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
            let expected = workload::answers(original, &sources, "-O0")?;
            for form in [Form::FrontEnd, Form::Ssa, Form::Optimized] {
                for debug in [false, true] {
                    let variant = Variant { form, debug, ..original };
                    match check(&daemon, variant, &variant.modules()?, expected.as_deref()) {
                        Ok(summary) => {
                            passed += 1;
                            println!("corpus {variant} ... ok: {summary}");
                        }
                        Err(error) => {
                            failed += 1;
                            println!("corpus {variant} ... FAILED: {error:#}");
                        }
                    }
                }
            }
        }
    }
    println!("corpus: {passed} passed, {failed} failed");
    ensure!(failed == 0, "the corpus has failures");
    ensure!(passed > 0, "no project is built with that LLVM version");
    Ok(())
}

/// Says what was shown.
fn check(
    daemon: &Daemon,
    variant: Variant,
    inputs: &[PathBuf],
    expected: Option<&[u8]>,
) -> Result<String> {
    let check_one = |input: &PathBuf| {
        check_module(daemon, variant, input).with_context(|| input.display().to_string())
    };
    let checked: Vec<_> = inputs.par_iter().map(check_one).collect::<Result<_>>()?;
    let functions: u64 = checked.iter().map(|module| module.functions).sum();
    let changed: u64 = checked.iter().map(|module| module.changed).sum();
    ensure!(changed > 0, "no function is changed");
    let outputs: Vec<_> = checked.into_iter().map(|module| module.output).collect();
    let shown = match expected {
        // Being the same code, it need not be run again.
        _ if variant.debug => ", same code as without debug information",
        None => "",
        Some(expected) => {
            // At -O2 LLVM acts on every flag and attribute that we might have left wrong.
            let answers = workload::answers(variant, &outputs, "-O2")?.unwrap_or_default();
            ensure_same(expected, &answers).context("the workload's answers differ")?;
            ", same answers"
        }
    };
    Ok(format!("{changed} of {functions} functions changed, valid{shown}"))
}

struct Checked {
    output: Vec<u8>,
    functions: u64,
    changed: u64,
}

fn check_module(daemon: &Daemon, variant: Variant, input: &Path) -> Result<Checked> {
    let (output, report) = daemon.optimize(input)?;
    let skipped = count(&report, "skipped")?;
    ensure!(skipped == 0, "{skipped} functions are skipped");
    variant.llvm.verify(&output)?;
    let left = crate::census::census(variant.llvm, &output, &[])?;
    ensure!(left.needless() == 0, "needless PHIs are left: {left:?}");
    if variant.debug {
        // Compilers give slightly different code with -g, so strip this very module instead.
        // The second step drops the declarations of debug intrinsics, which the first leaves.
        let steps = ["-strip-debug", "-passes=strip-dead-prototypes"];
        let strip = |module: &[u8]| variant.llvm.opt(module, &steps);
        let stripped = tempfile::Builder::new().suffix(".ll").tempfile()?;
        fs::write(&stripped, strip(&fs::read(input)?)?)?;
        let (without, _) = daemon.optimize(stripped.path())?;
        ensure_same(&strip(&without)?, &strip(&output)?)
            .context("debug information changes the code")?;
    }
    Ok(Checked {
        output,
        functions: count(&report, "functions")?,
        changed: count(&report, "changed")?,
    })
}

fn ensure_same(expected: &[u8], actual: &[u8]) -> Result<()> {
    let lines = |text| <[u8]>::split(text, |&byte| byte == b'\n');
    if let Some((index, (expected, actual))) =
        lines(expected).zip(lines(actual)).enumerate().find(|(_, (a, b))| a != b)
    {
        bail!("line {} is\n{}\nnot\n{}", index + 1, actual.escape_ascii(), expected.escape_ascii());
    }
    ensure!(expected.len() == actual.len(), "one text ends early");
    Ok(())
}
