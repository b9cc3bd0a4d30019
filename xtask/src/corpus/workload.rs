//! Builds a program from its modules, and gives it real work.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use phid_harness::llvm::Llvm;
use phid_harness::process;
use rayon::prelude::*;
use tempfile::TempDir;

use super::modules::Variant;
use super::projects::{Input, Project};
use crate::{tools, workspace};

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
        if project.workload.is_none() {
            return Ok(None);
        }
        let folder = tempfile::tempdir()?;
        let compile = |(index, module): (usize, &Vec<u8>)| -> Result<PathBuf> {
            let (source, object) = (format!("{index}.ll"), format!("{index}.o"));
            fs::write(folder.path().join(&source), module)?;
            process::output(
                &llvm
                    .tool("clang", [flags, &["-w", "-c", &source, "-o", &object]].concat())
                    .dir(folder.path()),
            )?;
            Ok(folder.path().join(object))
        };
        let objects: Vec<_> = modules.par_iter().enumerate().map(compile).collect::<Result<_>>()?;
        Self::link(project, llvm, &objects, &[]).map(Some)
    }

    pub fn link(
        project: &Project,
        llvm: Llvm,
        objects: &[PathBuf],
        flags: &[&str],
    ) -> Result<Self> {
        let (driver, input) = project.workload.as_ref().context("it has no workload")?;
        let (package, workloads) = (project.source()?, workspace::root().join("xtask/workloads"));
        let folder = tempfile::tempdir()?;
        let mut args: Vec<_> = objects.iter().map(OsString::from).collect();
        let program = folder.path().join("program");
        args.extend([workloads.join(driver).into(), "-lm".into(), "-o".into(), program.into()]);
        args.extend(project.flags.iter().chain(flags).map(OsString::from));
        process::output(&llvm.tool("clang", args).dir(&package))?;

        let input = match input {
            Input::Script(name) => workloads.join(name),
            Input::Source(name) => package.join(name),
        };
        Ok(Self { folder, input })
    }

    fn path(&self) -> PathBuf {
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

    /// Runs it under valgrind, whose count does not depend on what else the machine is doing.
    pub fn cost(&self) -> Result<Cost> {
        tools::install(&[("valgrind", "valgrind")])?;
        let counts = tempfile::NamedTempFile::new()?;
        let to_file = format!("--cachegrind-out-file={}", counts.path().display());
        let printed = self.run(&["valgrind", "--tool=cachegrind", "--cache-sim=no", &to_file])?;
        let sizes = Llvm::NEWEST.tool("llvm-size", ["-A".into(), self.path()]).read()?;
        Ok(Cost {
            printed,
            instructions: number_after("summary:", &fs::read_to_string(&counts)?)?,
            bytes: number_after(".text ", &sizes)?,
        })
    }
}

pub struct Cost {
    printed: Vec<u8>,
    instructions: u64,
    bytes: u64,
}

impl Cost {
    /// Four cells of a table: the instructions run and their change, and the same for the code.
    pub fn compare(&self, after: &Cost) -> Result<String> {
        ensure!(self.printed == after.printed, "the answers differ");
        let change = |before: u64, after: u64| {
            format!("{before} | {:+.3}%", (after as f64 / before as f64 - 1.0) * 100.0)
        };
        let instructions = change(self.instructions, after.instructions);
        Ok(format!("{instructions} | {}", change(self.bytes, after.bytes)))
    }
}

fn number_after(start: &str, text: &str) -> Result<u64> {
    let number = text.lines().find_map(|line| line.strip_prefix(start)?.split_whitespace().next());
    Ok(number.with_context(|| format!("no line starts with `{start}`"))?.parse()?)
}
