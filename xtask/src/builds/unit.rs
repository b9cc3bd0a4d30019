//! One file of a project, compiled at `-O2`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use phid_harness::llvm::Llvm;

use super::launcher::{Launcher, Times};
use crate::corpus::projects::{Language, Project};

pub struct Unit<'a> {
    pub project: &'a Project,
    /// The package, or a copy of it.
    pub folder: PathBuf,
    pub source: PathBuf,
    pub flags: &'a [&'a str],
}

impl<'a> Unit<'a> {
    /// The project's first source, by its relative path.
    pub fn first(project: &'a Project, folder: PathBuf) -> Self {
        Self { project, folder, source: project.sources[0].into(), flags: &[] }
    }

    pub fn compile(&self, launcher: &Launcher, object: &Path) -> Result<Times> {
        let compiler = if self.project.language == Language::C { "clang" } else { "clang++" };
        let mut words: Vec<_> = launcher.prefix().into_iter().collect();
        words.push(Llvm::NEWEST.program(compiler));
        let flags = [&["-O2", "-w", "-c"], self.project.flags, self.flags].concat();
        words.extend(flags.into_iter().map(String::from));
        words.extend([self.source.display().to_string(), "-o".to_owned()]);
        words.push(object.display().to_string());
        // Freeing the last object's blocks is no part of anybody's work.
        let _ = fs::remove_file(object);
        launcher
            .time(duct::cmd(phid_harness::tools::located(&words[0]), &words[1..]).dir(&self.folder))
    }
}
