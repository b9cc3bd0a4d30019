//! The daemon's life: take the lock, listen, serve, drain, write out the cache.

use std::fs::{File, TryLockError};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{io, mem};

use phid_cache::{Cache, OpenError};
use phid_proto::Home;
use rustix::process::Signal;
use tokio::net::{TcpListener, UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::Options;
use crate::lifecycle::{Lifecycle, Socket};
use crate::network::{self, Gate, Ports, Protocol, SecurityError};
use crate::rpc::Services;
use crate::state::State;
use crate::statistics::Statistics;

/// How long requests get to finish once the daemon is stopping.
const DRAIN: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_secs(1);
/// After this long without a request, spare buffers go back to the system.
const RELEASE_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a daemon is already running in {0}; `phid stop` ends it")]
    AlreadyRunning(PathBuf),
    #[error("cannot use {0}")]
    Home(PathBuf, #[source] io::Error),
    #[error(transparent)]
    Security(#[from] SecurityError),
    #[error("cannot listen on {0}")]
    Listen(SocketAddr, #[source] io::Error),
    #[error("cannot start threads")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Runs the daemon until it is stopped. The process should then exit, which releases its lock.
pub async fn serve(mut options: Options) -> Result<(), Error> {
    let network = &mut options.network;
    let gate = Gate::new(&network.security, network.listen.into_iter().chain(network.metrics))?;
    let home = Home(options.dir.clone());
    let unusable = |error| Error::Home(home.0.clone(), error);
    let Some(lock) = lock(&home).await.map_err(unusable)? else {
        return Err(Error::AlreadyRunning(home.0));
    };
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // With a handler, a write past an inherited `ulimit -f` only fails.
    let _file_too_large = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;

    let (grpc, http) = (bind(&mut network.listen)?, bind(&mut network.metrics)?);
    let (cache, disk_problem) = open_cache(&home, &options).await;
    let (socket, unix) = Socket::bind(&home).map_err(unusable)?;
    let (statistics, lifecycle) =
        (Statistics::load(home.statistics()), Lifecycle::new(Some(socket)));
    let state = State::new(options, cache, disk_problem, statistics, lifecycle)?;

    let services = Services::new(Arc::clone(&state));
    services.open_socket(UnixListener::from_std(unix)?);
    info!("listening on {}", home.socket().display());
    if grpc.is_some() || http.is_some() {
        let ports = Ports::new(gate, Arc::clone(&services));
        grpc.map_or(Ok(()), |listener| ports.open(listener, Protocol::Grpc))?;
        http.map_or(Ok(()), |listener| ports.open(listener, Protocol::Http))?;
    }
    tokio::select! {
        () = state.lifecycle.stopping() => {}
        reason = keep_house(&state) => state.lifecycle.stop(reason),
        _ = terminate.recv() => state.lifecycle.stop("SIGTERM"),
        _ = interrupt.recv() => state.lifecycle.stop("SIGINT"),
    }

    // The ports stay open meanwhile, to tell probes and new callers that the daemon is stopping.
    drain(&state, &lock).await;
    services.close().await;
    info!("stopped");
    // Both last until exit: freeing the cache entry by entry would only keep a successor waiting.
    mem::forget((lock, state));
    Ok(())
}

/// Serves one connection from inside the caller's process, for when no daemon can be started.
/// Nothing is stored on disk. Returns the client's end.
pub fn serve_embedded(options: Options) -> Result<UnixStream, Error> {
    let (client, server) = UnixStream::pair()?;
    let cache = Cache::in_memory(options.cache.memory_bytes);
    let problem = Some("there is no daemon".to_owned());
    let state = State::new(options, cache, problem, Statistics::default(), Lifecycle::new(None))?;
    Services::new(state).serve_owner(server);
    Ok(client)
}

/// Also replaces a port of 0 with the one that the system chose.
fn bind(address: &mut Option<SocketAddr>) -> Result<Option<TcpListener>, Error> {
    let Some(address) = address else { return Ok(None) };
    let listener = network::bind(*address).map_err(|error| Error::Listen(*address, error))?;
    *address = listener.local_addr()?;
    Ok(Some(listener))
}

async fn drain(state: &Arc<State>, lock: &File) {
    if timeout(DRAIN, state.lifecycle.drained()).await.is_err() {
        warn!(requests = state.lifecycle.active_requests(), "giving up on unfinished requests");
    }
    // Before the uploads too, since a supervisor may not wait for those.
    write_out(state).await;
    tokio::select! {
        () = state.farms.drain() => {}
        () = show_progress(state, lock) => {}
    }
    write_out(state).await;
}

async fn write_out(state: &Arc<State>) {
    let state = Arc::clone(state);
    let write = move || {
        state.cache.flush_for_exit();
        if !state.cache.is_displaced() {
            state.statistics.save();
        }
    };
    let _ = tokio::task::spawn_blocking(write).await;
}

/// Touches the lock whenever the uploads have got further, which keeps `phid stop` waiting.
async fn show_progress(state: &State, lock: &File) {
    let mut last = None;
    loop {
        let progress = Some((state.farms.pending_uploads(), state.statistics.since_start().farm));
        if mem::replace(&mut last, progress) != progress {
            let _ = lock.set_modified(SystemTime::now());
        }
        sleep(TICK).await;
    }
}

/// Takes the daemon lock, waiting out a predecessor that has stopped listening.
async fn lock(home: &Home) -> io::Result<Option<File>> {
    home.create()?;
    let lock = File::create(home.daemon_lock())?;
    let start = Instant::now();
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(_) if home.connect().is_ok() || start.elapsed() > 2 * DRAIN => return Ok(None),
            Err(_) => sleep(Duration::from_millis(2)).await,
        }
    }
}

/// Falls back to a cache in memory, and then says why.
async fn open_cache(home: &Home, options: &Options) -> (Cache, Option<String>) {
    let (start, mut retries) = (Instant::now(), 0..3);
    loop {
        match Cache::open(&home.cache(), options.cache) {
            Ok(cache) => return (cache, None),
            // An exiting predecessor gives up its locks one by one.
            Err(OpenError::Locked) if start.elapsed() < TICK => {
                sleep(Duration::from_millis(2)).await;
            }
            // A file may have been deleted while it was being opened.
            Err(_) if retries.next().is_some() => {}
            Err(error) => {
                let problem = format!("cannot use {}: {error}", home.cache().display());
                warn!("{problem}; caching in memory only");
                return (Cache::in_memory(options.cache.memory_bytes), Some(problem));
            }
        }
    }
}

/// Does the periodic chores, until it finds a reason to exit.
async fn keep_house(state: &State) -> &'static str {
    loop {
        sleep(TICK).await;
        if state.lifecycle.has_lost_its_socket() {
            return "its socket was removed";
        }
        if let Some(limit) = state.options.on_demand {
            if state.cache.is_displaced() {
                return "its cache folder was removed";
            }
            if !limit.is_zero()
                && state.lifecycle.is_idle_for(limit)
                && state.farms.pending_uploads() == 0
            {
                return "idle";
            }
        }
        if state.lifecycle.is_idle_for(RELEASE_AFTER) {
            state.buffers.release();
        }
        state.statistics.save();
    }
}
