//! Metrics and logs.

use phid_harness::farm::free_address;
use serde_json::Value;

use crate::sandbox::{Expect, Sandbox};
use crate::shared::{ADMIN_TOKEN, Shared, TOKEN};

#[test]
fn metrics_count_every_layer_and_never_go_down() {
    let dead_farm = format!("grpc://{}", free_address().unwrap());
    let shared = Shared::secure(&[("PHID_FARM", &dead_farm)]);
    shared.host.write("a.c", "int one(void) { return 1; }\n");
    shared.guest.write("bad.ll", "define");
    let work = || {
        shared.remote_with(TOKEN, "opt in.ll").succeeds();
        shared.host.phid("clang-22 -O2 -c a.c").env("PHID_SHARD_SIZE", "1").succeeds();
        shared.host.phid("clang-22 -E a.c").succeeds();
    };
    work();
    work();
    shared.remote_with(TOKEN, "opt bad.ll").fails_with("bad.ll:1");
    shared.remote("opt in.ll").fails_with("token");

    let before = shared.metrics();
    for (name, value) in [
        ("phid_requests_total phid.v1.Optimizer/Optimize OK", 2),
        ("phid_requests_total phid.v1.Optimizer/Optimize UNAUTHENTICATED", 1),
        ("phid_requests_total phid.v1.Optimizer/Optimize INVALID_ARGUMENT", 1),
        ("phid_requests_total phid.v1.Launcher/Compile OK", 2),
        ("phid_request_duration_seconds_count phid.v1.Optimizer/Optimize", 4),
        ("phid_cache_hits_total results", 3),
        ("phid_cache_misses_total results", 3),
        ("phid_cache_hits_total compiles", 1),
        ("phid_cache_misses_total shards", 1),
        ("phid_cache_limit_bytes disk", 1 << 30),
        ("phid_cache_disk_up", 1),
        ("phid_queue_limit", 256),
        ("phid_farm_problems", 1),
    ] {
        assert_eq!(before.get(name), Some(&f64::from(value)), "{name} in {before:?}");
    }
    for name in
        ["phid_farm_errors_total", "phid_cache_bytes memory", "process_resident_memory_bytes"]
    {
        assert!(before[name] > 0.0, "{name}");
    }

    shared.remote_with(ADMIN_TOKEN, "stats --zero").succeeds();
    work();
    let after = shared.metrics();
    for (name, value) in before.iter().filter(|(name, _)| name.contains("_total")) {
        assert!(after[name] >= *value, "{name}");
    }
    let bypasses = after.iter().filter(|(name, _)| name.starts_with("phid_launcher_bypasses"));
    assert_eq!(bypasses.map(|(_, count)| count).sum::<f64>(), 3.0);
    assert_eq!(
        (after["phid_cache_hits_total results"], &shared.host.stats()["cached"]),
        (6.0, &3.into())
    );

    let manual = include_str!("../../docs/farms.md");
    for name in after.keys().filter_map(|key| key.split(' ').next()) {
        let is_part = name.starts_with("phid_request_duration_seconds_");
        assert!(is_part || manual.contains(&format!("`{name}`")), "{name} is not documented");
    }
}

#[test]
fn the_log_has_a_line_for_each_request_and_none_of_a_clients_text() {
    let mut shared = Shared::open(&[("PHID_LOG_FORMAT", "json")]);
    shared.remote("opt in.ll").succeeds();
    // The setting is for the daemon's log alone.
    shared.guest.write("bad.ll", "forged");
    let mut mistake = shared.remote("opt bad.ll");
    assert!(mistake.env("PHID_LOG_FORMAT", "json").fails_with("forged").starts_with("error: "));
    let curl =
        format!("-s -m 60 --http2-prior-knowledge http://{}/forged/path", shared.server.address);
    shared.guest.command("curl", &curl).succeeds();
    shared.host.phid("stop").succeeds();
    shared.exits_cleanly();

    let log = shared.server.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let requests: Vec<_> = lines.iter().filter(|line| line["message"] == "request").collect();
    let fields = |line: &&Value| ["method", "status", "caller"].map(|name| line[name].to_string());
    let seen: Vec<_> =
        requests.iter().map(|line| fields(line).join(" ").replace('"', "")).collect();
    let expected = [
        "phid.v1.Optimizer/Optimize OK client",
        "phid.v1.Optimizer/Optimize INVALID_ARGUMENT client",
        "unknown UNIMPLEMENTED client",
        "phid.v1.Admin/Stop OK owner",
    ];
    assert_eq!(seen, expected);
    assert!(requests[0]["peer"].is_string() && requests[0]["milliseconds"].is_f64());
    assert!(!log.contains("forged"));
}

#[test]
fn a_daemon_that_a_client_started_logs_requests_only_when_debugging() {
    for (level, logs_start, logs_requests) in
        [("warn", false, false), ("info", true, false), ("debug", true, true)]
    {
        let sandbox = Sandbox::new();
        sandbox.shell("$PHID opt in.ll && $PHID stop").env("PHID_LOG_LEVEL", level).succeeds();
        let log = sandbox.read("../home/daemon.log");
        assert_eq!(
            (log.contains("listening"), log.contains("Optimize")),
            (logs_start, logs_requests)
        );
    }
}
