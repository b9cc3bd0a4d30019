//! A daemon of our own, with an empty cache, that leaves the user's alone.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use duct::Expression;
use serde_json::Value;
use tempfile::TempDir;

use crate::process;
use crate::tools::located;

pub struct Daemon {
    binary: PathBuf,
    folder: TempDir,
    pid: u32,
}

#[derive(Debug)]
pub struct Shards {
    pub all: usize,
    pub compiled: usize,
    /// Those in the shards that were compiled.
    pub functions: Vec<String>,
}

impl Daemon {
    pub fn start(binary: &Path) -> Result<Daemon> {
        Self::configured(binary, "")
    }

    /// With `settings`, in TOML, for the daemon and its clients.
    pub fn configured(binary: &Path, settings: &str) -> Result<Daemon> {
        let mut daemon = Daemon { binary: binary.into(), folder: tempfile::tempdir()?, pid: 0 };
        fs::write(daemon.scratch("config.toml"), settings)?;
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
        self.serving(duct::cmd(located(&words[0]), &words[1..]))
    }

    /// Makes every `phid` that `command` runs talk to this daemon.
    pub fn serving(&self, command: Expression) -> Expression {
        let inherited =
            env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PHID_"));
        let command = command
            .env("PHID_DIR", self.scratch("phid"))
            .env("PHID_CONFIG", self.scratch("config.toml"));
        inherited.fold(command, |command, (name, _)| command.env_remove(name))
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// What `phid why` says about the last compile to `object`.
    pub fn why(&self, object: &Path) -> Result<String> {
        let why = self.phid(["why".as_ref(), "--all".as_ref(), object.as_os_str()]);
        Ok(String::from_utf8(process::output(&why)?)?)
    }

    /// The shards of the last compile to `object`. Fails if it had none.
    pub fn shards(&self, object: &Path) -> Result<Shards> {
        let why = self.why(object)?;
        let counts = why.lines().find_map(|line| {
            line.strip_prefix("compiled ")?.strip_suffix(" shards")?.split_once(" of ")
        });
        let (compiled, all) = counts.with_context(|| format!("it was not cut:\n{why}"))?;
        let lists =
            why.lines().filter_map(|line| Some(line.strip_prefix("  ")?.split_once(": ")?.1));
        let functions = lists.filter(|&list| list != "data").flat_map(|list| list.split(' '));
        Ok(Shards {
            all: all.parse()?,
            compiled: compiled.parse()?,
            functions: functions.map(String::from).collect(),
        })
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
        loop {
            let before = self.processor_time()?;
            thread::sleep(Duration::from_millis(50));
            if self.processor_time()? == before {
                return Ok(());
            }
        }
    }

    /// Of the daemon, and of the compilers that it has run.
    pub fn processor_time(&self) -> Result<Duration> {
        process::processor_time(self.pid)
    }

    /// The most memory that the daemon has had resident since it started.
    pub fn peak_kilobytes(&self) -> Result<u64> {
        process::peak_kilobytes(self.pid)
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
