//! Opens the frozen cache of every format, and expects all of its entries.

use std::path::{Path, PathBuf};
use std::{env, fs};

use phid_cache::{Cache, Key, Layer, Limits, MIN_DISK_BYTES, Origin};
use phid_migrations::CURRENT;
use tempfile::TempDir;
use walkdir::WalkDir;

/// Each one's folder, its format and its layers. A new layer is only a new first byte of keys, so
/// it needs no new format, but it does need a row.
const FROZEN: &[(&str, usize, &[Layer])] = {
    use Layer::*;
    &[
        ("v1", 1, &[Dominators, UnsafeSets, Results]),
        ("v1-launcher", 1, &[Dominators, UnsafeSets, Results, Shards, Compiles, Notes]),
    ]
};
const LIMITS: Limits = Limits { memory_bytes: 1 << 20, disk_bytes: MIN_DISK_BYTES };

/// Asks for the entries that every frozen cache holds: plain, compressed, and in a file.
fn expect_entries(dir: &Path, layers: &[Layer], expected: Origin) {
    let mut state = 1u32;
    let noise = std::iter::repeat_with(|| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 24) as u8
    });
    let values = [
        Vec::new(),
        b"unchanged".to_vec(),
        b"  br label %next\n".repeat(200),
        noise.take(17_000).collect(),
    ];
    let cache = Cache::open(dir, LIMITS).unwrap();
    let session = cache.session();
    for &layer in layers {
        for (n, value) in (0..).zip(&values) {
            let value = [value, layer.name().as_bytes()].concat();
            let found = session.get_or_compute(layer, Key([n; 32]), || Ok::<_, ()>(value.clone()));
            assert!(found == Ok((value.into(), expected)), "{layer:?} {n}");
        }
    }
}

fn frozen(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("frozen").join(name)
}

fn files(dir: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = WalkDir::new(dir).sort_by_file_name().into_iter().map(|it| it.unwrap().into_path());
    let read = |path: PathBuf| (path.strip_prefix(dir).unwrap().into(), fs::read(&path).unwrap());
    paths.filter(|path| path.is_file()).map(read).collect()
}

fn thaw(name: &str) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for (path, contents) in files(&frozen(name)) {
        let path = copy.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    copy
}

#[test]
fn every_frozen_cache_opens_with_all_its_entries() {
    assert!((1..=CURRENT).all(|format| FROZEN.iter().any(|row| row.1 == format)));
    assert_eq!(FROZEN.last().unwrap().2, Layer::ALL);
    for &(name, format, layers) in FROZEN {
        if env::var_os("PHID_FREEZE").is_some() && !frozen(name).exists() {
            expect_entries(&frozen(name), layers, Origin::Computed);
        }
        let copy = thaw(name);
        assert_eq!(phid_migrations::check(copy.path()).unwrap(), format);
        expect_entries(copy.path(), layers, Origin::Cached);
        assert_eq!(phid_migrations::check(copy.path()).unwrap(), CURRENT);
    }
}

#[test]
fn an_old_cache_takes_new_layers_and_keeps_its_entries() {
    let (name, _, old) = FROZEN[0];
    let copy = thaw(name);
    expect_entries(copy.path(), &Layer::ALL[old.len()..], Origin::Computed);
    expect_entries(copy.path(), &Layer::ALL, Origin::Cached);
}

#[test]
fn a_newer_cache_keeps_every_byte() {
    let copy = thaw(FROZEN[0].0);
    fs::write(copy.path().join("FORMAT"), format!("{}\n", CURRENT + 1)).unwrap();
    let before = files(copy.path());
    assert!(Cache::open(copy.path(), LIMITS).is_err());
    assert!(files(copy.path()) == before);
}
