//! Reads back the object that a wrapper has written to the user's path.
//!
//! Another compile may write that path too, and its object must not be stored as this one's. The
//! wrapper has written once, so the object is its own if the kernel has seen no other write.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{fs, io};

use bytes::Bytes;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::Reason;

pub const REWRITTEN: &str = "output-rewritten";

pub struct OutputWatch {
    path: PathBuf,
    events: io::Result<OwnedFd>,
}

impl OutputWatch {
    pub fn begin(path: PathBuf) -> Self {
        let watch = || {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            // Equal events in a row are merged, so the old names keep two renames apart.
            let kinds = WatchFlags::CREATE | WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE;
            inotify::add_watch(&events, path.with_file_name("."), kinds | WatchFlags::MOVE)?;
            Ok(events)
        };
        Self { events: watch(), path }
    }

    pub fn read(self) -> Result<Bytes, Reason> {
        let unreadable = |error| Reason::about("unreadable-output", error);
        let object = fs::read(&self.path).map_err(unreadable)?;
        match self.was_written_once().map_err(unreadable)? {
            true => Ok(object.into()),
            false => Err(Reason::about(REWRITTEN, "the object")),
        }
    }

    fn was_written_once(self) -> io::Result<bool> {
        let name = self.path.file_name().unwrap_or_default().as_bytes();
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(self.events?, &mut buffer);
        let mut is_written = false;
        loop {
            let event = match reader.next() {
                Err(Errno::AGAIN) => return Ok(is_written),
                event => event?,
            };
            // One without a name says that events were lost, or that the folder is gone.
            match event.file_name().map(|it| it.to_bytes() == name) {
                Some(false) => {}
                Some(true) if !is_written => {
                    let ends = ReadFlags::CLOSE_WRITE | ReadFlags::MOVED_TO;
                    is_written = event.events().intersects(ends);
                }
                // clang may rename its object before it closes it.
                Some(true) if event.events() == ReadFlags::CLOSE_WRITE => {}
                _ => return Ok(false),
            }
        }
    }
}
