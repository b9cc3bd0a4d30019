//! One compiler call, from the command to the object.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use bytes::Bytes;
use futures_util::future::maybe_done;
use phid_proto::path_of;
use phid_proto::v1::compile_step::Step;
use phid_proto::v1::invocation::Mode;
use phid_proto::v1::{Finish, Invocation, Ran};
use tonic::Status;

use super::conclusion::{Clock, Compiled, Method, Object, Survey};
use super::hidden_inputs::{self, ASSEMBLY_READS_FILE, Doubts, TIME_MACRO};
use super::include_graph::IncludeGraph;
use super::output_watch::{OutputWatch, REWRITTEN};
use super::peer::{Peer, Stdout};
use super::sharing::{self, Shared};
use super::stamp::Moment;
use super::unit::{Call, Lookup, Miss, Unit};
use super::{Reason, assembly, blocking, driver};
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

/// A run of the compiler that succeeded.
struct Traced {
    /// Its `stderr` is all that the user would have seen.
    ran: Ran,
    time: Duration,
    clock: Clock,
}

/// What the compiler's first run on the source gave.
enum First {
    FrontEnd(Traced),
    Whole(Compiled),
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
    let first = {
        let mut first = pin!(maybe_done(run_first(&unit, &miss, &mut peer)));
        if let Some(shared) = ask_farm(&unit, first.as_mut()).await {
            let unit = Arc::clone(&unit);
            return Ok(blocking(move || unit.adopt(shared)).await?);
        }
        first.as_mut().await;
        first.take_output().expect("it has been awaited")?
    };
    let compiled = Arc::new(match first {
        First::Whole(compiled) => compiled,
        First::FrontEnd(traced) => match compile_in_shards(&unit, traced).await? {
            Ok(compiled) => compiled,
            Err(reason) => compile_whole(&unit, &miss, &mut peer, reason).await?,
        },
    });
    let survey = survey(&unit, &compiled, &mut peer).await?;
    Ok(blocking(move || unit.conclude(miss, &compiled, survey)).await?)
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

/// A farm that has yet to answer may be dead, so `work` goes on while that one is waited for.
async fn ask_farm(unit: &Arc<Unit>, work: impl Future<Output = ()>) -> Option<Shared> {
    let farm = unit.call.farm.as_ref().filter(|_| unit.call.invocation.mode() != Mode::Recache)?;
    let mut fetch = pin!(sharing::fetch(unit, farm));
    // A wrapper writes the outputs itself, and so must not be left running after a hit.
    let is_worth_starting = farm.has_yet_to_answer() && !unit.answer.is_wrapped;
    tokio::select! {
        shared = &mut fetch => shared,
        () = work, if is_worth_starting => fetch.await,
    }
}

async fn run_first(unit: &Unit, miss: &Miss, peer: &mut Peer) -> Result<First, Stop> {
    unit.call.began.wait().await;
    Ok(match &miss.needs_whole {
        Some(reason) => First::Whole(compile_whole(unit, miss, peer, reason.clone()).await?),
        None => {
            let arguments = unit.job.front_end_arguments(&unit.call.invocation);
            First::FrontEnd(run_traced(unit, miss, peer, arguments).await?)
        }
    })
}

/// The inner error says why the source must be compiled whole after all. The front end's warnings
/// are then dropped, since that compile repeats them.
async fn compile_in_shards(
    unit: &Arc<Unit>,
    Traced { ran, time, clock }: Traced,
) -> Result<Result<Compiled, Reason>, Stop> {
    let Call { state, invocation, .. } = &*unit.call;
    let (owner, graph) = (Arc::clone(unit), IncludeGraph::parse(&ran.scratch[0]));
    if let Some(reason) = blocking(move || owner.small_source(graph.as_ref())).await? {
        return Ok(Err(reason));
    }
    let module = match read_module(state, &ran).await? {
        Ok(module) => module,
        Err(reason) => return Ok(Err(reason)),
    };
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
            let (method, object) = (Method::Sharded { report }, Object::ToDeliver(object));
            Ok(Compiled { method, object, time, stderr: ran.stderr, traces: ran.scratch, clock })
        }
        backend::Outcome::CompileWhole { reason, detail } => Err(Reason::about(reason, detail)),
    })
}

/// A wrapper gets the user's command, and so writes the outputs itself.
async fn compile_whole(
    unit: &Unit,
    miss: &Miss,
    peer: &mut Peer,
    reason: Reason,
) -> Result<Compiled, Stop> {
    let Call { state, invocation, .. } = &*unit.call;
    let (Traced { ran, time, clock }, object) = if unit.answer.is_wrapped {
        let path = unit.checkout.locate(&invocation.output);
        let watch = blocking(move || OutputWatch::begin(path)).await?;
        let traced = run_traced(unit, miss, peer, invocation.arguments.clone()).await?;
        require_silence(&traced.ran)?;
        (traced, Object::Delivered(blocking(move || watch.read()).await?))
    } else {
        let traced = run_traced(unit, miss, peer, unit.job.whole_arguments(invocation)).await?;
        // Copied, so that the cache does not hold a pooled buffer.
        let object = Bytes::copy_from_slice(&read_output(state, &traced.ran).await??);
        (traced, Object::ToDeliver(object))
    };
    let method = Method::Whole(reason);
    Ok(Compiled { method, object, time, stderr: ran.stderr, traces: ran.scratch, clock })
}

/// The inner error says why the result must not be stored.
async fn survey(
    unit: &Arc<Unit>,
    compiled: &Arc<Compiled>,
    peer: &mut Peer,
) -> Result<Result<Survey, Reason>, Status> {
    let take = || {
        let (unit, compiled) = (Arc::clone(unit), Arc::clone(compiled));
        blocking(move || unit.survey(&compiled))
    };
    match take().await? {
        Ok(first)
            if first.doubts.time || first.doubts.assembly || first.written_depfile.is_some() =>
        {
            let depfile = match look_again(unit, first.doubts, peer).await? {
                Ok(depfile) => depfile,
                Err(reason) => return Ok(Err(reason)),
            };
            // Again, to know that both runs read the same files.
            Ok(take().await?.and_then(|survey| match survey.written_depfile {
                Some(_) if survey.written_depfile != depfile => {
                    Err(Reason::about(REWRITTEN, "the depfile"))
                }
                _ => Ok(survey),
            }))
        }
        settled => Ok(settled),
    }
}

/// Runs as much of the compiler as it takes to settle the `doubts`, and returns its depfile.
async fn look_again(
    unit: &Unit,
    doubts: Doubts,
    peer: &mut Peer,
) -> Result<Result<Option<Bytes>, Reason>, Status> {
    let Call { state, invocation, .. } = &*unit.call;
    let mut arguments = match doubts.assembly {
        true => unit.job.front_end_arguments(invocation),
        false => unit.job.preprocessor_arguments(invocation),
    };
    arguments.extend(doubts.time.then(hidden_inputs::poison).into_iter().flatten());
    // Under `-Werror`, the preprocessor alone could object to pragmas that the parser handles.
    arguments.push("-w".into());
    let depfile = invocation.depfile.iter().flat_map(|_| [Some("-dependency-file".into()), None]);
    let arguments = arguments.into_iter().map(Some).chain(depfile);
    let mut ran = peer.run(&unit.answer.program, arguments, Stdout::Result).await?;
    if hidden_inputs::is_poisoned(&ran) {
        return Ok(Err(Reason::new(TIME_MACRO)));
    } else if ran.exit_code != Some(0) {
        return Ok(Err(Reason::about("untracked-input", "the source failed when read again")));
    }
    let checked = if doubts.assembly { read_module(state, &ran).await?.map(drop) } else { Ok(()) };
    Ok(checked.map(|()| ran.scratch.pop()))
}

/// Fails if its assembly reads a file, which no key would hold.
async fn read_module(state: &Arc<State>, ran: &Ran) -> Result<Result<Bytes, Reason>, Status> {
    let module = read_output(state, ran).await?;
    blocking(move || {
        let module = module?;
        let reader = assembly::find_reader(&module);
        reader.map_or(Ok(module), |word| Err(Reason::about(ASSEMBLY_READS_FILE, word)))
    })
    .await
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

/// Runs the compiler with [flags that list its inputs](Unit::tracing_arguments).
async fn run_traced(
    unit: &Unit,
    miss: &Miss,
    peer: &mut Peer,
    arguments: Vec<Bytes>,
) -> Result<Traced, Stop> {
    let (program, warnings, stdout) = match unit.answer.is_wrapped {
        true => (&unit.call.invocation.compiler, &[][..], Stdout::Unused),
        false => (&unit.answer.program, &unit.answer.warnings[..], Stdout::Result),
    };
    let plain: Vec<_> = arguments.into_iter().map(Some).chain(unit.tracing_arguments()).collect();
    let poison = miss.poisons.then(hidden_inputs::poison).into_iter().flatten().map(Some);
    let mut clock =
        if miss.poisons || unit.job.fixes_time() { Clock::Unread } else { Clock::Unknown };
    let mut start = Instant::now();
    let mut ran = peer.run(program, plain.iter().cloned().chain(poison), stdout).await?;
    if miss.poisons && hidden_inputs::is_poisoned(&ran) {
        (clock, start) = (Clock::Read, Instant::now());
        ran = peer.run(program, plain, stdout).await?;
    }
    ran.stderr = [warnings, &ran.stderr].concat().into();
    // Only an error that is plainly the source's is final. The driver reports a crash best.
    let may_be_ours = ["/proc/", "IO failure"].iter().any(|words| ran.stderr.contains_str(words));
    match ran.exit_code {
        Some(0) => Ok(Traced { ran, time: start.elapsed(), clock }),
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
