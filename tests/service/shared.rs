//! A shared daemon, and the ways to talk to it.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use hyper_util::rt::{TokioExecutor, TokioIo};
use phid_harness::certificates::Certificates;
use phid_harness::server::Server;
use phid_harness::{process, tools};
use phid_proto::v1::optimize_request::Part;
use phid_proto::v1::optimizer_client::OptimizerClient;
use phid_proto::v1::{OptimizeHeader, OptimizeRequest, OptimizeResponse};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tonic::{Request, Status, Streaming};

use crate::sandbox::{Expect, Sandbox};

pub const TOKEN: &str = "the-token-of-a-client";
pub const ADMIN_TOKEN: &str = "the-token-of-an-admin";

/// Prometheus's own parser, which is strict about this format.
const PARSE_METRICS: &str = "
import json, sys
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse
samples = (sample for family in parse(sys.stdin.read()) for sample in family.samples)
print(json.dumps({' '.join([s.name, *s.labels.values()]): s.value for s in samples}))";

pub struct Shared {
    /// First, so that it is killed before the sandbox waits for it.
    pub server: Server,
    pub host: Sandbox,
    pub guest: Sandbox,
    pub tls: Option<Certificates>,
}

impl Shared {
    /// On loopback, with no TLS.
    pub fn open(settings: &[(&str, &str)]) -> Self {
        Self::start("127.0.0.1", None, settings)
    }

    /// On every address, with TLS, both tokens and clients' certificates.
    pub fn secure(settings: &[(&str, &str)]) -> Self {
        let tls = Certificates::new().unwrap();
        let paths = ["server.pem", "server.key", "ca.pem"].map(|name| tls.path(name));
        let [cert, key, ca] = paths.each_ref().map(|path| path.to_str().unwrap());
        let security = [
            ("PHID_LISTEN_CERT", cert),
            ("PHID_LISTEN_KEY", key),
            ("PHID_LISTEN_CLIENT_CA", ca),
            ("PHID_LISTEN_TOKEN", TOKEN),
            ("PHID_LISTEN_ADMIN_TOKEN", ADMIN_TOKEN),
        ];
        Self::start("0.0.0.0", Some(tls), &[&security, settings].concat())
    }

    fn start(ip: &str, tls: Option<Certificates>, settings: &[(&str, &str)]) -> Self {
        let (host, guest) = (Sandbox::new(), Sandbox::new());
        let mut command = host.phid(&format!("serve --listen {ip}:0 --metrics {ip}:0"));
        let server = Server::start(command.envs(settings.iter().copied())).unwrap();
        Self { server, host, guest, tls }
    }

    fn url(&self, scheme: &str, address: &str) -> String {
        format!("{scheme}{}://{address}", if self.tls.is_some() { "s" } else { "" })
    }

    /// `phid` on another machine, which trusts the daemon but has no credentials.
    pub fn remote(&self, args: &str) -> Command {
        let mut command = self.guest.phid(args);
        command.env("PHID_SERVER", self.url("grpc", &self.server.address));
        command.envs(self.tls.iter().map(|tls| ("PHID_SERVER_CA", tls.path("ca.pem"))));
        command
    }

    pub fn remote_with(&self, token: &str, args: &str) -> Command {
        let mut command = self.remote(args);
        command.env("PHID_SERVER_TOKEN", token);
        command
    }

    pub fn get(&self, path: &str, token: Option<&str>) -> (u16, String) {
        get(&self.guest, &(self.url("http", &self.server.metrics) + path), token)
    }

    /// By name and label values, with spaces between them.
    pub fn metrics(&self) -> HashMap<String, f64> {
        let (status, text) = self.get("/metrics", Some(TOKEN));
        assert_eq!(status, 200);
        let parse = duct::cmd!(tools::checker("python").unwrap(), "-c", PARSE_METRICS);
        serde_json::from_slice(&process::output(&parse.stdin_bytes(text)).unwrap()).unwrap()
    }

    /// Waits until the metrics have this line, and lets the test's own calls go on meanwhile.
    pub async fn reaches(&self, line: &str) {
        for _ in 0..1200 {
            tokio::time::sleep(Duration::from_millis(50)).await;
            if self.get("/metrics", Some(TOKEN)).1.lines().any(|it| it == line) {
                return;
            }
        }
        panic!("never `{line}` in:\n{}", self.get("/metrics", Some(TOKEN)).1);
    }

    /// Sends a header at once, and the module when it is told to.
    pub async fn hold(&self, module: &str) -> Held {
        let connection = TcpStream::connect(&self.server.address).await.unwrap();
        let (release, released) = oneshot::channel();
        let (header, chunk) = (header(module.len()), Part::Chunk(module.to_owned().into()));
        let chunk = stream::once(released)
            .filter_map(move |it| std::future::ready(it.is_ok().then(|| chunk.clone())));
        let call = tokio::spawn(async move {
            output(optimize(connection, stream::iter([header]).chain(chunk), None).await?).await
        });
        Held { release, call }
    }

    pub fn exits_cleanly(&mut self) {
        assert!(self.server.child.wait().unwrap().success(), "{}", self.server.log());
    }
}

pub struct Held {
    release: oneshot::Sender<()>,
    pub call: JoinHandle<Result<String, Status>>,
}

impl Held {
    pub async fn finish(self) -> Result<String, Status> {
        let _ = self.release.send(());
        self.call.await.unwrap()
    }
}

pub fn terminate(server: &Server) {
    kill_process(Pid::from_child(&server.child), Signal::TERM).unwrap();
}

/// As a kubelet does it, without checking the certificate.
pub fn get(sandbox: &Sandbox, url: &str, token: Option<&str>) -> (u16, String) {
    let mut curl = sandbox.command("curl", &format!("-sSk -m 60 -w %{{http_code}} {url}"));
    curl.args(token.iter().flat_map(|token| ["--oauth2-bearer", token]));
    let mut text = curl.succeeds();
    (text.split_off(text.len() - 3).parse().unwrap(), text)
}

pub fn header(input_bytes: usize) -> Part {
    Part::Header(OptimizeHeader { input_bytes: Some(input_bytes as u64), ..Default::default() })
}

/// On bare hyper, since tonic's channel would enforce the `timeout` itself.
pub async fn optimize(
    connection: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    parts: impl futures_util::Stream<Item = Part> + Send + 'static,
    timeout: Option<Duration>,
) -> Result<Streaming<OptimizeResponse>, Status> {
    let handshake =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(connection));
    let (mut sender, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    let service = tower::service_fn(move |request| sender.send_request(request));
    let mut client = OptimizerClient::with_origin(service, "http://localhost".parse().unwrap());
    let mut request = Request::new(parts.map(|part| OptimizeRequest { part: Some(part) }));
    timeout.into_iter().for_each(|timeout| request.set_timeout(timeout));
    Ok(client.optimize(request).await?.into_inner())
}

pub async fn output(mut answers: Streaming<OptimizeResponse>) -> Result<String, Status> {
    let mut module = Vec::new();
    while let Some(answer) = answers.message().await? {
        if let Some(phid_proto::v1::optimize_response::Part::Chunk(chunk)) = answer.part {
            module.extend(chunk);
        }
    }
    Ok(String::from_utf8(module).unwrap())
}
