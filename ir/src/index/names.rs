//! A table of entities by name, filled with hashes that were computed in parallel.

use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::entities::{Name, NamedType, Symbol};
use crate::error::{Error, Result, quote};

pub(super) trait Named {
    fn name(&self) -> &Name<'_>;
}

impl Named for Symbol<'_> {
    fn name(&self) -> &Name<'_> {
        &self.name
    }
}

impl Named for NamedType<'_> {
    fn name(&self) -> &Name<'_> {
        &self.name
    }
}

pub(super) struct NameTable<T> {
    pub entries: Vec<T>,
    numbers: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl<T: Named> NameTable<T> {
    pub fn new(entries: Vec<T>, hasher: &DefaultHashBuilder, kind: &str) -> Result<Self> {
        let mut numbers = HashTable::with_capacity(entries.len());
        let name_of = |number: &u32| entries[*number as usize].name();
        for (number, name) in (0..).zip(entries.iter().map(T::name)) {
            match numbers.entry(name.hash, |n| name_of(n).key == name.key, |n| name_of(n).hash) {
                Entry::Vacant(place) => drop(place.insert(number)),
                Entry::Occupied(_) if name.key.is_empty() => {}
                Entry::Occupied(_) => {
                    let message = format!("the {kind} {} is defined twice", quote(&name.key));
                    return Err(Error::invalid(name.at, message));
                }
            }
        }
        Ok(Self { entries, numbers, hasher: hasher.clone() })
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<(u32, &T)> {
        let is_it = |number: &u32| *self.entries[*number as usize].name().key == *key;
        let &number = self.numbers.find(self.hasher.hash_one(key), is_it)?;
        Some((number, &self.entries[number as usize]))
    }
}
