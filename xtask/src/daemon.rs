//! A daemon of our own, with an empty cache, that leaves the user's alone.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use duct::Expression;
use phid_harness::process;
use serde_json::Value;
use tempfile::TempDir;

pub struct Daemon {
    binary: PathBuf,
    folder: TempDir,
    pid: u32,
}

impl Daemon {
    pub fn start(binary: &Path) -> Result<Daemon> {
        let mut daemon = Daemon { binary: binary.into(), folder: tempfile::tempdir()?, pid: 0 };
        fs::write(daemon.scratch("config.toml"), "")?;
        let said = String::from_utf8(process::output(&daemon.phid(["start"]))?)?;
        let pid = said.split_whitespace().last().and_then(|pid| pid.parse().ok());
        daemon.pid = pid.with_context(|| format!("`phid start` named no process: {said}"))?;
        Ok(daemon)
    }

    /// A path for a file that goes away with the daemon.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A `phid` command that talks to this daemon.
    pub fn phid(&self, args: impl IntoIterator<Item: Into<OsString>>) -> Expression {
        self.wrapped(&[], args)
    }

    /// The same, run by the command `wrapper`.
    pub fn wrapped(
        &self,
        wrapper: &[OsString],
        args: impl IntoIterator<Item: Into<OsString>>,
    ) -> Expression {
        let mut words = [wrapper, &[self.binary.clone().into()]].concat();
        words.extend(args.into_iter().map(Into::into));
        let inherited =
            env::vars_os().filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"PHID_"));
        duct::cmd(&words[0], &words[1..])
            .env("PHID_DIR", self.scratch("phid"))
            .env("PHID_CONFIG", self.scratch("config.toml"))
            .full_env(inherited)
    }

    /// The output and the report of `phid opt`.
    pub fn optimize(&self, input: &Path) -> Result<(Vec<u8>, Value)> {
        let folder = tempfile::tempdir_in(&self.folder)?;
        let (output, report) = (folder.path().join("out.ll"), folder.path().join("report.json"));
        let args: [&Path; 6] =
            ["opt".as_ref(), input, "-o".as_ref(), &output, "--report".as_ref(), &report];
        process::output(&self.phid(args))?;
        Ok((fs::read(output)?, serde_json::from_slice(&fs::read(report)?)?))
    }

    /// Waits until the daemon has stopped using the processor: it writes its cache after replying.
    pub fn settle(&self) -> Result<()> {
        let processor_time = || -> Result<Vec<String>> {
            // The 14th and 15th fields are user and system time, in ticks of 10 ms.
            Ok(self.proc_file("stat")?.split(' ').skip(13).take(2).map(String::from).collect())
        };
        loop {
            let before = processor_time()?;
            thread::sleep(Duration::from_millis(50));
            if processor_time()? == before {
                return Ok(());
            }
        }
    }

    /// The most memory that the daemon has had resident since it started.
    pub fn peak_kilobytes(&self) -> Result<u64> {
        let status = self.proc_file("status")?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        Ok(line.context("no VmHWM")?.trim_end_matches("kB").trim().parse()?)
    }

    fn proc_file(&self, name: &str) -> Result<String> {
        let path = format!("/proc/{}/{name}", self.pid);
        fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Err(error) = process::output(&self.phid(["stop"])) {
            eprintln!("warning: {error:#}");
        }
    }
}

/// The number called `name` in a report.
pub fn count(report: &Value, name: &str) -> Result<u64> {
    report[name].as_u64().with_context(|| format!("the report has no `{name}`"))
}
