//! The disk tier: a row of generations under one size cap.
//!
//! A sled database never shrinks, so the cap is kept by deleting whole databases. Entries go to
//! the newest generation until it has an eighth of the cap, and the oldest is deleted when room
//! runs out. An entry that is used while in the older half is written again, so it survives.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard, RwLock};
use tracing::warn;
use walkdir::WalkDir;

use crate::blobs::size_on_disk;
use crate::generation::Generation;
use crate::key::Id;
use crate::{OpenError, record};

const GENERATIONS: u64 = 8;
/// Sizes are measured this often in filling a generation. One generation's share of the cap is
/// kept free, so the cap holds as long as sled writes less than this many bytes per byte stored.
const CHECKPOINTS: u64 = 16;
/// What sled adds to a record: the key and a message header.
const RECORD_OVERHEAD: u64 = 64;

pub struct Disk {
    dir: PathBuf,
    cap: u64,
    lock_file: File,
    /// Oldest first.
    generations: RwLock<Vec<Arc<Generation>>>,
    /// The numbers of the first generation in the newer half of the cap, and of the last made.
    first_young: AtomicU32,
    newest: AtomicU32,
    set_aside_bytes: AtomicU64,
    head: Mutex<Head>,
}

/// An entry on its way to disk.
pub struct Unwritten {
    pub id: Id,
    pub value: Bytes,
    /// Whether a value that is on disk already may be another, older one.
    pub replaces: bool,
}

/// Where writing has got to.
struct Head {
    generation: Option<Arc<Generation>>,
    unmeasured_bytes: u64,
}

/// The sole right to add to the disk tier or reorganise it.
pub struct DiskWriter<'a> {
    disk: &'a Disk,
    head: MutexGuard<'a, Head>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Verified {
    pub sound_entries: u64,
    pub damaged_entries: u64,
    pub damaged_databases: u64,
}

impl Disk {
    pub fn open(dir: &Path, cap: u64) -> Result<Self, OpenError> {
        // Before anything is created, so that a newer release's cache stays untouched.
        phid_migrations::check(dir)?;
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let lock_file = File::create(dir.join("lock"))?;
        lock_file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::Locked,
            TryLockError::Error(error) => error.into(),
        })?;
        phid_migrations::upgrade(dir)?;

        fs::create_dir_all(dir.join("generations"))?;
        let mut generations = Vec::new();
        for entry in fs::read_dir(dir.join("generations"))? {
            let entry = entry?;
            if let Ok(number) = entry.file_name().to_string_lossy().parse() {
                generations.push(Arc::new(Generation::load(entry.path(), number)));
            }
        }
        generations.sort_by_key(|generation| generation.number);
        let disk = Self {
            dir: dir.to_owned(),
            cap,
            lock_file,
            first_young: AtomicU32::new(1),
            newest: AtomicU32::new(generations.last().map_or(0, |last| last.number)),
            set_aside_bytes: AtomicU64::new(size_on_disk(WalkDir::new(dir.join("damaged")))),
            head: Mutex::new(Head { generation: generations.last().cloned(), unmeasured_bytes: 0 }),
            generations: RwLock::new(generations),
        };
        // The cap may have been lowered.
        disk.lock().checkpoint();
        Ok(disk)
    }

    /// The value, and the number of the generation that holds it.
    pub fn get(&self, id: Id) -> Option<(Bytes, u32)> {
        let generation = self.holder(id)?;
        let record = generation.get(id).inspect_err(|error| self.set_aside(&generation, error));
        let value = record.ok()?.and_then(|record| record::decode(id, &record));
        if value.is_none() {
            generation.forget(id);
        }
        Some((value?.into(), generation.number))
    }

    /// The generations whose entries are in no danger of eviction. Never empty, and never 0.
    pub fn young(&self) -> RangeInclusive<u32> {
        let first = self.first_young.load(Relaxed);
        first..=self.newest.load(Relaxed).max(first)
    }

    /// Entries and bytes. An entry that was written again counts twice.
    pub fn usage(&self) -> (u64, u64) {
        let generations = self.generations.read();
        let entries = generations.iter().map(|g| g.entries()).sum();
        let bytes: u64 = generations.iter().map(|g| g.bytes()).sum();
        (entries, bytes + self.set_aside_bytes.load(Relaxed))
    }

    pub fn is_displaced(&self) -> bool {
        match (self.lock_file.metadata(), self.dir.join("lock").metadata()) {
            (Ok(held), Ok(named)) => (held.dev(), held.ino()) != (named.dev(), named.ino()),
            _ => true,
        }
    }

    pub fn lock(&self) -> DiskWriter<'_> {
        DiskWriter { disk: self, head: self.head.lock() }
    }

    /// The newest generation that may hold `id`.
    fn holder(&self, id: Id) -> Option<Arc<Generation>> {
        let generations = self.generations.read();
        generations.iter().rfind(|g| g.may_hold(id)).cloned()
    }

    fn is_newest(&self, generation: &Arc<Generation>) -> bool {
        self.generations.read().last().is_some_and(|last| Arc::ptr_eq(last, generation))
    }

    fn all(&self) -> Vec<Arc<Generation>> {
        self.generations.read().clone()
    }

    /// Takes a generation out of use, and tells whether it still was in use.
    fn retire(&self, generation: &Generation) -> bool {
        let mut generations = self.generations.write();
        let before = generations.len();
        generations.retain(|other| other.number != generation.number);
        generations.len() < before
    }

    fn delete(&self, generation: &Generation) -> io::Result<()> {
        self.retire(generation);
        remove_dir(&generation.dir)
    }

    /// Keeps the last unusable database for inspection, until its room is needed.
    fn set_aside(&self, generation: &Generation, error: &io::Error) {
        if !self.retire(generation) || self.is_displaced() {
            return;
        }
        warn!("setting {} aside: {error}", generation.dir.display());
        let moved = self
            .delete_set_aside()
            .and_then(|()| fs::rename(&generation.dir, self.dir.join("damaged")));
        match moved {
            Ok(()) => self.set_aside_bytes.store(generation.bytes(), Relaxed),
            Err(_) => _ = remove_dir(&generation.dir),
        }
    }

    fn delete_set_aside(&self) -> io::Result<()> {
        self.set_aside_bytes.store(0, Relaxed);
        remove_dir(&self.dir.join("damaged"))
    }

    /// One generation's share of the cap.
    fn share(&self) -> u64 {
        self.cap / GENERATIONS
    }

    /// Deletes the oldest data until a generation's share of the cap is free.
    fn make_room(&self) -> io::Result<()> {
        let full = || self.usage().1 > self.cap - self.share();
        if full() {
            self.delete_set_aside()?;
        }
        for generation in self.all().iter().take_while(|_| full()) {
            self.delete(generation)?;
        }
        let mut bytes = 0;
        let generations = self.all();
        let last_old = generations.iter().rfind(|generation| {
            bytes += generation.bytes();
            bytes > self.cap / 2
        });
        if let Some(last_old) = last_old {
            self.first_young.fetch_max(last_old.number + 1, Relaxed);
        }
        Ok(())
    }
}

impl DiskWriter<'_> {
    pub fn store(&mut self, entries: &[Unwritten]) {
        if self.disk.is_displaced() {
            return;
        }
        for Unwritten { id, value, replaces } in entries {
            let holder = self.disk.holder(*id);
            if !replaces && holder.is_some_and(|holder| self.disk.young().contains(&holder.number))
            {
                continue;
            }
            if let Err(error) = self.append(*id, &record::encode(*id, value), None) {
                // A full disk would fail each of the others as well.
                return warn!("cannot write to {}: {error}", self.disk.dir.display());
            }
            if self.needs_measuring() {
                self.checkpoint();
            }
        }
    }

    /// Makes what was stored durable, and enforces the cap.
    pub fn checkpoint(&mut self) {
        if !self.disk.is_displaced()
            && let Err(error) = self.flush_head().and(self.disk.make_room())
        {
            warn!("cannot write to {}: {error}", self.disk.dir.display());
        }
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.head.generation = None;
        // Entries that running requests hold are then known to be on no generation.
        let next = self.disk.newest.load(Relaxed) + 1;
        self.disk.first_young.store(next, Relaxed);
        for generation in self.disk.all() {
            self.disk.delete(&generation)?;
        }
        self.disk.delete_set_aside()
    }

    /// Copies each generation in turn, oldest first, so that entries keep their order of age.
    pub fn compact(&mut self) -> io::Result<()> {
        self.head.generation = None;
        for old in self.disk.all() {
            let mut copied = Ok(());
            let scanned = old.retain(|id, record| {
                let superseded = self.disk.holder(id).is_some_and(|g| g.number > old.number);
                if copied.is_ok() && !superseded && record::decode(id, record).is_some() {
                    copied = self.append(id, record, Some(&old));
                    if copied.is_ok() && self.needs_measuring() {
                        copied = self.flush_head();
                    }
                }
                true
            });
            copied.and_then(|()| self.flush_head())?;
            if let Err(error) = scanned {
                warn!("dropping the rest of {}: {error}", old.dir.display());
            }
            self.disk.delete(&old)?;
        }
        self.disk.delete_set_aside()?;
        self.disk.make_room()
    }

    pub fn verify(&mut self) -> Verified {
        let mut verified = Verified::default();
        for generation in self.disk.all() {
            let listed = generation.entries();
            let (mut sound, mut damaged) = (0, 0);
            let scanned = generation.retain(|id, record| {
                let is_sound = record::decode(id, record).is_some();
                *(if is_sound { &mut sound } else { &mut damaged }) += 1;
                is_sound
            });
            match scanned {
                Ok(()) => {
                    verified.sound_entries += sound;
                    // sled silently drops the part of its log that follows damage.
                    verified.damaged_entries += listed.saturating_sub(sound).max(damaged);
                }
                Err(error) => {
                    verified.damaged_databases += 1;
                    self.disk.set_aside(&generation, &error);
                }
            }
        }
        verified
    }

    fn append(&mut self, id: Id, record: &[u8], former: Option<&Generation>) -> io::Result<()> {
        let bytes = record.len() as u64 + RECORD_OVERHEAD;
        if bytes > self.disk.share() / 2 {
            return Ok(());
        }
        let generation = self.open_head()?;
        self.head.unmeasured_bytes += bytes;
        generation
            .insert(id, record, former)
            .inspect_err(|error| self.disk.set_aside(&generation, error))
    }

    fn needs_measuring(&self) -> bool {
        self.head.unmeasured_bytes >= self.disk.share() / CHECKPOINTS
    }

    /// The generation to write to: the newest, unless it is full or out of use.
    fn open_head(&mut self) -> io::Result<Arc<Generation>> {
        let disk = self.disk;
        if let Some(head) = &self.head.generation
            && head.bytes() < disk.share()
            && disk.is_newest(head)
        {
            return Ok(Arc::clone(head));
        }
        self.rest_head()?;
        let number = disk.newest.fetch_add(1, Relaxed) + 1;
        let dir = disk.dir.join("generations").join(format!("{number:06}"));
        fs::create_dir_all(&dir)?;
        let head = Arc::new(Generation::load(dir, number));
        disk.generations.write().push(Arc::clone(&head));
        Ok(Arc::clone(self.head.generation.insert(head)))
    }

    /// Leaves the newest generation quick to open.
    pub fn rest_head(&mut self) -> io::Result<()> {
        self.flush_head()?;
        let in_use =
            |head: &&Arc<Generation>| self.disk.is_newest(head) && !self.disk.is_displaced();
        let Some(head) = self.head.generation.as_ref().filter(in_use) else {
            return Ok(());
        };
        head.take_snapshot().inspect_err(|error| self.disk.set_aside(head, error))
    }

    fn flush_head(&mut self) -> io::Result<()> {
        self.head.unmeasured_bytes = 0;
        let Some(head) = &self.head.generation else {
            return Ok(());
        };
        head.flush().inspect_err(|e| self.disk.set_aside(head, e))
    }
}

fn remove_dir(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
