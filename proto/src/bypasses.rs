//! How often the launcher ran the real compiler, by reason.
//!
//! Such a call must not wait for a daemon, so each count is a small file that clients add to.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::Home;

impl Home {
    pub fn count_bypass(&self, reason: &str) -> io::Result<()> {
        let add = || update(&self.bypass_folder().join(reason), |count| count + 1).map(drop);
        add().or_else(|_| {
            self.create()?;
            fs::create_dir_all(self.bypass_folder())?;
            add()
        })
    }

    /// The counts that are not zero. With `zero`, they then start again.
    pub fn bypasses(&self, zero: bool) -> BTreeMap<String, u64> {
        let files = fs::read_dir(self.bypass_folder()).into_iter().flatten().flatten();
        let counts = files.filter_map(|file| {
            let count = update(&file.path(), |count| if zero { 0 } else { count }).ok()?;
            Some((file.file_name().into_string().ok()?, count))
        });
        counts.filter(|&(_, count)| count > 0).collect()
    }

    fn bypass_folder(&self) -> PathBuf {
        self.0.join("bypasses")
    }
}

/// Returns the count from before the change.
fn update(path: &Path, change: impl FnOnce(u64) -> u64) -> io::Result<u64> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    let mut bytes = [0; 8];
    file.read_at(&mut bytes, 0)?;
    let count = u64::from_le_bytes(bytes);
    file.write_all_at(&change(count).to_le_bytes(), 0)?;
    Ok(count)
}
