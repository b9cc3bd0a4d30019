//! Shares the function results of `Optimize` requests through a farm.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use phid_cache::{Key, Layer, Origin, Session};

use crate::engine::{self, Job};
use crate::farm::{Farm, Publication, Topic};
use crate::state::State;

/// Enough functions to tell an edit, which is quicker to redo than to ask about, from a module
/// that is new here.
const SAMPLE: usize = 16;

pub type Wanted = (Topic, HashSet<Key>);

/// What a request lacks, if that is worth a round trip.
pub fn wanted(job: &Job, session: &Session) -> Option<Wanted> {
    let module = job.index().ok()?;
    let keys = engine::ResultKeys::new(job, &module, session);
    let is_missing = |key: &Key| session.get(Layer::Results, *key).is_none();
    let sample = keys.of_every(module.function_count().div_ceil(SAMPLE).max(1));
    (4 * sample.iter().filter(|key| is_missing(key)).count() > sample.len()).then(|| {
        let missing = keys.of_every(1).into_iter().filter(is_missing);
        (Topic::new(&module, keys.context()), missing.collect())
    })
}

pub async fn fetch(state: &Arc<State>, farm: &Arc<Farm>, (topic, keys): Wanted) {
    let fetch = farm.fetch(topic, Layer::Results, keys);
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
}

/// Publishes the results of a request that has been answered, given the session that it used.
pub fn publish(job: &Job, session: &Session, farm: &Arc<Farm>) {
    let Ok(module) = job.index() else { return };
    let keys = engine::ResultKeys::new(job, &module, session);
    let (mut entries, mut new) = (Vec::new(), HashSet::new());
    let mut seen = HashSet::new();
    for key in keys.of_every(1).into_iter().filter(|&key| seen.insert(key)) {
        if let Ok((value, origin)) = session.get_or_compute(Layer::Results, key, || Err(())) {
            entries.push((key, value));
            new.extend((origin == Origin::Computed).then_some(key));
        }
    }
    let topic = Topic::new(&module, keys.context());
    farm.publish(Publication { topic, entries, computed: new, label: Bytes::new() });
}
