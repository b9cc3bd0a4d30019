//! Bounds on TCP connections.
//!
//! A connection is a *stranger* until a call on it shows credentials, and then takes a *seat*.
//! Strangers have a short life and a pool of their own, in which the newest displaces the oldest.
//! So connections that are merely held open keep out neither clients nor probes.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tracing::warn;

use crate::metrics::Metrics;
use crate::state::Caller;

const STRANGERS: usize = 512;
/// Beside the clients', so that a full daemon can still be inspected and stopped.
const ADMIN_SEATS: usize = 16;
/// For the TLS handshake and a first call.
const STRANGER_LIFE: Duration = Duration::from_secs(10);
/// Descriptors for the cache, the compilers and local clients.
const OTHER_DESCRIPTORS: usize = 1024;

pub struct Connections {
    seats: Arc<Semaphore>,
    admin_seats: Arc<Semaphore>,
    max_strangers: usize,
    strangers: Mutex<Strangers>,
    open: Gauge,
    evictions: Counter,
}

#[derive(Default)]
struct Strangers {
    arrivals: u64,
    by_arrival: BTreeMap<u64, CancellationToken>,
}

/// One connection's place, held until it closes.
pub struct Ticket {
    pub evicted: CancellationToken,
    connections: Arc<Connections>,
    arrival: u64,
    expiry: Instant,
    seat: OnceLock<OwnedSemaphorePermit>,
}

impl Connections {
    pub fn new(seats: usize, metrics: &Metrics) -> Arc<Self> {
        let wanted = seats.saturating_add(STRANGERS + ADMIN_SEATS + OTHER_DESCRIPTORS);
        let allowed = raise_descriptor_limit(wanted);
        if allowed >= wanted {
            return Self::with_room(seats, STRANGERS, metrics);
        }
        let seats = seats.min(allowed / 2);
        warn!("only {allowed} files may be open, so at most {seats} clients can be connected");
        Self::with_room(seats, STRANGERS.min(allowed / 4), metrics)
    }

    fn with_room(seats: usize, max_strangers: usize, metrics: &Metrics) -> Arc<Self> {
        Arc::new(Self {
            seats: Arc::new(Semaphore::new(seats.min(Semaphore::MAX_PERMITS))),
            admin_seats: Arc::new(Semaphore::new(ADMIN_SEATS)),
            max_strangers,
            strangers: Mutex::default(),
            open: metrics.connections.clone(),
            evictions: metrics.evicted_connections.clone(),
        })
    }

    pub fn admit(self: &Arc<Self>) -> Ticket {
        let mut strangers = self.strangers.lock();
        if strangers.by_arrival.len() >= self.max_strangers
            && let Some((_, oldest)) = strangers.by_arrival.pop_first()
        {
            oldest.cancel();
            self.evictions.inc();
        }
        strangers.arrivals += 1;
        let (arrival, evicted) = (strangers.arrivals, CancellationToken::new());
        strangers.by_arrival.insert(arrival, evicted.clone());
        self.open.inc();
        let (connections, expiry) = (Arc::clone(self), Instant::now() + STRANGER_LIFE);
        Ticket { evicted, connections, arrival, expiry, seat: OnceLock::new() }
    }
}

impl Ticket {
    pub fn take_seat(&self, caller: Caller) -> Result<(), Status> {
        if self.seat.get().is_none() {
            let take = |seats: &Arc<Semaphore>| Arc::clone(seats).try_acquire_owned().ok();
            let own = (caller == Caller::Admin).then(|| take(&self.connections.admin_seats));
            let seat = own.flatten().or_else(|| take(&self.connections.seats));
            let seat = seat
                .ok_or_else(|| Status::resource_exhausted("the daemon has too many connections"))?;
            let _ = self.seat.set(seat);
            self.connections.strangers.lock().by_arrival.remove(&self.arrival);
        }
        Ok(())
    }

    /// Returns when a stranger's time is up, and never for a connection with a seat.
    pub async fn expired(&self) {
        sleep_until(self.expiry).await;
        if self.seat.get().is_some() {
            std::future::pending().await
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.connections.strangers.lock().by_arrival.remove(&self.arrival);
        self.connections.open.dec();
    }
}

/// Returns the limit. The usual soft one, 1,024, is only for the sake of `select`.
fn raise_descriptor_limit(wanted: usize) -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.unwrap_or(u64::MAX);
    let raised = (wanted as u64).min(maximum.unwrap_or(u64::MAX)).max(current);
    let result = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum });
    usize::try_from(result.map_or(current, |()| raised)).unwrap_or(usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strangers_displace_only_each_other_and_a_seat_comes_free_with_its_connection() {
        let connections = Connections::with_room(1, 2, &Metrics::default());
        let seated = connections.admit();
        assert!(
            seated.take_seat(Caller::Client).is_ok() && seated.take_seat(Caller::Client).is_ok()
        );
        let strangers = [(); 3].map(|()| connections.admit());
        assert_eq!(strangers.each_ref().map(|it| it.evicted.is_cancelled()), [true, false, false]);
        assert!(!seated.evicted.is_cancelled() && strangers[2].take_seat(Caller::Client).is_err());
        let admin = connections.admit();
        assert!(admin.take_seat(Caller::Admin).is_ok());
        drop(seated);
        assert!(strangers[2].take_seat(Caller::Client).is_ok());
    }
}
