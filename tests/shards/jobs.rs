//! The daemon's compilers: how many there are, and what ends them.

use std::fs;

use duct::Handle;
use phid_harness::process::wait_for;
use rustix::process::{Pid, Signal, kill_process};

use crate::workshop::Workshop;

const FUNCTIONS: usize = 12;

/// Starts to compile a file whose shards are like those of no other `number`.
fn start(shop: &Workshop, number: usize, functions: usize) -> Handle {
    let function = |n| format!("int f{n}(int x) {{ return x * {n} + {number}; }}\n");
    shop.write(&format!("{number}.c"), (0..functions).map(function).collect::<String>());
    shop.command(&format!("phid clang-22 -O2 -c {number}.c")).unchecked().start().unwrap()
}

/// The state of a process that has not ended, as a letter.
fn state(process: Pid) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.as_raw_pid())).ok()?;
    stat.rsplit_once(") ")?.1.chars().next().filter(|state| !"ZX".contains(*state))
}

/// The daemon's compilers that were all running at one moment.
fn compilers(shop: &Workshop) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{}/task", shop.daemon.pid())).unwrap().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let list: String = lists.collect();
    let is_compiler = |pid: &&str| {
        let words = fs::read_to_string(format!("/proc/{pid}/cmdline"));
        words.is_ok_and(|words| words.contains("-emit-obj"))
    };
    let running = list.split_whitespace().filter(is_compiler);
    running.filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}

/// Stops one of the daemon's compilers, which then can end only by being killed.
fn freeze_a_compiler(shop: &Workshop) -> Pid {
    wait_for("a compiler runs", || {
        let compiler = *compilers(shop).first()?;
        kill_process(compiler, Signal::STOP).ok()?;
        let settled = wait_for("it stops or ends", || match state(compiler) {
            Some('T') => Some(true),
            state => state.is_none().then_some(false),
        });
        settled.then_some(compiler)
    })
}

#[test]
fn many_clients_share_the_limit() {
    for limit in [1, 3] {
        let shop = Workshop::configured(&format!("shard_size = 1\nbackend_jobs = {limit}"));
        let clients: Vec<_> = (0..6).map(|number| start(&shop, number, FUNCTIONS)).collect();
        let mut most = 0;
        wait_for("the clients end", || {
            most = most.max(compilers(&shop).len());
            clients.iter().all(|client| client.try_wait().unwrap().is_some()).then_some(())
        });
        assert_eq!(most, limit);
        for number in 0..clients.len() {
            assert_eq!(shop.shards(&format!("{number}.o")).compiled, FUNCTIONS);
        }
    }
}

#[test]
fn a_client_that_goes_away_takes_its_compilers_along_and_leaves_its_finished_shards() {
    let shop = Workshop::configured("shard_size = 1\nbackend_jobs = 1");
    let client = start(&shop, 0, 4 * FUNCTIONS);
    let first = wait_for("a compiler runs", || compilers(&shop).pop());
    wait_for("it ends", || state(first).is_none().then_some(()));
    let frozen = freeze_a_compiler(&shop);
    client.kill().unwrap();
    wait_for("the compiler is killed", || state(frozen).is_none().then_some(()));

    assert!(start(&shop, 0, 4 * FUNCTIONS).wait().unwrap().status.success());
    let shards = shop.shards("0.o");
    assert!((1..shards.all).contains(&shards.compiled), "{shards:?}");
}

#[test]
fn the_compilers_die_with_the_daemon_and_the_build_goes_on() {
    let shop = Workshop::new();
    let client = start(&shop, 0, 4 * FUNCTIONS);
    let frozen = freeze_a_compiler(&shop);
    kill_process(Pid::from_raw(shop.daemon.pid() as i32).unwrap(), Signal::KILL).unwrap();
    wait_for("the compiler is killed", || state(frozen).is_none().then_some(()));
    assert!(client.wait().unwrap().status.success());
    assert!(shop.run("llvm-nm-22 0.o").contains("T f7"));
}

#[test]
fn a_compiler_that_dies_or_hangs_fails_no_build_and_leaves_no_mark() {
    for signal in [Signal::KILL, Signal::STOP] {
        let shop = Workshop::new();
        let client = start(&shop, 0, 3 * FUNCTIONS);
        kill_process(freeze_a_compiler(&shop), signal).unwrap();
        assert!(client.wait().unwrap().status.success());
        assert!(shop.daemon.why(&shop.path("0.o")).unwrap().contains("backend-failed"));

        assert!(start(&shop, 0, 3 * FUNCTIONS).wait().unwrap().status.success());
        assert_eq!(shop.shards("0.o").all, 3 * FUNCTIONS);
    }
}
