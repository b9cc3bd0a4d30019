//! One line of the log, and one count in the metrics, for each call.
//!
//! Neither holds anything that a client wrote, so a client cannot forge a line or add a series.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::Frame;
use prost::Message;
use prost_types::FileDescriptorSet;
use tokio::sync::OwnedSemaphorePermit;
use tonic::body::Body;
use tonic::{Code, Status};
use tracing::{field, info};

use super::routes::is_health;
use crate::state::{Caller, State};

/// The `tracing` target of the lines about calls.
pub const REQUEST_LOG: &str = "phid::requests";

/// The names of the methods that exist, such as `phid.v1.Admin/Stop`.
pub struct Methods(HashSet<Arc<str>>);

/// A call in progress. It is written down when this is dropped.
pub struct Record {
    state: Arc<State>,
    method: Arc<str>,
    caller: &'static str,
    peer: Option<SocketAddr>,
    began: Instant,
    /// A call that ends without one was cancelled.
    code: OnceLock<Code>,
    held: Option<OwnedSemaphorePermit>,
}

impl Methods {
    pub fn new() -> Self {
        let sets = [
            phid_proto::DESCRIPTORS,
            tonic_health::pb::FILE_DESCRIPTOR_SET,
            tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
            tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
        ];
        let sets = sets.map(|set| FileDescriptorSet::decode(set).expect("valid descriptors"));
        let mut names = HashSet::new();
        for file in sets.iter().flat_map(|set| &set.file) {
            for service in &file.service {
                names.extend(service.method.iter().map(|method| {
                    format!("{}.{}/{}", file.package(), service.name(), method.name()).into()
                }));
            }
        }
        Self(names)
    }

    pub fn name(&self, path: &str) -> Arc<str> {
        let known = path.strip_prefix('/').and_then(|name| self.0.get(name));
        known.map_or_else(|| "unknown".into(), Arc::clone)
    }
}

impl Record {
    pub fn begin(
        state: Arc<State>,
        method: Arc<str>,
        caller: Option<&Caller>,
        peer: Option<SocketAddr>,
    ) -> Self {
        let caller = match caller {
            Some(Caller::Owner) => "owner",
            Some(Caller::Admin) => "admin",
            Some(Caller::Client) => "client",
            None => "stranger",
        };
        Self {
            state,
            method,
            caller,
            peer,
            began: Instant::now(),
            code: OnceLock::new(),
            held: None,
        }
    }

    /// Keeps `permit` until the call ends.
    pub fn hold(&mut self, permit: OwnedSemaphorePermit) {
        self.held = Some(permit);
    }

    /// Takes the status from headers or trailers. Tells whether they had one, which ends a call.
    pub fn note(&self, headers: &HeaderMap) -> bool {
        let status = headers.get(Status::GRPC_STATUS);
        status.map(|status| self.code.set(Code::from_bytes(status.as_bytes()))).is_some()
    }

    pub fn note_frame(&self, frame: &Frame<Bytes>) {
        if let Some(trailers) = frame.trailers_ref() {
            self.note(trailers);
        }
    }

    /// Makes the record last as long as the answer.
    pub fn follow(self, body: Body) -> Body {
        Body::new(body.map_frame(move |frame| {
            self.note_frame(&frame);
            frame
        }))
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let (code, time) = (*self.code.get_or_init(|| Code::Cancelled), self.began.elapsed());
        self.state.metrics.count_call(&self.method, name(code), time);
        if !is_health(&self.method) {
            info!(
                target: REQUEST_LOG,
                method = &*self.method,
                status = name(code),
                milliseconds = time.as_micros() as f64 / 1e3,
                caller = self.caller,
                peer = self.peer.map(field::display),
                "request"
            );
        }
    }
}

/// As gRPC's specification spells it.
fn name(code: Code) -> &'static str {
    match code {
        Code::Ok => "OK",
        Code::Cancelled => "CANCELLED",
        Code::Unknown => "UNKNOWN",
        Code::InvalidArgument => "INVALID_ARGUMENT",
        Code::DeadlineExceeded => "DEADLINE_EXCEEDED",
        Code::NotFound => "NOT_FOUND",
        Code::AlreadyExists => "ALREADY_EXISTS",
        Code::PermissionDenied => "PERMISSION_DENIED",
        Code::ResourceExhausted => "RESOURCE_EXHAUSTED",
        Code::FailedPrecondition => "FAILED_PRECONDITION",
        Code::Aborted => "ABORTED",
        Code::OutOfRange => "OUT_OF_RANGE",
        Code::Unimplemented => "UNIMPLEMENTED",
        Code::Internal => "INTERNAL",
        Code::Unavailable => "UNAVAILABLE",
        Code::DataLoss => "DATA_LOSS",
        Code::Unauthenticated => "UNAUTHENTICATED",
    }
}
