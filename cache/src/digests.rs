//! Remembers the digests of short inputs.
//!
//! blake3 can use vectors only across kilobytes, so it hashes a typical C++ function several times
//! slower than a table finds it. The table compares whole inputs, so it is never wrong.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dashmap::DashMap;
use foldhash::fast::RandomState;

use crate::Key;

/// Past this, hashing is about as quick as comparing.
const LONGEST: usize = 4 << 10;
/// A slot in a half-full table, and an allocation's header.
const OVERHEAD: usize = 2 * size_of::<(Box<[u8]>, Key)>() + 16;

pub struct Digests {
    known: DashMap<Box<[u8]>, Key, RandomState>,
    bytes: AtomicU64,
    limit: u64,
}

impl Digests {
    pub fn new(limit: u64) -> Self {
        Self {
            known: DashMap::with_hasher_and_shard_amount(RandomState::default(), crate::SHARDS),
            bytes: AtomicU64::new(0),
            limit,
        }
    }

    pub fn get(&self, input: &[u8]) -> Option<Key> {
        (input.len() <= LONGEST).then(|| self.known.get(input).map(|digest| *digest))?
    }

    /// When the table is full it starts afresh, which costs one more hash of each input.
    pub fn insert(&self, input: &[u8], digest: Key) {
        if input.len() <= LONGEST {
            if self.bytes.fetch_add((input.len() + OVERHEAD) as u64, Relaxed) > self.limit {
                self.clear();
            }
            self.known.insert(input.into(), digest);
        }
    }

    pub fn clear(&self) {
        self.bytes.store(0, Relaxed);
        self.known.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_only_equal_inputs_and_keeps_to_its_limit() {
        let digests = Digests::new(100 * OVERHEAD as u64);
        for number in 0..10_000_u32 {
            digests.insert(&number.to_le_bytes(), Key([number as u8; 32]));
            assert_eq!(digests.get(&number.to_le_bytes()), Some(Key([number as u8; 32])));
            assert_eq!(digests.get(&(number + 1).to_le_bytes()), None);
            assert!(digests.known.len() <= 101);
        }
    }
}
