//! A folder to run `phid` in, and modules to give it.

use std::fmt::Write as _;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

pub use phid_harness::process::eventually;
use phid_harness::server::Server;
use rustix::process::{Pid, Signal};
use serde_json::Value;
use tempfile::TempDir;

pub const PHID: &str = env!("CARGO_BIN_EXE_phid");
pub const EXAMPLE: &str = include_str!("../../examples/clamp.ll");

/// Holds `work/`, where commands run and `in.ll` is the example, and the daemon's folder.
pub struct Sandbox {
    root: TempDir,
    pub home: PathBuf,
}

impl Sandbox {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("work")).unwrap();
        let home = root.path().join("home");
        let sandbox = Self { root, home };
        sandbox.write("in.ll", EXAMPLE);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in a folder, hidden ones included.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }

    /// Runs `program` apart from the user's own settings, with `args` split at spaces.
    pub fn command(&self, program: impl Into<PathBuf>, args: &str) -> Command {
        let mut command = Command::new(program.into());
        command
            .args(args.split_whitespace())
            .current_dir(self.path(""))
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.root.path())
            .env("PHID_DIR", &self.home);
        command
    }

    pub fn phid(&self, args: &str) -> Command {
        self.command(PHID, args)
    }

    /// Runs a shell script in which `$PHID` is the binary.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.command("sh", "-ec");
        command.arg(script).env("PHID", PHID);
        command
    }

    /// Optimises a file to a file, and returns the output and the report.
    pub fn opt(&self, args: &str) -> (String, Value) {
        self.phid(&format!("opt -o result.ll --report report.json {args}")).succeeds();
        let report = serde_json::from_str(&self.read("report.json")).unwrap();
        (self.read("result.ll"), report)
    }

    pub fn stats(&self) -> Value {
        serde_json::from_str(&self.phid("stats --json").succeeds()).unwrap()
    }

    /// The daemon's process id, if it is running.
    pub fn pid(&self) -> Option<Pid> {
        let status = String::from_utf8(self.phid("status").output().unwrap().stdout).unwrap();
        let pid = status.lines().find_map(|line| line.strip_prefix("pid"))?;
        Pid::from_raw(pid.trim().parse().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(self.pid().unwrap(), signal).unwrap();
    }

    /// Starts `phid serve` on a free loopback port.
    pub fn serve(&self) -> Server {
        Server::start(&mut self.phid("serve --listen 127.0.0.1:0")).unwrap()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = self.phid("stop").output();
    }
}

pub trait Expect {
    /// Returns standard output. Standard error must be empty.
    fn succeeds(&mut self) -> String;
    /// Standard error must hold `message`, and standard output must be empty.
    fn fails_with(&mut self, message: &str) -> String;
}

impl Expect for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        let (output, stderr) = run(self);
        assert!(output.status.success() && stderr.is_empty(), "{self:?}: {stderr}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn fails_with(&mut self, message: &str) -> String {
        let (output, stderr) = run(self);
        assert!(matches!(output.status.code(), Some(1 | 2)), "{self:?}: {stderr}");
        assert!(stderr.contains(message) && !stderr.contains("crashed"), "{self:?}: {stderr}");
        assert!(output.stdout.is_empty(), "{self:?} wrote output");
        stderr
    }
}

#[track_caller]
fn run(command: &mut Command) -> (Output, String) {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    (output, stderr)
}

/// A function `@chain` of `blocks` blocks and one more, in which phi-cycles removes each PHI.
pub fn chain(blocks: usize) -> String {
    let mut text = String::from("define i32 @chain(i32 %v0) {\nb0:\n");
    for n in 1..=blocks {
        let last = n - 1;
        writeln!(text, "  br label %b{n}\nb{n}:\n  %v{n} = phi i32 [ %v{last}, %b{last} ]")
            .unwrap();
    }
    text + &format!("  ret i32 %v{blocks}\n}}\n")
}

/// Names that would be markup, or would steer a terminal, if they were not kept as text.
pub const HOSTILE: &[u8] = b"@\"g\x1b[2J\xfe\" = global i32 0
define i32 @\"</script><img src=x>&amp;'\\22\\1B[31m\\C2\\9B\\E2\\80\\AE\\FF\"(i32 %\"<b>\x07\") {
\"<!--\x1b\":
  %\"<i>\xff\" = alloca i32
  store i32 %\"<b>\x07\", ptr %\"<i>\xff\"
  br label %\"'><img src=y>\"
\"'><img src=y>\":
  %v = load i32, ptr %\"<i>\xff\"
  store i32 %v,\tptr @\"g\x1b[2J\xfe\"
  ret i32 %v
}
";
/// How phid writes the name of the function in [`HOSTILE`].
pub const HOSTILE_NAME: &str = r#"</script><img src=x>&amp;'"\1B[31m\C2\9B\E2\80\AE\FF"#;

/// A module of distinct functions, of about 330 bytes each, that the default pipeline changes.
pub fn large_module(functions: usize) -> String {
    let mut module = String::from("target triple = \"x86_64-unknown-linux-gnu\"\n");
    for n in 0..functions {
        write!(
            module,
            "
define i32 @f{n}(i32 %x, i32 %y) {{
entry:
  %slot = alloca i32
  %low = icmp slt i32 %x, {n}
  br i1 %low, label %then, label %else
then:
  store i32 %y, ptr %slot
  br label %join
else:
  store i32 {n}, ptr %slot
  br label %join
join:
  %value = load i32, ptr %slot
  %sum = add i32 %value, %x
  ret i32 %sum
}}
"
        )
        .unwrap();
    }
    module
}
