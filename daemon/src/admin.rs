//! The `Admin` service.

use std::sync::Arc;
use std::{io, process};

use phid_cache::Cache;
use phid_proto::{Home, v1};
use tonic::{Request, Response, Status};

use crate::state::{Caller, State};

type Answer<T> = Result<Response<T>, Status>;

pub struct Admin {
    pub state: Arc<State>,
    pub caller: Caller,
}

#[tonic::async_trait]
impl v1::admin_server::Admin for Admin {
    async fn get_status(&self, _: Request<v1::GetStatusRequest>) -> Answer<v1::DaemonStatus> {
        let state = &self.state;
        Ok(Response::new(v1::DaemonStatus {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: process::id(),
            uptime_seconds: state.lifecycle.uptime().as_secs(),
            threads: state.scheduler.threads() as u32,
            active_requests: state.lifecycle.active_requests(),
            listen: state.options.network.listen.map(|address| address.to_string()),
            cache: Some(state.cache_usage()),
            farms: state.farms.status(),
            stopping: state.lifecycle.is_stopping(),
        }))
    }

    async fn get_statistics(
        &self,
        request: Request<v1::GetStatisticsRequest>,
    ) -> Answer<v1::Statistics> {
        let (state, zero) = (&self.state, request.get_ref().zero);
        if zero {
            self.caller.require_admin("zeroing the statistics")?;
        }
        let bypassed = Home(state.options.dir.clone()).bypasses(zero);
        let mut totals =
            if zero { state.statistics.take(&bypassed) } else { state.statistics.get() };
        totals.launcher.get_or_insert_default().bypassed = bypassed;
        Ok(Response::new(totals))
    }

    async fn clear_cache(&self, _: Request<v1::ClearCacheRequest>) -> Answer<v1::CacheChange> {
        let clear = |state: &State| change(state, Cache::clear);
        self.maintain("clearing the cache", clear).await
    }

    async fn compact_cache(&self, _: Request<v1::CompactCacheRequest>) -> Answer<v1::CacheChange> {
        self.maintain("compacting the cache", |state| {
            state.cache.flush();
            change(state, Cache::compact)
        })
        .await
    }

    async fn verify_cache(
        &self,
        _: Request<v1::VerifyCacheRequest>,
    ) -> Answer<v1::CacheVerification> {
        self.maintain("verifying the cache", |state| {
            let verified = state.cache.verify();
            Ok(v1::CacheVerification {
                sound_entries: verified.sound_entries,
                damaged_entries: verified.damaged_entries,
                damaged_databases: verified.damaged_databases,
            })
        })
        .await
    }

    async fn stop(&self, _: Request<v1::StopRequest>) -> Answer<v1::StopResponse> {
        self.caller.require_admin("stopping the daemon")?;
        self.state.lifecycle.stop("asked to");
        Ok(Response::new(v1::StopResponse {}))
    }
}

impl Admin {
    /// Runs disk work on a thread of its own, so that requests go on meanwhile.
    async fn maintain<T: Send + 'static>(
        &self,
        action: &str,
        work: fn(&State) -> io::Result<T>,
    ) -> Answer<T> {
        self.caller.require_admin(action)?;
        let _active = self.state.lifecycle.begin_request()?;
        if let Some(problem) = &self.state.disk_problem {
            return Err(Status::failed_precondition(problem));
        }
        let state = Arc::clone(&self.state);
        let result = tokio::task::spawn_blocking(move || work(&state)).await;
        match result.map_err(io::Error::from).flatten() {
            Ok(answer) => Ok(Response::new(answer)),
            Err(error) => Err(Status::internal(format!("{action} failed: {error}"))),
        }
    }
}

fn change(state: &State, work: fn(&Cache) -> io::Result<()>) -> io::Result<v1::CacheChange> {
    let before = state.cache_usage();
    work(&state.cache)?;
    Ok(v1::CacheChange { before: Some(before), after: Some(state.cache_usage()) })
}
