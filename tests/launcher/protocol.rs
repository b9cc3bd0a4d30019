//! Daemons and clients that do not belong together.

use std::time::Duration;

use futures_util::stream;
use phid_proto::v1::compile_request::Part;
use phid_proto::v1::compile_step::Step;
use phid_proto::v1::launcher_client::LauncherClient;
use phid_proto::v1::{CompileRequest, Invocation, WhyRequest};
use tonic::transport::Channel;
use tonic::{Code, Status};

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
