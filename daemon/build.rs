//! Derives the engine's identity from its source, so that no stored result outlives the code
//! that made it.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// All that decides what is stored under a key.
const SOURCES: [&str; 3] = ["../ir/src", "../passes/src", "src/engine"];

fn main() -> io::Result<()> {
    let mut hasher = blake3::Hasher::new();
    for folder in SOURCES {
        println!("cargo::rerun-if-changed={folder}");
        hash_tree(Path::new(folder), &mut hasher)?;
    }
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out_dir.join("engine-identity"), hasher.finalize().as_bytes())
}

fn hash_tree(path: &Path, hasher: &mut blake3::Hasher) -> io::Result<()> {
    if path.is_file() {
        hasher.update(blake3::hash(&fs::read(path)?).as_bytes());
        return Ok(());
    }
    let mut entries: Vec<PathBuf> =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash_tree(entry, hasher))
}
