//! The `Launcher` service: all that a compiler call needs but the [back end](crate::backend).
//!
//! [`compile`] tells the story of one call. The client lends it a folder, an environment and a
//! terminal, by running the processes that it asks for.

mod accounts;
mod assembly;
mod checkout;
mod compile;
mod compiler;
mod conclusion;
mod contents;
mod depfile;
mod driver;
mod evidence;
mod flags;
mod hidden_inputs;
mod history;
mod include_graph;
mod inputs;
mod job;
mod linkage;
mod manifest;
mod output_watch;
mod peer;
mod portability;
mod scan;
mod searches;
mod sharing;
mod small_source;
mod stamp;
mod store;
mod unit;

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use phid_proto::path_of;
use phid_proto::v1::compile_step::Step;
use phid_proto::v1::{self, CompileRecord, CompileRequest, CompileStep, WhyRequest};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

pub use contents::Contents;
pub use linkage::Linkage;
pub use stamp::Stamp;

use crate::state::{Caller, State};
use peer::Peer;
use store::Store;

/// Long enough that two builds at once do not take turns at starting daemons.
const ABANDONED_AFTER: Duration = Duration::from_secs(3);

type Steps = BoxStream<'static, Result<CompileStep, Status>>;

pub struct Launcher {
    pub state: Arc<State>,
    pub caller: Caller,
}

/// Why phid does less than it might.
#[derive(Clone, Debug)]
struct Reason {
    /// What `phid stats` counts.
    name: &'static str,
    /// What `phid why` adds.
    detail: String,
}

#[tonic::async_trait]
impl v1::launcher_server::Launcher for Launcher {
    type CompileStream = Steps;

    async fn compile(
        &self,
        request: Request<Streaming<CompileRequest>>,
    ) -> Result<Response<Steps>, Status> {
        self.caller.require_owner("compiling")?;
        let (steps, runs) = mpsc::unbounded_channel();
        let (peer, invocation) = Peer::greet(request.into_inner(), steps).await?;
        self.state.give_way_to(invocation.client_build)?;
        if phid_proto::file_system_view().ok().as_ref() != Some(&invocation.view) {
            return self.turn_away_stranger();
        }
        let active = self.state.lifecycle.begin_request()?;

        let state = Arc::clone(&self.state);
        // The answer owns the work, so a client that goes away cancels it.
        let last = stream::once(async move {
            let _active = active;
            compile::compile(&state, invocation, peer).await
        });
        let steps = stream::select(UnboundedReceiverStream::new(runs).map(Ok), last);
        Ok(Response::new(steps.map(|step| Ok(CompileStep { step: Some(step?) })).boxed()))
    }

    async fn why(&self, request: Request<WhyRequest>) -> Result<Response<CompileRecord>, Status> {
        self.caller.require_owner("asking about a compile")?;
        let _active = self.state.lifecycle.begin_request()?;
        let (state, path) = (Arc::clone(&self.state), request.into_inner().path);
        blocking(move || {
            let path = path_of(&path);
            let record = history::find(path, Store { cache: &state.cache, is_writable: false });
            record.map(Response::new).ok_or_else(|| {
                let hint = "`phid stats` counts the calls that went straight to the compiler";
                Status::not_found(format!("no compile of {} is on record; {hint}", path.display()))
            })
        })
        .await?
    }
}

impl Launcher {
    /// For a client that sees other files. A daemon that an earlier build started in its sandbox
    /// would be of no use to any later one, so it gives way once it has nothing to do.
    fn turn_away_stranger(&self) -> Result<Response<Steps>, Status> {
        let State { options, lifecycle, .. } = &*self.state;
        if options.on_demand.is_some() && lifecycle.is_idle_for(ABANDONED_AFTER) {
            lifecycle.stop("a client sees another file system");
            return Err(Status::unavailable("giving way to a daemon that sees the client's files"));
        }
        let step = Some(Step::PassThrough("other-file-system".into()));
        Ok(Response::new(stream::iter([Ok(CompileStep { step })]).boxed()))
    }
}

/// Runs work that waits for the disk. Not in the pool, where a hit would queue behind a cut.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Status> {
    let result = tokio::task::spawn_blocking(work).await;
    result.map_err(|_| Status::internal("phid crashed; the daemon's log says where"))
}

impl Reason {
    fn new(name: &'static str) -> Self {
        Self::about(name, "")
    }

    fn about(name: &'static str, detail: impl Display) -> Self {
        Self { name, detail: detail.to_string() }
    }
}

impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &*self.detail {
            "" => f.write_str(self.name),
            detail => write!(f, "{} ({detail})", self.name),
        }
    }
}
