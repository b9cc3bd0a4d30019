//! Builds a program from its modules, and gives it real work.

use std::ffi::OsString;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use phid_harness::process;
use rayon::prelude::*;

use super::modules::Variant;
use super::projects::Input;
use crate::workspace;

/// Each workload takes a few seconds at most.
const HANG: Duration = Duration::from_secs(300);

/// What the project's workload prints, if it has one, when `modules` are compiled at `level`.
pub fn answers(variant: Variant, modules: &[Vec<u8>], level: &str) -> Result<Option<Vec<u8>>> {
    let Variant { project, llvm, .. } = variant;
    let Some((driver, input)) = &project.workload else { return Ok(None) };
    let (package, workloads) = (project.source()?, workspace::root().join("xtask/workloads"));
    let folder = tempfile::tempdir()?;

    let compile = |(index, module): (usize, &Vec<u8>)| -> Result<OsString> {
        let (source, object) = (format!("{index}.ll"), format!("{index}.o"));
        fs::write(folder.path().join(&source), module)?;
        process::output(
            &llvm.tool("clang", [level, "-w", "-c", &source, "-o", &object]).dir(folder.path()),
        )?;
        Ok(folder.path().join(object).into())
    };
    let mut args: Vec<_> = modules.par_iter().enumerate().map(compile).collect::<Result<_>>()?;
    let program = folder.path().join("program");
    args.extend([workloads.join(driver).into(), "-lm".into(), "-o".into(), program.clone().into()]);
    args.extend(project.flags.iter().map(OsString::from));
    process::output(&llvm.tool("clang", args).dir(&package))?;

    let input = match input {
        Input::Script(name) => workloads.join(name),
        Input::Source(name) => package.join(name),
    };
    let printed = process::output_within(&duct::cmd!(program).stdin_path(input), HANG)?;
    let printed = printed.context("the workload never ends")?;
    ensure!(!printed.is_empty(), "the workload prints nothing");
    Ok(Some(printed))
}
