//! Ordered upgrades of the cache's stored format.
//!
//! A cache folder names its format in a `FORMAT` file. [`upgrade`] runs the steps from that
//! format to [`CURRENT`] and records each only once it has finished, so a step that is
//! interrupted runs again and must be written to allow that.
//!
//! To change the format, add a file and a row of `STEPS`, then freeze a cache of the new format
//! with `PHID_FREEZE=1 cargo test -p phid-migrations`.

mod v1_generations;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// Step `n` turns format `n` into format `n + 1`. Format 0 is a folder with no cache in it.
const STEPS: &[fn(&Path) -> io::Result<()>] = &[v1_generations::apply];

/// The format that this release reads and writes.
pub const CURRENT: usize = STEPS.len();

const MARKER: &str = "FORMAT";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has format {0}, from a newer release of phid; this one knows format {CURRENT}")]
    Newer(usize),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Returns the format of the cache in `dir` if this release can use it. Writes nothing.
pub fn check(dir: &Path) -> Result<usize, Error> {
    let marker = match fs::read(dir.join(MARKER)) {
        Ok(marker) => marker,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(0),
        Err(error) => return Err(error.into()),
    };
    // Nothing can be assumed of a cache whose marker is damaged, so it starts again.
    match String::from_utf8_lossy(&marker).trim().parse().unwrap_or(0) {
        format if format > CURRENT => Err(Error::Newer(format)),
        format => Ok(format),
    }
}

/// Brings the cache in `dir`, which the caller has locked, to the current format.
pub fn upgrade(dir: &Path) -> Result<(), Error> {
    for (from, step) in STEPS.iter().enumerate().skip(check(dir)?) {
        step(dir)?;
        let draft = dir.join(MARKER).with_extension("new");
        let mut file = File::create(&draft)?;
        writeln!(file, "{}", from + 1)?;
        file.sync_data()?;
        fs::rename(draft, dir.join(MARKER))?;
    }
    Ok(())
}
