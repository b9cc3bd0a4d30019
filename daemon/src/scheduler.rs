//! Admission under a memory budget, and the threads that requests run on.

use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tonic::Status;

/// A request's memory as a multiple of its module: the input, the output, and parsed functions.
const FOOTPRINT: u64 = 3;
/// The budget is counted in these, because a semaphore hands out at most 2^32 permits at once.
const UNIT: u64 = 1 << 20;
/// A worker that waits inside one request may take up another, on the same stack.
const STACK_BYTES: usize = 16 << 20;

pub struct Scheduler {
    threads: usize,
    shared: Arc<ThreadPool>,
    /// Idle pools for requests that ask for fewer threads. Each such request has one to itself.
    narrow: Mutex<Vec<Arc<ThreadPool>>>,
    /// More requests than this would only lengthen each other.
    turns: Semaphore,
    memory: Arc<Semaphore>,
    memory_units: u32,
    /// Local requests need no place: a build's own `-j` bounds them, and they must not fail.
    network_places: Arc<Semaphore>,
    network_limit: usize,
    /// Each request that waits holds a clone.
    waiting: Arc<()>,
}

/// A place in the queue of network requests, held until dropped.
pub type Place = OwnedSemaphorePermit;

/// A share of the memory budget, held until dropped.
pub struct Reservation(OwnedSemaphorePermit);

/// A call's future is dropped when its client goes away, and this then stops its work in the pool.
#[derive(Default)]
pub struct CancelOnDrop(pub Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Scheduler {
    pub fn new(memory_bytes: u64, network_limit: usize) -> Result<Self, ThreadPoolBuildError> {
        let threads = thread::available_parallelism().map_or(1, NonZero::get);
        let memory_units = (memory_bytes / UNIT).clamp(1, u32::MAX.into()) as u32;
        let network_limit = network_limit.min(Semaphore::MAX_PERMITS);
        Ok(Self {
            threads,
            shared: new_pool(threads)?,
            narrow: Mutex::default(),
            turns: Semaphore::new(2 * threads),
            memory: Arc::new(Semaphore::new(memory_units as usize)),
            memory_units,
            network_places: Arc::new(Semaphore::new(network_limit)),
            network_limit,
            waiting: Arc::default(),
        })
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    pub fn waiting(&self) -> usize {
        Arc::strong_count(&self.waiting) - 1
    }

    /// The places that are taken, and all.
    pub fn network_queue(&self) -> (u64, u64) {
        let taken = self.network_limit - self.network_places.available_permits();
        (taken as u64, self.network_limit as u64)
    }

    /// The bytes that are reserved, and the budget.
    pub fn memory(&self) -> (u64, u64) {
        let all = u64::from(self.memory_units);
        ((all - self.memory.available_permits() as u64) * UNIT, all * UNIT)
    }

    pub fn queue_network_request(&self) -> Result<Place, Status> {
        let place = Arc::clone(&self.network_places).try_acquire_owned();
        place.map_err(|_| Status::resource_exhausted("the daemon's queue is full"))
    }

    pub fn fits_budget(&self, module_bytes: u64) -> bool {
        module_bytes * FOOTPRINT <= self.memory().1
    }

    /// Waits, in order of arrival, for room for a module. One that exceeds the budget runs alone.
    pub async fn reserve(&self, module_bytes: u64) -> Reservation {
        let _waiting = Arc::clone(&self.waiting);
        let permit = Arc::clone(&self.memory).acquire_many_owned(self.units(module_bytes));
        Reservation(permit.await.expect("the semaphore is never closed"))
    }

    /// Grows a reservation. It does not wait, because two that waited could block each other.
    pub fn extend(&self, reservation: &mut Reservation, module_bytes: u64) -> Result<(), Status> {
        let held = reservation.0.num_permits() as u32;
        let more = self.units(module_bytes).saturating_sub(held);
        let permit = Arc::clone(&self.memory).try_acquire_many_owned(more);
        reservation.0.merge(permit.map_err(|_| {
            Status::resource_exhausted(
                "the daemon is short of memory; state `input_bytes` to wait for a turn",
            )
        })?);
        Ok(())
    }

    /// Runs `work` in a pool of at most `jobs` threads, or of all if that is 0.
    pub async fn run<T: Send + 'static>(
        &self,
        jobs: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Status> {
        let waiting = Arc::clone(&self.waiting);
        let _turn = self.turns.acquire().await;
        drop(waiting);
        let is_narrow = (1..self.threads).contains(&jobs);
        let pool = if is_narrow { self.narrow_pool(jobs)? } else { Arc::clone(&self.shared) };
        let (sender, receiver) = oneshot::channel();
        pool.spawn(move || _ = sender.send(panic::catch_unwind(AssertUnwindSafe(work))));
        let result = receiver.await.expect("a pool runs all that it is given");
        if is_narrow {
            let mut idle = self.narrow.lock();
            idle.insert(0, pool);
            idle.truncate(2 * self.threads);
        }
        result.map_err(|_| Status::internal("phid crashed; the daemon's log says where"))
    }

    fn narrow_pool(&self, threads: usize) -> Result<Arc<ThreadPool>, Status> {
        let mut idle = self.narrow.lock();
        match idle.iter().position(|p| p.current_num_threads() == threads) {
            Some(index) => Ok(idle.remove(index)),
            None => new_pool(threads).map_err(|e| Status::resource_exhausted(e.to_string())),
        }
    }

    fn units(&self, module_bytes: u64) -> u32 {
        (module_bytes * FOOTPRINT / UNIT + 1).min(self.memory_units.into()) as u32
    }
}

fn new_pool(threads: usize) -> Result<Arc<ThreadPool>, ThreadPoolBuildError> {
    let builder = ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES)
        // The panic has been logged. Without a handler, one in a task that nobody awaits aborts.
        .panic_handler(drop)
        .thread_name(|n| format!("worker-{n}"));
    builder.build().map(Arc::new)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn requests_wait_for_memory_and_an_outsize_one_runs_alone() {
        let scheduler = Scheduler::new(100 << 20, 1).unwrap();
        let mut first = scheduler.reserve(20 << 20).await;
        assert!(scheduler.reserve(20 << 20).now_or_never().is_none());
        let small = scheduler.reserve(1 << 20).await;
        assert!(scheduler.extend(&mut first, 1 << 30).is_err());
        drop(small);
        assert!(scheduler.extend(&mut first, 1 << 30).is_ok());
        assert!(scheduler.reserve(0).now_or_never().is_none());
    }

    #[tokio::test]
    async fn jobs_limits_the_threads_and_a_panic_fails_only_its_request() {
        let scheduler = Scheduler::new(UNIT, 1).unwrap();
        let crash = scheduler.run(1, || panic!("on purpose")).await;
        assert_eq!(crash.unwrap_err().code(), tonic::Code::Internal);
        for (jobs, threads) in [(1, 1), (0, scheduler.threads), (9999, scheduler.threads)] {
            let seen = scheduler.run(jobs, rayon::current_num_threads).await;
            assert_eq!(seen.unwrap(), threads);
        }
    }
}
