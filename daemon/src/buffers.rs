//! Memory for input modules.
//!
//! Faulting in fresh 4 KiB pages costs several times as much as reading a module into them, so
//! buffers ask for huge pages and are reused.

use std::io;
use std::sync::Arc;

use memmap2::{Advice, MmapMut};
use parking_lot::Mutex;

const HUGE_PAGE: usize = 2 << 20;
/// The most memory that buffers hold between requests.
const SPARE_BYTES: usize = 128 << 20;

#[derive(Clone, Default)]
pub struct Buffers(Arc<Mutex<Vec<MmapMut>>>);

/// Goes back to its pool when dropped.
pub struct Buffer {
    pool: Buffers,
    map: Option<MmapMut>,
    len: usize,
}

impl Buffers {
    /// A buffer of `len` bytes, which may hold an earlier request's.
    pub fn take(&self, len: usize) -> io::Result<Buffer> {
        let mut spare = self.0.lock();
        let fitting = (0..spare.len()).filter(|&i| spare[i].len() >= len);
        let smallest = fitting.min_by_key(|&i| spare[i].len());
        let reused = smallest.map(|i| spare.remove(i));
        drop(spare);
        Ok(Buffer { pool: self.clone(), map: Some(reused.map_or_else(|| allocate(len), Ok)?), len })
    }

    /// Gives the spare buffers back to the system.
    pub fn release(&self) {
        self.0.lock().clear();
    }
}

fn allocate(len: usize) -> io::Result<MmapMut> {
    let map = MmapMut::map_anon(len.max(1).next_multiple_of(HUGE_PAGE))?;
    let _ = map.advise(Advice::HugePage);
    Ok(map)
}

impl Buffer {
    pub fn bytes(&self) -> &[u8] {
        self.map.as_ref().map_or(&[], |map| &map[..self.len])
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let len = self.len;
        self.map.as_mut().map_or(&mut [], |map| &mut map[..len])
    }

    pub fn append(&mut self, more: &[u8]) -> io::Result<()> {
        let (start, end) = (self.len, self.len + more.len());
        if self.map.as_ref().is_none_or(|map| map.len() < end) {
            let mut larger = self.pool.take(end.max(2 * start))?;
            larger.bytes_mut()[..start].copy_from_slice(self.bytes());
            *self = larger;
        }
        self.len = end;
        self.bytes_mut()[start..].copy_from_slice(more);
        Ok(())
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let mut spare = self.pool.0.lock();
        spare.extend(self.map.take());
        while spare.iter().map(|map| map.len()).sum::<usize>() > SPARE_BYTES {
            spare.remove(0);
        }
    }
}
