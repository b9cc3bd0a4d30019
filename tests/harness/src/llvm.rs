//! LLVM's own programs, as judges of our output.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Result, ensure};
use duct::Expression;

use crate::process;
use crate::tools::located;

/// A major version of LLVM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Llvm(pub u32);

impl Llvm {
    pub const NEWEST: Llvm = Llvm(22);

    /// The program `name` of this version.
    pub fn tool(self, name: &str, args: impl IntoIterator<Item: Into<OsString>>) -> Expression {
        duct::cmd(located(self.program(name)), args)
    }

    /// What the program `name` of this version is called.
    pub fn program(self, name: &str) -> String {
        format!("{name}-{}", self.0)
    }

    /// `module` as `opt` prints it when given `args`. Fails if either is invalid.
    pub fn opt(self, module: &[u8], args: &[&str]) -> Result<Vec<u8>> {
        process::output(&self.tool("opt", [&["-S"], args].concat()).stdin_bytes(module))
    }

    /// Fails unless `module` is valid, debug information included.
    pub fn verify(self, module: &[u8]) -> Result<()> {
        let opt = self.tool("opt", ["-passes=verify", "-disable-output"]).stdin_bytes(module);
        // `opt` drops broken debug information with a warning, and succeeds.
        let said = opt.stderr_to_stdout().stdout_capture().unchecked().run()?;
        let complaint = String::from_utf8_lossy(&said.stdout);
        ensure!(
            said.status.success() && !complaint.contains("ignoring invalid debug info"),
            "opt-{} rejects it: {complaint:.4000}",
            self.0
        );
        Ok(())
    }

    /// What `main` prints under `lli`, or `None` if it outlasts `limit`. Fails unless it returns 0.
    pub fn interpret(self, module: &[u8], limit: Duration) -> Result<Option<Vec<u8>>> {
        process::output_within(&self.tool("lli", ["-O0"]).stdin_bytes(module), limit)
    }

    /// Like [`Self::interpret`], for a module that needs a linker or the C++ runtime.
    pub fn build_and_run(self, module: &[u8], limit: Duration) -> Result<Option<Vec<u8>>> {
        let folder = tempfile::tempdir()?;
        let clang = self.tool("clang++", ["-w", "-x", "ir", "-", "-o", "program"]);
        process::output(&clang.dir(folder.path()).stdin_bytes(module))?;
        process::output_within(&duct::cmd!(folder.path().join("program")), limit)
    }
}

/// Makes clang write the IR that its optimiser would receive.
pub const FRONT_END_ONLY: &[&str] =
    &["-O2", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-w"];
