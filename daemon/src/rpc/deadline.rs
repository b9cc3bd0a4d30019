//! Ending a call when its time is up. Dropping its future or its body is what stops the work.

use std::time::Duration;

use http_body_util::{BodyExt, StreamBody};
use hyper::HeaderMap;
use hyper::body::Frame;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;
use tonic::body::Body;

use super::record::Record;

#[derive(Clone, Copy)]
pub struct Deadline(Instant);

impl Deadline {
    /// The earlier of the client's and of the daemon's own `limit`.
    pub fn of(headers: &HeaderMap, limit: Option<Duration>) -> Result<Option<Self>, Status> {
        let stated = headers.get("grpc-timeout").map(|value| {
            let time = value.to_str().ok().and_then(parse_timeout);
            time.ok_or_else(|| Status::invalid_argument("`grpc-timeout` is malformed"))
        });
        let time = stated.transpose()?.into_iter().chain(limit).min();
        Ok(time.and_then(|time| Instant::now().checked_add(time)).map(Self))
    }

    pub async fn bound<T>(self, work: impl Future<Output = T>) -> Result<T, Status> {
        let done = timeout_at(self.0, work).await;
        done.map_err(|_| Status::deadline_exceeded("the deadline has passed"))
    }

    /// A task passes the answer on. hyper does not poll a body whose client has stopped reading,
    /// so the body itself could not notice the time, and would keep its share of memory.
    pub fn bound_body(self, mut body: Body, record: Record) -> Body {
        let (sender, frames) = mpsc::channel(1);
        tokio::spawn(async move {
            let relay = async {
                while let Some(frame) = body.frame().await {
                    frame.iter().for_each(|frame| record.note_frame(frame));
                    let _ = sender.send(frame).await;
                }
            };
            let relayed = tokio::select! {
                biased;
                () = sender.closed() => return,
                relayed = self.bound(relay) => relayed,
            };
            if let Err(status) = relayed {
                let mut trailers = HeaderMap::new();
                let _ = status.add_header(&mut trailers);
                record.note(&trailers);
                drop((body, record));
                let _ = sender.send(Ok(Frame::trailers(trailers))).await;
            }
        });
        Body::new(StreamBody::new(ReceiverStream::new(frames)))
    }
}

/// At most eight digits and a unit, by gRPC's protocol over HTTP/2.
fn parse_timeout(text: &str) -> Option<Duration> {
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let is_plain = digits.len() <= 8 && digits.bytes().all(|byte| byte.is_ascii_digit());
    let count: u64 = digits.parse().ok().filter(|_| is_plain)?;
    Some(match unit {
        "H" => Duration::from_hours(count),
        "M" => Duration::from_mins(count),
        "S" => Duration::from_secs(count),
        "m" => Duration::from_millis(count),
        "u" => Duration::from_micros(count),
        "n" => Duration::from_nanos(count),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_digits_and_a_unit() {
        assert_eq!(parse_timeout("2M"), Some(Duration::from_secs(120)));
        assert_eq!(parse_timeout("1500m"), Some(Duration::from_millis(1500)));
        assert!(parse_timeout("99999999H").is_some());
        for text in ["", "S", "5", "+5S", "5s", "123456789S", "5é"] {
            assert_eq!(parse_timeout(text), None, "{text}");
        }
    }
}
