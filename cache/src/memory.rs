//! The memory tier, which also lets concurrent callers for one key share one computation.

use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use dashmap::{DashMap, Entry as MapEntry};
use parking_lot::{Condvar, Mutex};

use crate::key::{Id, Prehashed};

/// Room for one large module, so that the first request does not spend its time rehashing.
const INITIAL_ENTRIES: usize = 16 << 10;

pub struct Memory {
    slots: DashMap<Id, Slot, Prehashed>,
    bytes: AtomicU64,
    limit: u64,
    evicting: Mutex<()>,
    // Waiting is rare, so all keys share one condition and a claim allocates nothing.
    waiting: Mutex<()>,
    settled: Condvar,
}

enum Slot {
    Claimed { awaited: bool },
    Ready { entry: Entry, used: bool },
}

#[derive(Clone)]
pub struct Entry {
    pub value: Bytes,
    /// The session that computed the value, unless it came from disk.
    pub author: Option<u64>,
    /// The generation on disk that holds the value, or soon will.
    pub generation: u32,
}

pub enum Lookup<'a, T> {
    Found(T),
    Absent(Claim<'a>),
}

/// The duty to produce a value. Dropping it unfulfilled passes the duty to a waiter.
pub struct Claim<'a> {
    memory: &'a Memory,
    id: Id,
}

/// What an entry costs: its value, its slot in a half-full table, and allocation headers.
pub fn weight(value: &Bytes) -> u64 {
    (value.len() + 2 * size_of::<(Id, Slot)>() + 32) as u64
}

impl Memory {
    pub fn new(limit: u64) -> Self {
        Self {
            slots: DashMap::with_capacity_and_hasher_and_shard_amount(
                INITIAL_ENTRIES,
                Prehashed::default(),
                crate::SHARDS,
            ),
            bytes: AtomicU64::new(0),
            limit,
            evicting: Mutex::new(()),
            waiting: Mutex::new(()),
            settled: Condvar::new(),
        }
    }

    /// Shows the entry to `read` under its shard's lock, first waiting if it is being computed.
    pub fn lookup<T>(&self, id: Id, read: impl FnOnce(&mut Entry) -> T) -> Lookup<'_, T> {
        let mut waiting = None;
        loop {
            match self.slots.entry(id) {
                MapEntry::Vacant(slot) => {
                    slot.insert(Slot::Claimed { awaited: false });
                    return Lookup::Absent(Claim { memory: self, id });
                }
                MapEntry::Occupied(mut slot) => match slot.get_mut() {
                    Slot::Ready { entry, used } => {
                        *used = true;
                        return Lookup::Found(read(entry));
                    }
                    Slot::Claimed { awaited } => *awaited = true,
                },
            }
            // Look once more with the mutex held, so that no wake-up falls before the wait.
            match &mut waiting {
                None => waiting = Some(self.waiting.lock()),
                Some(guard) => self.settled.wait(guard),
            }
        }
    }

    /// Stores the entry, in place of any other for `id`.
    pub fn replace(&self, id: Id, entry: Entry) {
        let swap = |old: &mut Entry| {
            self.bytes.fetch_add(weight(&entry.value), Relaxed);
            self.bytes.fetch_sub(weight(&old.value), Relaxed);
            *old = entry.clone();
        };
        match self.lookup(id, swap) {
            Lookup::Found(()) if self.bytes.load(Relaxed) > self.limit => self.evict(),
            Lookup::Found(()) => {}
            Lookup::Absent(claim) => claim.fulfil(entry),
        }
    }

    /// Counts memory that is held elsewhere, so that entries give way to it. It must stay well
    /// under the limit.
    pub fn lend(&self, added: u64, freed: u64) {
        self.bytes.fetch_add(added, Relaxed);
        if self.bytes.fetch_sub(freed, Relaxed) - freed > self.limit {
            self.evict();
        }
    }

    pub fn clear(&self) {
        self.remove_while(|_| true);
    }

    /// Entries and bytes.
    pub fn usage(&self) -> (u64, u64) {
        (self.slots.len() as u64, self.bytes.load(Relaxed))
    }

    fn wake(&self, replaced: Option<Slot>) {
        if let Some(Slot::Claimed { awaited: true }) = replaced {
            let _waiting = self.waiting.lock();
            self.settled.notify_all();
        }
    }

    /// Second-chance eviction. It frees a quarter of the tier, so that sweeps are rare.
    fn evict(&self) {
        let Some(_evicting) = self.evicting.try_lock() else {
            return;
        };
        let over = || self.bytes.load(Relaxed) > self.limit / 4 * 3;
        while over() {
            self.remove_while(|used| !mem::take(used) && over());
        }
    }

    fn remove_while(&self, mut doomed: impl FnMut(&mut bool) -> bool) {
        self.slots.retain(|_, slot| {
            let Slot::Ready { entry, used } = slot else {
                return true;
            };
            let doomed = doomed(used);
            if doomed {
                self.bytes.fetch_sub(weight(&entry.value), Relaxed);
            }
            !doomed
        });
    }
}

impl Claim<'_> {
    pub fn fulfil(self, entry: Entry) {
        let Self { memory, id } = self;
        mem::forget(self);
        let weight = weight(&entry.value);
        let total = memory.bytes.fetch_add(weight, Relaxed) + weight;
        memory.wake(memory.slots.insert(id, Slot::Ready { entry, used: false }));
        if total > memory.limit {
            memory.evict();
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let removed = self.memory.slots.remove(&self.id);
        self.memory.wake(removed.map(|(_, slot)| slot));
    }
}
