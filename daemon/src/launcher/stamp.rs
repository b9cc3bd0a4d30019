//! What `stat` says of a file, and when that can stand for its contents.
//!
//! Everything rests on `ctime`, which the kernel sets at every change and no program can set back.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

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
        path.metadata().ok().as_ref().map(Self::from)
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

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        Self {
            device: file.dev(),
            inode: file.ino(),
            size: file.size(),
            modified: nanoseconds(file.mtime(), file.mtime_nsec()),
            changed: nanoseconds(file.ctime(), file.ctime_nsec()),
            is_folder: file.is_dir(),
        }
    }
}

fn nanoseconds(seconds: i64, nanoseconds: i64) -> i64 {
    seconds.saturating_mul(SECOND).saturating_add(nanoseconds)
}
