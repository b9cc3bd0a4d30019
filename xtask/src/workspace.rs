//! Where the project is, and how to build it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use duct::Expression;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// Cargo, run in the workspace.
pub fn cargo<S: Into<OsString>>(args: impl IntoIterator<Item = S>) -> Expression {
    let mut cargo = duct::cmd(env!("CARGO"), args).dir(root());
    // `cargo run` describes xtask in these. Build scripts that watch them would run again each
    // time the user switched between `cargo xtask` and plain cargo.
    for (name, _) in std::env::vars_os() {
        let is_about_xtask =
            |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        if name.to_str().is_some_and(is_about_xtask) {
            cargo = cargo.env_remove(name);
        }
    }
    cargo
}

/// Cargo's build folder, wherever it has been configured to be.
pub fn target() -> PathBuf {
    let xtask = std::env::current_exe().expect("xtask can find itself");
    xtask.ancestors().nth(2).expect("xtask is in target/PROFILE").into()
}

/// The `phid` binary that a task runs.
#[derive(clap::Args)]
pub struct Binary {
    /// Use this binary instead of making a release build
    #[arg(long, value_name = "FILE")]
    phid: Option<PathBuf>,
}

impl Binary {
    /// The one that `cargo test` has built.
    pub fn tested() -> Binary {
        Binary { phid: Some(target().join("debug/phid")) }
    }

    pub fn path(&self) -> Result<PathBuf> {
        if let Some(path) = &self.phid {
            return path.canonicalize().with_context(|| path.display().to_string());
        }
        cargo(["build", "--locked", "--release", "--package=phid"]).run()?;
        Ok(target().join("release/phid"))
    }
}
