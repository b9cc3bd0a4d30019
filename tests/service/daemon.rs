//! Starting, stopping and replacing the daemon.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;

use crate::sandbox::{Expect, Sandbox, eventually};

#[test]
fn start_status_and_stop() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.phid("status").output().unwrap().status.code(), Some(1));
    assert_eq!(sandbox.phid("stop").succeeds(), "not running\n");
    let started = sandbox.phid("start").succeeds();
    assert_eq!(sandbox.phid("start").succeeds(), started);
    sandbox.phid("serve").fails_with("already running");
    assert_eq!(sandbox.phid("stop").succeeds(), "stopped\n");
    assert_eq!(sandbox.pid(), None);
}

#[test]
fn racing_clients_start_one_daemon() {
    let sandbox = Sandbox::new();
    let spawn = |_| sandbox.phid("opt in.ll").stdout(Stdio::piped()).spawn().unwrap();
    let clients: Vec<_> = (0..32).map(spawn).collect();
    let outputs: Vec<_> = clients.into_iter().map(|c| c.wait_with_output().unwrap()).collect();
    assert!(outputs.iter().all(|o| o.status.success() && o.stdout == outputs[0].stdout));
    let stats = sandbox.stats();
    assert_eq!((&stats["requests"], &stats["optimized"]), (&32.into(), &3.into()));
}

#[test]
fn the_daemon_inherits_no_descriptor() {
    let sandbox = Sandbox::new();
    sandbox.shell("$PHID start 7> held").succeeds();
    let open = fs::read_dir(format!("/proc/{}/fd", sandbox.pid().unwrap())).unwrap();
    let targets: Vec<_> = open.flatten().flat_map(|fd| fd.path().read_link()).collect();
    assert!(!targets.is_empty() && !targets.contains(&sandbox.path("held")));
}

#[test]
fn cache_and_statistics_outlive_sigterm_and_an_idle_exit() {
    for idle in [false, true] {
        let sandbox = Sandbox::new();
        let timeout = if idle { "1s" } else { "1h" };
        sandbox.phid("opt in.ll").env("PHID_IDLE_TIMEOUT", timeout).succeeds();
        if !idle {
            sandbox.signal(Signal::TERM);
        }
        eventually("the daemon exits", || sandbox.pid().is_none());
        assert_eq!(sandbox.opt("in.ll").1["cached"], 3);
        assert_eq!(sandbox.stats()["requests"], 2);
    }
}

#[test]
fn a_killed_daemon_is_replaced() {
    let sandbox = Sandbox::new();
    let (expected, _) = sandbox.opt("in.ll");
    for _ in 0..10 {
        sandbox.signal(Signal::KILL);
        assert_eq!(sandbox.opt("in.ll").0, expected);
    }
}

#[test]
fn an_older_daemon_gives_way_and_a_newer_one_does_not() {
    let sandbox = Sandbox::new();
    // Not `fs::copy`: a child forked by another test could hold the copy open for writing.
    sandbox.shell("cp $PHID old; touch -d 2001-01-01 old").succeeds();
    let old = sandbox.path("old");
    sandbox.command(&old, "opt in.ll").succeeds();
    let first = sandbox.pid();

    assert_eq!(sandbox.opt("in.ll").1["cached"], 3);
    let second = sandbox.pid();
    assert_ne!(first, second);
    sandbox.command(&old, "opt in.ll").succeeds();
    assert_eq!(sandbox.pid(), second);
}

#[test]
fn a_daemon_whose_folder_is_deleted_exits() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.serve();
    fs::remove_dir_all(&sandbox.home).unwrap();
    eventually("the daemon exits", || server.child.try_wait().unwrap().is_some());
    assert!(!sandbox.home.exists());
}

#[test]
fn a_folder_too_long_for_a_socket_address_works() {
    let mut sandbox = Sandbox::new();
    sandbox.home = sandbox.home.join("long".repeat(50));
    sandbox.opt("in.ll");
    assert_eq!(sandbox.opt("in.ll").1["cached"], 3);
}

#[test]
fn without_a_usable_folder_the_client_does_the_work() {
    let sandbox = Sandbox::new();
    let mut opt = sandbox.phid("opt in.ll -o out.ll");
    let output = opt.env("PHID_DIR", "in.ll/home").output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("working without the cache"));
    assert_eq!(sandbox.read("out.ll"), sandbox.opt("in.ll").0);
    sandbox.phid("start").env("PHID_DIR", "in.ll/home").fails_with("cannot start a daemon");
}
