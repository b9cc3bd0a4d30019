//! Many builders at once, on one shared daemon.
//!
//! Each request is a `phid opt` process with a TLS connection and a token, as in a real build.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::certificates::Certificates;
use crate::daemon::count;
use crate::process;
use crate::server::Server;

const TOKEN: &str = "a token for a test of load";

pub struct Load<'a> {
    pub binary: &'a Path,
    /// Text IR. The daemon has seen each before the clock starts.
    pub modules: &'a [String],
    pub clients: usize,
    /// Each client stops at whichever of these comes first.
    pub rounds: usize,
    pub time: Duration,
    /// The daemon's, in TOML.
    pub settings: &'a str,
}

pub struct Outcome {
    /// Of the requests that succeeded, shortest first.
    pub latencies: Vec<Duration>,
    pub errors: Vec<anyhow::Error>,
    pub input_bytes: usize,
    pub wall: Duration,
    /// The daemon's, and the part of it that its one thread for connections took.
    pub processor_time: Duration,
    pub connection_time: Duration,
    pub peak_kilobytes: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Unchanged,
    Edited,
    New,
}

struct Site<'a> {
    binary: &'a Path,
    folder: TempDir,
    server: Server,
    certificates: Certificates,
}

impl Load<'_> {
    pub fn run(&self) -> Result<Outcome> {
        let site = Site::start(self.binary, self.settings)?;
        let warm = self.modules.iter().map(|module| Ok(site.optimize(0, module)?.0));
        let expected: Vec<Vec<u8>> = warm.collect::<Result<_>>()?;
        let pid = site.server.child.id();
        let times = || anyhow::Ok([process::processor_time(pid)?, process::main_thread_time(pid)?]);

        let (before, began) = (times()?, Instant::now());
        let results: Vec<_> = thread::scope(|scope| {
            let (site, expected) = (&site, &expected);
            let client = |client| {
                scope.spawn(move || -> Vec<_> {
                    let rounds = (0..self.rounds).take_while(|_| began.elapsed() < self.time);
                    rounds.map(|round| self.request(site, expected, client, round)).collect()
                })
            };
            let clients: Vec<_> = (0..self.clients).map(client).collect();
            clients.into_iter().flat_map(|it| it.join().expect("a client panicked")).collect()
        });
        let (wall, after) = (began.elapsed(), times()?);

        let mut latencies: Vec<_> = results.iter().flatten().map(|&(time, _)| time).collect();
        latencies.sort();
        Ok(Outcome {
            latencies,
            input_bytes: results.iter().flatten().map(|(_, bytes)| bytes).sum(),
            errors: results.into_iter().filter_map(Result::err).collect(),
            wall,
            processor_time: after[0] - before[0],
            connection_time: after[1] - before[1],
            peak_kilobytes: process::peak_kilobytes(pid)?,
        })
    }

    /// Returns its time and the bytes sent.
    fn request(
        &self,
        site: &Site,
        expected: &[Vec<u8>],
        client: usize,
        round: usize,
    ) -> Result<(Duration, usize)> {
        let number = round * self.clients + client;
        let mut random = fastrand::Rng::with_seed(number as u64);
        let index = random.usize(..self.modules.len());
        let change = match random.u8(..10) {
            0 => Change::New,
            1 | 2 => Change::Edited,
            _ => Change::Unchanged,
        };
        let module = change.apply(&self.modules[index], number);
        let (output, report, time) = site.optimize(client, &module)?;
        if module == self.modules[index] {
            ensure!(output == expected[index], "module {index} came back different");
        } else {
            ensure!(count(&report, "optimized")? > 0, "a change to module {index} was a hit");
        }
        Ok((time, module.len()))
    }
}

impl Outcome {
    /// By nearest rank.
    pub fn percentile(&self, percent: usize) -> Duration {
        let rank = (self.latencies.len() * percent).div_ceil(100);
        self.latencies.get(rank.saturating_sub(1)).copied().unwrap_or_default()
    }
}

impl Change {
    /// Puts an instruction that no other request has before one `ret`, or before all.
    fn apply(self, module: &str, number: usize) -> String {
        const RETURN: &str = "\n  ret ";
        let pieces = match self {
            Self::Unchanged => 1,
            Self::Edited => 2,
            Self::New => usize::MAX,
        };
        let mut pieces = module.splitn(pieces, RETURN);
        let mut changed = pieces.next().unwrap_or_default().to_owned();
        for (place, piece) in pieces.enumerate() {
            changed.extend([&format!("\n  %change.{place} = freeze i32 {number}"), RETURN, piece]);
        }
        changed
    }
}

impl<'a> Site<'a> {
    fn start(binary: &'a Path, settings: &str) -> Result<Self> {
        let (folder, certificates) = (tempfile::tempdir()?, Certificates::new()?);
        fs::write(folder.path().join("config.toml"), settings)?;
        let server = Server::start(
            Command::new(binary)
                .args(["serve", "--listen", "127.0.0.1:0"])
                .env_clear()
                .env("PHID_DIR", folder.path())
                .env("PHID_CONFIG", folder.path().join("config.toml"))
                .env("PHID_LISTEN_TOKEN", TOKEN)
                .env("PHID_LISTEN_CERT", certificates.path("server.pem"))
                .env("PHID_LISTEN_KEY", certificates.path("server.key")),
        )?;
        Ok(Self { binary, folder, server, certificates })
    }

    /// Returns the output, the report and the time of the process.
    fn optimize(&self, client: usize, module: &str) -> Result<(Vec<u8>, Value, Duration)> {
        let file = |extension| self.folder.path().join(format!("{client}.{extension}"));
        fs::write(file("ll"), module)?;
        let mut command = Command::new(self.binary);
        command
            .arg("opt")
            .args([file("ll"), "-o".into(), file("out"), "--report".into(), file("json")])
            .env_clear()
            .env("PHID_DIR", file("unused"))
            .env("PHID_CONFIG", "/dev/null")
            .env("PHID_SERVER", format!("grpcs://{}", self.server.address))
            .env("PHID_SERVER_CA", self.certificates.path("ca.pem"))
            .env("PHID_SERVER_TOKEN", TOKEN);
        let began = Instant::now();
        let ended = command.output().context("cannot run phid")?;
        let time = began.elapsed();
        ensure!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
        Ok((fs::read(file("out"))?, serde_json::from_slice(&fs::read(file("json"))?)?, time))
    }
}
