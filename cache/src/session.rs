//! One request's view of the cache.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, slice};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::Tiers;
use crate::counter::Counter;
use crate::disk::Unwritten;
use crate::key::{Id, Key, Layer};
use crate::memory::{Entry, Lookup};
use crate::recordings::Recordings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Another session computed the value.
    Cached,
    /// This session computed the value, in this call or an earlier one.
    Computed,
}

/// Finding a value that the same session computed is neither a hit nor a miss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub hits: u64,
    pub misses: u64,
}

/// The disk writer stands aside while a session lives, and gets its entries when it is dropped.
pub struct Session {
    tiers: Arc<Tiers>,
    number: u64,
    layers: [LayerState; Layer::ALL.len()],
    unwritten: Mutex<Vec<Unwritten>>,
}

#[derive(Default)]
struct LayerState {
    enabled: bool,
    hits: Counter,
    misses: Counter,
}

impl Session {
    pub(crate) fn new(tiers: Arc<Tiers>, layers: &[Layer]) -> Self {
        if let Some(writer) = &tiers.writer {
            writer.begin_session();
        }
        Self {
            number: tiers.sessions.fetch_add(1, Relaxed),
            tiers,
            layers: Layer::ALL.map(|layer| LayerState {
                enabled: layers.contains(&layer),
                ..LayerState::default()
            }),
            unwritten: Mutex::default(),
        }
    }

    /// Whether `layer` is switched on. If not, a caller can spare itself the hashing of a key.
    pub fn uses(&self, layer: Layer) -> bool {
        self.layers[layer as usize].enabled
    }

    /// Returns the value for `key`, calling `compute` only if nobody has it or is computing it.
    ///
    /// If `compute` fails or panics, nothing is stored and one waiting caller computes instead.
    /// It may ask for keys of earlier layers. It must not yield to a work-stealing pool, which
    /// could hand its thread a task that waits for this very key.
    pub fn get_or_compute<E>(
        &self,
        layer: Layer,
        key: Key,
        compute: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<(Bytes, Origin), E> {
        let state = &self.layers[layer as usize];
        if !state.enabled {
            return Ok((compute()?.into(), Origin::Computed));
        }
        let id = Id::new(layer, key);
        let found = match self.tiers.memory.lookup(id, |entry| self.read(id, entry)) {
            Lookup::Found(found) => found,
            Lookup::Absent(claim) => {
                let mut entry = match self.tiers.disk().and_then(|disk| disk.get(id)) {
                    Some((value, generation)) => Entry { value, author: None, generation },
                    None => {
                        state.misses.add(1);
                        Entry {
                            value: shareable(compute()?),
                            author: Some(self.number),
                            generation: 0,
                        }
                    }
                };
                let found = self.read(id, &mut entry);
                claim.fulfil(entry);
                found
            }
        };
        if found.1 == Origin::Cached {
            state.hits.add(1);
        }
        Ok(found)
    }

    /// The value for `key`, for callers that compute it elsewhere and then [`put`](Self::put) it.
    /// It may read the disk, but waits for no computation in a layer that is used only this way.
    pub fn get(&self, layer: Layer, key: Key) -> Option<Bytes> {
        let found = self.get_or_compute(layer, key, || Err(()));
        found.ok().map(|(value, _)| value)
    }

    /// Stores a value, in place of any older one.
    pub fn put(&self, layer: Layer, key: Key, value: impl Into<Bytes>) {
        if !self.uses(layer) {
            return;
        }
        let (id, value) = (Id::new(layer, key), shareable(value.into().into()));
        let generation = self.newest_generation();
        let entry = Entry { value: value.clone(), author: Some(self.number), generation };
        self.tiers.memory.replace(id, entry);
        // At once, so that the disk gets a key's values in the order in which memory did.
        if let Some(writer) = &self.tiers.writer {
            writer.enqueue(vec![Unwritten { id, value, replaces: true }]);
        }
    }

    /// The digest that was [remembered](Self::remember_digest) for these very bytes, if any.
    pub fn known_digest(&self, input: &[u8]) -> Option<Key> {
        self.tiers.digests.get(input)
    }

    /// All callers must use one hash function.
    pub fn remember_digest(&self, input: &[u8], digest: Key) {
        self.tiers.digests.insert(input, digest);
    }

    pub fn recordings(&self) -> Recordings {
        self.tiers.recordings.as_of(self.newest_generation())
    }

    /// For the values that a recording stood in for.
    pub fn count_hits(&self, layer: Layer, hits: u64) {
        self.layers[layer as usize].hits.add(hits);
    }

    pub fn counts(&self, layer: Layer) -> Counts {
        let state = &self.layers[layer as usize];
        Counts { hits: state.hits.total(), misses: state.misses.total() }
    }

    fn newest_generation(&self) -> u32 {
        self.tiers.disk().map_or(0, |disk| *disk.young().end())
    }

    /// Uses an entry, and has it written if it is on no disk generation or on an ageing one.
    fn read(&self, id: Id, entry: &mut Entry) -> (Bytes, Origin) {
        if let Some(young) = self.tiers.disk().map(|disk| disk.young())
            && entry.generation < *young.start()
        {
            entry.generation = *young.end();
            self.unwritten.lock().push(Unwritten {
                id,
                value: entry.value.clone(),
                replaces: false,
            });
        }
        let origin = match entry.author {
            Some(author) if author == self.number => Origin::Computed,
            _ => Origin::Cached,
        };
        (entry.value.clone(), origin)
    }
}

/// Most results are one byte, for "unchanged". Static ones have no count for cores to fight over.
fn shareable(value: Vec<u8>) -> Bytes {
    static SMALL: [u8; 4] = [0, 1, 2, 3];
    match value[..] {
        [byte] if let Some(shared) = SMALL.get(usize::from(byte)) => {
            Bytes::from_static(slice::from_ref(shared))
        }
        // Spare capacity would be held, and not counted.
        _ => value.into_boxed_slice().into(),
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(writer) = &self.tiers.writer {
            writer.end_session(mem::take(self.unwritten.get_mut()));
        }
    }
}
