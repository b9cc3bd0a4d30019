//! A `phid serve --listen` in the foreground.

use std::fs;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

pub struct Server {
    pub child: Child,
    /// On loopback, even if the daemon listens on all addresses.
    pub address: String,
    /// Empty without `--metrics`.
    pub metrics: String,
    log: NamedTempFile,
}

impl Server {
    /// Returns once the log has named the ports.
    pub fn start(command: &mut Command) -> Result<Self> {
        let log = NamedTempFile::new()?;
        let child = command.stderr(log.reopen()?).spawn()?;
        let has_metrics = command.get_args().any(|argument| argument == "--metrics");
        let mut server = Self { child, address: String::new(), metrics: String::new(), log };
        let limit = Instant::now() + Duration::from_secs(60);
        while server.address.is_empty() || (has_metrics && server.metrics.is_empty()) {
            let is_starting = server.child.try_wait()?.is_none() && Instant::now() < limit;
            ensure!(is_starting, "the daemon did not start:\n{}", server.log());
            sleep(Duration::from_millis(5));
            server.address = server.logged_address("listening on ").unwrap_or_default();
            server.metrics = server.logged_address("serving metrics on ").unwrap_or_default();
        }
        Ok(server)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    fn logged_address(&self, words: &str) -> Option<String> {
        self.log().split(words).skip(1).find_map(|rest| {
            let address: std::net::SocketAddr = rest[..rest.find(['\n', '"'])?].parse().ok()?;
            Some(format!("127.0.0.1:{}", address.port()))
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
