//! Deadlines, cancellation, full queues, draining, and many clients at once.

use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::time::Duration;

use futures_util::stream;
use phid_harness::load::Load;
use phid_proto::v1::optimize_request::Part;
use phid_proto::v1::{CacheLayers, FileRef, OptimizeHeader, Options};
use tokio::net::{TcpStream, UnixStream};
use tonic::Code;
use tonic::transport::Endpoint;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::sandbox::{EXAMPLE, Expect, PHID, large_module};
use crate::shared::{ADMIN_TOKEN, Shared, header, optimize, output, terminate};

/// Any one request takes all of it.
const TINY_BUDGET: (&str, &str) = ("PHID_REQUEST_MEMORY", "1MiB");
const NOTHING_ACTIVE: &str = "phid_requests_active 0";

fn ended(status: &str, count: u32) -> String {
    format!(
        "phid_requests_total{{method=\"phid.v1.Optimizer/Optimize\",status=\"{status}\"}} {count}"
    )
}

async fn tcp(shared: &Shared) -> TcpStream {
    TcpStream::connect(&shared.server.address).await.unwrap()
}

#[tokio::test]
async fn a_request_leaves_the_queue_at_its_deadline_or_when_cancelled() {
    let shared = Shared::open(&[TINY_BUDGET]);
    let first = shared.hold(EXAMPLE).await;
    shared.reaches("phid_request_memory_bytes 1048576").await;

    let timeout = Some(Duration::from_millis(50));
    let late = optimize(tcp(&shared).await, stream::iter([header(0)]), timeout).await;
    assert_eq!(late.unwrap_err().code(), Code::DeadlineExceeded);
    let cancelled = shared.hold(EXAMPLE).await;
    shared.reaches("phid_requests_waiting 1").await;
    cancelled.call.abort();
    shared.reaches(&ended("CANCELLED", 1)).await;
    shared.remote("opt in.ll").env("PHID_SERVER_TIMEOUT", "200ms").fails_with("server_timeout");
    shared.reaches("phid_requests_active 1").await;

    assert_eq!(first.finish().await.unwrap(), shared.host.opt("in.ll").0);
}

#[tokio::test]
async fn running_work_stops_at_its_deadline_or_when_cancelled() {
    let shared = Shared::open(&[]);
    // Minutes of work, if it were not stopped.
    shared.host.write("large.ll", large_module(60_000));
    let (path, passes) = (shared.host.path("large.ll"), ["default"; 500].join(","));
    let file = path.metadata().unwrap();
    let path = path.into_os_string().into_vec().into();
    let cache_layers = Some(CacheLayers::default());
    let header = Part::Header(OptimizeHeader {
        options: Some(Options { passes: Some(passes), cache_layers, ..Default::default() }),
        input_bytes: Some(file.len()),
        input_file: Some(FileRef { path, device: file.dev(), inode: file.ino() }),
        ..Default::default()
    });
    let call = async |timeout| {
        let socket = UnixStream::connect(shared.host.home.join("phid.sock")).await.unwrap();
        optimize(socket, stream::iter([header.clone()]), timeout).await
    };
    let late = call(Some(Duration::from_secs(1))).await;
    assert_eq!(late.unwrap_err().code(), Code::DeadlineExceeded);
    shared.reaches(NOTHING_ACTIVE).await;
    tokio::select! {
        _ = call(None) => panic!("it was not cancelled"),
        () = shared.reaches("phid_requests_active 1") => {}
    }
    shared.reaches(NOTHING_ACTIVE).await;
    assert_eq!(shared.host.stats()["functions"], 0);
}

#[tokio::test]
async fn a_client_that_does_not_read_its_answer_loses_it() {
    let shared = Shared::open(&[("PHID_REQUEST_TIMEOUT", "3s")]);
    // More than the windows and buffers between the two ends hold.
    let chunk = Part::Chunk(format!(";{}\n", "-".repeat((1 << 20) - 2)).into());
    let parts = [vec![header(16 << 20)], vec![chunk; 16]].concat();
    let answers = optimize(tcp(&shared).await, stream::iter(parts), None).await;
    shared.reaches(&ended("DEADLINE_EXCEEDED", 1)).await;
    shared.reaches("phid_request_memory_bytes 0").await;
    assert_eq!(async { output(answers?).await }.await.unwrap_err().code(), Code::DeadlineExceeded);
}

#[tokio::test]
async fn a_full_daemon_refuses_and_our_client_tries_again() {
    for limit in ["PHID_MAX_REQUESTS", "PHID_MAX_CONNECTIONS"] {
        let shared = Shared::open(&[(limit, "1"), ("PHID_LISTEN_ADMIN_TOKEN", ADMIN_TOKEN)]);
        let first = shared.hold(EXAMPLE).await;
        shared.reaches("phid_queue_length 1").await;
        let refused = shared.hold(EXAMPLE).await.finish().await;
        assert_eq!(refused.unwrap_err().code(), Code::ResourceExhausted);
        let mut admin = shared.remote("status");
        admin.envs([("PHID_SERVER_TOKEN", ADMIN_TOKEN), ("PHID_SERVER_TIMEOUT", "30s")]).succeeds();
        let expected = shared.host.opt("in.ll").0;

        let mut patient = shared.remote("opt in.ll").stdout(Stdio::piped()).spawn().unwrap();
        while shared.server.log().matches("RESOURCE_EXHAUSTED").count() < 3 {
            assert!(patient.try_wait().unwrap().is_none());
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        assert_eq!(first.finish().await.unwrap(), expected);
        // Off this thread, which has yet to close the first connection.
        let patient = tokio::task::spawn_blocking(|| patient.wait_with_output());
        assert_eq!(patient.await.unwrap().unwrap().stdout, expected.as_bytes());
    }
}

#[test]
fn only_the_owner_may_exceed_the_memory_budget() {
    let shared = Shared::open(&[TINY_BUDGET]);
    shared.guest.write("large.ll", large_module(2000));
    shared.remote("opt large.ll").fails_with("too large for the daemon's `request_memory`");
    shared.guest.phid("opt large.ll").env("PHID_DIR", &shared.host.home).succeeds();
    let passes = ["default"; 33].join(",");
    shared.remote(&format!("opt in.ll --passes {passes}")).fails_with("at most 32 passes");
}

#[test]
fn the_limits_never_refuse_a_local_build() {
    let limits = [("PHID_MAX_REQUESTS", "1"), ("PHID_MAX_CONNECTIONS", "1"), TINY_BUDGET];
    let shared = Shared::open(&limits);
    let objects: Vec<_> = (0..200).map(|n| format!("{n}.o")).collect();
    // Most are hits, since 200 compilers would starve the other tests.
    let rules = "%0.o:\n\t$(CC) -DN=$* -o $@\n%.o:\n\t$(CC) -DN=0 -o $@\n";
    let makefile = format!("CC = {PHID} clang-22 -O2 -c a.c\nall: {}\n{rules}", objects.join(" "));
    shared.host.write("Makefile", makefile);
    shared.host.write("a.c", "int value(void) { return N; }\n");
    shared.host.shell("make 1.o && rm 1.o && make -r -j200").env("PHID_SHARD_SIZE", "1").succeeds();
    assert!(objects.iter().all(|object| shared.host.path(object).exists()));
    let compiles = &shared.host.stats()["launcher"]["layers"]["compiles"];
    assert_eq!(compiles["hits"].as_u64().unwrap() + compiles["misses"].as_u64().unwrap(), 201);
}

#[tokio::test]
async fn sigterm_drains() {
    let mut shared = Shared::open(&[]);
    let endpoint = Endpoint::new(format!("http://{}", shared.server.address)).unwrap();
    let mut health = HealthClient::new(endpoint.connect().await.unwrap());
    let mut health = health.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::Serving);
    let running = shared.hold(EXAMPLE).await;
    shared.reaches("phid_requests_active 1").await;

    terminate(&shared.server);
    assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);
    assert_eq!(["/healthz", "/readyz"].map(|path| shared.get(path, None).0), [200, 503]);
    assert!(shared.remote("status").succeeds().contains("stopping"));
    assert_eq!(shared.hold(EXAMPLE).await.finish().await.unwrap_err().code(), Code::Unavailable);
    let mut patient = shared.remote("opt in.ll --report report.json");
    let patient = patient.stdout(Stdio::piped()).spawn().unwrap();
    while shared.server.log().matches("UNAVAILABLE").count() < 2 {
        assert!(shared.server.child.try_wait().unwrap().is_none());
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let expected = running.finish().await.unwrap();
    shared.exits_cleanly();

    // The client that was turned away finds the successor, which has the first one's cache.
    let mut successor = shared.host.phid(&format!("serve --listen {}", shared.server.address));
    shared.server = phid_harness::server::Server::start(&mut successor).unwrap();
    assert_eq!(patient.wait_with_output().unwrap().stdout, expected.as_bytes());
    assert!(shared.guest.read("report.json").contains("\"cached\": 3"));
}

#[test]
fn sixty_four_clients_get_no_error_from_a_small_daemon() {
    let load = Load {
        binary: PHID.as_ref(),
        modules: &[50, 500, 5000].map(large_module),
        clients: 64,
        rounds: 3,
        time: Duration::MAX,
        settings: "max_requests = 16\nrequest_memory = '16MiB'\ncache_memory = '16MiB'",
    };
    let outcome = load.run().unwrap();
    assert!(outcome.errors.is_empty(), "{:?}", outcome.errors);
    assert_eq!(outcome.latencies.len(), 64 * 3);
    assert!(outcome.peak_kilobytes < 400 << 10, "{} kB", outcome.peak_kilobytes);
}
