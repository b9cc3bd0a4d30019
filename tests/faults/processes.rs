//! Daemons and clients that die, race or are replaced.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use rustix::process::{Signal, kill_process};

use crate::builder::{Builder, PHID, VERSIONS, module, optimized};

#[test]
fn two_hundred_kills_of_the_daemon() {
    let builder = Builder::new();
    let mut random = fastrand::Rng::with_seed(1);
    builder.work_during(|| {
        for _ in 0..200 {
            let daemon = builder.pid();
            // From its first moment to well into writing its cache.
            thread::sleep(Duration::from_millis(random.u64(0..12).pow(2)));
            let _ = kill_process(daemon, Signal::KILL);
        }
    });
    builder.run("stop");
    builder.optimize(0);
    assert!(!String::from_utf8(builder.run("status")).unwrap().contains("memory only"));
}

#[test]
fn sixty_four_clients_race_to_replace_a_dead_daemon() {
    let builder = Builder::new();
    kill_process(builder.pid(), Signal::KILL).unwrap();
    assert!(builder.0.scratch("phid/phid.sock").exists());
    thread::scope(|scope| {
        for client in 0..64 {
            let (builder, version) = (&builder, client % VERSIONS);
            scope.spawn(move || match client % 4 {
                0 => drop(
                    builder.run(&format!("clang-22 -std=c23 -O2 -c {version}.c -o {client}.o")),
                ),
                _ => builder.optimize(version),
            });
        }
    });
    (0..64)
        .step_by(4)
        .for_each(|client| builder.check_object(&format!("{client}.o"), client % VERSIONS));
    let statistics: serde_json::Value =
        serde_json::from_slice(&builder.run("stats --json")).unwrap();
    assert_eq!(statistics["requests"], 48);
    assert_eq!(statistics["launcher"]["bypassed"], serde_json::json!({}));
}

#[test]
fn the_binary_is_upgraded_under_a_busy_daemon() {
    let folder = tempfile::tempdir().unwrap();
    let (binary, draft) = (folder.path().join("phid"), folder.path().join("draft"));
    // By another process, since a file that one of our threads has open for writing cannot be run.
    let install = |age: u64| {
        duct::cmd!("cp", PHID, &draft).run().unwrap();
        let time = SystemTime::now() - Duration::from_secs(age);
        fs::File::open(&draft).unwrap().set_modified(time).unwrap();
        fs::rename(&draft, &binary).unwrap();
    };
    install(100);
    let builder = Builder::of(&binary, "");
    builder.work_during(|| {
        for age in [30, 20, 10] {
            let old = builder.pid();
            install(age);
            builder.run("opt 0.ll");
            assert_ne!(builder.pid(), old);
        }
    });
}

#[test]
fn clients_that_are_killed_mid_stream_hold_nothing() {
    let builder = Builder::with("request_memory = '64MiB'");
    let daemon = builder.pid();
    let text = module(99, 3000, 40);
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..30 {
        let mut client = std::process::Command::new(PHID);
        client
            .args(["opt", "-", "--no-cache", "-o", "killed.ll"])
            .current_dir(builder.0.scratch(""));
        client.env("PHID_DIR", builder.0.scratch("phid")).env("PHID_CONFIG", "/dev/null");
        let mut client = client.stdin(Stdio::piped()).spawn().unwrap();
        client.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        thread::sleep(Duration::from_micros(random.u64(0..200).pow(2)));
        client.kill().unwrap();
        client.wait().unwrap();
        if let Ok(output) = fs::read(builder.0.scratch("killed.ll")) {
            assert!(output == optimized(&text));
        }
    }
    // It needs the whole of the memory budget.
    fs::write(builder.0.scratch("large.ll"), module(98, 12_000, 40)).unwrap();
    assert!(builder.run("opt large.ll").len() > 22 << 20);
    assert_eq!(builder.pid(), daemon);
}
