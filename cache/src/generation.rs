//! One generation of the disk tier: a sled database, its large values, and a list of its keys.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};

use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{mem, thread};

use parking_lot::{Mutex, RwLock};
use walkdir::WalkDir;

use crate::blobs::{self, Blobs, size_on_disk};
use crate::key::{Id, Prehashed};

/// sled rewrites a value whenever it rewrites its neighbours, so a record this long gets a file
/// of its own, and an empty value in sled.
const BLOB_FROM: usize = 16 << 10;
/// sled's own page cache. The memory tier holds what is hot.
const PAGE_CACHE_BYTES: u64 = 8 << 20;
/// sled replays the log of this many records in about 10 ms.
const SHORT_LOG: u64 = 8 << 10;

pub struct Generation {
    pub number: u32,
    pub dir: PathBuf,
    /// Opened on first use, because that replays sled's log.
    db: RwLock<OnceLock<Result<sled::Db, String>>>,
    /// What has been inserted since it was opened.
    logged_records: AtomicU64,
    blobs: Blobs,
    /// Fingerprints, which keep misses away from sled. They come from the `keys` file and need
    /// not be exact: one too few is a miss, and one too many is a wasted look-up.
    keys: RwLock<HashSet<u64, Prehashed>>,
    unlisted: Mutex<Vec<u8>>,
    bytes: AtomicU64,
}

impl Generation {
    pub fn load(dir: PathBuf, number: u32) -> Self {
        let list = fs::read(dir.join("keys")).unwrap_or_default();
        let keys = list.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let generation = Self {
            number,
            db: RwLock::default(),
            logged_records: AtomicU64::new(0),
            blobs: Blobs::load(&dir),
            keys: RwLock::new(keys.collect()),
            unlisted: Mutex::default(),
            bytes: AtomicU64::new(0),
            dir,
        };
        generation.measure();
        generation
    }

    pub fn may_hold(&self, id: Id) -> bool {
        self.keys.read().contains(&id.fingerprint())
    }

    pub fn forget(&self, id: Id) {
        self.keys.write().remove(&id.fingerprint());
    }

    pub fn entries(&self) -> u64 {
        self.keys.read().len() as u64
    }

    /// The size on disk when last measured.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    /// The stored record. An error means that the database as a whole is unusable.
    pub fn get(&self, id: Id) -> io::Result<Option<Vec<u8>>> {
        let value = self.with_db(|db| db.get(id.0))?;
        Ok(value.map(|value| self.record(id, &value)))
    }

    /// `former` is the generation that the record was read from, if it is only being moved.
    pub fn insert(&self, id: Id, record: &[u8], former: Option<&Self>) -> io::Result<()> {
        let mut value = record;
        if record.len() >= BLOB_FROM {
            self.blobs.write(id, mem::take(&mut value), former.map(|former| &former.blobs))?;
        } else if self.may_hold(id) {
            // The value that this one replaces may have had a file.
            self.blobs.remove(id);
        }
        self.with_db(|db| db.insert(id.0, value))?;
        self.logged_records.fetch_add(1, Relaxed);
        self.keys.write().insert(id.fingerprint());
        self.unlisted.lock().extend(id.fingerprint().to_le_bytes());
        Ok(())
    }

    /// Visits every record, deletes those that `keep` rejects, and lists the keys afresh.
    pub fn retain(&self, mut keep: impl FnMut(Id, &[u8]) -> bool) -> io::Result<()> {
        let mut kept = HashSet::<u64, Prehashed>::default();
        self.with_db(|db| {
            for entry in db.iter() {
                let (key, value) = entry?;
                match key.as_ref().try_into().map(Id) {
                    Ok(id) if keep(id, &self.record(id, &value)) => {
                        kept.insert(id.fingerprint());
                    }
                    _ => _ = db.remove(key)?,
                }
            }
            db.flush()
        })?;
        let list: Vec<u8> = kept.iter().flat_map(|key| key.to_le_bytes()).collect();
        *self.keys.write() = kept;
        fs::write(self.dir.join("keys"), list)
    }

    /// Makes what was inserted durable, and measures the generation.
    pub fn flush(&self) -> io::Result<()> {
        let unlisted = mem::take(&mut *self.unlisted.lock());
        if unlisted.is_empty() {
            return Ok(());
        }
        let flushed = self.with_db(|db| db.flush()).and_then(|_| {
            let path = self.dir.join("keys");
            let mut list = File::options().create(true).append(true).open(path)?;
            // A torn write would otherwise shift every later fingerprint.
            list.set_len(list.metadata()?.len() / 8 * 8)?;
            list.write_all(&unlisted)
        });
        self.blobs.note_size();
        self.measure();
        flushed
    }

    /// Spares the next daemon's first request a long log. sled writes a snapshot only as it opens.
    pub fn take_snapshot(&self) -> io::Result<()> {
        if self.logged_records.load(Relaxed) <= SHORT_LOG {
            return Ok(());
        }
        self.logged_records.store(0, Relaxed);
        self.close();
        self.with_db(|_| Ok(()))
    }

    fn close(&self) {
        let mut db = self.db.write();
        // sled unwraps the result of a last `fsync`.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(db.take())));
    }

    fn measure(&self) {
        let blobs = self.dir.join(blobs::FOLDER);
        let entries =
            fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|entry| entry.path());
        let depth = |path: &Path| if path == blobs { 0 } else { usize::MAX };
        let others = entries.flat_map(|path| WalkDir::new(&path).max_depth(depth(&path)));
        self.bytes.store(size_on_disk(others) + self.blobs.bytes(), Relaxed);
    }

    fn record(&self, id: Id, value: &[u8]) -> Vec<u8> {
        if value.is_empty() { self.blobs.read(id) } else { value.to_vec() }
    }

    fn with_db<T>(&self, action: impl FnOnce(&sled::Db) -> sled::Result<T>) -> io::Result<T> {
        let slot = self.db.read();
        let db = slot.get_or_init(|| {
            let db = contain(|| open(&self.dir.join("sled")));
            // Opening writes a snapshot.
            self.measure();
            db.map_err(|error| error.to_string())
        });
        match db {
            Ok(db) => contain(|| action(db)),
            Err(message) => Err(io::Error::other(message.clone())),
        }
    }
}

impl Drop for Generation {
    fn drop(&mut self) {
        self.close();
    }
}

fn open(path: &Path) -> sled::Result<sled::Db> {
    let config =
        sled::Config::new().path(path).cache_capacity(PAGE_CACHE_BYTES).flush_every_ms(None);
    // sled's I/O threads can hold its file lock for a moment after the last handle is dropped.
    for _ in 0..100 {
        match config.open() {
            Err(error) if error.to_string().contains("could not acquire lock") => {
                thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
    }
    config.open()
}

/// sled meets some kinds of damage with a panic.
fn contain<T>(action: impl FnOnce() -> sled::Result<T>) -> io::Result<T> {
    match panic::catch_unwind(AssertUnwindSafe(action)) {
        Ok(result) => Ok(result?),
        Err(_) => Err(io::Error::other("sled panicked")),
    }
}
