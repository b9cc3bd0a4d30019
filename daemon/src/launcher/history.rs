//! What `phid why` knows: each file's last compile, and how it differed from the one before.

use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use phid_cache::{Key, Layer};
use phid_proto::v1::{CompileRecord, Invocation};
use phid_proto::{bytes_of, path_of};

use super::store::{KeyBuilder, Store};

#[derive(Clone, PartialEq, prost::Message)]
pub struct Entry {
    #[prost(message, required, tag = 1)]
    pub record: CompileRecord,
    #[prost(message, optional, tag = 2)]
    pub command: Option<Command>,
    /// The `code` digests of the last shards that there were.
    #[prost(bytes = "bytes", repeated, tag = 3)]
    pub shards: Vec<Bytes>,
}

/// What a manifest's key is made of.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Command {
    #[prost(bytes = "bytes", tag = 1)]
    pub compiler: Bytes,
    #[prost(bytes = "bytes", tag = 2)]
    pub source_digest: Bytes,
    #[prost(bytes = "bytes", repeated, tag = 3)]
    pub flags: Vec<Bytes>,
    /// The working folder and the source's path, marked.
    #[prost(bytes = "bytes", repeated, tag = 4)]
    pub places: Vec<Bytes>,
    #[prost(uint32, optional, tag = 5)]
    pub shard_size: Option<u32>,
}

impl Command {
    pub fn key(&self) -> Key {
        KeyBuilder::new("manifest").field(prost::Message::encode_to_vec(self)).finish()
    }

    pub fn differences(&self, before: &Self, source: &str) -> Vec<String> {
        let only_in = |one: &Self, other: &Self, how: &str| {
            let flags = one.flags.iter().filter(|flag| !other.flags.contains(flag));
            let flags: Vec<_> = flags.map(|flag| String::from_utf8_lossy(flag)).collect();
            let flags = flags.join(" ").replace(char::is_control, "<root>");
            (!flags.is_empty()).then(|| format!("flags {how}: {flags}"))
        };
        let (added, removed) = (only_in(self, before, "added"), only_in(before, self, "removed"));
        let is_reordered = added.is_none() && removed.is_none() && self.flags != before.flags;
        let others = [
            (self.source_digest != before.source_digest, format!("{source} changed")),
            (self.compiler != before.compiler, "the compiler changed".into()),
            (is_reordered, "the order of the flags changed".into()),
            (
                self.places != before.places,
                "the working folder or the source's path changed".into(),
            ),
            (self.shard_size != before.shard_size, "the setting `shard_size` changed".into()),
        ];
        let others = others.into_iter().filter_map(|(differs, text)| differs.then_some(text));
        others.chain(added).chain(removed).collect()
    }
}

/// Where one compile's entry is filed: under its object, and under its source.
pub struct Filing([Key; 2]);

impl Filing {
    pub fn of(invocation: &Invocation) -> Self {
        let folder = path_of(&invocation.folder);
        Self([&invocation.output, &invocation.source].map(|path| key(&folder.join(path_of(path)))))
    }

    /// A source may be compiled to several objects, with other flags, so the object comes first.
    pub fn last(&self, invocation: &Invocation, store: Store) -> Option<Entry> {
        let [by_object, by_source] = self.0;
        let is_same = |entry: &Entry| entry.record.source == invocation.source;
        let entry = store.get(Layer::Notes, by_object).filter(is_same);
        entry.or_else(|| store.get(Layer::Notes, by_source))
    }

    pub fn file(&self, entry: &Entry, store: Store) {
        for key in self.0 {
            // One hit after another writes nothing.
            if store.get(Layer::Notes, key).as_ref() != Some(entry) {
                store.put(Layer::Notes, key, entry);
            }
        }
    }
}

pub fn find(path: &Path, store: Store) -> Option<CompileRecord> {
    store.get::<Entry>(Layer::Notes, key(path)).map(|entry| entry.record)
}

/// An object may not exist yet, or any more, so only the folder's links are followed.
fn key(path: &Path) -> Key {
    let real = path.parent().and_then(|folder| folder.canonicalize().ok());
    let last = path.components().next_back().unwrap_or(Component::RootDir);
    let path: PathBuf = real.map_or_else(|| path.to_owned(), |folder| folder.join(last));
    KeyBuilder::new("history").field(bytes_of(path)).finish()
}
