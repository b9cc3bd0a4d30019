//! The whole-compile cache.
//!
//! A command and its source's digest name a manifest. That lists the results seen so far, each
//! with the evidence that must hold for it to be used. Objects are stored apart, by their digest.

use bytes::Bytes;
use phid_cache::{Key, Layer};

use super::checkout::Checkout;
use super::contents::Contents;
use super::depfile::Depfile;
use super::evidence::Evidence;
use super::store::{KeyBuilder, Store};

/// Enough for several branches in several checkouts. The oldest goes first.
const MAX_VARIANTS: usize = 16;

#[derive(Clone, PartialEq, prost::Message)]
pub struct Manifest {
    /// Newest first. Each is decoded only when those before it have failed.
    #[prost(bytes = "bytes", repeated, tag = 1)]
    variants: Vec<Bytes>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Variant {
    #[prost(message, required, tag = 1)]
    pub evidence: Evidence,
    #[prost(bytes = "bytes", tag = 2)]
    pub object_key: Bytes,
    /// Its paths are marked.
    #[prost(message, optional, tag = 3)]
    pub depfile: Option<Depfile>,
    #[prost(bytes = "bytes", tag = 4)]
    pub stderr: Bytes,
    /// See [`Circumstances::looks`].
    #[prost(bytes = "bytes", tag = 5)]
    pub looks: Bytes,
    /// The checkout that it was compiled in.
    #[prost(bytes = "bytes", tag = 6)]
    pub root: Bytes,
    /// Why it serves no other.
    #[prost(string, optional, tag = 7)]
    pub pinned_because: Option<String>,
    #[prost(uint64, tag = 8)]
    pub milliseconds: u64,
    /// The `code` digests of its shards.
    #[prost(bytes = "bytes", repeated, tag = 9)]
    pub shards: Vec<Bytes>,
}

/// What decides, besides the key, whether a variant will do.
pub struct Circumstances<'a> {
    pub checkout: &'a Checkout,
    pub contents: &'a Contents,
    /// A digest of all that shapes diagnostics but not objects.
    pub looks: Key,
    pub has_driver_warnings: bool,
}

impl Manifest {
    pub fn load(key: Key, store: Store) -> Self {
        store.get(Layer::Compiles, key).unwrap_or_default()
    }

    pub fn variants(&self) -> impl Iterator<Item = Variant> {
        self.variants.iter().filter_map(|bytes| prost::Message::decode(bytes.clone()).ok())
    }

    /// The first variant that will do, and its object.
    pub fn find(&self, now: &Circumstances, store: Store) -> Option<(Variant, Bytes)> {
        let mut fitting = self.variants().filter(|variant| variant.obstacles(now).next().is_none());
        fitting.find_map(|variant| {
            let key = Key(variant.object_key[..].try_into().ok()?);
            Some((variant, store.cache.session().get(Layer::Compiles, key)?))
        })
    }

    pub fn add(key: Key, mut variant: Variant, object: &Bytes, store: Store) {
        let object_key = KeyBuilder::new("object").field(object).finish();
        store.cache.session().put(Layer::Compiles, object_key, object.clone());
        variant.object_key = object_key.0.to_vec().into();
        let mut manifest = Self::load(key, store);
        manifest.variants.insert(0, prost::Message::encode_to_vec(&variant).into());
        manifest.variants.truncate(MAX_VARIANTS);
        store.put(Layer::Compiles, key, &manifest);
    }
}

impl Variant {
    /// Each reason why it will not do, lazily.
    pub fn obstacles(&self, now: &Circumstances) -> impl Iterator<Item = String> {
        let checkout = now.checkout;
        let overlaps = || self.evidence.files.iter().any(|file| checkout.overlaps(&file.path));
        let pinned = (self.root != checkout.root).then(|| {
            let because = self.pinned_because.as_deref();
            because.or_else(|| overlaps().then_some("it read files of this one"))
        });
        let pinned = pinned.flatten().map(|because| {
            let root = bstr::BStr::new(&self.root);
            format!("it was compiled in another checkout, {root}, and {because}")
        });
        let has_warnings = now.has_driver_warnings || !self.stderr.is_empty();
        let looks = (has_warnings && self.looks != now.looks.0[..])
            .then(|| "its warnings would be printed differently".to_owned());
        pinned.into_iter().chain(looks).chain(self.evidence.changes(checkout, now.contents))
    }
}
