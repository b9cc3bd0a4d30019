//! The daemon-wide limit on compilers, and the sharing of one compile between requests.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, WeakShared};
use parking_lot::Mutex;
use phid_cache::Key;
use tokio::sync::Semaphore;

use super::Refusal;
use super::stored::Verdict;

/// The outer error is bad luck, such as a signal, and says nothing about the shard.
pub(super) type Attempt = Result<Verdict, Refusal>;

pub struct Jobs {
    limit: usize,
    /// Handed out in order of arrival. A compiler needs nothing else, so none waits for ever.
    turns: Arc<Semaphore>,
    /// The requests own the compiles, so one ends when the last request for it is dropped.
    under_way: Mutex<HashMap<Key, WeakShared<BoxFuture<'static, Attempt>>>>,
}

impl Jobs {
    /// A `limit` of 0 means one for each core.
    pub fn new(limit: usize) -> Self {
        let limit = NonZero::new(limit).or(thread::available_parallelism().ok());
        let limit = limit.map_or(1, NonZero::get).min(Semaphore::MAX_PERMITS);
        Self { limit, turns: Arc::new(Semaphore::new(limit)), under_way: Mutex::default() }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub fn running(&self) -> usize {
        self.limit - self.turns.available_permits()
    }

    /// Runs `work` in its turn, or waits for the work that is under way for the same key.
    pub(super) async fn run(
        &self,
        key: Key,
        work: impl Future<Output = Attempt> + Send + 'static,
    ) -> Attempt {
        let shared = {
            let mut under_way = self.under_way.lock();
            under_way.retain(|_, compile| compile.upgrade().is_some());
            under_way.get(&key).and_then(WeakShared::upgrade).unwrap_or_else(|| {
                let turns = Arc::clone(&self.turns);
                let in_turn = async move {
                    let _turn = turns.acquire().await;
                    work.await
                };
                let shared = in_turn.boxed().shared();
                under_way.extend(shared.downgrade().map(|weak| (key, weak)));
                shared
            })
        };
        shared.await
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::sync::oneshot;

    use super::*;

    fn answer(reason: &'static str) -> Attempt {
        Err(Refusal::new(reason, ""))
    }

    #[tokio::test]
    async fn a_shared_compile_outlives_the_request_that_started_it() {
        let jobs = Jobs::new(2);
        let (finish, finished) = oneshot::channel();
        let mut first = jobs.run(Key([1; 32]), finished.map(Result::unwrap)).boxed();
        let mut second = jobs.run(Key([1; 32]), async { answer("second") }).boxed();
        assert!((&mut first).now_or_never().is_none() && (&mut second).now_or_never().is_none());
        drop(first);
        assert!(finish.send(answer("first")).is_ok());
        assert_eq!(second.await.err().unwrap().reason, "first");
    }

    #[tokio::test]
    async fn a_compile_waits_for_a_turn_which_a_dropped_one_gives_back() {
        let jobs = Jobs::new(1);
        let mut hung = jobs.run(Key([1; 32]), pending()).boxed();
        let mut next = jobs.run(Key([2; 32]), async { answer("next") }).boxed();
        assert!((&mut hung).now_or_never().is_none() && (&mut next).now_or_never().is_none());
        drop(hung);
        assert_eq!(next.await.err().unwrap().reason, "next");
        let again = jobs.run(Key([1; 32]), async { answer("again") });
        assert_eq!(again.await.err().unwrap().reason, "again");
    }
}
