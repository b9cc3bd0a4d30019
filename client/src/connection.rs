//! Reaching a daemon, and trying again when it goes away.

use std::error::Error as _;
use std::sync::OnceLock;
use std::time::Duration;
use std::{future, io};

use hyper_util::rt::TokioIo;
use phid_proto::{Home, http2, root_cause};
use tokio::net::UnixStream;
use tokio::sync::Mutex;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{self, Endpoint};
use tonic::{Code, Status};

use crate::remote::{self, Headers, Retries};
use crate::{Config, Error, launch};

/// Enough to outlast a daemon that gives way and a successor that is killed.
const ATTEMPTS: u32 = 3;

pub(crate) type Channel = InterceptedService<transport::Channel, Headers>;

/// A connection that is made when first needed, and that concurrent calls share.
pub struct Client {
    pub(crate) config: Config,
    channel: Mutex<Option<Channel>>,
    stand_in: OnceLock<StandIn>,
}

/// Given why there is no local daemon, connects to something that serves in its place.
pub type StandIn = fn(&Config, &Error) -> Option<UnixStream>;

impl Client {
    pub fn new(config: Config) -> Self {
        Self { config, channel: Mutex::new(None), stand_in: OnceLock::new() }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Connects now, starting the local daemon if it is not running.
    pub async fn connect(&self) -> Result<(), Error> {
        self.within_timeout(self.channel()).await.map(drop)
    }

    /// For when the local daemon cannot be started, or dies at every attempt.
    pub fn fall_back_on(&self, stand_in: StandIn) {
        let _ = self.stand_in.set(stand_in);
    }

    fn instead_of_daemon(&self, error: Error) -> Result<Channel, Error> {
        let stream = self.stand_in.get().and_then(|stand_in| stand_in(&self.config, &error));
        stream.map(Self::channel_over).ok_or(error)
    }

    pub(crate) fn home(&self) -> Home {
        Home(self.config.dir.clone())
    }

    pub(crate) fn is_local(&self) -> bool {
        self.config.server.is_none()
    }

    /// Makes a call, which must be safe to repeat, on a new connection if the daemon went away.
    pub(crate) async fn call<T, F>(&self, call: impl Fn(Channel) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Status>>,
    {
        if !self.is_local() {
            return self.within_timeout(self.call_remote(call)).await;
        }
        let mut attempts = 0;
        loop {
            attempts += 1;
            match call(self.channel().await?).await {
                Ok(answer) => return Ok(answer),
                Err(status) if is_lost(&status) && attempts < ATTEMPTS => self.disconnect().await,
                Err(status) if is_lost(&status) => {
                    let channel = self.instead_of_daemon(self.error_for(status))?;
                    return call(channel).await.map_err(|status| self.error_for(status));
                }
                Err(status) => return Err(self.error_for(status)),
            }
        }
    }

    /// Also waits for a daemon that is busy or restarting.
    async fn call_remote<T, F>(&self, call: impl Fn(Channel) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Status>>,
    {
        let mut retries = Retries::new();
        loop {
            let error = match self.channel().await {
                Ok(channel) => match call(channel).await {
                    Ok(answer) => return Ok(answer),
                    Err(status) => {
                        if is_lost(&status) {
                            self.disconnect().await;
                        }
                        self.error_for(status)
                    }
                },
                Err(error) => error,
            };
            let Some(pause) = retries.pause_after(&error) else { return Err(error) };
            tokio::time::sleep(pause).await;
        }
    }

    async fn within_timeout<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let limit = self.config.remote.timeout;
        if self.is_local() || limit.is_zero() {
            return work.await;
        }
        tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
            let limit = humantime::format_duration(limit);
            let message = format!("no answer within `server_timeout`, which is {limit}");
            Err(Error::Refused(Status::deadline_exceeded(message)))
        })
    }

    /// Makes a call without starting a daemon. Returns `None` if there is none to answer.
    pub(crate) async fn call_if_running<T, F>(
        &self,
        call: impl Fn(Channel) -> F,
    ) -> Result<Option<T>, Error>
    where
        F: Future<Output = Result<T, Status>>,
    {
        if !self.is_local() {
            return self.call(call).await.map(Some);
        }
        let channel = match launch::connect(&self.home()) {
            Ok(Some(stream)) => Self::channel_over(stream),
            Ok(None) => return Ok(None),
            Err(error) => return Err(self.unreachable(&error)),
        };
        match call(channel).await {
            Ok(answer) => Ok(Some(answer)),
            // It was on its way out.
            Err(status) if is_lost(&status) && self.home().connect().is_err() => Ok(None),
            Err(status) => Err(self.error_for(status)),
        }
    }

    pub(crate) async fn disconnect(&self) {
        *self.channel.lock().await = None;
    }

    pub(crate) async fn channel(&self) -> Result<Channel, Error> {
        let mut slot = self.channel.lock().await;
        if let Some(channel) = &*slot {
            return Ok(channel.clone());
        }
        let channel = match &self.config.server {
            Some(url) => {
                let connected = remote::connect(url, &self.config.remote).await;
                connected.map_err(|error| self.unreachable(&*error))?
            }
            None => {
                let stream = launch::connect_or_start(&self.config).await;
                match stream.map_err(|error| Error::Start(self.home().0, error)) {
                    Ok(stream) => Self::channel_over(stream),
                    Err(error) => self.instead_of_daemon(error)?,
                }
            }
        };
        Ok(slot.insert(channel).clone())
    }

    fn channel_over(stream: UnixStream) -> Channel {
        // The stream serves once. Reconnecting is left to `call`, which can start a daemon.
        let mut stream = Some(TokioIo::new(stream));
        let connector = tower::service_fn(move |_| {
            future::ready((stream.take()).ok_or(io::Error::from(io::ErrorKind::ConnectionReset)))
        });
        // Lazily, so that a daemon that dies during the handshake fails the call and is retried.
        let endpoint = tune(Endpoint::from_static("http://localhost"));
        Channel::new(endpoint.connect_with_connector_lazy(connector), Headers::default())
    }

    fn error_for(&self, status: Status) -> Error {
        match status.source() {
            Some(cause) => self.unreachable(cause),
            None => Error::Refused(status),
        }
    }

    pub(crate) fn unreachable(&self, error: &dyn std::error::Error) -> Error {
        let socket = || self.home().socket().display().to_string();
        Error::Unreachable {
            address: self.config.server.clone().unwrap_or_else(socket),
            cause: root_cause(error),
        }
    }
}

pub(crate) fn tune(endpoint: Endpoint) -> Endpoint {
    endpoint
        .max_frame_size(http2::FRAME_BYTES)
        .initial_stream_window_size(http2::STREAM_WINDOW)
        .initial_connection_window_size(http2::CONNECTION_WINDOW)
        // A request may take any time, but a daemon that stops answering pings is hung.
        .http2_keep_alive_interval(Duration::from_secs(10))
}

/// tonic gives a status a source only when it made the status itself, from a transport error.
fn is_lost(status: &Status) -> bool {
    status.code() == Code::Unavailable || status.source().is_some()
}
