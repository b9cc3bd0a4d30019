//! The programs that `cargo xtask` installs in cargo's build folder.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// A Python environment for the examples, and for checking metrics and manifests.
pub const CHECKERS: &str = "checkers";
/// A conda environment.
pub const PROGRAMS: &str = "programs";

pub fn environment(name: &str) -> Result<PathBuf> {
    let program = env::current_exe()?;
    let mut folders = program.ancestors().map(|folder| folder.join(name));
    folders
        .find(|folder| folder.join("bin").is_dir())
        .with_context(|| format!("`cargo xtask test` installs the {name}"))
}

pub fn checker(name: &str) -> Result<PathBuf> {
    Ok(environment(CHECKERS)?.join("bin").join(name))
}

/// A program by its full path, if it has one. To search for it, Rust would copy the whole of this
/// process first, and a benchmark would charge that to the program.
pub fn located(name: impl AsRef<Path>) -> PathBuf {
    let name = name.as_ref();
    let path = env::var_os("PATH").unwrap_or_default();
    let mut found = env::split_paths(&path).map(|folder| folder.join(name));
    found.find(|file| file.is_file()).unwrap_or_else(|| name.to_owned())
}

/// One that Debian 12 lacks: conda-forge's, or else the one on the `PATH`.
pub fn program(name: &str) -> Result<PathBuf> {
    let installed = environment(PROGRAMS).map(|folder| folder.join("bin").join(name));
    let mut found = installed.into_iter().chain([located(name)]);
    found.find(|file| file.is_absolute() && file.is_file()).with_context(|| {
        format!("put {name} on the PATH, or micromamba for `cargo xtask test` to install it with")
    })
}
