//! Opens the frozen cache of every format, and expects all of its entries.

use std::path::{Path, PathBuf};
use std::{env, fs};

use phid_cache::{Cache, Key, Layer, Limits, MIN_DISK_BYTES, Origin};
use phid_migrations::CURRENT;
use walkdir::WalkDir;

/// Asks for the entries that every frozen cache holds: plain, compressed, and in a file.
fn expect_entries(dir: &Path, expected: Origin) {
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
    let limits = Limits { memory_bytes: 1 << 20, disk_bytes: MIN_DISK_BYTES };
    let cache = Cache::open(dir, limits).unwrap();
    let session = cache.session();
    for layer in [Layer::Dominators, Layer::UnsafeSets, Layer::Results] {
        for (n, value) in (0..).zip(&values) {
            let value = [value, layer.name().as_bytes()].concat();
            let found = session.get_or_compute(layer, Key([n; 32]), || Ok::<_, ()>(value.clone()));
            assert!(found == Ok((value.into(), expected)), "{layer:?} {n}");
        }
    }
}

fn frozen(format: usize) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("frozen/v{format}"))
}

#[test]
fn every_frozen_cache_opens_with_all_its_entries() {
    if env::var_os("PHID_FREEZE").is_some() && !frozen(CURRENT).exists() {
        expect_entries(&frozen(CURRENT), Origin::Computed);
    }
    for format in 1..=CURRENT {
        let copy = tempfile::tempdir().unwrap();
        for entry in WalkDir::new(frozen(format)).min_depth(1) {
            let from = entry.unwrap().into_path();
            let to = copy.path().join(from.strip_prefix(frozen(format)).unwrap());
            if from.is_dir() {
                fs::create_dir(to).unwrap();
            } else {
                fs::copy(from, to).unwrap();
            }
        }
        assert_eq!(phid_migrations::check(copy.path()).unwrap(), format);
        expect_entries(copy.path(), Origin::Cached);
        assert_eq!(phid_migrations::check(copy.path()).unwrap(), CURRENT);
    }
}
