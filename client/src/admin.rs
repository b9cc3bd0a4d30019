//! Calls to the `Admin` service.

use std::time::Duration;

use phid_proto::v1::admin_client::AdminClient;
use phid_proto::v1::{self, CacheChange, CacheVerification, DaemonStatus, Statistics};
use tonic::Response;

use crate::{Client, Error, launch};

impl Client {
    /// Starts the local daemon if it is not running, and describes it.
    pub async fn start(&self) -> Result<DaemonStatus, Error> {
        let request = v1::GetStatusRequest {};
        let call = |channel| async move { AdminClient::new(channel).get_status(request).await };
        self.call(call).await.map(Response::into_inner)
    }

    /// Describes the daemon, if one is running. Starts none.
    pub async fn status(&self) -> Result<Option<DaemonStatus>, Error> {
        let request = v1::GetStatusRequest {};
        let call = |channel| async move { AdminClient::new(channel).get_status(request).await };
        Ok(self.call_if_running(call).await?.map(Response::into_inner))
    }

    /// Stops the daemon and waits for its cache and its uploads. Tells whether one was running.
    pub async fn stop(&self) -> Result<bool, Error> {
        self.disconnect().await;
        let call = |channel| async { AdminClient::new(channel).stop(v1::StopRequest {}).await };
        let was_running = self.call_if_running(call).await?.is_some();
        if self.is_local() {
            let exited = launch::wait_for_exit(&self.home()).await;
            exited.map_err(|error| self.unreachable(&error))?;
        } else {
            self.wait_for_remote_exit().await;
        }
        Ok(was_running)
    }

    /// The totals as the local daemon last wrote them down. Starts none.
    pub fn saved_statistics(&self) -> Option<Statistics> {
        serde_json::from_slice(&std::fs::read(self.home().statistics()).ok()?).ok()
    }

    /// A daemon answers until it has written everything out. A successor is not `stopping`.
    async fn wait_for_remote_exit(&self) {
        let Ok(channel) = self.channel().await else { return };
        let mut admin = AdminClient::new(channel);
        while (admin.get_status(v1::GetStatusRequest {}).await)
            .is_ok_and(|it| it.get_ref().stopping)
        {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        self.disconnect().await;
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
