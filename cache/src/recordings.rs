//! Keeps whole answers that were put together from entries, in memory only.
//!
//! Using a recording does not use its entries, which would then age out of the disk while they are
//! still needed. So a recording lasts only until the disk starts another generation.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Key;
use crate::memory::Memory;

/// The recordings as of the moment at which this was taken.
#[derive(Clone)]
pub struct Recordings {
    shelf: Arc<Mutex<Shelf>>,
    /// Its limit covers the recordings too.
    memory: Arc<Memory>,
    limit: u64,
    /// How often the shelf had been cleared, and the disk's newest generation.
    epoch: (u64, u32),
}

#[derive(Default)]
struct Shelf {
    /// The oldest first. They are large, and so few.
    items: VecDeque<Item>,
    clears: u64,
}

struct Item {
    hint: Key,
    epoch: (u64, u32),
    bytes: u64,
    recording: Arc<dyn Any + Send + Sync>,
}

impl Recordings {
    pub(crate) fn new(memory: Arc<Memory>, limit: u64) -> Self {
        Self { shelf: Arc::default(), memory, limit, epoch: (0, 0) }
    }

    pub(crate) fn as_of(&self, generation: u32) -> Self {
        Self { epoch: (self.shelf.lock().clears, generation), ..self.clone() }
    }

    /// In bytes. One recording must not push out all the others.
    pub fn largest(&self) -> u64 {
        self.limit / 2
    }

    /// Several recordings may share a hint.
    pub fn find<T: Any + Send + Sync>(&self, hint: Key) -> Vec<Arc<T>> {
        let shelf = self.shelf.lock();
        let found = shelf.items.iter().filter(|it| it.hint == hint && it.epoch == self.epoch);
        found.filter_map(|it| Arc::clone(&it.recording).downcast().ok()).collect()
    }

    pub fn insert(&self, hint: Key, recording: Arc<dyn Any + Send + Sync>, bytes: u64) {
        // A least weight keeps the shelf short enough to search.
        let bytes = bytes.max(self.limit / 1024);
        let items = &mut self.shelf.lock().items;
        let before = weight(items);
        items.retain(|it| it.epoch >= self.epoch);
        items.push_back(Item { hint, epoch: self.epoch, bytes, recording });
        let mut total = weight(items);
        while total > self.limit
            && let Some(oldest) = items.pop_front()
        {
            total -= oldest.bytes;
        }
        self.memory.lend(total, before);
    }

    pub(crate) fn clear(&self) {
        let mut shelf = self.shelf.lock();
        self.memory.lend(0, weight(&shelf.items));
        *shelf = Shelf { items: VecDeque::new(), clears: shelf.clears + 1 };
    }
}

fn weight(items: &VecDeque<Item>) -> u64 {
    items.iter().map(|it| it.bytes).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HINT: Key = Key([0; 32]);

    fn numbers(recordings: &Recordings) -> Vec<u8> {
        recordings.find::<u8>(HINT).iter().map(|number| **number).collect()
    }

    #[test]
    fn the_newest_are_kept_until_the_next_generation() {
        let recordings = Recordings::new(Arc::new(Memory::new(400)), 100).as_of(1);
        for number in 0..5_u8 {
            recordings.insert(Key([number % 2; 32]), Arc::new(number), 30);
        }
        assert_eq!(numbers(&recordings.as_of(1)), [2, 4]);
        assert_eq!(numbers(&recordings.as_of(2)), []);
        assert_eq!(recordings.memory.usage(), (0, 90));
        recordings.clear();
        assert_eq!(recordings.memory.usage(), (0, 0));
    }

    #[test]
    fn one_that_was_begun_before_a_clear_is_not_found_after_it() {
        let recordings = Recordings::new(Arc::new(Memory::new(400)), 100).as_of(1);
        recordings.clear();
        recordings.insert(HINT, Arc::new(1_u8), 1);
        assert_eq!(numbers(&recordings.as_of(1)), []);
    }
}
