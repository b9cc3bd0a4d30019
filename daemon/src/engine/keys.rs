//! The keys of the three layers. Each is a keyed blake3 hash, whose key holds the layer's name,
//! the engine's identity and whatever else is the same for a whole request.

use std::cell::OnceCell;
use std::convert::Infallible;

use bytes::Bytes;
use phid_cache::{Key, Layer, Session};
use phid_passes::{Analysis, AnalysisCache, Settings};

const ENGINE: &[u8; 32] = include_bytes!(concat!(env!("OUT_DIR"), "/engine-identity"));

pub(super) struct Keys {
    dominators: [u8; 32],
    unsafe_sets: [u8; 32],
    results: [u8; 32],
}

impl Keys {
    pub fn new(settings: &Settings) -> Self {
        let Settings {
            pipeline,
            target,
            explain,
            verify_each: _,
        } = *settings;
        let target = if pipeline.reads_target() {
            target.name()
        } else {
            "any"
        };
        let derive = |label: &str| *blake3::keyed_hash(ENGINE, label.as_bytes()).as_bytes();
        Self {
            dominators: derive("dominators"),
            unsafe_sets: derive("unsafe sets"),
            results: derive(&format!(
                "results passes={pipeline} target={target} explain={explain}"
            )),
        }
    }
}

/// The cache, as one function sees it.
pub(super) struct FunctionCache<'a> {
    pub session: &'a Session,
    keys: &'a Keys,
    canonical: &'a [u8],
    /// Of `canonical`, which two layers need.
    digest: OnceCell<blake3::Hash>,
}

impl<'a> FunctionCache<'a> {
    pub fn new(session: &'a Session, keys: &'a Keys, canonical: &'a [u8]) -> Self {
        Self {
            session,
            keys,
            canonical,
            digest: OnceCell::new(),
        }
    }

    fn digest(&self) -> &[u8] {
        self.digest
            .get_or_init(|| blake3::hash(self.canonical))
            .as_bytes()
    }

    pub fn result_key(&self) -> Key {
        Key(blake3::keyed_hash(&self.keys.results, self.digest()).into())
    }
}

impl AnalysisCache for FunctionCache<'_> {
    fn get_or_compute(
        &self,
        analysis: Analysis,
        fixed_by: &[u8],
        compute: &dyn Fn() -> Vec<u8>,
    ) -> Bytes {
        let layer = match analysis {
            Analysis::Dominators => Layer::Dominators,
            Analysis::UnsafeSets => Layer::UnsafeSets,
        };
        if !self.session.uses(layer) {
            return compute().into();
        }
        let hash = match analysis {
            Analysis::Dominators => blake3::keyed_hash(&self.keys.dominators, fixed_by),
            Analysis::UnsafeSets => {
                blake3::keyed_hash(&self.keys.unsafe_sets, &[self.digest(), fixed_by].concat())
            }
        };
        let Ok((stored, _)) = self
            .session
            .get_or_compute(layer, Key(hash.into()), || Ok::<_, Infallible>(compute()));
        stored
    }
}
