//! From a connection to the gRPC services: routing by caller, deadlines, and a record of each call.
//!
//! hyper is driven directly. tonic's own server cannot close one connection, answers a missed
//! deadline with `CANCELLED`, and lets a streamed answer outlast it.

mod deadline;
mod record;
mod routes;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{future, io};

use futures_util::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use phid_proto::http2;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::Status;
use tonic::body::Body;
use tower::ServiceExt;
use tracing::warn;

use self::deadline::Deadline;
pub use self::record::REQUEST_LOG;
use self::record::{Methods, Record};
use self::routes::Routing;
use crate::state::{Caller, State};

/// How long a connection that is closing gets to take its last bytes.
const GRACE: Duration = Duration::from_secs(1);
/// The same for a network client of a stopping daemon, which may be behind by a whole window.
const LINGER: Duration = Duration::from_secs(30);
/// What a network request can buffer while it waits, outside the memory budget.
const NETWORK_WINDOW: u32 = 1 << 20;
/// A frame is buffered whole, before any credentials are seen.
const NETWORK_FRAME_BYTES: u32 = 64 << 10;
/// The health checks that a connection may keep open without credentials. Each holds memory.
const ANONYMOUS_CALLS: usize = 4;
/// How often a quiet network client is pinged, and how long it has to answer.
const PING: Duration = Duration::from_secs(30);

pub struct Services {
    state: Arc<State>,
    routing: Routing,
    methods: Methods,
    connections: TaskTracker,
    closing: CancellationToken,
}

impl Services {
    pub fn new(state: Arc<State>) -> Arc<Self> {
        Arc::new(Self {
            routing: Routing::new(&state),
            methods: Methods::new(),
            state,
            connections: TaskTracker::new(),
            closing: CancellationToken::new(),
        })
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn open_socket(self: &Arc<Self>, listener: UnixListener) {
        let services = Arc::clone(self);
        self.accept_until_closed(async move {
            loop {
                let (stream, _) = accept(|| listener.accept()).await;
                // The socket's mode keeps others out too, but not root, and it can be changed.
                match stream.peer_cred().map(|peer| peer.uid()) {
                    Ok(uid) if uid == rustix::process::geteuid().as_raw() => {
                        services.serve_owner(stream);
                    }
                    uid => warn!(uid = uid.ok(), "refused another user on the private socket"),
                }
            }
        });
    }

    pub fn serve_owner(self: &Arc<Self>, stream: UnixStream) {
        let services = Arc::clone(self);
        self.spawn(async move {
            let _ = services.serve(stream, None, |_| Ok(Caller::Owner), future::pending()).await;
        });
    }

    pub fn accept_until_closed(&self, accepting: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.closing.clone().run_until_cancelled_owned(accepting));
    }

    /// Runs a connection, which [`Self::close`] waits for.
    pub fn spawn(&self, connection: impl Future<Output = ()> + Send + 'static) {
        self.connections.spawn(connection);
    }

    pub async fn close(&self) {
        self.closing.cancel();
        self.connections.close();
        let _ = timeout(LINGER, self.connections.wait()).await;
    }

    /// Serves a connection until its client closes it, or until `end`. Only TCP has a `peer`.
    pub async fn serve(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: Option<SocketAddr>,
        identify: impl Fn(&HeaderMap) -> Result<Caller, Status>,
        end: impl Future<Output = ()>,
    ) -> io::Result<()> {
        let (frame, window) = match peer {
            Some(_) => (NETWORK_FRAME_BYTES, NETWORK_WINDOW),
            None => (http2::FRAME_BYTES, http2::STREAM_WINDOW),
        };
        let anonymous = Arc::new(Semaphore::new(ANONYMOUS_CALLS));
        let is_admitted = &AtomicBool::new(false);
        let service = service_fn(move |request: Request<Incoming>| {
            let caller = identify(request.headers());
            is_admitted.fetch_or(peer.is_some() && caller.is_ok(), Relaxed);
            Arc::clone(self).call(request, caller, peer, anonymous.clone()).map(Ok::<_, Infallible>)
        });
        let connection = Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .max_frame_size(frame)
            .max_concurrent_streams(http2::STREAMS)
            .initial_stream_window_size(window)
            .initial_connection_window_size(http2::STREAMS * window)
            .keep_alive_interval(peer.map(|_| PING))
            .keep_alive_timeout(PING)
            .serve_connection(TokioIo::new(stream), service);
        tokio::pin!(connection);
        let grace = tokio::select! {
            served = &mut connection => return served.map_err(io::Error::other),
            () = self.closing.cancelled() => if is_admitted.load(Relaxed) { LINGER } else { GRACE },
            () = end => GRACE,
        };
        connection.as_mut().graceful_shutdown();
        timeout(grace, connection).await?.map_err(io::Error::other)
    }

    /// hyper drops this future, or the answer's body, when the client cancels.
    async fn call(
        self: Arc<Self>,
        request: Request<Incoming>,
        caller: Result<Caller, Status>,
        peer: Option<SocketAddr>,
        anonymous: Arc<Semaphore>,
    ) -> Response<Body> {
        let method = self.methods.name(request.uri().path());
        let is_probe = routes::is_health(&method);
        let mut record = Record::begin(Arc::clone(&self.state), method, caller.as_ref().ok(), peer);
        let limit = self.state.options.network.request_timeout;
        let limit = (peer.is_some() && !is_probe && !limit.is_zero()).then_some(limit);
        let mut deadline = None;
        let answer = async {
            if is_probe && caller.is_err() {
                let too_many = |_| Status::resource_exhausted("too many calls without credentials");
                record.hold(anonymous.try_acquire_owned().map_err(too_many)?);
            }
            let routes = if is_probe { self.routing.health() } else { self.routing.of(caller?) };
            deadline = Deadline::of(request.headers(), limit)?;
            let answer = routes.oneshot(request).map(|Ok(answer)| answer);
            match deadline {
                Some(deadline) => deadline.bound(answer).await,
                None => Ok(answer.await),
            }
        };
        let answer = answer.await.unwrap_or_else(Status::into_http);
        match deadline {
            _ if record.note(answer.headers()) => answer,
            Some(deadline) => answer.map(|body| deadline.bound_body(body, record)),
            None => answer.map(|body| record.follow(body)),
        }
    }
}

/// Tries until it works, without spinning while the process is out of descriptors.
pub async fn accept<T, F: Future<Output = io::Result<T>>>(attempt: impl Fn() -> F) -> T {
    loop {
        match attempt().await {
            Ok(connection) => return connection,
            Err(_) => sleep(Duration::from_millis(10)).await,
        }
    }
}
