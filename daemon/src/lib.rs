//! The phid daemon.
//!
//! tokio, on one thread, does the gRPC; rayon does everything that touches a module. The
//! [`engine`] knows nothing of either end of the connection.

mod admin;
pub mod backend;
mod buffers;
pub mod engine;
mod explanation;
mod farm;
mod files;
mod launcher;
mod lifecycle;
mod metrics;
mod network;
mod optimizer;
mod rpc;
mod scheduler;
mod server;
mod sharing;
mod state;
mod statistics;
mod task;

use std::path::PathBuf;
use std::time::Duration;

pub use network::{Network, Security, SecurityError};
pub use rpc::REQUEST_LOG;
pub use server::{Error, serve, serve_embedded};

#[derive(Clone)]
pub struct Options {
    /// The folder for the socket and the cache.
    pub dir: PathBuf,
    pub network: Network,
    pub cache: phid_cache::Limits,
    /// The memory that running requests may use together.
    pub request_memory: u64,
    /// The most compilers that the back end runs at once. 0 means one for each core.
    pub backend_jobs: usize,
    /// For requests that name none.
    pub farm: Option<phid_proto::v1::FarmSettings>,
    /// Set if a client started the daemon. Such a daemon exits after being idle this long (zero
    /// means never) or on meeting a newer client, because the next client can start another.
    pub on_demand: Option<Duration>,
}
