//! Derives the engine's and the launcher's identities from their source, so that no stored result
//! outlives the code that made it.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// All that decides what is stored under a function's key: other crates, and folders of this one.
const ENGINE: [&str; 3] = ["PHID_IR", "PHID_PASSES", "src/engine"];
/// What else does, under a whole compile's.
const LAUNCHER: [&str; 3] = ["PHID_SHARD", "src/backend", "src/launcher"];

fn main() -> io::Result<()> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let mut hasher = blake3::Hasher::new();
    for (name, folders) in [("engine-identity", ENGINE), ("launcher-identity", LAUNCHER)] {
        for part in folders {
            let folder = match part.starts_with("src/") {
                true => part.to_owned(),
                false => env::var(format!("DEP_{part}_SOURCE")).expect("its build.rs sets it"),
            };
            println!("cargo::rerun-if-changed={folder}");
            hash_tree(Path::new(&folder), &mut hasher)?;
        }
        fs::write(out_dir.join(name), hasher.finalize().as_bytes())?;
    }
    Ok(())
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
