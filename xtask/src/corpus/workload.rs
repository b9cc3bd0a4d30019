//! Builds a program from its modules, and gives it real work.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use phid_harness::process;
use rayon::prelude::*;
use tempfile::TempDir;

use super::modules::Variant;
use super::projects::Input;
use crate::workspace;

/// Each workload takes a few seconds at most.
const HANG: Duration = Duration::from_secs(300);

/// What the project's workload prints, if it has one, when `modules` are compiled at `level`.
pub fn answers(variant: Variant, modules: &[Vec<u8>], level: &str) -> Result<Option<Vec<u8>>> {
    Program::build(variant, modules, &[level])?.map(|program| program.run(&[])).transpose()
}

/// A project linked with its driver.
pub struct Program {
    folder: TempDir,
    input: PathBuf,
}

impl Program {
    pub fn build(variant: Variant, modules: &[Vec<u8>], flags: &[&str]) -> Result<Option<Self>> {
        let Variant { project, llvm, .. } = variant;
        let Some((driver, input)) = &project.workload else { return Ok(None) };
        let (package, workloads) = (project.source()?, workspace::root().join("xtask/workloads"));
        let folder = tempfile::tempdir()?;

        let compile = |(index, module): (usize, &Vec<u8>)| -> Result<OsString> {
            let (source, object) = (format!("{index}.ll"), format!("{index}.o"));
            fs::write(folder.path().join(&source), module)?;
            process::output(
                &llvm
                    .tool("clang", [flags, &["-w", "-c", &source, "-o", &object]].concat())
                    .dir(folder.path()),
            )?;
            Ok(folder.path().join(object).into())
        };
        let mut args: Vec<_> =
            modules.par_iter().enumerate().map(compile).collect::<Result<_>>()?;
        let program = folder.path().join("program");
        args.extend([workloads.join(driver).into(), "-lm".into(), "-o".into(), program.into()]);
        args.extend(project.flags.iter().map(OsString::from));
        process::output(&llvm.tool("clang", args).dir(&package))?;

        let input = match input {
            Input::Script(name) => workloads.join(name),
            Input::Source(name) => package.join(name),
        };
        Ok(Some(Self { folder, input }))
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("program")
    }

    /// What it prints, when run by the command `wrapper`.
    pub fn run(&self, wrapper: &[&str]) -> Result<Vec<u8>> {
        let words: Vec<OsString> =
            wrapper.iter().map(OsString::from).chain([self.path().into()]).collect();
        let command = duct::cmd(&words[0], &words[1..]).stdin_path(&self.input);
        let printed = process::output_within(&command, HANG)?.context("the workload never ends")?;
        ensure!(!printed.is_empty(), "the workload prints nothing");
        Ok(printed)
    }
}
