//! What the services share.

use std::sync::Arc;

use phid_cache::Cache;
use phid_proto::v1;
use tonic::Status;

use crate::Options;
use crate::backend::Jobs;
use crate::buffers::Buffers;
use crate::farm::{Farm, Farms};
use crate::launcher::Contents;
use crate::lifecycle::Lifecycle;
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
}

impl State {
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

/// Who is at the other end of a listener's connections.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// The user who runs the daemon, on its Unix socket.
    Owner,
    /// Anyone who can reach its TCP port.
    Network,
}

impl Caller {
    pub fn require_owner(self, action: &str) -> Result<(), Status> {
        match self {
            Self::Owner => Ok(()),
            Self::Network => Err(Status::permission_denied(format!(
                "{action} is allowed only on the daemon's Unix socket, not over TCP"
            ))),
        }
    }
}
