//! The records of one generation that have a file each, and how much room they take.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use walkdir::WalkDir;

use crate::key::Id;
use crate::record;

pub const FOLDER: &str = "blobs";
/// Holds their size, since measuring tens of thousands of files would hold up the daemon's start.
const NOTE: &str = "blobs-size";

pub struct Blobs {
    dir: PathBuf,
    bytes: AtomicU64,
}

impl Blobs {
    pub fn load(generation: &Path) -> Self {
        let mut blobs = Self { dir: generation.join(FOLDER), bytes: AtomicU64::new(0) };
        let noted = || {
            let note = fs::read(blobs.dir.with_file_name(NOTE)).ok()?;
            Some(u64::from_le_bytes(record::decode(blobs.version()?, &note)?.try_into().ok()?))
        };
        if let Some(bytes) = noted() {
            blobs.bytes = bytes.into();
        } else {
            blobs.bytes = size_on_disk(WalkDir::new(&blobs.dir).min_depth(1)).into();
            blobs.note_size();
        }
        blobs
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    /// One that cannot be read comes back empty, which no valid record is.
    pub fn read(&self, id: Id) -> Vec<u8> {
        fs::read(self.path(id)).unwrap_or_default()
    }

    /// Shares the file of `former`, if that has the record already.
    pub fn write(&self, id: Id, record: &[u8], former: Option<&Self>) -> io::Result<()> {
        fs::create_dir_all(&self.dir)?;
        self.remove(id);
        if former.is_none_or(|former| fs::hard_link(former.path(id), self.path(id)).is_err()) {
            fs::write(self.path(id), record)?;
        }
        self.bytes.fetch_add(room(&self.path(id).metadata()?), Relaxed);
        Ok(())
    }

    pub fn remove(&self, id: Id) {
        if let Ok(file) = self.path(id).metadata()
            && fs::remove_file(self.path(id)).is_ok()
        {
            self.bytes.store(self.bytes().saturating_sub(room(&file)), Relaxed);
        }
    }

    /// Without the note, the next start is only slower.
    pub fn note_size(&self) {
        if let Some(version) = self.version() {
            let note = record::encode(version, &self.bytes().to_le_bytes());
            let _ = fs::write(self.dir.with_file_name(NOTE), note);
        }
    }

    /// When a file last came or went. The note's checksum covers it, so a stale one is not believed.
    fn version(&self) -> Option<Id> {
        let (folder, mut id) = (self.dir.metadata().ok()?, Id([0; _]));
        let time = [folder.mtime(), folder.mtime_nsec()].map(i64::to_le_bytes);
        id.0[..size_of_val(&time)].copy_from_slice(time.as_flattened());
        Some(id)
    }

    fn path(&self, id: Id) -> PathBuf {
        self.dir.join(hex::encode(id.0))
    }
}

pub fn size_on_disk(files: impl IntoIterator<Item = walkdir::Result<walkdir::DirEntry>>) -> u64 {
    files.into_iter().filter_map(|file| file.ok()?.metadata().ok()).map(|file| room(&file)).sum()
}

/// The larger of what `du` and `du --apparent-size` would say.
fn room(file: &Metadata) -> u64 {
    file.len().max(file.blocks() * 512)
}
