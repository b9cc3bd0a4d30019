//! The HTTP port: Prometheus metrics, and probes.

mod scrape;

use std::time::Duration;

use hyper::header::{ALLOW, CONTENT_TYPE, WWW_AUTHENTICATE};
use hyper::{Method, Request, Response, StatusCode, http};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use crate::state::State;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

/// What is counted for Prometheus alone. The rest is read from its owner at each scrape.
pub struct Metrics {
    calls: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
    pub connections: Gauge,
    pub evicted_connections: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            calls: Family::default(),
            // From 1 ms, a hit, to two minutes, a large compile.
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 2.0, 18))
            }),
            connections: Gauge::default(),
            evicted_connections: Counter::default(),
        }
    }
}

impl Metrics {
    pub fn count_call(&self, method: &str, status: &str, time: Duration) {
        let mut labels = vec![("method", method.to_owned())];
        self.seconds.get_or_create(&labels).observe(time.as_secs_f64());
        labels.push(("status", status.to_owned()));
        self.calls.get_or_create(&labels).inc();
    }
}

/// The probes need no credentials, since a kubelet has none.
pub fn answer<B>(
    state: &State,
    request: &Request<B>,
    has_credentials: bool,
) -> http::Result<Response<String>> {
    let plain = |status: StatusCode, response: http::response::Builder| {
        response.status(status).header(CONTENT_TYPE, "text/plain").body(format!("{status}\n"))
    };
    let response = Response::builder();
    match request.uri().path() {
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
            plain(StatusCode::METHOD_NOT_ALLOWED, response.header(ALLOW, "GET, HEAD"))
        }
        "/readyz" if state.lifecycle.is_stopping() => {
            plain(StatusCode::SERVICE_UNAVAILABLE, response)
        }
        "/healthz" | "/readyz" => plain(StatusCode::OK, response),
        "/metrics" if has_credentials => {
            response.header(CONTENT_TYPE, OPEN_METRICS).body(scrape::text(state))
        }
        "/metrics" => plain(StatusCode::UNAUTHORIZED, response.header(WWW_AUTHENTICATE, "Bearer")),
        _ => plain(StatusCode::NOT_FOUND, response),
    }
}
