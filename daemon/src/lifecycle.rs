//! Who is using the daemon, and when it should exit.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use phid_proto::Home;
use tokio::sync::watch;
use tonic::Status;
use tracing::info;

pub struct Lifecycle {
    started: Instant,
    build: u64,
    socket: Option<Socket>,
    usage: watch::Sender<Usage>,
    stopping: watch::Sender<bool>,
}

struct Usage {
    requests: u32,
    last_request: Instant,
}

/// A request in progress. The daemon is not idle while one exists.
pub struct Active(watch::Sender<Usage>);

/// The socket file that this daemon made.
pub struct Socket {
    path: PathBuf,
    file: Metadata,
}

impl Socket {
    /// The caller holds the daemon lock, so any socket already there is a dead daemon's.
    pub fn bind(home: &Home) -> io::Result<(Self, UnixListener)> {
        let path = home.socket();
        let _ = fs::remove_file(&path);
        let listener = home.bind()?;
        listener.set_nonblocking(true)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        let file = path.metadata()?;
        Ok((Self { path, file }, listener))
    }

    fn is_in_place(&self) -> bool {
        let now = self.path.metadata();
        now.is_ok_and(|now| (now.dev(), now.ino()) == (self.file.dev(), self.file.ino()))
    }
}

impl Lifecycle {
    pub fn new(socket: Option<Socket>) -> Self {
        let binary = fs::metadata("/proc/self/exe");
        Self {
            started: Instant::now(),
            build: binary.map_or(u64::MAX, |binary| phid_proto::build_of(&binary)),
            socket,
            usage: watch::Sender::new(Usage { requests: 0, last_request: Instant::now() }),
            stopping: watch::Sender::new(false),
        }
    }

    pub fn begin_request(&self) -> Result<Active, Status> {
        if self.is_stopping() {
            return Err(Status::unavailable("the daemon is stopping"));
        }
        self.usage.send_modify(|usage| usage.requests += 1);
        Ok(Active(self.usage.clone()))
    }

    pub fn active_requests(&self) -> u32 {
        self.usage.borrow().requests
    }

    pub fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn is_idle_for(&self, time: Duration) -> bool {
        let usage = self.usage.borrow();
        usage.requests == 0 && usage.last_request.elapsed() >= time
    }

    pub fn is_older_than(&self, build: u64) -> bool {
        self.build < build
    }

    pub fn has_lost_its_socket(&self) -> bool {
        (self.socket.as_ref()).is_some_and(|socket| !socket.is_in_place())
    }

    /// Removes the socket first, so that a client which is turned away starts a successor.
    pub fn stop(&self, reason: &str) {
        if self.stopping.send_replace(true) {
            return;
        }
        info!("stopping: {reason}");
        if let Some(socket) = self.socket.as_ref().filter(|socket| socket.is_in_place()) {
            let _ = fs::remove_file(&socket.path);
        }
    }

    pub fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }

    pub async fn stopping(&self) {
        let _ = self.stopping.subscribe().wait_for(|&stop| stop).await;
    }

    pub async fn drained(&self) {
        let _ = self.usage.subscribe().wait_for(|u| u.requests == 0).await;
    }
}

impl Drop for Active {
    fn drop(&mut self) {
        self.0.send_modify(|usage| {
            usage.requests -= 1;
            usage.last_request = Instant::now();
        });
    }
}
