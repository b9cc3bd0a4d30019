//! The daemon's life: take the lock, listen, serve, drain, write out the cache.

use std::fs::{File, TryLockError};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{future, io, mem};

use futures_util::{Stream, StreamExt, stream};
use phid_cache::{Cache, OpenError};
use phid_proto::v1::admin_server::AdminServer;
use phid_proto::v1::launcher_server::LauncherServer;
use phid_proto::v1::optimizer_server::OptimizerServer;
use phid_proto::{Home, http2};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::service::Routes;
use tonic::transport::server::{Connected, Server, TcpIncoming};
use tracing::{info, warn};

use crate::Options;
use crate::admin::Admin;
use crate::backend::Jobs;
use crate::buffers::Buffers;
use crate::farm::Farms;
use crate::launcher::{Contents, Launcher};
use crate::lifecycle::{Lifecycle, Socket};
use crate::optimizer::Optimizer;
use crate::scheduler::Scheduler;
use crate::state::{Caller, State};
use crate::statistics::Statistics;

/// How long requests get to finish once the daemon is stopping.
const DRAIN: Duration = Duration::from_secs(30);
/// How long connections then get to take their last bytes and close.
const GRACE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_secs(1);
/// After this long without a request, spare buffers go back to the system.
const RELEASE_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a daemon is already running in {0}; `phid stop` ends it")]
    AlreadyRunning(PathBuf),
    #[error("cannot use {0}")]
    Home(PathBuf, #[source] io::Error),
    #[error("refusing to listen on {0}: without TLS and authentication, only loopback is allowed")]
    NotLoopback(SocketAddr),
    #[error("cannot listen on {0}")]
    Listen(SocketAddr, #[source] io::Error),
    #[error("cannot start threads")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Runs the daemon until it is stopped. The process should then exit, which releases its lock.
pub async fn serve(mut options: Options) -> Result<(), Error> {
    options.listen.map_or(Ok(()), require_loopback)?;
    let home = Home(options.dir.clone());
    let unusable = |error| Error::Home(home.0.clone(), error);
    let Some(lock) = lock(&home).await.map_err(unusable)? else {
        return Err(Error::AlreadyRunning(home.0));
    };
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;

    let mut tcp = None;
    if let Some(address) = options.listen {
        let listener = TcpListener::bind(address).await;
        let listener = listener.map_err(|error| Error::Listen(address, error))?;
        options.listen = Some(listener.local_addr()?);
        tcp = Some(TcpIncoming::from(listener).with_nodelay(Some(true)));
    }
    let scheduler = Scheduler::new(options.request_memory)?;
    let (cache, disk_problem) = open_cache(&home, &options).await;
    let (socket, unix) = Socket::bind(&home).map_err(unusable)?;
    let unix = UnixListenerStream::new(UnixListener::from_std(unix)?);
    let unix = unix.filter(|peer| future::ready(peer.as_ref().map_or(true, is_owner)));
    info!("listening on {}", home.socket().display());
    if let Some(address) = options.listen {
        info!("listening on {address}");
    }
    let statistics = Arc::new(Statistics::load(home.statistics()));
    let state = Arc::new(State {
        jobs: Jobs::new(options.backend_jobs),
        options,
        cache,
        disk_problem,
        farms: Farms::new(Arc::clone(&statistics)),
        statistics,
        scheduler,
        buffers: Buffers::default(),
        contents: Contents::default(),
        lifecycle: Lifecycle::new(Some(socket)),
    });

    let mut servers = vec![tokio::spawn(listen(state.clone(), Caller::Owner, unix))];
    servers.extend(tcp.map(|tcp| tokio::spawn(listen(state.clone(), Caller::Network, tcp))));
    tokio::select! {
        () = state.lifecycle.stopping() => {}
        reason = keep_house(&state) => state.lifecycle.stop(reason),
        _ = terminate.recv() => state.lifecycle.stop("SIGTERM"),
        _ = interrupt.recv() => state.lifecycle.stop("SIGINT"),
    }

    let _ = timeout(DRAIN, state.lifecycle.drained()).await;
    let _ = timeout(GRACE, futures_util::future::join_all(servers)).await;
    state.farms.drain().await;
    state.cache.flush();
    if !state.cache.is_displaced() {
        state.statistics.save();
    }
    // Both last until exit: freeing the cache entry by entry would only keep a successor waiting.
    mem::forget((lock, state));
    Ok(())
}

/// Serves one connection from inside the caller's process, for when no daemon can be started.
/// Nothing is stored on disk. Returns the client's end.
pub fn serve_embedded(options: Options) -> Result<UnixStream, Error> {
    let (client, server) = UnixStream::pair()?;
    let state = Arc::new(State {
        jobs: Jobs::new(options.backend_jobs),
        cache: Cache::in_memory(options.cache.memory_bytes),
        disk_problem: Some("there is no daemon".to_owned()),
        statistics: Arc::default(),
        farms: Farms::new(Arc::default()),
        scheduler: Scheduler::new(options.request_memory)?,
        buffers: Buffers::default(),
        contents: Contents::default(),
        lifecycle: Lifecycle::new(None),
        options,
    });
    let connections = stream::iter([Ok(server)]).chain(stream::pending());
    tokio::spawn(listen(state, Caller::Owner, connections));
    Ok(client)
}

fn require_loopback(address: SocketAddr) -> Result<(), Error> {
    let is_loopback = address.ip().to_canonical().is_loopback();
    is_loopback.then_some(()).ok_or(Error::NotLoopback(address))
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
    let start = Instant::now();
    loop {
        match Cache::open(&home.cache(), options.cache) {
            Ok(cache) => return (cache, None),
            // An exiting predecessor gives up its locks one by one.
            Err(OpenError::Locked) if start.elapsed() < GRACE => {
                sleep(Duration::from_millis(2)).await;
            }
            Err(error) => {
                let problem = format!("cannot use {}: {error}", home.cache().display());
                warn!("{problem}; caching in memory only");
                return (Cache::in_memory(options.cache.memory_bytes), Some(problem));
            }
        }
    }
}

fn is_owner(peer: &UnixStream) -> bool {
    let owner = rustix::process::geteuid().as_raw();
    peer.peer_cred().is_ok_and(|peer| peer.uid() == owner)
}

async fn listen<Io>(state: Arc<State>, caller: Caller, incoming: impl Stream<Item = io::Result<Io>>)
where
    Io: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static,
{
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<OptimizerServer<Optimizer>>().await;
    reporter.set_serving::<AdminServer<Admin>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(phid_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let optimizer = Optimizer { state: Arc::clone(&state), caller };
    let admin = Admin { state: Arc::clone(&state), caller };
    let launcher = Launcher { state: Arc::clone(&state), caller };
    let routes = Routes::new(OptimizerServer::new(optimizer))
        .add_service(AdminServer::new(admin))
        // A compiler can have any number of warnings.
        .add_service(LauncherServer::new(launcher).max_decoding_message_size(usize::MAX))
        .add_service(health)
        .add_service(reflection().build_v1().expect("valid descriptors"))
        // Many tools still ask only for this one.
        .add_service(reflection().build_v1alpha().expect("valid descriptors"));

    // tonic tries again at once, which would spin while the process is out of descriptors.
    let incoming = incoming.then(|connection| async {
        if connection.is_err() {
            sleep(Duration::from_millis(10)).await;
        }
        connection
    });
    let served = Server::builder()
        .max_frame_size(http2::FRAME_BYTES)
        .max_concurrent_streams(http2::STREAMS)
        .initial_stream_window_size(http2::STREAM_WINDOW)
        .initial_connection_window_size(http2::CONNECTION_WINDOW)
        .add_routes(routes)
        .serve_with_incoming_shutdown(incoming, state.lifecycle.stopping());
    if let Err(error) = served.await {
        state.lifecycle.stop(&format!("the server failed: {error}"));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_addresses_are_accepted() {
        let accepts = |address: &str| require_loopback(address.parse().unwrap()).is_ok();
        assert!(accepts("127.0.0.1:0") && accepts("[::1]:7443"));
        assert!(!accepts("0.0.0.0:0") && !accepts("[::]:0") && !accepts("192.0.2.1:7443"));
    }
}
