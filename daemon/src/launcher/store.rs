//! The launcher's keys, and its values as protobuf messages.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use phid_cache::{Cache, Key, Layer};
use phid_proto::{bytes_of, path_of};
use prost::Message;

use super::stamp::{Moment, Stamp};

/// Of all the code that decides what an object is made of, or how it is stored.
const IDENTITY: &[u8; 32] = include_bytes!(concat!(env!("OUT_DIR"), "/launcher-identity"));

/// Hashes fields with their lengths, so that no two sequences of them run together.
pub struct KeyBuilder(blake3::Hasher);

impl KeyBuilder {
    pub fn new(kind: &str) -> Self {
        Self(blake3::Hasher::new_keyed(IDENTITY)).field(kind)
    }

    pub fn field(mut self, field: impl AsRef<[u8]>) -> Self {
        self.0.update(&field.as_ref().len().to_le_bytes()).update(field.as_ref());
        self
    }

    pub fn list(self, fields: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let mut this = fields.into_iter().fold(self, Self::field);
        this.0.update(&usize::MAX.to_le_bytes());
        this
    }

    pub fn finish(self) -> Key {
        Key(self.0.finalize().into())
    }
}

/// The cache, as one compile may use it.
#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub cache: &'a Cache,
    pub is_writable: bool,
}

impl Store<'_> {
    pub fn get<T: Message + Default>(self, layer: Layer, key: Key) -> Option<T> {
        T::decode(self.cache.session().get(layer, key)?).ok()
    }

    pub fn put(self, layer: Layer, key: Key, value: &impl Message) {
        if self.is_writable {
            self.cache.session().put(layer, key, value.encode_to_vec());
        }
    }
}

/// Files and folders whose stamps must stay as they are, for a note that is cheap to make again.
#[derive(Clone, PartialEq, Message)]
pub struct Watchlist {
    #[prost(message, repeated, tag = 1)]
    entries: Vec<Watched>,
}

#[derive(Clone, PartialEq, Message)]
struct Watched {
    #[prost(bytes = "bytes", tag = 1)]
    path: Bytes,
    /// Absent if the file is.
    #[prost(message, optional, tag = 2)]
    stamp: Option<Stamp>,
}

impl Watchlist {
    pub fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let watch = |path: PathBuf| Watched { stamp: Stamp::of(&path), path: bytes_of(path) };
        Self { entries: paths.into_iter().map(watch).collect() }
    }

    /// Whether it vouches for what was learnt after `moment`.
    pub fn is_settled_at(&self, moment: Moment) -> bool {
        self.entries.iter().flat_map(|entry| entry.stamp).all(|stamp| stamp.is_settled_at(moment))
    }

    pub fn holds(&self) -> bool {
        self.entries.iter().all(|entry| Stamp::of(path_of(&entry.path)) == entry.stamp)
    }
}

/// What a folder holds, or nothing.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}
