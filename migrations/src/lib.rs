//! Ordered upgrades of the cache's stored format.
//!
//! A cache folder names its format in a `FORMAT` file. [`upgrade`] runs the steps from that
//! format to [`CURRENT`] and records each only once it has finished, so a step that is
//! interrupted runs again and must be written to allow that. It syncs the files that it writes.
//!
//! To change the format, add a file and a row of `STEPS`, then a row of `FROZEN` in the tests, and
//! freeze a cache of the new format with `PHID_FREEZE=1 cargo test -p phid-migrations`.

mod v1_generations;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

type Step = fn(&Path) -> io::Result<()>;

/// Step `n` turns format `n` into format `n + 1`. Format 0 is a folder with no cache in it.
const STEPS: &[Step] = &[v1_generations::apply];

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
    format_of(dir, CURRENT)
}

fn format_of(dir: &Path, newest: usize) -> Result<usize, Error> {
    let marker = match fs::read(dir.join(MARKER)) {
        Ok(marker) => marker,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(0),
        Err(error) => return Err(error.into()),
    };
    // Nothing can be assumed of a cache whose marker is damaged, so it starts again.
    match String::from_utf8_lossy(&marker).trim().parse().unwrap_or(0) {
        format if format > newest => Err(Error::Newer(format)),
        format => Ok(format),
    }
}

/// Brings the cache in `dir`, which the caller has locked, to the current format.
pub fn upgrade(dir: &Path) -> Result<(), Error> {
    run(STEPS, dir)
}

fn run(steps: &[Step], dir: &Path) -> Result<(), Error> {
    for (from, step) in steps.iter().enumerate().skip(format_of(dir, steps.len())?) {
        step(dir)?;
        // Or a power cut could keep the new marker and lose what the step did to the folder.
        File::open(dir)?.sync_all()?;
        let draft = dir.join(MARKER).with_extension("new");
        let mut file = File::create(&draft)?;
        writeln!(file, "{}", from + 1)?;
        file.sync_data()?;
        fs::rename(draft, dir.join(MARKER))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Moves the entries to another folder, as a real step might, and is cut off before `b`.
    fn move_entries(dir: &Path) -> io::Result<()> {
        fs::create_dir_all(dir.join("moved"))?;
        for name in ["a", "b"] {
            if name == "b" && fs::remove_file(dir.join("interrupt")).is_ok() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            let from = dir.join("generations").join(name);
            if from.exists() {
                fs::rename(from, dir.join("moved").join(name))?;
            }
        }
        Ok(())
    }

    fn join_entries(dir: &Path) -> io::Result<()> {
        let entries = [fs::read(dir.join("moved/a"))?, fs::read(dir.join("moved/b"))?];
        fs::write(dir.join("joined"), entries.concat())
    }

    #[test]
    fn an_interrupted_step_runs_again_and_a_finished_one_does_not() {
        let folder = tempfile::tempdir().unwrap();
        let dir = folder.path();
        let steps: &[Step] = &[v1_generations::apply, move_entries, join_entries];
        run(&steps[..1], dir).unwrap();
        for (name, text) in [("generations/a", "A"), ("generations/b", "B"), ("interrupt", "")] {
            fs::write(dir.join(name), text).unwrap();
        }
        assert!(matches!(run(steps, dir), Err(Error::Io(_))));
        assert_eq!(format_of(dir, 3).unwrap(), 1);
        assert!(dir.join("moved/a").exists() && !dir.join("joined").exists());

        // What a kill while the marker was being written leaves behind.
        fs::write(dir.join("FORMAT.new"), "9999").unwrap();
        run(steps, dir).unwrap();
        assert_eq!(format_of(dir, 3).unwrap(), 3);
        assert_eq!(fs::read(dir.join("joined")).unwrap(), b"AB");
        assert!(matches!(run(&steps[..2], dir), Err(Error::Newer(3))));
    }
}
