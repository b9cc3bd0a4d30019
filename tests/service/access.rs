//! Who may do what: TLS, tokens, certificates and the private socket.

use std::fs::{self, Permissions};
use std::io::Read;
use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::Duration;

use futures_util::stream;
use phid_harness::certificates::Certificates;
use phid_proto::Credentials;
use phid_proto::v1::launcher_client::LauncherClient;
use phid_proto::v1::optimize_request::Part;
use phid_proto::v1::optimizer_client::OptimizerClient;
use phid_proto::v1::{OptimizeHeader, OptimizeRequest, WhyRequest};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Code, Request};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::sandbox::{Expect, Sandbox, eventually};
use crate::shared::{ADMIN_TOKEN, Shared, TOKEN};

const MANAGING: [&str; 5] =
    ["cache verify", "cache gc", "cache clear", "stats --zero", "stop --server"];

async fn connect(shared: &Shared) -> Channel {
    let ca = shared.tls.as_ref().unwrap().path("ca.pem");
    let credentials = Credentials { ca: Some(&ca), ..Credentials::default() };
    let endpoint = credentials.endpoint(&format!("grpcs://{}", shared.server.address));
    endpoint.unwrap().connect().await.unwrap()
}

#[test]
fn any_address_but_loopback_needs_both_tls_and_authentication() {
    let (sandbox, certificates) = (Sandbox::new(), Certificates::new().unwrap());
    let paths = ["server.pem", "server.key", "client.key"].map(|name| certificates.path(name));
    let [cert, key, other_key] = paths.each_ref().map(|path| path.to_str().unwrap());
    let (token, admin) = (("TOKEN", TOKEN), ("ADMIN_TOKEN", ADMIN_TOKEN));
    sandbox.write("empty", "# a comment that is long enough for a token\n");
    let cases: [(&[_], _); 11] = [
        (&[], "needs TLS and authentication"),
        (&[token], "needs TLS too"),
        (&[("CERT", cert), ("KEY", key)], "needs authentication too"),
        (&[("CERT", cert), ("KEY", key), admin], "needs authentication too"),
        (&[("CERT", cert), token], "must be given together"),
        (&[("CLIENT_CA", cert)], "needs `listen_cert`"),
        (&[("CERT", cert), ("KEY", other_key), token], "client.key"),
        (&[("CERT", key), ("KEY", key), token], "not a certificate"),
        (&[("CERT", cert), ("KEY", key), ("TOKEN", "short")], "16 characters"),
        (&[("CERT", cert), ("KEY", key), ("TOKEN_FILE", "empty")], "it is empty"),
        (&[("CERT", cert), ("KEY", key), token, ("ADMIN_TOKEN", TOKEN)], "must differ"),
    ];
    for (settings, complaint) in cases {
        for ports in ["--listen 0.0.0.0:0", "--listen 127.0.0.1:0 --metrics [::]:0"] {
            let mut serve = sandbox.shell(&format!("set -f; timeout 30 $PHID serve {ports}"));
            serve.envs(settings.iter().map(|(name, value)| (format!("PHID_LISTEN_{name}"), value)));
            assert!(!serve.fails_with(complaint).contains(TOKEN));
        }
    }
    assert!(!sandbox.home.exists());
}

#[test]
fn a_client_needs_a_token_or_a_certificate_and_must_trust_the_daemon() {
    let shared = Shared::secure(&[]);
    let expected = shared.host.opt("in.ll").0;
    assert_eq!(shared.remote_with(TOKEN, "opt in.ll").succeeds(), expected);
    shared.guest.write("token", format!("{TOKEN}\n"));
    assert_eq!(
        shared.remote("opt in.ll").env("PHID_SERVER_TOKEN_FILE", "token").succeeds(),
        expected
    );
    let with_certificate = |from: &Certificates, args| {
        let mut command = shared.remote(args);
        command.env("PHID_SERVER_CERT", from.path("client.pem"));
        command.env("PHID_SERVER_KEY", from.path("client.key"));
        command
    };
    let (ours, foreign) = (shared.tls.as_ref().unwrap(), Certificates::new().unwrap());
    assert_eq!(with_certificate(ours, "opt in.ll").succeeds(), expected);
    with_certificate(ours, "stop --server").fails_with("an admin's token");

    for args in ["opt in.ll", "status", "stats", "stop --server"] {
        shared.remote(args).fails_with("needs a token or a certificate");
        shared.remote_with("a-token-that-is-wrong", args).fails_with("does not know this token");
    }
    with_certificate(&foreign, "opt in.ll").fails_with("cannot reach");
    let client = || shared.remote_with(TOKEN, "opt in.ll");
    client().env("PHID_SERVER_CA", foreign.path("ca.pem")).fails_with("certificate");
    let in_clear = format!("grpc://{}", shared.server.address);
    client().env("PHID_SERVER", in_clear).env_remove("PHID_SERVER_CA").fails_with("cannot reach");
    assert!(!shared.guest.home.exists());
}

#[test]
fn each_line_of_a_token_file_is_a_token() {
    let folder = Sandbox::new();
    folder.write("tokens", format!("{TOKEN}\r\n\nthe-token-of-next-month\n"));
    let shared =
        Shared::open(&[("PHID_LISTEN_TOKEN_FILE", folder.path("tokens").to_str().unwrap())]);
    shared.remote_with(TOKEN, "status").succeeds();
    shared.remote_with("the-token-of-next-month", "status").succeeds();
    shared.remote_with(" ", "status").fails_with("token");
}

#[test]
fn only_an_admin_manages_the_daemon_and_no_token_is_ever_shown() {
    let mut shared = Shared::secure(&[("PHID_LOG_LEVEL", "trace")]);
    let mut shown = shared.remote_with(TOKEN, "opt in.ll").succeeds();
    for args in MANAGING {
        shown += &shared.remote_with(TOKEN, args).fails_with("an admin's token");
    }
    assert_eq!(shared.host.opt("in.ll").1["cached"], 3);
    for args in ["status", "stats --json", "config"] {
        shown +=
            &shared.remote_with(TOKEN, args).env("PHID_LISTEN_ADMIN_TOKEN", ADMIN_TOKEN).succeeds();
    }
    shown += &shared.get("/metrics", Some(TOKEN)).1;
    for args in MANAGING {
        shown += &shared.remote_with(ADMIN_TOKEN, args).succeeds();
    }
    shared.exits_cleanly();
    shown += &shared.server.log();
    assert!(shown.contains("(hidden)") && !shown.contains(TOKEN) && !shown.contains(ADMIN_TOKEN));
    assert_eq!(shared.host.stats()["requests"], 0);
    assert_eq!(shared.host.opt("in.ll").1["cached"], 0);
}

#[tokio::test]
async fn not_even_an_admin_names_a_file_or_a_farm_or_compiles() {
    let shared = Shared::secure(&[]);
    let admin = InterceptedService::new(connect(&shared).await, |mut request: Request<()>| {
        let bearer = format!("Bearer {ADMIN_TOKEN}").parse().unwrap();
        request.metadata_mut().insert("authorization", bearer);
        Ok(request)
    });
    for header in [
        OptimizeHeader { input_file: Some(Default::default()), ..Default::default() },
        OptimizeHeader { output_file: Some(Default::default()), ..Default::default() },
        OptimizeHeader { farm: Some(Default::default()), ..Default::default() },
    ] {
        let request =
            || stream::iter([OptimizeRequest { part: Some(Part::Header(header.clone())) }]);
        let mut client = OptimizerClient::new(admin.clone());
        assert_eq!(client.optimize(request()).await.unwrap_err().code(), Code::PermissionDenied);
        assert_eq!(client.explain(request()).await.unwrap_err().code(), Code::PermissionDenied);
    }
    let mut launcher = LauncherClient::new(admin);
    assert_eq!(launcher.compile(stream::empty()).await.unwrap_err().code(), Code::PermissionDenied);
    for (bytes, code) in [(1, Code::PermissionDenied), (100_000, Code::OutOfRange)] {
        let why = launcher.why(WhyRequest { path: vec![b'/'; bytes].into() });
        assert_eq!(why.await.unwrap_err().code(), code);
    }
}

#[tokio::test]
async fn probes_need_no_credentials_but_metrics_do() {
    let shared = Shared::secure(&[]);
    let mut health = HealthClient::new(connect(&shared).await);
    health.check(HealthCheckRequest::default()).await.unwrap();
    let mut watches = Vec::new();
    for _ in 0..4 {
        watches.push(health.watch(HealthCheckRequest::default()).await.unwrap());
    }
    let fifth = health.watch(HealthCheckRequest::default()).await;
    assert_eq!(fifth.unwrap_err().code(), Code::ResourceExhausted);
    let statuses = ["/healthz", "/readyz", "/metrics", "/"].map(|path| shared.get(path, None).0);
    assert_eq!(statuses, [200, 200, 401, 404]);
    assert_eq!(shared.get("/metrics", Some(TOKEN)).0, 200);
}

#[test]
fn silent_connections_keep_nobody_out_and_are_closed() {
    let shared = Shared::secure(&[]);
    let connect = |_| TcpStream::connect(&shared.server.address).unwrap();
    // More than may be open without credentials.
    let silent: Vec<_> = (0..520).map(connect).collect();
    shared.remote_with(TOKEN, "opt in.ll").succeeds();
    // 512 of them, the one that asks, and perhaps the client, which has only just left.
    assert!(shared.metrics()["phid_connections"] <= 514.0);
    for mut connection in silent {
        connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        assert_eq!(connection.read_to_end(&mut Vec::new()).unwrap(), 0);
    }
}

#[test]
fn another_user_cannot_use_the_private_socket() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let (folder, socket) = (&sandbox.home, sandbox.home.join("phid.sock"));
    assert_eq!(
        [folder, &socket].map(|path| path.metadata().unwrap().mode() & 0o777),
        [0o700, 0o600]
    );
    let asks = |become_other: &str| {
        let mut curl = sandbox.shell(&format!(
            "printf '\\0\\0\\0\\0\\0' | {become_other} curl -s -m 60 --http2-prior-knowledge \
             -H content-type:application/grpc --data-binary @- --unix-socket {} \
             http://localhost/phid.v1.Admin/GetStatus",
            socket.display()
        ));
        curl.output().unwrap()
    };
    assert!(!asks("").stdout.is_empty());
    // Only root can become another user. For anyone else, the modes above are the evidence.
    if rustix::process::geteuid().is_root() {
        let nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups";
        const CANNOT_CONNECT: Option<i32> = Some(7);
        assert_eq!(asks(nobody).status.code(), CANNOT_CONNECT);
        for path in [folder.parent().unwrap(), folder, &socket] {
            fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
        }
        assert!(asks(nobody).stdout.is_empty());
        eventually("the daemon says why", || server.log().contains("private socket uid=65534"));
    }
}
