//! Settings, statistics and the listings.

use crate::sandbox::{Expect, Sandbox};

const CONFIG: &str = "../.config/phid/config.toml";

#[test]
fn variables_override_the_file_and_both_reach_the_daemon() {
    let sandbox = Sandbox::new();
    sandbox.write(CONFIG, "cache_size = \"64MiB\"\ncache_memory = 12345678\n");
    let with_variable = |args| sandbox.phid(args).env("PHID_CACHE_SIZE", "100MB").succeeds();
    let shown = with_variable("config");
    let line = |name| shown.lines().find(|line| line.starts_with(name)).unwrap();
    assert!(line("cache_size = \"100MB\"").ends_with("# PHID_CACHE_SIZE"));
    assert!(line("cache_memory").ends_with("config.toml:2"));

    with_variable("start");
    let usage = &sandbox.stats()["cache"];
    assert_eq!(usage["disk_limit"], 100_000_000);
    assert_eq!(usage["memory_limit"], 12_345_678);

    sandbox.write(CONFIG, &shown);
    assert!(sandbox.phid("config").succeeds().contains("\"100MB\""));
}

#[test]
fn bad_settings_are_reported_with_their_place() {
    let sandbox = Sandbox::new();
    for (text, message) in [
        ("jobs = 1\ncache_sise = 1\n", "config.toml:2: unknown setting `cache_sise`"),
        ("\n\nidle_timeout = \"soon\"\n", "config.toml:3: expected a time"),
        ("jobs = [1]\n", "config.toml:1: `jobs` must be"),
        ("jobs = 1\ndir = \n", "config.toml:2: "),
        ("cache_size = 5\n", "at least 16"),
    ] {
        sandbox.write(CONFIG, text);
        sandbox.phid("opt in.ll").fails_with(message);
    }
    sandbox.write(CONFIG, "");
    let config = || sandbox.phid("config");
    config().env("PHID_JOBS", "-1").fails_with("PHID_JOBS: expected a number");
    config().env("PHID_SERVER", "https://localhost:1").fails_with("grpc://HOST:PORT");
    config().env("PHID_CONFIG", "absent.toml").fails_with("cannot read absent.toml");
}

#[test]
fn statistics_add_up_until_zeroed() {
    let sandbox = Sandbox::new();
    sandbox.opt("in.ll");
    sandbox.opt("in.ll");
    let stats = sandbox.stats();
    assert_eq!((&stats["functions"], &stats["cached"]), (&6.into(), &3.into()));
    assert_eq!(stats["layers"]["results"], serde_json::json!({"hits": 3, "misses": 3}));
    assert!(sandbox.phid("stats --zero").succeeds().contains("3 hits, 3 misses"));
    sandbox.phid("stop").succeeds();
    assert_eq!(sandbox.stats()["requests"], 0);
}

#[test]
fn every_listed_pass_and_target_is_accepted() {
    let sandbox = Sandbox::new();
    for (listing, column, flag) in [("passes", 0, "--passes"), ("targets", 1, "--target")] {
        let listing = sandbox.phid(listing).succeeds();
        assert!(listing.lines().count() > 5);
        for line in listing.lines() {
            let name = line.split("  ").filter(|cell| !cell.is_empty()).nth(column).unwrap();
            assert_eq!(sandbox.opt(&format!("in.ll {flag} {name}")).1["functions"], 3);
        }
    }
    assert!(sandbox.phid("completions bash").succeeds().contains("--no-cache"));
}

#[test]
fn the_example_shows_the_passes_that_its_comments_name() {
    let sandbox = Sandbox::new();
    let (_, report) = sandbox.opt("in.ll");
    for pass in ["mem2reg", "jump-threading", "merge-stores", "fold-phi", "phi-cse", "phi-cycles"] {
        assert!(report["passes"][pass].as_u64() > Some(0), "{pass}: {report}");
    }
}
