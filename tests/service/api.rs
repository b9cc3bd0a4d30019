//! The gRPC API and the client library, as another program would use them.

use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;

use futures_util::{future, stream};
use phid_client::{Client, Config, Error, ExplainOptions, Explanation, Kind, Options};
use phid_proto::v1::optimize_request::Part::{self, Chunk, Header};
use phid_proto::v1::optimizer_client::OptimizerClient;
use phid_proto::v1::{FileRef, OptimizeHeader, OptimizeRequest, optimize_response};
use prost::Message;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;

use crate::sandbox::{EXAMPLE, Expect, PHID, Sandbox, chain, large_module};
use crate::shared::output;

async fn connect(url: String) -> Channel {
    Endpoint::new(url).unwrap().connect().await.unwrap()
}

async fn optimize(channel: &Channel, parts: Vec<Part>) -> Result<String, Status> {
    let requests = parts.into_iter().map(|part| OptimizeRequest { part: Some(part) });
    let mut client = OptimizerClient::new(channel.clone());
    output(client.optimize(stream::iter(requests)).await?.into_inner()).await
}

fn config(sandbox: &Sandbox) -> Config {
    let mut config = Config::default();
    (config.dir, config.program) = (sandbox.home.clone(), PHID.into());
    config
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
    for args in ["stop --server", "cache clear", "cache gc", "cache verify", "stats --zero"] {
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
    let mut config = config(&sandbox);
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

#[tokio::test]
async fn a_huge_explanation_comes_in_small_messages_that_merge() {
    const BLOCKS: usize = 50_000;
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let channel = connect(format!("http://{}", server.address)).await;
    // One line alone is larger than a message may be.
    let long = format!(
        "define i32 @long() {{\n  %{} = add i32 1, 2\n  ret i32 0\n}}\n",
        "x".repeat(5 << 20)
    );
    let module = chain(BLOCKS) + &long;

    let explain = ExplainOptions { outlines: true, ..Default::default() };
    let header = Header(OptimizeHeader { explain: Some(explain.clone()), ..Default::default() });
    let chunks = module.as_bytes().chunks(1 << 20).map(|c| Chunk(c.to_vec().into()));
    let parts = [header].into_iter().chain(chunks).map(|part| OptimizeRequest { part: Some(part) });
    let requests = stream::iter(parts.collect::<Vec<_>>());
    let mut answers = OptimizerClient::new(channel).explain(requests).await.unwrap().into_inner();
    let mut merged = Vec::<Explanation>::new();
    while let Some(answer) = answers.message().await.unwrap() {
        assert!(answer.encoded_len() < 1 << 20);
        if let Some(optimize_response::Part::Explanation(mut part)) = answer.part {
            if std::mem::take(&mut part.is_continuation) {
                merged.last_mut().unwrap().merge(&*part.encode_to_vec()).unwrap();
            } else {
                merged.push(part);
            }
        }
    }
    assert!(merged[0].encoded_len() > 4 << 20);
    assert_eq!(merged[0].remarks.iter().filter(|r| r.pass == "phi-cycles").count(), BLOCKS);
    let before = merged[0].before.as_ref().unwrap();
    assert_eq!((before.edges.len(), before.dominators.len()), (BLOCKS, BLOCKS));
    assert!(merged[1].before.as_ref().unwrap().lines[1].text.ends_with("xx…"));

    let (client, options) = (Client::new(config(&sandbox)), Options::default());
    let (whole, report) = client.explain(module, &options, &explain).await.unwrap();
    assert!(whole == merged);
    assert_eq!(report.counts.unwrap().cached, 2);
}

#[tokio::test]
async fn outlines_hold_the_graph_the_dominators_and_the_unsafe_sets() {
    let sandbox = Sandbox::new();
    let (client, options) = (Client::new(config(&sandbox)), Options::default());
    // The text order is not the order of execution.
    let module = "define i32 @f(i32 %n, ptr %p) {
entry:
  br label %loop
exit:
  ret i32 %sum
dead:
  br label %exit
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %v = load i32, ptr %p
  %sum = add i32 %v, %next
  switch i32 %sum, label %loop [ i32 1, label %exit i32 2, label %exit ]
}";
    let explain = ExplainOptions { outlines: true, functions: vec!["@f".into()] };
    let (functions, _) = client.explain(module, &options, &explain).await.unwrap();
    let outline = functions[0].before.as_ref().unwrap();
    let mut edges: Vec<_> = outline.edges.iter().map(|e| (e.from, e.to, e.back)).collect();
    edges.sort_unstable();
    assert_eq!(edges, [(0, 3, false), (2, 1, false), (3, 1, false), (3, 3, true)]);
    let tree: Vec<_> = outline.dominators.iter().map(|edge| (edge.from, edge.to)).collect();
    assert_eq!(tree, [(3, 1), (0, 3)]);
    let kinds: Vec<_> = outline.lines[6..].iter().map(|line| line.kind()).collect();
    use Kind::*;
    assert_eq!(kinds, [Label, Phi, Safe, Unsafe, Unsafe, Terminator]);

    let (functions, _) = client.explain(module, &options, &Default::default()).await.unwrap();
    assert!(functions[0].before.is_none());
    let explain = ExplainOptions { functions: vec!["g".into()], ..explain };
    let missing = client.explain(module, &options, &explain).await;
    assert!(matches!(missing, Err(Error::Refused(status)) if status.code() == Code::NotFound));
}
