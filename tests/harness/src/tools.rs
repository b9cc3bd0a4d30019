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
    which::which(name).unwrap_or_else(|_| name.to_owned())
}

/// One that Debian 12 lacks: conda-forge's, or else the one on the `PATH`.
pub fn program(name: &str) -> Result<PathBuf> {
    let installed = environment(PROGRAMS).map(|folder| folder.join("bin").join(name));
    installed.and_then(|file| Ok(which::which(file)?)).or_else(|_| which::which(name)).with_context(
        || {
            format!(
                "put {name} on the PATH, or micromamba for `cargo xtask test` to install it with"
            )
        },
    )
}
