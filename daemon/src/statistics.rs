//! Totals over all requests, kept in a file between daemons.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, mem};

use parking_lot::Mutex;
use phid_proto::v1;
use tracing::warn;

#[derive(Default)]
pub struct Statistics {
    path: Option<PathBuf>,
    totals: Mutex<Totals>,
}

#[derive(Default)]
struct Totals {
    value: v1::Statistics,
    unsaved: bool,
    /// This process's share, which is never zeroed: a metric may not go down.
    since_start: v1::Statistics,
}

impl Statistics {
    /// A missing or damaged file means starting from zero.
    pub fn load(path: PathBuf) -> Self {
        let json = fs::read(&path).unwrap_or_default();
        Self {
            path: Some(path),
            totals: Mutex::new(Totals {
                value: serde_json::from_slice(&json).unwrap_or_default(),
                ..Totals::default()
            }),
        }
    }

    /// Counts a request, which failed if it has no counts.
    pub fn record(&self, counts: Option<&v1::Counts>) {
        self.update(|totals| {
            totals.requests += 1;
            match counts {
                Some(counts) => *totals.counts.get_or_insert_default() += counts,
                None => totals.failures += 1,
            }
        });
    }

    pub fn record_compile(&self, count: impl Fn(&mut v1::LauncherStatistics)) {
        self.update(|totals| count(totals.launcher.get_or_insert_default()));
    }

    pub fn record_farm(&self, count: impl Fn(&mut v1::FarmStatistics)) {
        self.update(|totals| count(totals.farm.get_or_insert_default()));
    }

    fn update(&self, change: impl Fn(&mut v1::Statistics)) {
        let mut totals = self.totals.lock();
        totals.unsaved = true;
        change(&mut totals.value);
        change(&mut totals.since_start);
    }

    pub fn get(&self) -> v1::Statistics {
        self.totals.lock().value.clone()
    }

    pub fn since_start(&self) -> v1::Statistics {
        self.totals.lock().since_start.clone()
    }

    /// Zeroes the totals. Clients count `bypassed` elsewhere, and those have just been zeroed too.
    pub fn take(&self, bypassed: &BTreeMap<String, u64>) -> v1::Statistics {
        let mut totals = self.totals.lock();
        let kept = &mut totals.since_start.launcher.get_or_insert_default().bypassed;
        for (reason, count) in bypassed {
            *kept.entry(reason.clone()).or_default() += count;
        }
        totals.unsaved = true;
        mem::take(&mut totals.value)
    }

    pub fn save(&self) {
        let Some(path) = &self.path else { return };
        if !mem::take(&mut self.totals.lock().unsaved) {
            return;
        }
        let json = serde_json::to_vec(&self.get()).expect("counts are valid JSON");
        let draft = path.with_extension("new");
        if let Err(error) = fs::write(&draft, json).and_then(|()| fs::rename(&draft, path)) {
            warn!("cannot write {}: {error}", path.display());
        }
    }
}
