//! What `stat` says of a file, and when that can stand for its contents.
//!
//! Everything rests on `ctime`, which the kernel sets at every change and no program can set back.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::time::{ClockId, clock_gettime};

const SECOND: i64 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash, prost::Message)]
pub struct Stamp {
    #[prost(fixed64, tag = 1)]
    pub device: u64,
    #[prost(fixed64, tag = 2)]
    pub inode: u64,
    #[prost(fixed64, tag = 3)]
    pub size: u64,
    #[prost(sfixed64, tag = 4)]
    modified: i64,
    #[prost(sfixed64, tag = 5)]
    changed: i64,
    #[prost(bool, tag = 6)]
    pub is_folder: bool,
}

/// A time by the clock that stamps files, which advances only every few milliseconds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Moment(i64);

impl Moment {
    pub fn now() -> Self {
        Self::read(ClockId::RealtimeCoarse)
    }

    /// A moment later than every change made so far. Until it has [come](Self::wait), new changes
    /// may be stamped as if they were before it.
    pub fn next() -> Self {
        Self::read(ClockId::Realtime)
    }

    pub async fn wait(self) {
        // Bounded, in case the clock has been set back.
        for _ in (0..20).take_while(|_| Self::now() < self) {
            tokio::time::sleep(Duration::from_micros(500)).await;
        }
    }

    fn read(clock: ClockId) -> Self {
        let time = clock_gettime(clock);
        Self(nanoseconds(time.tv_sec, time.tv_nsec))
    }
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        rustix::fs::stat(path).ok().map(Self::from)
    }

    /// That of a symbolic link itself, and whether it is one.
    pub fn of_entry(path: &Path) -> Option<(Self, bool)> {
        let entry = rustix::fs::lstat(path).ok()?;
        Some((entry.into(), FileType::from_raw_mode(entry.st_mode).is_symlink()))
    }

    /// The same for every link to a file.
    pub fn identity(self) -> (u64, u64) {
        (self.device, self.inode)
    }

    pub fn may_have_changed_since(self, moment: Moment) -> bool {
        // Some file systems count in whole seconds, or twos.
        let rounding = if self.changed % SECOND == 0 { 2 * SECOND } else { 0 };
        self.changed.saturating_add(rounding) >= moment.0
    }

    /// For a folder, which is also changed by each file made in it. That sets both times alike.
    pub fn may_have_moved_since(self, moment: Moment) -> bool {
        self.changed != self.modified && self.may_have_changed_since(moment)
    }

    /// Whether an equal stamp will prove the contents to be those that were read after `moment`.
    pub fn is_settled_at(self, moment: Moment) -> bool {
        // A write is stamped when it begins, and may still be copying.
        let margin = if self.is_folder { 0 } else { SECOND };
        !self.may_have_changed_since(Moment(moment.0 - margin))
    }
}

impl From<Stat> for Stamp {
    fn from(file: Stat) -> Self {
        Self {
            device: file.st_dev,
            inode: file.st_ino,
            size: file.st_size as u64,
            modified: nanoseconds(file.st_mtime, file.st_mtime_nsec as i64),
            changed: nanoseconds(file.st_ctime, file.st_ctime_nsec as i64),
            is_folder: FileType::from_raw_mode(file.st_mode).is_dir(),
        }
    }
}

/// Stamps a sorted list of files. The path to a C++ header has a dozen steps, and walking them
/// is most of what a hit costs the daemon, so the last folder is kept open.
#[derive(Default)]
pub struct Stamper(Option<(PathBuf, OwnedFd)>);

impl Stamper {
    pub fn stamp(&mut self, path: &Path) -> Option<Stamp> {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Stamp::of(path);
        };
        if self.0.as_ref().is_none_or(|(open, _)| open.as_os_str() != folder.as_os_str()) {
            let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
            let Ok(opened) = rustix::fs::open(folder, flags, Mode::empty()) else {
                return Stamp::of(path);
            };
            self.0 = Some((folder.to_owned(), opened));
        }
        rustix::fs::statat(&self.0.as_ref()?.1, name, AtFlags::empty()).ok().map(Stamp::from)
    }
}

fn nanoseconds(seconds: i64, nanoseconds: i64) -> i64 {
    seconds.saturating_mul(SECOND).saturating_add(nanoseconds)
}
