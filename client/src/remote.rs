//! A daemon on another machine: credentials, and how long to wait for one that is busy.

use std::time::{Duration, Instant};

use phid_proto::Credentials;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::{Code, Request, Status};

use crate::connection::{Channel, tune};
use crate::{Error, RemoteConfig};

/// For TCP and TLS together. A daemon that a whole fleet calls at once is slow to shake hands.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a daemon may be busy or restarting.
const PATIENCE: Duration = Duration::from_secs(120);
/// For a daemon that cannot be reached: about two seconds, which outlasts a quick restart.
const ATTEMPTS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// What each call carries. A local daemon gets nothing.
#[derive(Clone, Default)]
pub struct Headers {
    authorization: Option<AsciiMetadataValue>,
    timeout: Duration,
}

/// The history of one call.
pub struct Retries {
    began: Instant,
    failures: u32,
    /// The daemon has said that it is stopping, so it is no surprise if it cannot be reached.
    is_restarting: bool,
    pause: Duration,
}

/// The files are read at each connection, so that renewed ones are used.
pub async fn connect(
    url: &str,
    config: &RemoteConfig,
) -> Result<Channel, Box<dyn std::error::Error + Send + Sync>> {
    let credentials = Credentials {
        ca: config.ca.as_deref(),
        cert: config.cert.as_deref(),
        key: config.key.as_deref(),
        has_secret: config.token.is_some(),
    };
    let endpoint = tune(credentials.endpoint(url)?).connect_timeout(CONNECT_TIMEOUT);
    let mut headers = Headers { authorization: None, timeout: config.timeout };
    if let Some(token) = &config.token {
        let bearer = token.read()?[0].bearer().parse()?;
        headers.authorization.insert(bearer).set_sensitive(true);
    }
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, endpoint.connect()).await;
    Ok(Channel::new(connected.map_err(|_| "it does not answer")??, headers))
}

impl Interceptor for Headers {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(value) = &self.authorization {
            request.metadata_mut().insert("authorization", value.clone());
        }
        if !self.timeout.is_zero() {
            // tonic panics on a time that the header cannot hold.
            request.set_timeout(self.timeout.min(Duration::from_hours(99_999_999)));
        }
        Ok(request)
    }
}

impl Retries {
    pub fn new() -> Self {
        Self { began: Instant::now(), failures: 0, is_restarting: false, pause: FIRST_PAUSE }
    }

    /// How long to wait before the next attempt, if there should be one.
    pub fn pause_after(&mut self, error: &Error) -> Option<Duration> {
        match error {
            Error::Refused(status) if status.code() == Code::ResourceExhausted => {}
            Error::Refused(status) if status.code() == Code::Unavailable => {
                self.is_restarting = true;
            }
            Error::Unreachable { .. } if self.is_restarting => {}
            // A wrong address or certificate should not take minutes to report.
            Error::Unreachable { .. }
                if self.failures + 1 < ATTEMPTS && self.began.elapsed() < CONNECT_TIMEOUT =>
            {
                self.failures += 1
            }
            _ => return None,
        }
        // At random, so that clients which were refused together do not come back together.
        let pause = self.pause.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.pause = (2 * self.pause).min(LONGEST_PAUSE);
        (self.began.elapsed() < PATIENCE).then_some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daemon_that_is_busy_or_restarting_is_waited_for_and_an_absent_one_is_not() {
        let absent = Error::Unreachable { address: String::new(), cause: String::new() };
        let pauses = |first: Code, then: &Error| -> Vec<_> {
            let mut retries = Retries::new();
            let first = retries.pause_after(&Error::Refused(Status::new(first, "")));
            std::iter::successors(first, |_| retries.pause_after(then)).take(20).collect()
        };
        assert_eq!(pauses(Code::Unauthenticated, &absent), []);
        assert_eq!(pauses(Code::ResourceExhausted, &absent).len(), ATTEMPTS as usize);
        let restart = pauses(Code::Unavailable, &absent);
        assert!(restart[0] <= FIRST_PAUSE);
        assert!((LONGEST_PAUSE / 2..=LONGEST_PAUSE).contains(&restart[19]));
    }
}
