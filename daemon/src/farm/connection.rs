//! The channel to a farm. Every call has a deadline, and a farm that fails is left alone for a time.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use bazel_remote_apis::build::bazel::remote::execution::v2::capabilities_client::CapabilitiesClient;
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    GetCapabilitiesRequest, RequestMetadata, ToolDetails, digest_function,
};
use parking_lot::Mutex;
use phid_proto::v1::{FarmSettings, FarmStatistics};
use phid_proto::{Credentials, path_of, root_cause};
use prost::Message;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::{Instant, timeout};
use tonic::metadata::{MetadataKey, MetadataMap, MetadataValue};
use tonic::transport::Channel;
use tonic::{Code, Request, Response, Status};
use tracing::{info, warn};

use super::{Error, Result};
use crate::statistics::Statistics;

/// The first call on a connection.
const CONNECT: &str = "GetCapabilities";
/// The first call of every fetch and upload.
pub const LOOK_UP: &str = "GetActionResult";
/// For a call that carries one batch at most.
pub const DEADLINE: Duration = Duration::from_secs(15);
/// Servers refuse messages over 4 MiB whatever they say, and a batch has overheads.
const BATCH_BYTES: usize = 3 << 20;
pub const UPLINK_BYTES: usize = 4 << 20;
/// A farm that cannot be reached is tried again after the first, and then twice as late each time.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(30)];

#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    settings: FarmSettings,
    /// Replaced after an outage: the old channel may hang, or answer with an error from before.
    link: Mutex<Arc<OnceCell<Arc<Link>>>>,
    health: Mutex<Health>,
    statistics: Arc<Statistics>,
}

/// What is known once the farm has first answered.
pub struct Link {
    pub channel: Channel,
    pub instance: String,
    pub batch_bytes: usize,
    pub has_workers: bool,
    /// Bytes that may be on their way at once. More would share a thin link until all timed out.
    pub uplink: Semaphore,
    headers: MetadataMap,
}

struct Health {
    /// Set from a failure to reach the farm until it answers: when to try again, and the pause.
    outage: Option<(Instant, Duration)>,
    /// When the first attempt to connect began, until the farm has answered.
    first_try: Option<Instant>,
    is_connecting: bool,
    is_slow: bool,
    problem: Option<(&'static str, String)>,
}

impl Connection {
    pub fn new(settings: &FarmSettings, statistics: Arc<Statistics>) -> Self {
        let health = Health {
            outage: None,
            first_try: Some(Instant::now()),
            is_connecting: false,
            is_slow: false,
            problem: None,
        };
        let (settings, link) = (settings.clone(), Mutex::default());
        Self(Arc::new(Shared { settings, link, health: Mutex::new(health), statistics }))
    }

    pub fn warm_up(&self) {
        let connection = self.clone();
        let is_linked = self.0.link.lock().initialized();
        if !is_linked && !std::mem::replace(&mut self.0.health.lock().is_connecting, true) {
            tokio::spawn(async move {
                let _ = connection.link().await;
                connection.0.health.lock().is_connecting = false;
            });
        }
    }

    /// Until when a request should put off its own work for an answer that it asks for now. Only
    /// a farm that was prompt last time gets any time, so a bad one costs a build one wait.
    pub fn patience(&self, wait: Duration) -> Instant {
        let health = self.0.health.lock();
        match health.first_try {
            _ if health.is_slow || health.outage.is_some() => Instant::now(),
            Some(began) => began + wait,
            None => Instant::now() + wait,
        }
    }

    pub fn has_yet_to_answer(&self) -> bool {
        self.0.health.lock().first_try.is_some()
    }

    pub fn set_slow(&self, is_slow: bool) {
        self.0.health.lock().is_slow = is_slow;
    }

    /// When a farm that could not be reached may be tried again.
    pub fn next_try(&self) -> Option<Instant> {
        self.0.health.lock().outage.map(|(at, _)| at).filter(|&at| at > Instant::now())
    }

    pub fn end_pause(&self) {
        if let Some((at, _)) = &mut self.0.health.lock().outage {
            *at = Instant::now();
        }
    }

    pub fn problem(&self) -> Option<String> {
        let health = self.0.health.lock();
        let slow = health.is_slow.then(|| "it takes longer than `farm_wait`".to_owned());
        health.problem.as_ref().map(|(_, problem)| problem.clone()).or(slow)
    }

    pub fn count(&self, count: impl Fn(&mut FarmStatistics)) {
        self.0.statistics.record_farm(count);
    }

    pub async fn link(&self) -> Result<Arc<Link>> {
        let is_paused = || match self.next_try() {
            Some(_) => Err(Error::Unreachable("it failed a moment ago".to_owned())),
            None => Ok(()),
        };
        is_paused()?;
        // Those who waited for a failed attempt must not each make their own.
        let connect = async || {
            is_paused()?;
            self.connect().await.map(Arc::new)
        };
        let link = Arc::clone(&self.0.link.lock());
        link.get_or_try_init(connect).await.cloned()
    }

    async fn connect(&self) -> Result<Link> {
        let mut link = prepare(&self.0.settings).inspect_err(|error| self.fail(CONNECT, error))?;
        let request = link.request(GetCapabilitiesRequest { instance_name: link.instance.clone() });
        let mut client = CapabilitiesClient::new(link.channel.clone());
        let cache = match self.call(CONNECT, DEADLINE, client.get_capabilities(request)).await {
            Err(error) if error.is(Code::Unimplemented) => None,
            answer => {
                let answer = answer?;
                link.has_workers = answer.execution_capabilities.is_some_and(|it| it.exec_enabled);
                answer.cache_capabilities
            }
        };
        let cache = cache.unwrap_or_default();
        let sha256 = digest_function::Value::Sha256.into();
        if !cache.digest_functions.is_empty() && !cache.digest_functions.contains(&sha256) {
            let error = Error::unusable("it does not take SHA-256 digests");
            self.fail(CONNECT, &error);
            return Err(error);
        }
        if let Ok(stated @ 1..) = usize::try_from(cache.max_batch_total_size_bytes) {
            link.batch_bytes = BATCH_BYTES.min(stated / 4 * 3);
        }
        Ok(link)
    }

    /// Makes one call, and notes what it shows of the farm's health.
    pub async fn call<T>(
        &self,
        call: &'static str,
        deadline: Duration,
        answer: impl Future<Output = std::result::Result<Response<T>, Status>>,
    ) -> Result<T> {
        self.count(|counts| counts.calls += 1);
        let answer = match timeout(deadline, answer).await {
            Ok(Ok(answer)) => Ok(answer.into_inner()),
            Ok(Err(status)) => Err(error_of(call, &status)),
            Err(_) => Err(Error::Busy(call)),
        };
        match &answer {
            Err(error) if !error.is(Code::NotFound) && !error.is(Code::Unimplemented) => {
                self.fail(call, error);
            }
            _ => {
                let mut health = self.0.health.lock();
                health.first_try = None;
                // Connecting alone proves too little to start the pauses from the shortest again.
                let was_out = health.outage.take_if(|_| call != CONNECT).is_some();
                if health.problem.take_if(|(failed, _)| was_out || *failed == call).is_some() {
                    info!(farm = self.0.settings.url, "the farm works again");
                }
            }
        }
        answer
    }

    pub fn fail(&self, call: &'static str, error: &Error) {
        self.count(|counts| counts.errors += 1);
        let mut health = self.0.health.lock();
        // A farm that is slow to take uploads, or has no worker free, can still give hits.
        let is_outage = match error {
            Error::Unreachable(_) => true,
            Error::Busy(_) => [CONNECT, LOOK_UP].contains(&call),
            _ => call == CONNECT,
        };
        // Calls that were under way together fail together, and count as one.
        if is_outage && health.outage.is_none_or(|(at, _)| at <= Instant::now()) {
            let pause = health.outage.map_or(PAUSES[0], |(_, pause)| (2 * pause).min(PAUSES[1]));
            health.outage = Some((Instant::now() + pause, pause));
            *self.0.link.lock() = Arc::default();
        }
        let problem = error.to_string();
        if health.problem.as_ref().is_none_or(|(_, last)| *last != problem) {
            warn!(farm = self.0.settings.url, "the farm failed: {problem}");
        }
        health.problem = Some((call, problem));
    }
}

impl Link {
    pub fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.headers.clone(), Default::default(), message)
    }

    /// The name of a ByteStream resource.
    pub fn resource(&self, path: &str) -> String {
        if self.instance.is_empty() { path.to_owned() } else { format!("{}/{path}", self.instance) }
    }
}

fn error_of(call: &'static str, status: &Status) -> Error {
    match (status.source(), status.code()) {
        (Some(cause), _) => Error::Unreachable(root_cause(cause)),
        (None, Code::Unavailable | Code::DeadlineExceeded) => Error::Busy(call),
        (None, code) => Error::Refused { call, code },
    }
}

/// Reads the certificates, but does not connect yet.
fn prepare(settings: &FarmSettings) -> Result<Link> {
    let file = |path| Some(path_of(path)).filter(|path| !path.as_os_str().is_empty());
    let credentials = Credentials {
        ca: file(&settings.ca),
        cert: file(&settings.cert),
        key: file(&settings.key),
        has_secret: !settings.headers.is_empty(),
    };
    let endpoint = credentials.endpoint(&settings.url).map_err(Error::unusable)?;
    // Pings would be taken for abuse by servers that keep gRPC's defaults.
    let channel = endpoint
        .connect_timeout(DEADLINE)
        .tcp_keepalive(Some(Duration::from_secs(60)))
        .initial_stream_window_size(4 << 20)
        .initial_connection_window_size(64 << 20)
        .connect_lazy();

    let mut headers = MetadataMap::new();
    for (name, value) in &settings.headers {
        let malformed = || Error::unusable("one of `farm_headers` is malformed");
        let mut value: MetadataValue<_> = value.parse().map_err(|_| malformed())?;
        value.set_sensitive(true);
        headers.insert(name.parse::<MetadataKey<_>>().map_err(|_| malformed())?, value);
    }
    let tool = ToolDetails {
        tool_name: "phid".to_owned(),
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
    };
    let metadata = RequestMetadata { tool_details: Some(tool), ..RequestMetadata::default() };
    headers.insert_bin(
        "build.bazel.remote.execution.v2.requestmetadata-bin",
        MetadataValue::from_bytes(&metadata.encode_to_vec()),
    );
    Ok(Link {
        channel,
        instance: settings.instance.clone(),
        batch_bytes: BATCH_BYTES,
        has_workers: true,
        uplink: Semaphore::new(UPLINK_BYTES),
        headers,
    })
}
