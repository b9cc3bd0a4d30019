//! Every metric, as of now. `docs/farms.md` lists them.

use std::fs;
use std::sync::atomic::AtomicU64;

use phid_proto::{Home, v1};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::{Metric, Registry};
use rustix::time::{ClockId, clock_gettime};

use super::Labels;
use crate::state::State;

#[derive(Default)]
struct Scrape(Registry);

pub fn text(state: &State) -> String {
    let mut scrape = Scrape::default();
    let totals = state.statistics.since_start();
    scrape.requests(state);
    scrape.cache(state, &totals);
    scrape.launcher(state, totals.launcher.unwrap_or_default());
    scrape.farm(state, totals.farm.unwrap_or_default());
    scrape.process(state);
    let mut text = String::new();
    encode(&mut text, &scrape.0).expect("a string takes any text");
    text
}

impl Scrape {
    fn requests(&mut self, state: &State) {
        let State { metrics, scheduler, .. } = state;
        self.add("phid_requests", "Calls that have ended", metrics.calls.clone());
        self.add("phid_request_duration_seconds", "Their times", metrics.seconds.clone());
        let active = state.lifecycle.active_requests();
        self.gauge("phid_requests_active", "Requests that are running or waiting", active.into());
        let waiting = scheduler.waiting() as u64;
        self.gauge("phid_requests_waiting", "Requests that wait for memory or threads", waiting);
        let (used, limit) = scheduler.network_queue();
        self.gauge("phid_queue_length", "Network requests that are running or waiting", used);
        self.gauge("phid_queue_limit", "The setting max_requests", limit);
        let (used, limit) = scheduler.memory();
        self.gauge("phid_request_memory_bytes", "Memory that requests have reserved", used);
        self.gauge("phid_request_memory_limit_bytes", "The setting request_memory", limit);
        self.add("phid_connections", "Open TCP connections", metrics.connections.clone());
        let help = "Connections without credentials that gave way to newer ones";
        self.add("phid_evicted_connections", help, metrics.evicted_connections.clone());
    }

    fn cache(&mut self, state: &State, totals: &v1::Statistics) {
        let counts = totals.counts.clone().unwrap_or_default();
        let launcher = totals.launcher.iter().flat_map(|launcher| &launcher.layers);
        let layers: Vec<_> = counts.layers.iter().chain(launcher).collect();
        let hits = layers.iter().map(|(layer, counts)| (layer, counts.hits));
        self.counters("phid_cache_hits", "Hits in this daemon's cache", "layer", hits);
        let misses = layers.iter().map(|(layer, counts)| (layer, counts.misses));
        self.counters("phid_cache_misses", "Misses in this daemon's cache", "layer", misses);
        let functions = [
            ("cached", counts.cached),
            ("optimized", counts.optimized),
            ("skipped", counts.skipped),
        ];
        self.counters("phid_functions", "Functions of optimised modules", "outcome", functions);
        self.counter("phid_input_bytes", "Bytes of those modules", counts.input_bytes);

        let usage = state.cache_usage();
        for (name, help, memory, disk) in [
            ("phid_cache_entries", "Entries", usage.memory_entries, usage.disk_entries),
            ("phid_cache_bytes", "Space in use", usage.memory_bytes, usage.disk_bytes),
            ("phid_cache_limit_bytes", "The cap on it", usage.memory_limit, usage.disk_limit),
        ] {
            let family = Family::<_, Gauge<u64, AtomicU64>>::default();
            for (tier, value) in [("memory", memory), ("disk", disk)] {
                family.get_or_create(&[("tier", tier)]).set(value);
            }
            self.add(name, help, family);
        }
        let is_up = usage.disk_problem.is_none() && !state.cache.is_displaced();
        self.gauge("phid_cache_disk_up", "Whether entries are stored on disk", is_up.into());
    }

    fn launcher(&mut self, state: &State, launcher: v1::LauncherStatistics) {
        let saved = ConstCounter::new(launcher.saved_milliseconds as f64 / 1e3);
        self.add("phid_launcher_saved_seconds", "What the hits had taken to compile", saved);
        self.counter("phid_launcher_failures", "Compiles of sources with errors", launcher.failed);
        // The totals hold only those that zeroing has taken out of the clients' own count.
        let mut bypassed = launcher.bypassed;
        for (reason, count) in Home(state.options.dir.clone()).bypasses(false) {
            *bypassed.entry(reason).or_default() += count;
        }
        for (name, help, reasons) in [
            ("phid_launcher_whole", "Misses that were not cut", launcher.compiled_whole),
            ("phid_launcher_unstored", "Results that were not stored", launcher.unstored),
            ("phid_launcher_bypasses", "Calls that went to the real compiler", bypassed),
        ] {
            self.counters(name, help, "reason", reasons);
        }
        self.gauge("phid_compilers", "Compilers that are running", state.jobs.running() as u64);
    }

    fn farm(&mut self, state: &State, farm: v1::FarmStatistics) {
        let layers = ["compiles", "shards", "results"].into_iter();
        let hits = layers.clone().zip([farm.compile_hits, farm.shard_hits, farm.function_hits]);
        self.counters("phid_farm_hits", "Entries that the farm had", "layer", hits);
        let misses = layers.zip([farm.compile_misses, farm.shard_misses, farm.function_misses]);
        self.counters("phid_farm_misses", "Entries that the farm lacked", "layer", misses);
        for (name, help, count) in [
            ("phid_farm_calls", "Calls to the farm", farm.calls),
            ("phid_farm_errors", "Failed calls and damaged blobs", farm.errors),
            ("phid_farm_remote_compiles", "Shards that workers compiled", farm.remote_compiles),
            ("phid_farm_uploaded_entries", "Entries that were published", farm.uploaded_entries),
            ("phid_farm_lost_uploads", "Modules that never reached the farm", farm.lost_uploads),
            ("phid_farm_received_bytes", "Bytes of blobs from the farm", farm.bytes_received),
            ("phid_farm_sent_bytes", "Bytes of blobs to the farm", farm.bytes_sent),
        ] {
            self.counter(name, help, count);
        }
        let pending = state.farms.pending_uploads() as u64;
        self.gauge("phid_farm_pending_uploads", "Uploads that are under way", pending);
        let troubled = state.farms.status().iter().filter(|farm| farm.problem.is_some()).count();
        self.gauge("phid_farm_problems", "Farms that have a problem now", troubled as u64);
    }

    /// Under the names that Prometheus's own clients use.
    fn process(&mut self, state: &State) {
        let time = clock_gettime(ClockId::ProcessCPUTime);
        let seconds = ConstCounter::new(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9);
        self.add("process_cpu_seconds", "Processor time, without the compilers'", seconds);
        if let Some(bytes) = resident_bytes() {
            self.gauge("process_resident_memory_bytes", "Resident memory", bytes);
        }
        let uptime = state.lifecycle.uptime().as_secs();
        self.gauge("phid_uptime_seconds", "Time since the daemon started", uptime);
    }

    fn add(&mut self, name: &str, help: &str, metric: impl Metric) {
        self.0.register(name, help, metric);
    }

    fn gauge(&mut self, name: &str, help: &str, value: u64) {
        self.add(name, help, ConstGauge::new(value));
    }

    fn counter(&mut self, name: &str, help: &str, value: u64) {
        self.add(name, help, ConstCounter::new(value));
    }

    fn counters(
        &mut self,
        name: &str,
        help: &str,
        label: &'static str,
        values: impl IntoIterator<Item = (impl ToString, u64)>,
    ) {
        let family = Family::<Labels, Counter>::default();
        for (key, value) in values {
            family.get_or_create(&vec![(label, key.to_string())]).inc_by(value);
        }
        self.add(name, help, family);
    }
}

fn resident_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10)
}
