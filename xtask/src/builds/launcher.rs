//! What can stand before the compiler: nothing, phid, or one of its peers. Each starts with an
//! empty cache of its own.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, ensure};
use duct::{Expression, Handle};
use phid_harness::daemon::Daemon;
use phid_harness::process;
use tempfile::TempDir;

use crate::tools;

const SCCACHE_SOCKET: &str = "socket";

pub enum Launcher {
    None,
    Phid(Daemon),
    Peer(Peer),
}

pub struct Peer {
    binary: PathBuf,
    folder: TempDir,
    server: Option<Box<Handle>>,
}

#[derive(Clone, Copy)]
pub struct Times {
    pub wall: Duration,
    /// With that of any server, and of the compilers that it ran.
    pub processor: Duration,
}

impl Launcher {
    pub fn ccache() -> Result<Self> {
        Peer::new("ccache").map(Self::Peer)
    }

    pub fn sccache() -> Result<Self> {
        let mut peer = Peer::new("sccache")?;
        // In the foreground, so that its processor time can be read.
        let server = duct::cmd!(&peer.binary)
            .env("SCCACHE_START_SERVER", "1")
            .env("SCCACHE_NO_DAEMON", "1")
            .env("SCCACHE_IDLE_TIMEOUT", "0");
        peer.server = Some(Box::new(peer.serving(server).stdout_null().stderr_null().start()?));
        let start = Instant::now();
        while !peer.folder.path().join(SCCACHE_SOCKET).exists() {
            ensure!(start.elapsed() < Duration::from_secs(30), "sccache's server does not start");
            thread::sleep(Duration::from_millis(10));
        }
        Ok(Self::Peer(peer))
    }

    pub fn daemon(&self) -> Option<&Daemon> {
        match self {
            Self::Phid(daemon) => Some(daemon),
            _ => None,
        }
    }

    /// The word before the compiler.
    pub fn prefix(&self) -> Option<String> {
        match self {
            Self::None => None,
            Self::Phid(daemon) => Some(daemon.binary().display().to_string()),
            Self::Peer(peer) => Some(peer.binary.display().to_string()),
        }
    }

    /// Makes the launchers that `command` runs use this cache.
    pub fn serving(&self, command: Expression) -> Expression {
        match self {
            Self::None => command,
            Self::Phid(daemon) => daemon.serving(command),
            Self::Peer(peer) => peer.serving(command),
        }
    }

    /// Runs a command. What a daemon does after replying counts as processor time only.
    pub fn time(&self, command: Expression) -> Result<Times> {
        let command = self.serving(command);
        let (before, start) = (self.processor_time()?, Instant::now());
        process::output(&command)?;
        let wall = start.elapsed();
        Ok(Times { wall, processor: self.processor_time()? - before })
    }

    fn processor_time(&self) -> Result<Duration> {
        let server = match self {
            Self::Phid(daemon) => daemon.settle().and_then(|()| daemon.processor_time())?,
            Self::Peer(Peer { server: Some(server), .. }) => {
                process::processor_time(server.pids()[0])?
            }
            _ => Duration::ZERO,
        };
        Ok(server + process::processor_time(std::process::id())?)
    }
}

impl Peer {
    fn new(name: &str) -> Result<Self> {
        Ok(Self { binary: tools::peer(name)?, folder: tempfile::tempdir()?, server: None })
    }

    /// Leaves the user's own settings, cache and server alone.
    fn serving(&self, command: Expression) -> Expression {
        let inside = |name| self.folder.path().join(name);
        let command = command
            .env("CCACHE_DIR", inside("cache"))
            .env("CCACHE_CONFIGPATH", inside("none"))
            .env("SCCACHE_DIR", inside("cache"))
            .env("SCCACHE_CONF", inside("none"))
            .env("SCCACHE_SERVER_UDS", inside(SCCACHE_SOCKET));
        let names = env::vars_os().map(|(name, _)| name);
        let settings = names.filter(|name| name.to_string_lossy().contains("CCACHE_"));
        settings.fold(command, |command, name| command.env_remove(name))
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        if let Some(server) = &self.server {
            let _ = server.kill().and_then(|()| server.wait().map(drop));
        }
    }
}
