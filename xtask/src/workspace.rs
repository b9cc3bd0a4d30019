//! Where the project is, and how to build it.

use std::ffi::OsString;
use std::path::Path;

use duct::Expression;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is inside the workspace")
}

/// Cargo, run in the workspace.
pub fn cargo(args: impl IntoIterator<Item: Into<OsString>>) -> Expression {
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
