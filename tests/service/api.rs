//! The gRPC API and the client library, as another program would use them.

use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;

use futures_util::{future, stream};
use phid_client::{Client, Config, Error, Options};
use phid_proto::v1::optimize_request::Part::{self, Chunk, Header};
use phid_proto::v1::optimizer_client::OptimizerClient;
use phid_proto::v1::{FileRef, OptimizeHeader, OptimizeRequest, optimize_response};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;

use crate::sandbox::{EXAMPLE, Expect, PHID, Sandbox, large_module};

async fn connect(url: String) -> Channel {
    Endpoint::new(url).unwrap().connect().await.unwrap()
}

async fn optimize(channel: &Channel, parts: Vec<Part>) -> Result<String, Status> {
    let requests = parts.into_iter().map(|part| OptimizeRequest { part: Some(part) });
    let mut client = OptimizerClient::new(channel.clone());
    let mut answers = client.optimize(stream::iter(requests)).await?.into_inner();
    let mut module = Vec::new();
    while let Some(answer) = answers.message().await? {
        if let Some(optimize_response::Part::Chunk(chunk)) = answer.part {
            module.extend(chunk);
        }
    }
    Ok(String::from_utf8(module).unwrap())
}

fn file_ref(sandbox: &Sandbox, name: &str) -> FileRef {
    let metadata = sandbox.path(name).metadata().unwrap();
    FileRef {
        path: sandbox.path(name).into_os_string().into_vec().into(),
        device: metadata.dev(),
        inode: metadata.ino(),
    }
}

#[tokio::test]
async fn a_module_of_unstated_length_streams_in_any_pieces() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let channel = connect(format!("http://{}", server.address)).await;
    // More than one message may hold, in both directions.
    let module = large_module(30_000);
    sandbox.write("large.ll", &module);
    let chunks = module.as_bytes().chunks(99_991).map(|c| Chunk(c.to_vec().into()));
    let parts = [Header(OptimizeHeader::default())].into_iter().chain(chunks);
    assert!(optimize(&channel, parts.collect()).await.unwrap() == sandbox.opt("large.ll").0);
}

#[tokio::test]
async fn mistakes_get_their_status_codes() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let channel = connect(format!("http://{}", server.address)).await;
    let sized = |input_bytes| Header(OptimizeHeader { input_bytes, ..Default::default() });
    let passes = Some("gvn".to_owned());
    let options = Some(Options { passes, ..Default::default() });
    for (parts, code) in [
        (vec![], Code::InvalidArgument),
        (vec![Chunk(EXAMPLE.into())], Code::InvalidArgument),
        (vec![sized(None), sized(None)], Code::InvalidArgument),
        (vec![sized(None), Chunk("define".into())], Code::InvalidArgument),
        (vec![sized(Some(9)), Chunk("\n".into())], Code::InvalidArgument),
        (vec![sized(Some(1)), Chunk("\n\n".into())], Code::InvalidArgument),
        (vec![Header(OptimizeHeader { options, ..Default::default() })], Code::InvalidArgument),
        (vec![sized(Some(u64::MAX))], Code::OutOfRange),
    ] {
        let status = optimize(&channel, parts.clone()).await.unwrap_err();
        assert_eq!(status.code(), code, "{parts:?}: {status}");
    }
}

#[tokio::test]
async fn files_can_be_named_only_on_the_socket_and_only_as_they_are() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let tcp = connect(format!("http://{}", server.address)).await;
    let unix = connect(format!("unix://{}/phid.sock", sandbox.home.display())).await;
    sandbox.write("out.ll", "");
    let (input, output) = (file_ref(&sandbox, "in.ll"), file_ref(&sandbox, "out.ll"));
    let request = |input: Option<&FileRef>, output: Option<&FileRef>| {
        vec![Header(OptimizeHeader {
            input_bytes: Some(EXAMPLE.len() as u64),
            input_file: input.cloned(),
            output_file: output.cloned(),
            ..Default::default()
        })]
    };
    let other = FileRef { inode: output.inode, ..input.clone() };
    for (channel, parts, code) in [
        (&tcp, request(Some(&input), None), Code::PermissionDenied),
        (&tcp, request(None, Some(&output)), Code::PermissionDenied),
        (&unix, request(Some(&other), None), Code::FailedPrecondition),
        (&unix, request(Some(&input), Some(&input)), Code::FailedPrecondition),
    ] {
        assert_eq!(optimize(channel, parts).await.unwrap_err().code(), code);
    }
    assert_eq!((sandbox.read("in.ll"), sandbox.read("out.ll")), (EXAMPLE.into(), String::new()));

    assert_eq!(optimize(&unix, request(Some(&input), Some(&output))).await.unwrap(), "");
    assert_eq!(sandbox.read("out.ll"), sandbox.opt("in.ll").0);
}

#[test]
fn a_tcp_client_can_optimize_and_look_but_not_manage() {
    let (host, guest) = (Sandbox::new(), Sandbox::new());
    let server = host.serve();
    let url = format!("grpc://{}", server.address);
    let remote = |args| {
        let mut command = guest.phid(args);
        command.env("PHID_SERVER", &url);
        command
    };
    remote("opt in.ll -o out.ll").succeeds();
    let (expected, report) = host.opt("in.ll");
    assert_eq!((guest.read("out.ll"), &report["cached"]), (expected, &3.into()));
    assert!(remote("status").succeeds().contains(&server.address));
    for args in ["stop", "cache clear", "cache gc", "cache verify", "stats --zero"] {
        remote(args).fails_with("only on the daemon's Unix socket");
    }
    assert!(!guest.home.exists());
}

#[tokio::test]
async fn health_and_reflection_answer() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let channel = connect(format!("http://{}", server.address)).await;
    let service = "phid.v1.Optimizer".to_owned();
    let mut health = HealthClient::new(channel.clone());
    let health = health.check(HealthCheckRequest { service }).await.unwrap();
    assert_eq!(health.get_ref().status(), ServingStatus::Serving);

    let list = stream::iter([ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    }]);
    let mut reflection = ServerReflectionClient::new(channel);
    let mut answers = reflection.server_reflection_info(list).await.unwrap();
    let services = format!("{:?}", answers.get_mut().message().await.unwrap());
    assert!(services.contains("phid.v1.Optimizer") && services.contains("phid.v1.Admin"));
}

#[tokio::test]
async fn the_library_starts_a_daemon_queues_for_memory_and_outlives_a_restart() {
    let sandbox = Sandbox::new();
    let mut config = Config::default();
    config.dir = sandbox.home.clone();
    config.program = PHID.into();
    config.request_memory = 1 << 20;
    let (client, options) = (Client::new(config), Options::default());

    let module = large_module(2000);
    let calls = (0..16).map(|_| client.optimize(module.clone(), &options));
    let answers = future::try_join_all(calls).await.unwrap();
    assert!(answers.iter().all(|(output, _)| *output == answers[0].0));

    sandbox.phid("stop").succeeds();
    let (_, report) = client.optimize(module, &options).await.unwrap();
    assert_eq!(report.counts.unwrap().cached, 2000);
    let error = client.optimize("\n\ndefine", &options).await.unwrap_err();
    assert!(matches!(error, Error::Module(at) if at.line == 3));
}
