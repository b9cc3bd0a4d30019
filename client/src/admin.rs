//! Calls to the `Admin` service.

use phid_proto::v1::admin_client::AdminClient;
use phid_proto::v1::{self, CacheChange, CacheVerification, DaemonStatus, Statistics};
use tonic::Response;

use crate::{Client, Error, launch};

impl Client {
    /// Describes the daemon, if one is running. Starts none.
    pub async fn status(&self) -> Result<Option<DaemonStatus>, Error> {
        let request = v1::GetStatusRequest {};
        let call = |channel| async move { AdminClient::new(channel).get_status(request).await };
        Ok(self.call_if_running(call).await?.map(Response::into_inner))
    }

    /// Stops the daemon and waits until its cache is on disk. Tells whether one was running.
    pub async fn stop(&self) -> Result<bool, Error> {
        self.disconnect().await;
        let call = |channel| async { AdminClient::new(channel).stop(v1::StopRequest {}).await };
        let was_running = self.call_if_running(call).await?.is_some();
        let exited = launch::wait_for_exit(&self.home()).await;
        exited.map_err(|error| self.unreachable(&error))?;
        Ok(was_running)
    }

    /// The totals so far. With `zero`, they then start again.
    pub async fn statistics(&self, zero: bool) -> Result<Statistics, Error> {
        let request = v1::GetStatisticsRequest { zero };
        let call = |channel| async move { AdminClient::new(channel).get_statistics(request).await };
        self.call(call).await.map(Response::into_inner)
    }

    pub async fn clear_cache(&self) -> Result<CacheChange, Error> {
        let request = v1::ClearCacheRequest {};
        let call = |channel| async move { AdminClient::new(channel).clear_cache(request).await };
        self.call(call).await.map(Response::into_inner)
    }

    pub async fn compact_cache(&self) -> Result<CacheChange, Error> {
        let request = v1::CompactCacheRequest {};
        let call = |channel| async move { AdminClient::new(channel).compact_cache(request).await };
        self.call(call).await.map(Response::into_inner)
    }

    pub async fn verify_cache(&self) -> Result<CacheVerification, Error> {
        let request = v1::VerifyCacheRequest {};
        let call = |channel| async move { AdminClient::new(channel).verify_cache(request).await };
        self.call(call).await.map(Response::into_inner)
    }
}
