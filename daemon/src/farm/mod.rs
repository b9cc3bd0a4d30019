//! A client of the Remote Execution API, through which machines share results and compiles.
//!
//! ```text
//! connection   TLS, headers, deadlines, and whether the farm is worth waiting for
//! blobs        the content-addressed store
//! catalogue    one action-cache entry for each module, which says which blob holds which entry
//! sharing      fetching and publishing cache entries
//! execution    compiling a shard on a worker, with the toolchain as input
//! ```
//!
//! Nothing here can fail a request. Whatever the farm does not deliver is computed locally.

mod blobs;
mod catalogue;
mod connection;
mod execution;
mod sharing;
mod toolchain;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use phid_proto::v1::{FarmSettings, FarmStatus};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

pub use self::catalogue::Topic;
use self::connection::Connection;
pub use self::sharing::{Fetch, Publication};
use self::toolchain::Toolchains;
use crate::statistics::Statistics;

/// The most bytes that may wait to be uploaded, over all farms.
const QUEUE_BYTES: usize = 512 << 20;
/// A client that changes its token for every build leaves a farm behind each time.
const REMEMBERED_FARMS: usize = 8;

/// The farms that requests have named, most recent first.
pub struct Farms {
    known: Mutex<Vec<Arc<Farm>>>,
    uploads: Arc<Uploads>,
    statistics: Arc<Statistics>,
}

struct Uploads {
    tasks: TaskTracker,
    room: Arc<Semaphore>,
    stopping: CancellationToken,
}

pub struct Farm {
    settings: FarmSettings,
    connection: Connection,
    uploads: Arc<Uploads>,
    /// A catalogue is read, extended and written, so each takes one upload at a time.
    publishing: Mutex<HashMap<Topic, Arc<tokio::sync::Mutex<()>>>>,
    upload_turns: Semaphore,
    /// Once the daemon is stopping: the first failed upload after the last good one.
    failing_since: Mutex<Option<tokio::time::Instant>>,
    remote_turns: Semaphore,
    toolchains: Toolchains,
    runtime: tokio::runtime::Handle,
}

impl Farms {
    pub fn new(statistics: Arc<Statistics>) -> Self {
        let uploads = Uploads {
            tasks: TaskTracker::new(),
            room: Arc::new(Semaphore::new(QUEUE_BYTES)),
            stopping: CancellationToken::new(),
        };
        Self { known: Mutex::default(), uploads: Arc::new(uploads), statistics }
    }

    /// Starts connecting at once, so call it before the work that leads up to a fetch.
    pub fn get(&self, settings: &FarmSettings) -> Arc<Farm> {
        let mut known = self.known.lock();
        let farm = match known.iter().position(|farm| farm.settings == *settings) {
            Some(index) => known.remove(index),
            None => Arc::new(Farm {
                settings: settings.clone(),
                connection: Connection::new(settings, Arc::clone(&self.statistics)),
                uploads: Arc::clone(&self.uploads),
                publishing: Mutex::default(),
                upload_turns: Semaphore::new(sharing::CONCURRENT_UPLOADS),
                failing_since: Mutex::default(),
                remote_turns: Semaphore::new(settings.jobs as usize),
                toolchains: Toolchains::default(),
                runtime: tokio::runtime::Handle::current(),
            }),
        };
        known.insert(0, Arc::clone(&farm));
        known.truncate(REMEMBERED_FARMS);
        farm.connection.warm_up();
        farm
    }

    pub fn status(&self) -> Vec<FarmStatus> {
        let status = |farm: &Arc<Farm>| FarmStatus {
            url: farm.settings.url.clone(),
            pending_uploads: farm.publishing.lock().len() as u32,
            problem: farm.connection.problem(),
        };
        self.known.lock().iter().map(status).collect()
    }

    pub fn pending_uploads(&self) -> usize {
        self.uploads.tasks.len()
    }

    /// Waits for the uploads. A farm that takes none gets a few seconds to come back.
    pub async fn drain(&self) {
        self.uploads.stopping.cancel();
        self.uploads.tasks.close();
        self.uploads.tasks.wait().await;
    }
}

impl Farm {
    pub fn is_writable(&self) -> bool {
        !self.settings.read_only
    }

    pub fn has_yet_to_answer(&self) -> bool {
        self.connection.has_yet_to_answer()
    }

    pub fn executes(&self) -> bool {
        self.is_writable() && self.settings.jobs > 0
    }

    /// Makes [`Farms::drain`] wait for an upload that is still being prepared.
    pub fn expect_upload(&self) -> TaskTrackerToken {
        self.uploads.tasks.token()
    }

    fn wait(&self) -> Duration {
        Duration::from_millis(self.settings.wait_milliseconds)
    }
}

/// Why an exchange with the farm came to nothing. It never holds the server's own words, which
/// may repeat a credential.
#[derive(Clone, Debug, thiserror::Error)]
enum Error {
    #[error("cannot reach it: {0}")]
    Unreachable(String),
    /// It may do better soon.
    #[error("it was too busy for {0}")]
    Busy(&'static str),
    #[error("it answered {call} with {code:?}")]
    Refused { call: &'static str, code: tonic::Code },
    #[error("{0}")]
    Unusable(String),
}

type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn unusable(cause: impl ToString) -> Self {
        Self::Unusable(cause.to_string())
    }

    fn is(&self, wanted: tonic::Code) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }
}

/// Keeps hashing and compression off the one thread that serves all connections.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::unusable)
}
