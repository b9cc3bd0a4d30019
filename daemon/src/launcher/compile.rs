//! One compiler call, from the command to the object.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use bytes::Bytes;
use phid_proto::path_of;
use phid_proto::v1::compile_step::Step;
use phid_proto::v1::invocation::Mode;
use phid_proto::v1::{Finish, Invocation, Ran};
use tonic::Status;

use super::peer::{Peer, Stdout};
use super::stamp::Moment;
use super::unit::{Call, Compiled, Lookup, Method, Miss, Unit};
use super::{Reason, blocking, driver, scan, sharing};
use crate::state::State;
use crate::{backend, files};

/// An early end to a call.
enum Stop {
    PassThrough(Reason),
    /// The source has errors.
    Failed {
        stderr: Bytes,
        depfile: Option<Bytes>,
    },
    Broken(Status),
}

pub async fn compile(
    state: &Arc<State>,
    invocation: Invocation,
    peer: Peer,
) -> Result<Step, Status> {
    let farm = state.farm(invocation.farm.as_ref());
    let call = Arc::new(Call { state: Arc::clone(state), invocation, farm, began: Moment::next() });
    match answer(&call, peer).await {
        Ok(finish) => Ok(Step::Finish(finish)),
        Err(Stop::Failed { stderr, depfile }) => {
            blocking(move || call.note_failure()).await?;
            Ok(Step::Finish(Finish { stderr, depfile, failed: true, ..Finish::default() }))
        }
        Err(Stop::PassThrough(reason)) => {
            let step = Step::PassThrough(reason.name.into());
            blocking(move || call.note_pass_through(&reason)).await?;
            Ok(step)
        }
        Err(Stop::Broken(status)) => Err(status),
    }
}

async fn answer(call: &Arc<Call>, mut peer: Peer) -> Result<Finish, Stop> {
    let (unit, miss) = match look_up(call, &mut peer).await? {
        Lookup::Hit(finish) => return Ok(finish),
        Lookup::Miss(unit, miss) => (unit, miss),
    };
    if let Some(farm) = call.farm.as_ref().filter(|_| call.invocation.mode() != Mode::Recache)
        && let Some(shared) = sharing::fetch(&unit, farm).await
    {
        return Ok(blocking(move || unit.adopt(shared)).await?);
    }
    call.began.wait().await;
    let sharded = match &miss {
        Miss { needs_whole: Some(reason), .. } => Err(reason.clone()),
        _ => compile_in_shards(&unit, &mut peer).await?,
    };
    let compiled = match sharded {
        Ok(compiled) => compiled,
        Err(reason) => compile_whole(&unit, &mut peer, reason).await?,
    };
    Ok(blocking(move || unit.conclude(miss, compiled)).await?)
}

/// Asks the driver what the command means, unless that is known, and then the cache.
async fn look_up(call: &Arc<Call>, peer: &mut Peer) -> Result<Lookup, Stop> {
    let by_memory = {
        let call = Arc::clone(call);
        move || driver::recall(&call.invocation, call.store()).map(|answer| call.look_up(answer))
    };
    if let Some(lookup) = blocking(by_memory).await? {
        return Ok(lookup?);
    }
    let asked = Moment::now();
    let question = driver::question(&call.invocation).into_iter().map(Some);
    let ran = peer.run(&call.invocation.compiler, question, Stdout::Unused).await?;
    if ran.exit_code != Some(0) {
        return Err(Reason::new("bad-arguments").into());
    }
    require_silence(&ran)?;
    let call = Arc::clone(call);
    let learn = move || {
        let answer = driver::learn(&ran.stderr, asked, &call.invocation, call.store())?;
        call.look_up(answer)
    };
    Ok(blocking(learn).await??)
}

/// The inner error says why the source must be compiled whole after all. The front end's warnings
/// are then dropped, since that compile repeats them.
async fn compile_in_shards(unit: &Unit, peer: &mut Peer) -> Result<Result<Compiled, Reason>, Stop> {
    let Call { state, invocation, .. } = &*unit.call;
    let (ran, time) =
        run_traced(unit, peer, unit.job.front_end_arguments(invocation), Stdout::Result).await?;
    let module = match read_output(state, &ran).await? {
        Ok(module) => module,
        Err(reason) => return Ok(Err(reason)),
    };
    // A shard's key would leave that file out.
    let text = module.clone();
    if blocking(move || scan::assembles_file(&text)).await? {
        return Ok(Err(Reason::new(scan::ASSEMBLY_READS_FILE)));
    }
    let request = backend::Request {
        module,
        compiler: path_of(&unit.answer.program).to_owned(),
        compiler_identity: unit.compiler.digest(),
        arguments: unit.job.back_end_arguments(),
        shard_size: invocation.shard_size,
        // A new compiler must not publish under the identity of the old.
        farm: unit.call.farm.clone().filter(|_| unit.compiler.watchlist.holds()),
        mode: match invocation.mode() {
            Mode::Unspecified => backend::Mode::Use,
            Mode::Recache => backend::Mode::Recache,
            Mode::ReadOnly => backend::Mode::ReadOnly,
        },
    };
    Ok(match backend::build(state, request).await {
        backend::Outcome::Object { object, report } => {
            let time = time + report.shards.iter().map(|shard| shard.time).sum();
            let (method, object) = (Method::Sharded { report }, Some(object));
            Ok(Compiled { method, object, time, stderr: ran.stderr, traces: ran.scratch })
        }
        backend::Outcome::CompileWhole { reason, detail } => Err(Reason::about(reason, detail)),
    })
}

/// A wrapper gets the user's command, and so writes the outputs itself.
async fn compile_whole(unit: &Unit, peer: &mut Peer, reason: Reason) -> Result<Compiled, Stop> {
    let Call { state, invocation, .. } = &*unit.call;
    let (arguments, stdout) = match unit.answer.is_wrapped {
        true => (invocation.arguments.clone(), Stdout::Unused),
        false => (unit.job.whole_arguments(invocation), Stdout::Result),
    };
    let (ran, time) = run_traced(unit, peer, arguments, stdout).await?;
    let object = match unit.answer.is_wrapped {
        true => require_silence(&ran).map(|()| None)?,
        false =>
        // Copied, so that the cache does not hold a pooled buffer.
        {
            Some(Bytes::copy_from_slice(&read_output(state, &ran).await??))
        }
    };
    let method = Method::Whole(reason);
    Ok(Compiled { method, object, time, stderr: ran.stderr, traces: ran.scratch })
}

async fn read_output(state: &Arc<State>, ran: &Ran) -> Result<Result<Bytes, Reason>, Status> {
    let (owner, file, len) = (Arc::clone(state), ran.stdout.clone(), ran.stdout_bytes);
    let read = move || {
        phid_proto::check_length(len).map_err(|error| Reason::about("too-large", error))?;
        let output = files::read(&file.unwrap_or_default(), len, &owner.buffers);
        output.map(Bytes::from_owner).map_err(|error| Reason::about("internal-error", error))
    };
    state.scheduler.run(0, read).await
}

/// Runs the compiler with [flags that list its inputs](Unit::tracing_arguments). The answer's
/// `stderr` is all that the user would have seen.
async fn run_traced(
    unit: &Unit,
    peer: &mut Peer,
    arguments: Vec<Bytes>,
    stdout: Stdout,
) -> Result<(Ran, Duration), Stop> {
    let (program, warnings) = match unit.answer.is_wrapped {
        true => (&unit.call.invocation.compiler, &[][..]),
        false => (&unit.answer.program, &unit.answer.warnings[..]),
    };
    let start = Instant::now();
    let arguments = arguments.into_iter().map(Some).chain(unit.tracing_arguments());
    let mut ran = peer.run(program, arguments, stdout).await?;
    ran.stderr = [warnings, &ran.stderr].concat().into();
    // Only an error that is plainly the source's is final. The driver reports a crash best.
    let may_be_ours = ["/proc/", "IO failure"].iter().any(|words| ran.stderr.contains_str(words));
    match ran.exit_code {
        Some(0) => Ok((ran, start.elapsed())),
        Some(1) if !may_be_ours && !unit.answer.is_wrapped => {
            Err(Stop::Failed { depfile: unit.depfile(&ran.scratch), stderr: ran.stderr })
        }
        _ => Err(Reason::new("compiler-failed").into()),
    }
}

/// clang prints nothing to standard output, but a wrapper may.
fn require_silence(ran: &Ran) -> Result<(), Reason> {
    (ran.stdout_bytes == 0).then_some(()).ok_or(Reason::about("side-output", "standard output"))
}

impl From<Reason> for Stop {
    fn from(reason: Reason) -> Self {
        Self::PassThrough(reason)
    }
}

impl From<Status> for Stop {
    fn from(status: Status) -> Self {
        Self::Broken(status)
    }
}
