//! The keys of the three layers. Each is a keyed blake3 hash, whose key holds the layer's name,
//! the engine's identity and whatever else is the same for a whole request.

use std::convert::Infallible;

use bytes::Bytes;
use phid_cache::{Key, Layer, Session};
use phid_ir::{Canonical, Module};
use phid_passes::{Analysis, AnalysisCache, Settings};
use rayon::prelude::*;

use super::Job;

const ENGINE: &[u8; 32] = include_bytes!(concat!(env!("OUT_DIR"), "/engine-identity"));

pub(super) struct Keys {
    dominators: [u8; 32],
    unsafe_sets: [u8; 32],
    results: [u8; 32],
}

impl Keys {
    pub fn new(settings: &Settings) -> Self {
        let Settings { pipeline, target, explain, verify_each: _ } = *settings;
        let target = if pipeline.reads_target() { target.name() } else { "any" };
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

/// Finds the keys of a module's results without running a pass.
pub struct ResultKeys<'a> {
    module: &'a Module<'a>,
    session: &'a Session,
    keys: Keys,
}

impl<'a> ResultKeys<'a> {
    pub fn new(job: &Job, module: &'a Module<'a>, session: &'a Session) -> Self {
        Self { module, session, keys: Keys::new(&job.settings(module, false)) }
    }

    /// Stands for all that the keys depend on, save the functions.
    pub fn context(&self) -> &[u8; 32] {
        &self.keys.results
    }

    /// Those of every `step`th function. A malformed one has none.
    pub fn of_every(&self, step: usize) -> Vec<Key> {
        let functions = (0..self.module.function_count()).into_par_iter().step_by(step);
        let keys = functions.map_init(Canonical::default, |canonical, function| {
            canonical.load(self.module, function).ok()?;
            Some(FunctionCache::new(self.session, &self.keys, canonical).result_key())
        });
        keys.flatten_iter().collect()
    }
}

/// The cache, as one function sees it.
pub(super) struct FunctionCache<'a> {
    pub session: &'a Session,
    keys: &'a Keys,
    /// Of the canonical bytes, which two layers need.
    digest: [u8; 32],
}

impl<'a> FunctionCache<'a> {
    pub fn new(session: &'a Session, keys: &'a Keys, canonical: &mut Canonical) -> Self {
        let Key(digest) = session.known_digest(canonical.bytes()).unwrap_or_else(|| {
            let length = quickest_length(canonical.bytes().len());
            let digest = Key(canonical.with_padding(length, blake3::hash).into());
            session.remember_digest(canonical.bytes(), digest);
            digest
        });
        Self { session, keys, digest }
    }

    pub fn result_key(&self) -> Key {
        Key(blake3::keyed_hash(&self.keys.results, &self.digest).into())
    }
}

/// blake3 takes whole chunks 16, 8 or 4 at a time, in little more than the time of one, and any
/// that are left over singly. So most functions hash faster with padding.
fn quickest_length(length: usize) -> usize {
    const CHUNK: usize = 1024;
    match length % (16 * CHUNK) {
        rest if rest <= 3 * CHUNK / 2 => length,
        rest => length - rest + rest.next_power_of_two().max(4 * CHUNK),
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
                blake3::keyed_hash(&self.keys.unsafe_sets, &[&self.digest, fixed_by].concat())
            }
        };
        let Ok((stored, _)) =
            self.session.get_or_compute(layer, Key(hash.into()), || Ok::<_, Infallible>(compute()));
        stored
    }
}
