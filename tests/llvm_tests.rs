//! LLVM's own regression inputs go through every pass, with valid output and nothing skipped.
//!
//! They are not part of this project. `LLVM_TESTS` names a folder of them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Arguments, Trial};
use phid_harness::llvm::Llvm;
use phid_harness::{bitcode, distinct_outputs};
use walkdir::WalkDir;

fn main() -> Result<()> {
    let chosen = env::var_os("LLVM_TESTS").map(PathBuf::from);
    let default = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/llvm-tests");
    let trials = match chosen.or_else(|| default.is_dir().then(|| default.clone())) {
        Some(folder) => trials(&folder)?,
        None => {
            eprintln!(
                "\nWARNING: LLVM's regression inputs are NOT being tested: {} does not exist, \
                 and LLVM_TESTS names no other folder.",
                default.display()
            );
            let absent = || Err("the folder is absent".into());
            vec![Trial::test("llvm_regression_inputs", absent).with_ignored_flag(true)]
        }
    };
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn trials(folder: &Path) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "ll") {
            let name = path.strip_prefix(folder)?.display().to_string();
            trials.push(Trial::test(name, move || {
                test(&path).map_err(|error| format!("{error:#}").into())
            }));
        }
    }
    ensure!(!trials.is_empty(), "{} holds no .ll file", folder.display());
    Ok(trials)
}

fn test(path: &Path) -> Result<()> {
    let input = fs::read(path)?;
    for (pipeline, output) in distinct_outputs(&input)? {
        // A few inputs have broken debug information on purpose, and `opt` only warns of that.
        let verdict = match Llvm::NEWEST.verify(&output.text) {
            Err(_) if Llvm::NEWEST.verify(&input).is_err() => {
                Llvm::NEWEST.opt(&output.text, &[]).map(drop)
            }
            verdict => verdict,
        };
        verdict.with_context(|| format!("under {pipeline}"))?;
    }
    bitcode::agrees_with_text(Llvm::NEWEST, &input).map(drop)
}
