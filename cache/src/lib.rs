//! A content-addressed cache: a bounded dashmap in front of sled.
//!
//! A request takes a [`Session`] and asks it for values by [`Layer`] and [`Key`]. What the
//! session computed goes to disk after it ends, on a background thread. Nothing that happens to
//! the disk can fail a request: a value that cannot be read is a miss, and one that cannot be
//! written is dropped.

mod blobs;
mod counter;
mod digests;
mod disk;
mod generation;
mod key;
mod memory;
mod record;
mod recordings;
mod session;
mod writer;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::thread::{self, JoinHandle};

pub use bytes::Bytes;
pub use disk::Verified;
pub use key::{Key, Layer, UnknownLayer};
pub use recordings::Recordings;
pub use session::{Counts, Origin, Session};

use digests::Digests;
use disk::Disk;
use memory::Memory;
use writer::Writer;

/// The smallest size cap. sled grows in 512 KiB steps, and a generation needs room for several.
pub const MIN_DISK_BYTES: u64 = 16 << 20;

/// Of each dashmap. With its default of four to a core, most locks were last held by another core.
const SHARDS: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub memory_bytes: u64,
    /// Raised to [`MIN_DISK_BYTES`] if below it.
    pub disk_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub memory_entries: u64,
    pub memory_bytes: u64,
    pub disk_entries: u64,
    pub disk_bytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another process is using it")]
    Locked,
    #[error(transparent)]
    Format(#[from] phid_migrations::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Dropping the cache writes out everything that its finished sessions computed.
pub struct Cache {
    tiers: Arc<Tiers>,
    thread: Option<JoinHandle<()>>,
}

struct Tiers {
    memory: Arc<Memory>,
    digests: Digests,
    recordings: Recordings,
    writer: Option<Arc<Writer>>,
    sessions: AtomicU64,
}

impl Tiers {
    fn disk(&self) -> Option<&Disk> {
        self.writer.as_deref().map(Writer::disk)
    }
}

impl Cache {
    /// Opens or creates the cache in `dir`. One process may have it open at a time.
    pub fn open(dir: &Path, limits: Limits) -> Result<Self, OpenError> {
        let disk = Disk::open(dir, limits.disk_bytes.max(MIN_DISK_BYTES))?;
        let writer = Arc::new(Writer::new(disk));
        let thread = thread::Builder::new().name("cache-writer".into()).spawn({
            let writer = Arc::clone(&writer);
            move || writer.run()
        })?;
        Ok(Self::new(limits.memory_bytes, Some(writer), Some(thread)))
    }

    /// A cache with no disk tier.
    pub fn in_memory(memory_bytes: u64) -> Self {
        Self::new(memory_bytes, None, None)
    }

    fn new(memory_bytes: u64, writer: Option<Arc<Writer>>, thread: Option<JoinHandle<()>>) -> Self {
        let memory = Arc::new(Memory::new(memory_bytes - memory_bytes / 8));
        let tiers = Arc::new(Tiers {
            digests: Digests::new(memory_bytes / 8),
            recordings: Recordings::new(Arc::clone(&memory), memory_bytes / 4),
            memory,
            writer,
            sessions: AtomicU64::new(0),
        });
        Self { tiers, thread }
    }

    /// Begins one request's use of the cache.
    pub fn session(&self) -> Session {
        self.session_with(&Layer::ALL)
    }

    /// Begins a session that neither reads nor writes any layer but `layers`.
    pub fn session_with(&self, layers: &[Layer]) -> Session {
        Session::new(Arc::clone(&self.tiers), layers)
    }

    /// Waits until everything that finished sessions computed is on disk.
    pub fn flush(&self) {
        if let Some(writer) = &self.tiers.writer {
            writer.flush();
        }
    }

    /// Also does now what would hold up the first request after the next start.
    pub fn flush_for_exit(&self) {
        self.flush();
        // A generation that fails has been set aside, with a warning.
        let _ = self.tiers.disk().map(|disk| disk.lock().rest_head());
    }

    /// Removes every entry.
    pub fn clear(&self) -> io::Result<()> {
        self.tiers.recordings.clear();
        self.tiers.memory.clear();
        self.tiers.digests.clear();
        self.tiers.writer.as_deref().map_or(Ok(()), Writer::clear)
    }

    /// Copies live entries to fresh databases, which is the only way to make sled shrink.
    pub fn compact(&self) -> io::Result<()> {
        self.flush();
        self.tiers.disk().map_or(Ok(()), |d| d.lock().compact())
    }

    /// Reads every stored entry, and forgets those that are damaged.
    pub fn verify(&self) -> Verified {
        self.flush();
        let verified = self.tiers.disk().map(|disk| disk.lock().verify());
        verified.unwrap_or_default()
    }

    pub fn usage(&self) -> Usage {
        let (memory_entries, memory_bytes) = self.tiers.memory.usage();
        let (disk_entries, disk_bytes) = self.tiers.disk().map(Disk::usage).unwrap_or_default();
        Usage { memory_entries, memory_bytes, disk_entries, disk_bytes }
    }

    /// Whether the folder was deleted or replaced since it was opened. Nothing is stored then.
    pub fn is_displaced(&self) -> bool {
        self.tiers.disk().is_some_and(Disk::is_displaced)
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        if let (Some(writer), Some(thread)) = (&self.tiers.writer, self.thread.take()) {
            writer.stop();
            // A panic on that thread has been reported already, and cost only entries.
            let _ = thread.join();
        }
    }
}
