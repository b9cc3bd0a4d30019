//! Format 1: a `generations` folder of numbered sled databases.

use std::path::Path;
use std::{fs, io};

pub fn apply(dir: &Path) -> io::Result<()> {
    let generations = dir.join("generations");
    // Whatever is here has lost its marker, so its format is unknown.
    if generations.exists() {
        fs::remove_dir_all(&generations)?;
    }
    fs::create_dir(generations)
}
