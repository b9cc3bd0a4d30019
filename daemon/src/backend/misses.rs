//! Gets the objects of the shards that the cache lacks: from the farm's cache, from its workers or
//! from local compilers, whichever is first. A slow farm costs at most `farm_wait`.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use phid_cache::{Key, Layer};
use tokio::sync::Semaphore;

use super::compiler::Compiler;
use super::stored::{self, Compiled, Verdict};
use super::{Mode, Planned, Refusal};
use crate::farm::{Farm, Fetch, Publication, Topic};
use crate::state::State;

pub struct Misses<'a> {
    pub state: &'a Arc<State>,
    pub compiler: &'a Arc<Compiler>,
    pub shards: &'a [Planned],
    pub mode: Mode,
    pub farm: Option<(&'a Arc<Farm>, Topic)>,
}

#[derive(Clone)]
pub struct Obtained {
    pub compiled: Compiled,
    /// Whether it was compiled for this request.
    pub is_new: bool,
}

/// What the two kinds of compiler know of each other's work on a shard.
#[derive(Default)]
struct Progress {
    is_local: Arc<AtomicBool>,
    is_remote: AtomicBool,
}

impl Misses<'_> {
    /// Returns every shard's object, in order.
    pub async fn obtain(&self) -> Result<Vec<Obtained>, Refusal> {
        let cached = self.shards.iter().map(|planned| planned.cached.clone());
        let mut all: Vec<_> = cached
            .map(|cached| cached.map(|compiled| Obtained { compiled, is_new: false }))
            .collect();
        let mut misses: Vec<_> = (0..all.len()).filter(|&index| all[index].is_none()).collect();
        // Heaviest first, so that the last to end is a short one.
        misses.sort_by_key(|&index| Reverse(self.shards[index].shard.weight));

        let fetch = self.fetch(&misses);
        if let Some(fetch) = &fetch {
            fetch.give_time().await;
        }
        // No request queues for more turns than there are, so the turns go round all requests.
        let lanes = Semaphore::new(self.state.jobs.limit());
        let (fetch, lanes) = (fetch.as_ref(), &lanes);
        let race = |index: usize| async move {
            self.race(&self.shards[index], fetch, lanes).await.map(|obtained| (index, obtained))
        };
        let mut races: FuturesUnordered<_> = misses.into_iter().map(race).collect();
        while let Some((index, obtained)) = races.try_next().await? {
            all[index] = Some(obtained);
        }
        let all: Vec<_> = all.into_iter().flatten().collect();
        self.publish(&all);
        Ok(all)
    }

    fn fetch(&self, misses: &[usize]) -> Option<Fetch> {
        let (farm, topic) =
            self.farm.filter(|_| self.mode != Mode::Recache && !misses.is_empty())?;
        let keys = misses.iter().map(|&index| self.shards[index].shared_key).collect();
        Some(farm.fetch(topic, Layer::Shards, keys))
    }

    fn publish(&self, all: &[Obtained]) {
        let Some((farm, topic)) = self.farm else { return };
        if !farm.is_writable() || self.mode == Mode::ReadOnly || !all.iter().any(|it| it.is_new) {
            return;
        }
        let keys = self.shards.iter().map(|planned| planned.shared_key);
        let keyed: Vec<_> = keys.zip(all.iter().cloned()).collect();
        let (upload, farm) = (farm.expect_upload(), Arc::clone(farm));
        // Encoding copies every object, which would hold up all connections.
        tokio::task::spawn_blocking(move || {
            let computed = keyed.iter().filter(|(_, it)| it.is_new).map(|&(key, _)| key).collect();
            let entry = |(key, it): (_, Obtained)| (key, stored::encode(&Ok(it.compiled)).into());
            let entries = keyed.into_iter().map(entry).collect();
            farm.publish(Publication { topic, entries, computed, label: Bytes::new() });
            drop(upload);
        });
    }

    async fn race(
        &self,
        planned: &Planned,
        fetch: Option<&Fetch>,
        lanes: &Semaphore,
    ) -> Result<Obtained, Refusal> {
        let fetched = async {
            let entry = fetch?.entries().await.get(&planned.shared_key)?.clone();
            stored::decode(entry)?.ok()
        };
        let progress = Progress::default();
        let (compiled, is_new) = tokio::select! {
            biased;
            Some(compiled) = fetched => (compiled, false),
            attempt = self.compile_here(planned, lanes, &progress) => {
                return attempt?.map(|compiled| Obtained { compiled, is_new: true });
            }
            Some(compiled) = self.compile_remotely(planned, &progress) => (compiled, true),
        };
        store(self.state, self.mode, planned.key, &Ok(compiled.clone()));
        Ok(Obtained { compiled, is_new })
    }

    fn stored(&self, planned: &Planned) -> Option<Verdict> {
        let session = (self.mode != Mode::Recache).then(|| self.state.cache.session())?;
        session.get(Layer::Shards, planned.key).and_then(stored::decode)
    }

    async fn compile_here(
        &self,
        planned: &Planned,
        lanes: &Semaphore,
        progress: &Progress,
    ) -> Result<Verdict, Refusal> {
        let mut _lane = lanes.acquire().await;
        // To the back of the queue: a worker has it, and is raced only once all else is taken.
        if progress.is_remote.load(Relaxed) {
            drop(_lane);
            _lane = lanes.acquire().await;
        }
        // Another request may have compiled it since the look-up.
        if let Some(verdict) = self.stored(planned) {
            return Ok(verdict);
        }
        let (compiler, shard) = (Arc::clone(self.compiler), Arc::clone(&planned.shard));
        let is_local = Arc::clone(&progress.is_local);
        let (state, mode, key) = (Arc::clone(self.state), self.mode, planned.key);
        // It stores the verdict itself, once for all the requests that share it.
        let work = async move {
            is_local.store(true, Relaxed);
            compiler.compile(shard.text()).await.inspect(|it| store(&state, mode, key, it))
        };
        self.state.jobs.run(key, work).await
    }

    async fn compile_remotely(&self, planned: &Planned, progress: &Progress) -> Option<Compiled> {
        let (farm, _) = self.farm.filter(|_| self.mode == Mode::Use)?;
        let arguments = self.compiler.remote_arguments().filter(|_| farm.executes())?;
        let worker = farm.worker(self.compiler.path(), self.compiler.identity()).await?;
        if progress.is_local.load(Relaxed) {
            return None;
        }
        progress.is_remote.store(true, Relaxed);
        let began = Instant::now();
        let object = worker.compile(arguments, planned.shard.text()).await;
        progress.is_remote.store(false, Relaxed);
        Some(Compiled { object: object?, time: began.elapsed() })
    }
}

fn store(state: &State, mode: Mode, key: Key, verdict: &Verdict) {
    if mode != Mode::ReadOnly {
        state.cache.session().put(Layer::Shards, key, stored::encode(verdict));
    }
}
