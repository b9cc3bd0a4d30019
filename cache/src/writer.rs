//! The queue of entries on their way to disk, and the thread that empties it.
//!
//! Storing an entry in sled costs more than computing most of them, so the thread works only
//! while no request is running, unless the queue has grown large or old.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::disk::{Disk, DiskWriter, Unwritten};
use crate::memory::weight;

/// A build sends its requests in bursts; a gap this long is taken for the end of one.
const QUIET: Duration = Duration::from_millis(25);
/// How long a busy daemon may put off writing, and so how much work a crash can lose.
const PATIENCE: Duration = Duration::from_secs(5);
/// With this much queued, the thread stops giving way.
const URGENT_BYTES: u64 = 32 << 20;
/// With this much queued, further sessions' entries stay in memory only.
const FULL_BYTES: u64 = 128 << 20;
/// Entries written between two looks at whether a request has begun: about 0.3 ms of work.
const STRIDE: usize = 32;

pub struct Writer {
    disk: Disk,
    queue: Mutex<Queue>,
    changed: Condvar,
}

struct Queue {
    entries: VecDeque<Unwritten>,
    bytes: u64,
    /// When the queue last stopped being empty.
    filled: Instant,
    sessions: usize,
    last_session: Instant,
    stopping: bool,
}

impl Queue {
    /// When writing should next go on, if there is anything to write.
    fn due(&self) -> Option<Instant> {
        if self.entries.is_empty() {
            None
        } else if self.bytes > URGENT_BYTES {
            Some(self.filled)
        } else if self.sessions > 0 {
            Some(self.filled + PATIENCE)
        } else {
            Some((self.filled + PATIENCE).min(self.last_session + QUIET))
        }
    }
}

impl Writer {
    pub fn new(disk: Disk) -> Self {
        let queue = Mutex::new(Queue {
            entries: VecDeque::new(),
            bytes: 0,
            filled: Instant::now(),
            sessions: 0,
            last_session: Instant::now(),
            stopping: false,
        });
        Self { disk, queue, changed: Condvar::new() }
    }

    pub fn disk(&self) -> &Disk {
        &self.disk
    }

    pub fn begin_session(&self) {
        self.queue.lock().sessions += 1;
    }

    pub fn end_session(&self, entries: Vec<Unwritten>) {
        let mut queue = self.queue.lock();
        queue.sessions -= 1;
        queue.last_session = Instant::now();
        drop(queue);
        self.enqueue(entries);
    }

    pub fn enqueue(&self, entries: Vec<Unwritten>) {
        let bytes: u64 = entries.iter().map(|entry| weight(&entry.value)).sum();
        let mut queue = self.queue.lock();
        if queue.entries.is_empty() {
            queue.filled = Instant::now();
            queue.entries = entries.into();
            queue.bytes = bytes;
        } else if queue.bytes < FULL_BYTES {
            queue.entries.extend(entries);
            queue.bytes += bytes;
        }
        if !queue.entries.is_empty() {
            self.changed.notify_one();
        }
    }

    /// The thread's body. Returns after [`Self::stop`], with everything written.
    pub fn run(&self) {
        while self.wait_until_due() {
            self.write_stride(&mut self.disk.lock());
        }
        self.flush();
    }

    pub fn stop(&self) {
        self.queue.lock().stopping = true;
        self.changed.notify_one();
    }

    pub fn flush(&self) {
        let mut disk = self.disk.lock();
        // Counted first, so that requests which keep arriving cannot hold the caller for ever.
        let strides = self.queue.lock().entries.len().div_ceil(STRIDE);
        for _ in 0..strides {
            self.write_stride(&mut disk);
        }
        disk.checkpoint();
    }

    pub fn clear(&self) -> io::Result<()> {
        let mut disk = self.disk.lock();
        let mut queue = self.queue.lock();
        queue.entries = VecDeque::new();
        queue.bytes = 0;
        drop(queue);
        disk.clear()
    }

    fn wait_until_due(&self) -> bool {
        let mut queue = self.queue.lock();
        while !queue.stopping {
            match queue.due() {
                Some(due) if due <= Instant::now() => return true,
                Some(due) => _ = self.changed.wait_until(&mut queue, due),
                None => self.changed.wait(&mut queue),
            }
        }
        false
    }

    fn write_stride(&self, disk: &mut DiskWriter) {
        let mut queue = self.queue.lock();
        let count = queue.entries.len().min(STRIDE);
        let stride: Vec<_> = queue.entries.drain(..count).collect();
        queue.bytes -= stride.iter().map(|entry| weight(&entry.value)).sum::<u64>();
        let last = queue.entries.is_empty();
        drop(queue);
        disk.store(&stride);
        if last {
            disk.checkpoint();
        }
    }
}
