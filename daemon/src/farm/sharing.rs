//! Fetches the cache entries that other machines have published, and publishes ours.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use phid_cache::{Key, Layer};
use prost::Message;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tracing::warn;

use super::blobs::group;
use super::catalogue::{self, Catalogue, Listing, Topic, tag};
use super::{Error, Farm, Result, compute};

pub const CONCURRENT_UPLOADS: usize = 8;
/// Before compression. A fetch takes whole packs, so this is what one wanted entry can cost.
const PACK_BYTES: usize = 512 << 10;
/// How many packs of other versions of a module a catalogue keeps, and in how many of its bytes.
const OLD_PACKS: usize = 1024;
const OLD_BYTES: usize = 256 << 10;
/// How long an upload waits for a farm that cannot be reached, as during a restart.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(120);

/// How long a stopping daemon goes on trying while no upload succeeds.
const STOP_PATIENCE: Duration = Duration::from_secs(5);
/// An upload that failed is tried again after the first, and then twice as late each time.
const RETRIES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(30)];

pub trait Chooser: FnOnce(&[Bytes]) -> HashSet<Key> + Send + 'static {}
impl<F: FnOnce(&[Bytes]) -> HashSet<Key> + Send + 'static> Chooser for F {}

pub type Entries = Arc<HashMap<Key, Bytes>>;

/// All of a module's entries.
pub struct Publication {
    pub topic: Topic,
    pub entries: Vec<(Key, Bytes)>,
    /// These are sent even if the farm claims to have them, since it failed to deliver them.
    pub computed: HashSet<Key>,
    /// See [`Farm::fetch_by_label`]. Usually empty.
    pub label: Bytes,
}

/// A fetch that is under way. It goes on if nobody waits for it, to learn whether the farm works.
pub struct Fetch {
    /// Tells the task that its entries are still of use.
    _interest: Arc<()>,
    farm: Arc<Farm>,
    entries: Shared<BoxFuture<'static, Entries>>,
    patience: Instant,
}

impl Fetch {
    /// What the farm had, which is nothing if it failed.
    pub async fn entries(&self) -> Entries {
        self.entries.clone().await
    }

    /// Waits for the entries for as long as that is better than working without them, and tells
    /// whether they came.
    pub async fn give_time(&self) -> bool {
        let came = timeout_at(self.patience, self.entries()).await.is_ok();
        if !came {
            self.farm.connection.set_slow(true);
        }
        came
    }
}

impl Farm {
    pub fn fetch(self: &Arc<Self>, topic: Topic, layer: Layer, keys: HashSet<Key>) -> Fetch {
        let wanted = keys.len();
        self.start_fetch(topic, layer, wanted, |_: &[Bytes]| keys)
    }

    /// Fetches the entry that `choose` names, given the labels of the topic, newest first. It may
    /// wait for the disk.
    pub fn fetch_by_label(
        self: &Arc<Self>,
        topic: Topic,
        layer: Layer,
        choose: impl Chooser,
    ) -> Fetch {
        self.start_fetch(topic, layer, 1, choose)
    }

    fn start_fetch(
        self: &Arc<Self>,
        topic: Topic,
        layer: Layer,
        wanted: usize,
        choose: impl Chooser,
    ) -> Fetch {
        let (farm, began) = (Arc::clone(self), Instant::now());
        let _interest = Arc::new(());
        let interest = Arc::downgrade(&_interest);
        let task = tokio::spawn(async move {
            let entries = farm.download(&topic, choose).await;
            if entries.is_ok() {
                farm.connection.set_slow(began.elapsed() > farm.wait());
            }
            let entries = Arc::new(entries.unwrap_or_default());
            farm.connection.count(|counts| {
                let (hits, misses) = match layer {
                    Layer::Compiles => (&mut counts.compile_hits, &mut counts.compile_misses),
                    Layer::Shards => (&mut counts.shard_hits, &mut counts.shard_misses),
                    _ => (&mut counts.function_hits, &mut counts.function_misses),
                };
                let used = if interest.strong_count() > 0 { entries.len() } else { 0 };
                *hits += used as u64;
                *misses += (wanted - used) as u64;
            });
            entries
        });
        Fetch {
            _interest,
            farm: Arc::clone(self),
            entries: task.map(|entries| entries.unwrap_or_default()).boxed().shared(),
            patience: self.connection.patience(self.wait()),
        }
    }

    async fn download(&self, topic: &Topic, choose: impl Chooser) -> Result<HashMap<Key, Bytes>> {
        let catalogue = self.connection.catalogue(topic).await?;
        let labels: Vec<_> = catalogue.listings.iter().map(|it| it.label.clone()).collect();
        let keys = compute(move || choose(&labels)).await?;
        let (useful, _) = select(catalogue.listings, &mut keys.iter().map(tag).collect());
        let packs = self.connection.read(useful.into_iter().map(|it| it.pack).collect()).await?;
        compute(move || {
            let entries = packs.values().flat_map(|pack| catalogue::unpack(pack));
            // Copied, so that the cache does not hold a whole pack for one entry.
            let wanted = entries.filter(|(key, _)| keys.contains(key));
            wanted.map(|(key, value)| (key, Bytes::copy_from_slice(&value))).collect()
        })
        .await
    }

    /// Sees to it, in the background, that the farm has these entries.
    pub fn publish(self: &Arc<Self>, publication: Publication) {
        let (topic, bytes) =
            (publication.topic, publication.entries.iter().map(size).sum::<usize>());
        let room = Arc::clone(&self.uploads.room);
        let room = room.try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX));
        let (farm, turn) =
            (Arc::clone(self), Arc::clone(self.publishing.lock().entry(topic).or_default()));
        let upload = async move {
            let uploaded = match room {
                Ok(_room) => {
                    let _turn = turn.lock().await;
                    farm.upload_patiently(&publication).await
                }
                Err(_) => Err(Error::unusable("too many uploads are waiting")),
            };
            drop(turn);
            farm.publishing.lock().retain(|_, turn| Arc::strong_count(turn) > 1);
            if let Err(error) = uploaded {
                warn!(farm = farm.settings.url, "an upload to the farm is lost: {error}");
                farm.connection.count(|counts| counts.lost_uploads += 1);
            }
        };
        self.uploads.tasks.spawn_on(upload, &self.runtime);
    }

    async fn upload_patiently(&self, publication: &Publication) -> Result<()> {
        let (limit, stopping) = (Instant::now() + UPLOAD_PATIENCE, &self.uploads.stopping);
        let is_hopeless = || {
            let failing_since = *self.failing_since.lock();
            failing_since.is_some_and(|since| since.elapsed() > STOP_PATIENCE)
        };
        let mut pause = RETRIES[0];
        loop {
            let turn = self.upload_turns.acquire().await;
            if is_hopeless() {
                return Err(Error::unusable(
                    "the farm takes no uploads, and the daemon is stopping",
                ));
            }
            let began = Instant::now();
            match self.upload(publication).await {
                Err(Error::Unreachable(_) | Error::Busy(_)) if began < limit => {}
                result => {
                    *self.failing_since.lock() = None;
                    return result;
                }
            }
            drop(turn);
            if stopping.is_cancelled() {
                self.failing_since.lock().get_or_insert_with(Instant::now);
                sleep(RETRIES[0]).await;
            } else {
                let next_try = self.connection.next_try().max(Some(Instant::now() + pause));
                stopping.run_until_cancelled(sleep_until(next_try.unwrap_or(began))).await;
                pause = RETRIES[1].min(2 * pause);
            }
            if stopping.is_cancelled() {
                self.connection.end_pause();
            }
        }
    }

    async fn upload(&self, publication: &Publication) -> Result<()> {
        let Publication { topic, entries, computed, label } = publication;
        let Catalogue { mut listings } = self.connection.catalogue(topic).await?;
        if !listings.is_empty() {
            let packs = listings.iter().map(|listing| listing.pack.clone()).collect();
            let evicted = self.connection.missing(packs).await?;
            listings.retain(|listing| !evicted.contains(&listing.pack));
        }
        let kept = entries.iter().map(|(key, _)| key).filter(|key| !computed.contains(key));
        let mut unlisted: HashSet<u64> = kept.map(tag).collect();
        let (useful, others) = select(listings, &mut unlisted);
        let is_new = |key: &Key| computed.contains(key) || unlisted.contains(&tag(key));
        let new: Vec<_> = entries.iter().filter(|(key, _)| is_new(key)).cloned().collect();
        let (count, label) = (new.len() as u64, label.clone());
        let (mut listings, packs): (Vec<_>, Vec<_>) = compute(move || {
            let packs = group(new, PACK_BYTES, size).into_iter();
            packs.map(|entries| catalogue::pack(&entries, label.clone())).unzip()
        })
        .await?;

        let mut bytes = 0;
        let recent = others.into_iter().take(OLD_PACKS).take_while(|listing| {
            bytes += listing.encoded_len();
            bytes <= OLD_BYTES.max(size_of::<u64>() * entries.len())
        });
        listings.extend(useful.into_iter().chain(recent));
        self.connection.file(topic, &Catalogue { listings }, packs).await?;
        self.connection.count(|counts| counts.uploaded_entries += count);
        Ok(())
    }
}

fn size((key, value): &(Key, Bytes)) -> usize {
    key.0.len() + value.len()
}

/// Parts the packs that are the first to hold one of the `wanted` tags from the others, and
/// leaves in `wanted` those that none holds.
fn select(listings: Vec<Listing>, wanted: &mut HashSet<u64>) -> (Vec<Listing>, Vec<Listing>) {
    listings.into_iter().partition(|listing| {
        let before = wanted.len();
        listing.tags.iter().for_each(|tag| _ = wanted.remove(tag));
        wanted.len() < before
    })
}
