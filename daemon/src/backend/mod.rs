//! The incremental back end: from the front end's IR to an object, compiling only the shards that
//! the cache lacks.
//!
//! It reports no diagnostics. A shard's positions are not the source's, so whenever a compiler has
//! something to say, the answer is that the client should run the real one.

mod compiler;
mod jobs;
mod stored;

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use phid_cache::{Key, Layer};
use phid_passes::Pipeline;
use phid_shard::{Cut, Linking, Shard};
use rayon::prelude::*;

use self::compiler::Compiler;
pub use self::jobs::Jobs;
use self::stored::Compiled;
use crate::engine;
use crate::state::State;

/// The passes that run on each function before the cut. With `jump-threading` and `spec-phis` too,
/// SQLite ran 0.7% more instructions.
const PIPELINE: &str =
    "mem2reg,phi-cycles,phi-cse,phi-aggregates,invoke-to-call,freeze-phi,fold-phi,merge-stores";

pub struct Request {
    pub module: Bytes,
    pub compiler: PathBuf,
    pub compiler_identity: [u8; 32],
    /// The back end's `-cc1` flags, without `-cc1`, the action, `-x`, the input and `-o`.
    pub arguments: Vec<OsString>,
    pub shard_size: Option<u32>,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Use,
    /// Compile every shard again, and replace what is stored.
    Recache,
    /// Store nothing.
    ReadOnly,
}

pub enum Outcome {
    Object { object: Bytes, report: Report },
    CompileWhole { reason: &'static str, detail: String },
}

pub struct Report {
    pub functions: engine::Report,
    pub shards: Vec<ShardReport>,
}

pub struct ShardReport {
    pub functions: Vec<String>,
    pub cached: bool,
    /// What compiling it took, now or when it was stored.
    pub time: Duration,
    pub code: [u8; 32],
    pub positions: [u8; 32],
}

/// Why there is no object.
#[derive(Clone)]
struct Refusal {
    reason: &'static str,
    detail: String,
}

/// A module that has been cut and looked up.
struct Plan {
    functions: engine::Report,
    shards: Vec<Planned>,
    linking: Linking,
}

struct Planned {
    shard: Arc<Shard>,
    key: Key,
    cached: Option<Compiled>,
}

/// Tells the pool that nobody waits for its work any more.
#[derive(Default)]
struct CancelOnDrop(Arc<AtomicBool>);

/// Dropping the future kills the compilers that no other request waits for. Finished shards stay
/// in the cache.
pub async fn build(state: &Arc<State>, request: Request) -> Outcome {
    match try_build(state, request).await {
        Ok((object, report)) => Outcome::Object { object, report },
        Err(Refusal { reason, detail }) => Outcome::CompileWhole { reason, detail },
    }
}

async fn try_build(state: &Arc<State>, request: Request) -> Result<(Bytes, Report), Refusal> {
    let _memory = state.scheduler.reserve(request.module.len() as u64).await;
    let compiler = Arc::new(Compiler::new(&request)?);
    let (mode, layout) = (request.mode, compiler.layout());
    let cancel = CancelOnDrop::default();

    let Plan { functions, shards, linking } = in_pool(state, {
        let (state, compiler, cancelled) = (state.clone(), compiler.clone(), cancel.0.clone());
        move || plan(&state, request, &compiler, &cancelled)
    })
    .await?;
    let compiled = compile_misses(state, &compiler, &shards, mode).await?;

    in_pool(state, move || {
        let objects: Vec<_> = compiled.iter().map(|compiled| &*compiled.object).collect();
        let object = phid_shard::merge(&objects, &linking, layout)
            .map_err(|error| Refusal::new("merge-failed", error))?;
        let shards = shards.iter().zip(&compiled).map(|(planned, compiled)| ShardReport {
            functions: planned.shard.functions.clone(),
            cached: planned.cached.is_some(),
            time: compiled.time,
            code: planned.shard.code,
            positions: planned.shard.positions,
        });
        Ok((object.into(), Report { functions, shards: shards.collect() }))
    })
    .await
}

fn plan(
    state: &State,
    request: Request,
    compiler: &Compiler,
    cancelled: &AtomicBool,
) -> Result<Plan, Refusal> {
    let session = state.cache.session();
    let job = engine::Job {
        text: &request.module,
        pipeline: &Pipeline::parse(PIPELINE).expect("the pipeline names only passes"),
        target: None,
        // The engine stores whatever it computes.
        cache: (request.mode == Mode::Use).then_some(&session),
        cancelled,
    };
    let mut text = Vec::with_capacity(request.module.len());
    let functions = engine::optimize(&job, &mut |pieces| {
        pieces.iter().for_each(|piece| text.extend_from_slice(piece));
        Ok(())
    })?;
    let Cut { shards, linking } = phid_shard::cut(&text, request.shard_size)
        .map_err(|uncut| Refusal::new(uncut.reason, uncut.detail))?;

    // Reading the cache can wait for another reader of the same key, but never for the pool.
    let look_up = |shard: Shard| {
        let key = compiler.key(&shard);
        let stored = (request.mode != Mode::Recache).then(|| session.get(Layer::Shards, key));
        let cached = stored.flatten().and_then(stored::decode).transpose()?;
        Ok(Planned { shard: Arc::new(shard), key, cached })
    };
    let shards = shards.into_par_iter().map(look_up).collect::<Result<_, Refusal>>()?;
    Ok(Plan { functions, shards, linking })
}

/// Returns every shard's object, in order.
async fn compile_misses(
    state: &State,
    compiler: &Arc<Compiler>,
    shards: &[Planned],
    mode: Mode,
) -> Result<Vec<Compiled>, Refusal> {
    let mut all: Vec<_> = shards.iter().map(|planned| planned.cached.clone()).collect();
    let mut misses: Vec<_> = (0..all.len()).filter(|&index| all[index].is_none()).collect();
    // Heaviest first, so that the last to end is a short one.
    misses.sort_by_key(|&index| Reverse(shards[index].shard.weight));

    // No request queues for more turns than there are, so the turns go round all requests.
    let mut compiles = stream::iter(misses)
        .map(|index| async move {
            compile(state, compiler, &shards[index], mode).await.map(|compiled| (index, compiled))
        })
        .buffer_unordered(state.jobs.limit());
    while let Some((index, compiled)) = compiles.try_next().await? {
        all[index] = Some(compiled);
    }
    Ok(all.into_iter().flatten().collect())
}

async fn compile(
    state: &State,
    compiler: &Arc<Compiler>,
    planned: &Planned,
    mode: Mode,
) -> Result<Compiled, Refusal> {
    let get = || {
        let stored = (mode != Mode::Recache).then(|| state.cache.session());
        stored?.get(Layer::Shards, planned.key).and_then(stored::decode)
    };
    // Another request may have compiled it since the look-up.
    if let Some(verdict) = get() {
        return verdict;
    }
    let (compiler, shard) = (Arc::clone(compiler), Arc::clone(&planned.shard));
    let work = async move { compiler.compile(shard.text()).await };
    let verdict = state.jobs.run(planned.key, work).await?;
    if mode != Mode::ReadOnly && get().is_none() {
        state.cache.session().put(Layer::Shards, planned.key, stored::encode(&verdict));
    }
    verdict
}

async fn in_pool<T: Send + 'static>(
    state: &State,
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let result = state.scheduler.run(0, work).await;
    result.map_err(|status| Refusal::new("internal-error", status.message()))?
}

impl Refusal {
    fn new(reason: &'static str, detail: impl ToString) -> Self {
        Self { reason, detail: detail.to_string() }
    }
}

impl From<engine::Error> for Refusal {
    fn from(error: engine::Error) -> Self {
        match error {
            engine::Error::Invalid(at) | engine::Error::Limit(at) => {
                Self::new("unusual-ir", format!("{}: {}", at.message, at.snippet))
            }
            other => Self::new("internal-error", format!("{other:?}")),
        }
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
