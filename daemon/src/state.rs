//! What the services share.

use std::sync::Arc;

use phid_cache::Cache;
use phid_proto::v1;
use rayon::ThreadPoolBuildError;
use tonic::Status;

use crate::Options;
use crate::backend::Jobs;
use crate::buffers::Buffers;
use crate::farm::{Farm, Farms};
use crate::launcher::Contents;
use crate::lifecycle::Lifecycle;
use crate::metrics::Metrics;
use crate::scheduler::Scheduler;
use crate::statistics::Statistics;

pub struct State {
    pub options: Options,
    pub cache: Cache,
    /// Why the cache has no disk tier.
    pub disk_problem: Option<String>,
    pub statistics: Arc<Statistics>,
    pub farms: Farms,
    pub scheduler: Scheduler,
    pub jobs: Jobs,
    pub buffers: Buffers,
    pub contents: Contents,
    pub lifecycle: Lifecycle,
    pub metrics: Metrics,
}

impl State {
    pub fn new(
        options: Options,
        cache: Cache,
        disk_problem: Option<String>,
        statistics: Statistics,
        lifecycle: Lifecycle,
    ) -> Result<Arc<Self>, ThreadPoolBuildError> {
        let statistics = Arc::new(statistics);
        Ok(Arc::new(Self {
            scheduler: Scheduler::new(options.request_memory, options.network.max_requests)?,
            jobs: Jobs::new(options.backend_jobs),
            options,
            cache,
            disk_problem,
            farms: Farms::new(Arc::clone(&statistics)),
            statistics,
            buffers: Buffers::default(),
            contents: Contents::default(),
            lifecycle,
            metrics: Metrics::default(),
        }))
    }

    /// Stops a daemon that a client started, if this client would start a newer one.
    pub fn give_way_to(&self, client_build: u64) -> Result<(), Status> {
        if self.options.on_demand.is_some() && self.lifecycle.is_older_than(client_build) {
            self.lifecycle.stop("a newer phid has been installed");
            return Err(Status::unavailable("giving way to a newer phid"));
        }
        Ok(())
    }

    /// The farm that a request names, or else the daemon's own.
    pub fn farm(&self, named: Option<&v1::FarmSettings>) -> Option<Arc<Farm>> {
        named.or(self.options.farm.as_ref()).map(|settings| self.farms.get(settings))
    }

    pub fn cache_usage(&self) -> v1::CacheUsage {
        let usage = self.cache.usage();
        v1::CacheUsage {
            memory_entries: usage.memory_entries,
            memory_bytes: usage.memory_bytes,
            memory_limit: self.options.cache.memory_bytes,
            disk_entries: usage.disk_entries,
            disk_bytes: usage.disk_bytes,
            disk_limit: self.options.cache.disk_bytes,
            disk_problem: self.disk_problem.clone(),
        }
    }
}

/// Who makes a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The user who runs the daemon, on its Unix socket.
    Owner,
    /// Over TCP, with an admin's token.
    Admin,
    /// Over TCP, with whatever the daemon asks of its clients.
    Client,
}

impl Caller {
    /// For anything that names a path, a program or a host.
    pub fn require_owner(self, action: &str) -> Result<(), Status> {
        match self {
            Self::Owner => Ok(()),
            Self::Admin | Self::Client => Err(Status::permission_denied(format!(
                "{action} is allowed only on the daemon's Unix socket, not over TCP"
            ))),
        }
    }

    pub fn require_admin(self, action: &str) -> Result<(), Status> {
        match self {
            Self::Owner | Self::Admin => Ok(()),
            Self::Client => Err(Status::permission_denied(format!(
                "{action} is allowed only on the daemon's Unix socket, or with an admin's token"
            ))),
        }
    }
}
