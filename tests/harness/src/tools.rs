//! The programs that `cargo xtask` installs in cargo's build folder.

use std::env;
use std::path::PathBuf;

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

/// One that Debian 12 lacks: conda-forge's, or else the one on the `PATH`.
pub fn program(name: &str) -> Result<PathBuf> {
    let installed = environment(PROGRAMS).map(|folder| folder.join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let mut found = installed.into_iter().chain(env::split_paths(&path)).map(|it| it.join(name));
    found.find(|file| file.is_file()).with_context(|| {
        format!("put {name} on the PATH, or micromamba for `cargo xtask test` to install it with")
    })
}
