use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use phid_cache::{Cache, Counts, Key, Layer, Limits, MIN_DISK_BYTES, OpenError, Origin, Session};
use tempfile::tempdir;
use walkdir::WalkDir;

const LIMITS: Limits = Limits { memory_bytes: 4 << 20, disk_bytes: MIN_DISK_BYTES };

fn key(n: u32) -> Key {
    Key(*blake3::hash(&n.to_le_bytes()).as_bytes())
}

/// Incompressible, so that sizes on disk are predictable.
fn value(n: u32, len: usize) -> Vec<u8> {
    let mut value = vec![0; len];
    let mut hasher = blake3::Hasher::new();
    hasher.update(&key(n).0).finalize_xof().fill(&mut value);
    value
}

fn fetch(session: &Session, n: u32, len: usize) -> Origin {
    let compute = || Ok::<_, Infallible>(value(n, len));
    let Ok((found, origin)) = session.get_or_compute(Layer::Results, key(n), compute);
    assert!(found == value(n, len), "wrong value for entry {n}");
    origin
}

/// Fetches the entries in a session of their own, and counts the hits.
fn hits(cache: &Cache, entries: impl Iterator<Item = u32>, len: usize) -> usize {
    let session = cache.session();
    let cached = entries.filter(|&n| fetch(&session, n, len) == Origin::Cached);
    cached.count()
}

fn open(dir: &Path) -> Cache {
    Cache::open(dir, LIMITS).unwrap()
}

fn files(dir: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(dir).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|file| file.into_path()).collect()
}

fn size(dir: &Path) -> u64 {
    let sizes = files(dir).into_iter().filter_map(|f| f.metadata().ok());
    sizes.map(|file| file.len()).sum()
}

#[test]
fn a_session_does_not_hit_its_own_entries() {
    let cache = Cache::in_memory(1 << 20);
    let (first, second) = (cache.session(), cache.session());
    assert_eq!(fetch(&first, 1, 8), Origin::Computed);
    assert_eq!(fetch(&first, 1, 8), Origin::Computed);
    assert_eq!(fetch(&second, 1, 8), Origin::Cached);
    assert_eq!(first.counts(Layer::Results), Counts { hits: 0, misses: 1 });
    assert_eq!(second.counts(Layer::Results), Counts { hits: 1, misses: 0 });
}

#[test]
fn layers_nest_are_separate_and_can_be_switched_off() {
    let cache = Cache::in_memory(1 << 20);
    let nested = |session: &Session| {
        session.get_or_compute(Layer::Results, key(1), || {
            let inner = session.get_or_compute(Layer::Dominators, key(1), || Ok::<_, ()>(vec![1]));
            Ok::<_, ()>([&inner?.0[..], &[2]].concat())
        })
    };
    assert_eq!(nested(&cache.session()).unwrap().0[..], [1, 2]);

    let partial = cache.session_with(&[Layer::Dominators]);
    assert_eq!(nested(&partial).unwrap().1, Origin::Computed);
    assert_eq!(partial.counts(Layer::Results), Counts::default());
    assert_eq!(partial.counts(Layer::Dominators).hits, 1);
}

#[test]
fn concurrent_callers_share_one_computation() {
    let cache = Cache::in_memory(1 << 20);
    let computations = AtomicU32::new(0);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let session = cache.session();
                for n in 0..200 {
                    let found = session.get_or_compute(Layer::Results, key(n), || {
                        computations.fetch_add(1, Relaxed);
                        thread::sleep(Duration::from_micros(100));
                        Ok::<_, ()>(value(n, 8))
                    });
                    assert_eq!(found.unwrap().0, value(n, 8));
                }
            });
        }
    });
    assert_eq!(computations.into_inner(), 200);
}

#[test]
fn a_failed_computation_wakes_its_waiter_and_stores_nothing() {
    for panics in [false, true] {
        let cache = Cache::in_memory(1 << 20);
        let claimed = Barrier::new(2);
        thread::scope(|scope| {
            let failing = scope.spawn(|| {
                cache.session().get_or_compute(Layer::Results, key(1), || {
                    claimed.wait();
                    thread::sleep(Duration::from_millis(50));
                    assert!(!panics, "as the test asks");
                    Err(())
                })
            });
            claimed.wait();
            assert_eq!(fetch(&cache.session(), 1, 8), Origin::Computed);
            assert_eq!(failing.join().ok(), (!panics).then_some(Err(())));
        });
    }
}

#[test]
fn memory_is_bounded_and_keeps_what_is_used() {
    let cache = Cache::in_memory(1 << 20);
    hits(&cache, 0..10, 1000);
    for round in 1..100 {
        hits(&cache, round * 100..(round + 1) * 100, 1000);
        assert_eq!(hits(&cache, 0..10, 1000), 10);
        assert!(cache.usage().memory_bytes <= 1 << 20);
    }
}

#[test]
fn entries_of_every_size_survive_a_restart_until_cleared() {
    let dir = tempdir().unwrap();
    let all = |cache: &Cache| -> usize {
        let sizes = (0..).zip([0, 1, 200, 20_000, 900_000]);
        sizes.map(|(n, len)| hits(cache, n..=n, len)).sum()
    };
    assert_eq!(all(&open(dir.path())), 0);
    let cache = open(dir.path());
    assert_eq!(all(&cache), 5);

    cache.clear().unwrap();
    assert!(size(dir.path()) < 100);
    assert_eq!(all(&cache), 0);
    drop(cache);
    assert_eq!(all(&open(dir.path())), 5);
}

#[test]
fn the_cap_holds_on_disk_and_used_entries_survive() {
    for (len, per_round, rounds) in [(60, 2000, 60), (8000, 60, 130), (100_000, 10, 160)] {
        let dir = tempdir().unwrap();
        let cache = open(dir.path());
        for round in 1..=rounds {
            hits(&cache, 0..5, len);
            hits(&cache, round * per_round..(round + 1) * per_round, len);
            cache.flush();
            assert!(size(dir.path()) <= MIN_DISK_BYTES, "{len}-byte values");
        }
        assert!(size(dir.path()) > MIN_DISK_BYTES / 2);
        drop(cache);

        let cache = open(dir.path());
        assert_eq!(hits(&cache, 0..5, len), 5);
        assert_eq!(hits(&cache, per_round..per_round + 5, len), 0);
    }
}

#[test]
fn a_lowered_cap_takes_effect_at_once() {
    let dir = tempdir().unwrap();
    let disk_bytes = 256 << 20;
    let roomy = Limits { disk_bytes, ..LIMITS };
    hits(&Cache::open(dir.path(), roomy).unwrap(), 0..40, 1 << 20);
    assert!(size(dir.path()) > MIN_DISK_BYTES);
    let _cache = open(dir.path());
    assert!(size(dir.path()) <= MIN_DISK_BYTES);
}

#[test]
fn compaction_shrinks_the_database_and_loses_nothing() {
    let dir = tempdir().unwrap();
    // Each opening leaves a part-used segment behind.
    for round in 0..6 {
        hits(&open(dir.path()), round * 100..(round + 1) * 100, 50);
    }
    let before = size(dir.path());
    open(dir.path()).compact().unwrap();
    assert!(size(dir.path()) < before);
    assert_eq!(hits(&open(dir.path()), 0..600, 50), 600);
}

#[test]
fn damaged_values_are_misses_and_verify_counts_them() {
    let dir = tempdir().unwrap();
    hits(&open(dir.path()), 0..3, 50_000);
    let blobs = files(&dir.path().join("generations/000001/blobs"));
    fs::write(&blobs[0], value(9, 50_005)).unwrap();
    fs::remove_file(&blobs[1]).unwrap();
    assert_eq!(hits(&open(dir.path()), 0..3, 50_000), 1);

    fs::write(&blobs[2], "").unwrap();
    let cache = open(dir.path());
    let verified = cache.verify();
    assert_eq!((verified.sound_entries, verified.damaged_entries), (2, 1));
    assert_eq!(cache.verify().damaged_entries, 0);
}

#[test]
fn damage_to_any_file_costs_only_misses_and_heals() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(bytes.len() / 3),
        |bytes| bytes.iter_mut().step_by(97).for_each(|byte| *byte ^= 0x55),
        |bytes| bytes.clear(),
    ];
    for damage in damages {
        for victim in 0.. {
            let dir = tempdir().unwrap();
            hits(&open(dir.path()), 0..100, 60);
            // The second opening writes a snapshot.
            hits(&open(dir.path()), 0..200, 60);
            let Some(file) = files(dir.path()).into_iter().nth(victim) else {
                break;
            };
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes);
            fs::write(&file, bytes).unwrap();

            hits(&open(dir.path()), 0..200, 60);
            // Damage that shows only on writing, or part-way, takes a second run to make good.
            hits(&open(dir.path()), 0..200, 60);
            assert_eq!(hits(&open(dir.path()), 0..200, 60), 200, "{file:?}");
        }
    }
}

#[test]
fn an_unopenable_database_is_set_aside() {
    let dir = tempdir().unwrap();
    hits(&open(dir.path()), 0..10, 60);
    let db = dir.path().join("generations/000001/sled/db");
    fs::remove_file(&db).unwrap();
    fs::create_dir(&db).unwrap();

    assert_eq!(hits(&open(dir.path()), 0..10, 60), 0);
    assert!(dir.path().join("damaged/sled/db").is_dir());
    assert_eq!(hits(&open(dir.path()), 0..10, 60), 10);
}

#[test]
fn a_cache_in_use_or_from_a_newer_release_is_left_alone() {
    let dir = tempdir().unwrap();
    let _cache = open(dir.path());
    let second = Cache::open(dir.path(), LIMITS);
    assert!(matches!(second, Err(OpenError::Locked)));

    let dir = tempdir().unwrap();
    fs::write(dir.path().join("FORMAT"), "999\n").unwrap();
    let error = Cache::open(dir.path(), LIMITS).err().unwrap();
    assert!(error.to_string().contains("newer release"));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[test]
fn a_deleted_cache_is_not_brought_back() {
    let parent = tempdir().unwrap();
    let dir = parent.path().join("cache");
    let cache = open(&dir);
    fs::remove_dir_all(&dir).unwrap();
    hits(&cache, 0..10, 60);
    assert_eq!(hits(&cache, 0..10, 60), 10);
    assert!(cache.is_displaced());
    drop(cache);
    assert!(!dir.exists());
}

#[test]
fn put_replaces_a_value_in_memory_and_on_disk() {
    let dir = tempdir().unwrap();
    let get = |cache: &Cache| cache.session().get(Layer::Compiles, key(1));
    assert_eq!(get(&open(dir.path())), None);
    // Through values that have a file of their own, and values that have none.
    for (n, len) in [(1, 10), (2, 40_000), (3, 30_000), (4, 20)] {
        let cache = open(dir.path());
        cache.session().put(Layer::Compiles, key(1), value(0, 50));
        cache.session().put(Layer::Compiles, key(1), value(n, len));
        assert!(get(&cache).unwrap() == value(n, len));
        assert!(cache.usage().memory_bytes < len as u64 + 500);
        drop(cache);
        assert!(get(&open(dir.path())).unwrap() == value(n, len));
    }
    assert_eq!(open(dir.path()).verify().damaged_entries, 0);
}

#[test]
fn a_noted_size_is_believed_only_while_the_files_are_the_same() {
    let dir = tempdir().unwrap();
    let generation = dir.path().join("generations/000001");
    let bytes = || open(dir.path()).usage().disk_bytes;
    hits(&open(dir.path()), 0..10, 100_000);
    let noted = bytes();
    fs::remove_file(generation.join("blobs-size")).unwrap();
    assert_eq!(bytes(), noted);

    // Growing a file leaves its folder as it was, which shows that they are not measured.
    let blobs = files(&generation.join("blobs"));
    fs::write(&blobs[0], value(0, 600_000)).unwrap();
    assert_eq!(bytes(), noted);
    // File times move in steps of up to 10 ms.
    thread::sleep(Duration::from_millis(20));
    fs::remove_file(&blobs[1]).unwrap();
    assert!((noted + 390_000..noted + 410_000).contains(&bytes()));
}

#[test]
fn a_full_generation_and_the_last_one_leave_no_long_log_to_replay() {
    let dir = tempdir().unwrap();
    let limits = Limits { disk_bytes: 128 << 20, ..LIMITS };
    let cache = Cache::open(dir.path(), limits).unwrap();
    let generation = |number| dir.path().join(format!("generations/{number:06}/sled"));
    let snapshots = |number| {
        let is_snapshot = |file: &PathBuf| file.to_string_lossy().contains("/snap.");
        files(&generation(number)).into_iter().filter(is_snapshot).count()
    };
    let mut stored = 0;
    let mut store = |count| {
        hits(&cache, stored..stored + count, 8);
        cache.flush();
        stored += count;
    };
    while !generation(2).exists() {
        store(5000);
    }
    store(10_000);
    assert_eq!((snapshots(1), snapshots(2)), (1, 0));
    cache.flush_for_exit();
    assert_eq!(snapshots(2), 1);
    drop(cache);
    assert_eq!(hits(&Cache::open(dir.path(), limits).unwrap(), 0..stored, 8), stored as usize);
}
