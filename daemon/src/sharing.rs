//! Shares the function results of `Optimize` requests through a farm.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use phid_cache::{Key, Layer, Origin, Session};
use phid_ir::Module;

use crate::engine::{Job, ResultKeys};
use crate::farm::{Farm, Publication, Topic};
use crate::state::State;

/// Enough functions to tell an edit, which is quicker to redo than to ask about, from a module
/// that is new here.
const SAMPLE: usize = 16;

/// The keys of all of a module's results, and where a farm files them.
pub struct Inventory {
    topic: Topic,
    keys: Vec<Key>,
}

/// What a request lacks.
pub struct Wanted {
    inventory: Inventory,
    missing: HashSet<Key>,
}

impl Inventory {
    fn new(module: &Module, keys: &ResultKeys) -> Self {
        Self { topic: Topic::new(module, keys.context()), keys: keys.of_every(1) }
    }

    pub fn of(job: &Job, session: &Session) -> Option<Self> {
        job.with_module(|module| Self::new(module, &ResultKeys::new(job, module, session)))
    }
}

/// Nothing is wanted unless it is worth a round trip.
pub fn wanted(job: &Job, session: &Session) -> Option<Wanted> {
    job.with_module(|module| wanted_of(job, module, session))?
}

fn wanted_of(job: &Job, module: &Module, session: &Session) -> Option<Wanted> {
    let keys = ResultKeys::new(job, module, session);
    let is_missing = |key: &Key| session.get(Layer::Results, *key).is_none();
    let sample = keys.of_every(module.function_count().div_ceil(SAMPLE).max(1));
    (4 * sample.iter().filter(|key| is_missing(key)).count() > sample.len()).then(|| {
        let inventory = Inventory::new(module, &keys);
        Wanted { missing: inventory.keys.iter().copied().filter(is_missing).collect(), inventory }
    })
}

/// Returns the inventory, which [`publish`] needs too.
pub async fn fetch(state: &Arc<State>, farm: &Arc<Farm>, wanted: Wanted) -> Inventory {
    let fetch = farm.fetch(wanted.inventory.topic, Layer::Results, wanted.missing);
    if fetch.give_time().await {
        let (state, entries) = (Arc::clone(state), fetch.entries().await);
        let store = move || {
            let session = state.cache.session();
            entries
                .iter()
                .for_each(|(&key, value)| session.put(Layer::Results, key, value.clone()));
        };
        let _ = tokio::task::spawn_blocking(store).await;
    }
    wanted.inventory
}

/// Publishes the results of a request that has been answered, given the session that it used.
pub fn publish(Inventory { topic, keys }: Inventory, session: &Session, farm: &Arc<Farm>) {
    let (mut entries, mut new) = (Vec::new(), HashSet::new());
    let mut seen = HashSet::new();
    for key in keys.into_iter().filter(|&key| seen.insert(key)) {
        if let Ok((value, origin)) = session.get_or_compute(Layer::Results, key, || Err(())) {
            entries.push((key, value));
            new.extend((origin == Origin::Computed).then_some(key));
        }
    }
    farm.publish(Publication { topic, entries, computed: new, label: Bytes::new() });
}
