//! The incremental back end: from the front end's IR to an object, compiling only the shards that
//! the cache lacks.
//!
//! It reports no diagnostics. A shard's positions are not the source's, so whenever a compiler has
//! something to say, the answer is that the client should run the real one.

mod compiler;
mod jobs;
mod misses;
mod stored;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use bytes::Bytes;

use phid_cache::{Key, Layer};
use phid_passes::Pipeline;
use phid_shard::{Cut, Linking, Shard};
use rayon::prelude::*;

use self::compiler::Compiler;
pub use self::jobs::Jobs;
use self::misses::Misses;
use self::stored::Compiled;
use crate::engine;
use crate::farm::{Farm, Topic};
use crate::scheduler::CancelOnDrop;
use crate::state::State;

/// The passes that run on each function before the cut. With `jump-threading` and `spec-phis` too,
/// SQLite ran 0.7% more instructions.
const PIPELINE: &str =
    "mem2reg,phi-cycles,phi-cse,phi-aggregates,invoke-to-call,freeze-phi,fold-phi,merge-stores";

/// The reason that says nothing about the module, and may not come up again.
pub const FAILED: &str = "backend-failed";

pub struct Request {
    pub module: Bytes,
    pub compiler: PathBuf,
    pub compiler_identity: [u8; 32],
    /// The back end's `-cc1` flags, without `-cc1`, the action, `-x`, the input and `-o`.
    pub arguments: Vec<OsString>,
    pub shard_size: Option<u32>,
    pub mode: Mode,
    pub farm: Option<Arc<Farm>>,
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
    topic: Option<Topic>,
}

struct Planned {
    shard: Arc<Shard>,
    key: Key,
    /// Its key on a farm.
    shared_key: Key,
    cached: Option<Compiled>,
}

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
    let (mode, layout, farm) = (request.mode, compiler.layout(), request.farm.clone());
    let cancel = CancelOnDrop::default();

    let Plan { functions, shards, linking, topic } = in_pool(state, {
        let (state, compiler, cancelled) = (state.clone(), compiler.clone(), cancel.0.clone());
        move || plan(&state, request, &compiler, &cancelled)
    })
    .await?;
    let farm = farm.as_ref().zip(topic);
    let obtained =
        Misses { state, compiler: &compiler, shards: &shards, mode, farm }.obtain().await?;

    in_pool(state, move || {
        let objects: Vec<_> = obtained.iter().map(|it| &*it.compiled.object).collect();
        let object = phid_shard::merge(&objects, &linking, layout)
            .map_err(|error| Refusal::new("merge-failed", error))?;
        let shards = shards.iter().zip(&obtained).map(|(planned, obtained)| ShardReport {
            functions: planned.shard.functions.clone(),
            cached: !obtained.is_new,
            time: obtained.compiled.time,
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
        let (key, shared_key) = compiler.keys(&shard);
        let stored = (request.mode != Mode::Recache).then(|| session.get(Layer::Shards, key));
        let cached = stored.flatten().and_then(stored::decode).transpose()?;
        Ok(Planned { shard: Arc::new(shard), key, shared_key, cached })
    };
    let shards: Vec<_> = shards.into_par_iter().map(look_up).collect::<Result<_, Refusal>>()?;
    let asks_farm = request.farm.is_some() && shards.iter().any(|it| it.cached.is_none());
    let module = asks_farm.then(|| job.index()).transpose()?;
    let topic = module.map(|module| Topic::new(&module, compiler.context()));
    Ok(Plan { functions, shards, linking, topic })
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
