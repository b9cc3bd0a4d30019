//! The layout of `PHID_DIR`.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};

const SOCKET: &str = "phid.sock";

/// The folder that holds one daemon's socket, locks, log and cache.
#[derive(Clone, Debug)]
pub struct Home(pub PathBuf);

impl Home {
    pub fn create(&self) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        builder.recursive(true).mode(0o700).create(&self.0)
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join(SOCKET)
    }

    /// Locked by the daemon for as long as it lives.
    pub fn daemon_lock(&self) -> PathBuf {
        self.0.join("daemon.lock")
    }

    /// Locked by the one client that is starting a daemon.
    pub fn start_lock(&self) -> PathBuf {
        self.0.join("start.lock")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("daemon.log")
    }

    pub fn statistics(&self) -> PathBuf {
        self.0.join("statistics.json")
    }

    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }

    pub fn connect(&self) -> io::Result<UnixStream> {
        self.with_socket(|path| UnixStream::connect(path))
    }

    pub fn bind(&self) -> io::Result<UnixListener> {
        self.with_socket(|path| UnixListener::bind(path))
    }

    /// A socket's address holds only 107 bytes, so a longer path goes through a descriptor.
    fn with_socket<T>(&self, action: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let path = self.socket();
        if SocketAddr::from_pathname(&path).is_ok() {
            return action(&path);
        }
        let dir = File::open(&self.0)?;
        action(format!("/proc/self/fd/{}/{SOCKET}", dir.as_raw_fd()).as_ref())
    }
}
