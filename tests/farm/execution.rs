//! Shards that are compiled by a farm's workers.

use std::fs;
use std::path::PathBuf;

use phid_harness::farm::{Farm, INSTANCE};
use phid_harness::process::eventually;
use phid_harness::proxy::{Fault, Proxy};
use tonic::Code;

use crate::machine::{Machine, PATIENT, program};

const REMOTE: &str = "farm_jobs = 2\nbackend_jobs = 1\nfarm_platform = 'OSFamily=linux'";

/// Compiles programs that no cache has, and checks each object, until `is_done`. Whether a worker
/// or the local core gets a shard is a race.
fn compile_until(
    machine: &Machine,
    round: &mut usize,
    what: &str,
    mut is_done: impl FnMut() -> bool,
) {
    let local = Machine::with("");
    eventually(what, || {
        *round += 1;
        let source = program(24, 0).replace("in f", &format!("in {round} f"));
        assert!(machine.compile(&source) == local.compile(&source));
        is_done()
    });
}

/// casd's workers see none of this machine's files, so the compiler that they run is the one sent.
#[test]
fn workers_make_the_same_object_and_their_failures_cost_nothing() {
    let farm = Farm::casd().unwrap();
    let proxy = Proxy::before(farm.address).unwrap();
    let machine = Machine::on(&proxy.url(), &format!("{PATIENT}\n{REMOTE}"));
    let (round, remote) = (&mut 0, || machine.count("remote_compiles"));
    let was_called = |name: &str| proxy.calls().iter().any(|call| call.name == name);
    compile_until(&machine, round, "a worker compiles", || remote() > 0);
    assert_eq!(machine.count("errors"), 0);
    assert!(remote() < 24 * *round as u64, "the local core did nothing");
    // As `Platform.Property` is encoded: once in an `Action`, and once in its `Command`.
    let property = b"\x0a\x08OSFamily\x12\x05linux";
    let small = |path: &PathBuf| path.metadata().is_ok_and(|blob| blob.len() < 10_000);
    let blobs = farm.blobs(0).unwrap().into_iter().filter(small).flat_map(fs::read);
    let holds = |blob: &[u8], part: &[u8]| blob.windows(part.len()).any(|window| window == part);
    let (commands, actions): (Vec<_>, Vec<_>) =
        blobs.filter(|blob| holds(blob, property)).partition(|blob| holds(blob, b"-cc1"));
    assert!(!commands.is_empty() && !actions.is_empty(), "`farm_platform` was not sent");

    proxy.set(Fault::Stall("Execute"));
    proxy.calls();
    compile_until(&machine, round, "a loser is cancelled", || was_called("CancelOperation"));
    assert_eq!(machine.count("errors"), 0);
    proxy.set(Fault::Truncate("Execute"));
    compile_until(&machine, round, "a broken stream is resumed", || was_called("WaitExecution"));
    let faults = [
        Fault::Silence("Execute"),
        Fault::Damage("Execute", 20),
        Fault::Refuse("Execute", Code::Internal),
    ];
    for fault in faults {
        proxy.set(fault);
        proxy.calls();
        compile_until(&machine, round, "a worker is asked", || was_called("Execute"));
    }
}

#[test]
fn a_farm_without_workers_is_still_a_cache() {
    let farm = Farm::buildgrid(None).unwrap();
    let settings = format!("{PATIENT}\n{REMOTE}\nfarm_instance = '{INSTANCE}'");
    let machine = Machine::on(&farm.url(), &settings);
    compile_until(&machine, &mut 0, "the problem shows", || {
        machine.run("status").contains("problem")
    });
    machine.stop();
    assert_eq!((machine.count("remote_compiles"), machine.count("lost_uploads")), (0, 0));
}
