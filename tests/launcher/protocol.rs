//! Daemons and clients that do not belong together.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::stream::{self, Empty};
use phid_proto::v1::compile_request::Part;
use phid_proto::v1::compile_step::Step;
use phid_proto::v1::launcher_client::LauncherClient;
use phid_proto::v1::optimizer_server::{Optimizer, OptimizerServer};
use phid_proto::v1::{CompileRequest, Invocation, OptimizeRequest, OptimizeResponse, WhyRequest};
use tokio::net::UnixListener;
use tonic::transport::{Channel, Server};
use tonic::{Code, Request, Response, Status, Streaming};

use crate::project::Cache::Miss;
use crate::project::Project;

/// The first step of a compile from a client that sees no file system of the daemon's.
async fn call_as_stranger(client: &mut LauncherClient<Channel>) -> Result<Step, Status> {
    let request = CompileRequest { part: Some(Part::Invocation(Invocation::default())) };
    let mut steps = client.compile(stream::iter([request])).await?.into_inner();
    Ok(steps.message().await?.unwrap().step.unwrap())
}

#[tokio::test]
async fn the_launcher_is_not_served_over_tcp() {
    let project = Project::new();
    let server = project.serve();
    let mut client = LauncherClient::connect(format!("http://{}", server.address)).await.unwrap();
    let compile = call_as_stranger(&mut client).await.unwrap_err();
    let why = client.why(WhyRequest::default()).await.unwrap_err();
    assert_eq!([compile.code(), why.code()], [Code::PermissionDenied; 2]);
}

#[tokio::test]
async fn a_client_that_sees_other_files_is_never_served() {
    let project = Project::new();
    project.compile("");
    let socket = format!("unix://{}", project.home.join("phid.sock").display());
    let mut client = LauncherClient::connect(socket).await.unwrap();
    for _ in 0..300 {
        match call_as_stranger(&mut client).await {
            Ok(step) => assert_eq!(step, Step::PassThrough("other-file-system".into())),
            Err(status) => return assert!(status.message().contains("giving way"), "{status}"),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("the idle daemon did not give way");
}

/// The first release's daemon, on meeting a newer client.
struct FirstRelease {
    socket: PathBuf,
}

type Parts = Request<Streaming<OptimizeRequest>>;
type Answer = Empty<Result<OptimizeResponse, Status>>;

#[tonic::async_trait]
impl Optimizer for FirstRelease {
    type OptimizeStream = Answer;
    type ExplainStream = Answer;

    async fn optimize(&self, _: Parts) -> Result<Response<Answer>, Status> {
        fs::remove_file(&self.socket).unwrap();
        Err(Status::unavailable("giving way to a newer phid"))
    }

    async fn explain(&self, parts: Parts) -> Result<Response<Answer>, Status> {
        self.optimize(parts).await
    }
}

#[tokio::test]
async fn a_daemon_from_before_the_launcher_gives_way() {
    let project = Project::new();
    fs::create_dir(&project.home).unwrap();
    let socket = project.home.join("phid.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    let peers = stream::poll_fn(move |context| {
        listener.poll_accept(context).map(|peer| Some(peer.map(|(stream, _)| stream)))
    });
    let service = OptimizerServer::new(FirstRelease { socket });
    tokio::spawn(Server::builder().serve_with_incoming(service, peers));
    let compile = move || {
        assert!(project.launch("-O2 -c a.c").status().unwrap().success());
        assert_eq!(project.layer("compiles"), (0, 1));
        assert_eq!(project.compile("-g"), Miss);
    };
    tokio::task::spawn_blocking(compile).await.unwrap();
}
