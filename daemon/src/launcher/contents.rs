//! Digests and scans of files, remembered so that an unchanged header is read once.

use std::fs::File;
use std::hash::Hash;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};

use super::scan::Scan;
use super::stamp::{Moment, Stamp};

/// A table that grows past this is begun again.
const MAX_ENTRIES: usize = 100_000;

#[derive(Default)]
pub struct Contents {
    digests: Mutex<HashMap<Stamp, Digest>>,
    scans: Mutex<HashMap<Digest, Arc<Scan>>>,
}

pub type Digest = [u8; 32];

#[derive(Clone, Copy)]
pub struct Version {
    pub digest: Digest,
    pub stamp: Stamp,
    /// Whether the stamp can stand for the digest from now on.
    pub is_settled: bool,
}

impl Contents {
    pub fn version(&self, path: &Path) -> io::Result<Version> {
        if let Some(known) = self.known(path) {
            return Ok(known);
        }
        self.read(path, |file| {
            Ok(*blake3::Hasher::new().update_reader(file)?.finalize().as_bytes())
        })
    }

    pub fn scan(&self, path: &Path) -> io::Result<(Version, Arc<Scan>)> {
        let scanned = |digest| self.scans.lock().get(&digest).cloned();
        if let Some(known) = self.known(path)
            && let Some(scan) = scanned(known.digest)
        {
            return Ok((known, scan));
        }
        let mut text = Vec::new();
        let version = self.read(path, |mut file| {
            file.read_to_end(&mut text).map(|_| blake3::hash(&text).into())
        })?;
        let scan = scanned(version.digest).unwrap_or_else(|| Arc::new(Scan::of(&text)));
        insert(&self.scans, version.digest, Arc::clone(&scan));
        Ok((version, scan))
    }

    fn known(&self, path: &Path) -> Option<Version> {
        let stamp = Stamp::of(path)?;
        let digest = *self.digests.lock().get(&stamp)?;
        Some(Version { digest, stamp, is_settled: true })
    }

    fn read(
        &self,
        path: &Path,
        digest: impl FnOnce(&File) -> io::Result<Digest>,
    ) -> io::Result<Version> {
        // Opening a FIFO would disturb its writer.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let began = Moment::now();
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        let digest = digest(&file)?;
        // Taken last, so that it shows a change during the read.
        let stamp = Stamp::from(rustix::fs::fstat(&file)?);
        let is_settled = stamp.is_settled_at(began);
        if is_settled {
            insert(&self.digests, stamp, digest);
        }
        Ok(Version { digest, stamp, is_settled })
    }
}

fn insert<K: Eq + Hash, V>(table: &Mutex<HashMap<K, V>>, key: K, value: V) {
    let mut table = table.lock();
    if table.len() >= MAX_ENTRIES {
        table.clear();
    }
    table.insert(key, value);
}
