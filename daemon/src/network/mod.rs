//! The TCP ports of a shared daemon.
//!
//! ```text
//! gate          TLS, and who a caller is
//! connections   how many connections there may be, and for how long without credentials
//! ```

mod connections;
mod gate;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, http};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tracing::{debug, info};

use self::connections::{Connections, Ticket};
pub use self::gate::{Gate, Security, SecurityError};
use crate::metrics;
use crate::rpc::{self, Services};

/// Connections that the kernel holds until they are accepted. A whole fleet may start at once.
const BACKLOG: u32 = 4096;

#[derive(Clone)]
pub struct Network {
    /// For gRPC.
    pub listen: Option<SocketAddr>,
    /// For Prometheus and for probes.
    pub metrics: Option<SocketAddr>,
    pub security: Security,
    pub max_connections: usize,
    /// Of modules that are running or waiting.
    pub max_requests: usize,
    /// The longest that a call may take. Zero means no limit.
    pub request_timeout: Duration,
}

#[derive(Clone, Copy)]
pub enum Protocol {
    Grpc,
    Http,
}

/// What the ports share.
pub struct Ports {
    gate: Gate,
    connections: Arc<Connections>,
    services: Arc<Services>,
}

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Ports {
    pub fn new(gate: Gate, services: Arc<Services>) -> Arc<Self> {
        let state = services.state();
        let connections = Connections::new(state.options.network.max_connections, &state.metrics);
        Arc::new(Self { gate, connections, services })
    }

    pub fn open(self: &Arc<Self>, listener: TcpListener, protocol: Protocol) -> io::Result<()> {
        match protocol {
            Protocol::Grpc => info!("listening on {}", listener.local_addr()?),
            Protocol::Http => info!("serving metrics on {}", listener.local_addr()?),
        }
        let ports = Arc::clone(self);
        self.services.accept_until_closed(async move {
            loop {
                let (stream, peer) = rpc::accept(|| listener.accept()).await;
                let (ticket, connection) = (Arc::new(ports.connections.admit()), ports.clone());
                ports.services.spawn(async move {
                    let serve = connection.serve(stream, peer, protocol, &ticket);
                    if let Some(Err(error)) = ticket.evicted.run_until_cancelled(serve).await {
                        debug!(%peer, %error, "a connection failed");
                    }
                });
                // So that an evicted connection is closed before another is opened.
                tokio::task::yield_now().await;
            }
        });
        Ok(())
    }

    async fn serve(
        self: Arc<Self>,
        stream: TcpStream,
        peer: SocketAddr,
        protocol: Protocol,
        ticket: &Arc<Ticket>,
    ) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let (stream, has_certificate) = tokio::select! {
            secured = self.gate.secure(stream, protocol) => secured?,
            () = ticket.expired() => return Err(io::ErrorKind::TimedOut.into()),
        };
        let ports = Arc::clone(&self);
        let identify =
            move |headers: &http::HeaderMap| ports.gate.identify(headers, has_certificate);
        match protocol {
            Protocol::Grpc => {
                let held = Arc::clone(ticket);
                let identify = move |headers: &http::HeaderMap| {
                    let caller = identify(headers)?;
                    held.take_seat(caller).map(|()| caller)
                };
                self.services.serve(stream, Some(peer), identify, ticket.expired()).await
            }
            // One request to a connection, which so needs no seat, and works when none is free.
            Protocol::Http => {
                let answer = service_fn(|request: Request<Incoming>| {
                    let is_known = identify(request.headers()).is_ok();
                    std::future::ready(metrics::answer(self.services.state(), &request, is_known))
                });
                let connection = http1::Builder::new()
                    .keep_alive(false)
                    .max_buf_size(16 << 10)
                    .serve_connection(TokioIo::new(stream), answer);
                tokio::select! {
                    served = connection => served.map_err(io::Error::other),
                    () = ticket.expired() => Err(io::ErrorKind::TimedOut.into()),
                }
            }
        }
    }
}
