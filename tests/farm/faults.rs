//! A bad farm costs no more than the work that it might have saved.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use phid_harness::farm::{Farm, free_address};
use phid_harness::process::{eventually, wait_for};
use phid_harness::proxy::{Fault, Proxy};
use rustix::process::{Pid, Signal, kill_process};
use tonic::Code;

use crate::machine::{Machine, PATIENT, local_object, program};

/// A farm that has the program, behind a proxy, and the right outputs.
struct Filled {
    farm: Farm,
    proxy: Proxy,
    source: String,
    object: Vec<u8>,
    module: Vec<u8>,
}

impl Filled {
    fn new() -> Self {
        let (farm, source) = (Farm::casd().unwrap(), program(4, 0));
        let machine = Machine::on(&farm.url(), PATIENT);
        let (object, module) = (machine.compile(&source), machine.optimize(&source).0);
        drop(machine);
        Self { proxy: Proxy::before(farm.address).unwrap(), farm, source, object, module }
    }

    /// A new machine, after it has built the program correctly.
    fn build(&self, settings: &str) -> Machine {
        let machine = Machine::on(&self.proxy.url(), settings);
        assert!(machine.compile(&self.source) == self.object);
        assert!(machine.optimize(&self.source).0 == self.module);
        machine
    }
}

#[test]
fn refusals_and_damage_are_misses() {
    let filled = Filled::new();
    let faults = [
        Fault::Refuse("", Code::Unavailable),
        Fault::Refuse("", Code::PermissionDenied),
        Fault::Refuse("GetActionResult", Code::Internal),
        Fault::Refuse("BatchReadBlobs", Code::ResourceExhausted),
        Fault::Damage("GetActionResult", 20),
        // The catalogue, and then only the packs.
        Fault::Damage("BatchReadBlobs", 20),
        Fault::Damage("BatchReadBlobs", 1000),
    ];
    for fault in faults {
        filled.proxy.set(fault);
        let machine = filled.build(&format!("{PATIENT}\nfarm_read_only = true"));
        assert_eq!(machine.compiled(), 4, "{fault:?}");
    }
    assert!(filled.build(PATIENT).count("errors") > 0);
    filled.proxy.set(Fault::None);
    assert_eq!(filled.build(PATIENT).compiled(), 0);
}

#[test]
fn a_build_ends_while_a_silent_farm_has_yet_to_answer() {
    let filled = Filled::new();
    for calls in ["", "GetActionResult", "BatchReadBlobs"] {
        filled.proxy.set(Fault::Silence(calls));
        assert_eq!(filled.build("farm_read_only = true").compiled(), 4);
    }
}

#[test]
fn stopping_gives_up_on_a_farm_that_is_down_or_silent() {
    let farm = Farm::casd().unwrap();
    let proxy = Proxy::before(farm.address).unwrap();
    proxy.set(Fault::Silence(""));
    for url in [format!("grpc://{}", free_address().unwrap()), proxy.url()] {
        let machine = Machine::on(&url, "");
        assert_eq!(machine.compile(&program(2, 0)), local_object(&program(2, 0)));
        eventually("the problem shows", || machine.count("errors") > 0);
        let said = machine.0.phid(["stop"]).stderr_to_stdout().read().unwrap();
        assert!(said.contains("2 of the uploads did not reach the farm"), "{said}");
        assert_eq!(machine.count("lost_uploads"), 2);
    }
}

#[test]
fn a_compile_does_not_wait_for_its_upload_but_stopping_does() {
    let farm = Farm::casd().unwrap();
    let proxy = Proxy::before(farm.address).unwrap();
    proxy.set(Fault::Delay("BatchUpdateBlobs", Duration::from_secs(8)));
    let machine = Machine::on(&proxy.url(), PATIENT);
    machine.compile(&program(3, 0));
    assert!(proxy.calls().iter().all(|call| call.name != "UpdateActionResult"));
    machine.stop();
    let second = Machine::on(&farm.url(), PATIENT);
    second.compile(&program(3, 0));
    assert_eq!(second.compiled(), 0);
}

#[test]
fn a_full_farm_still_gives_hits() {
    let filled = Filled::new();
    filled.proxy.set(Fault::Refuse("Update", Code::ResourceExhausted));
    let machine = Machine::on(&filled.proxy.url(), PATIENT);
    assert_eq!(machine.compile(&program(4, 1)), local_object(&program(4, 1)));
    assert_eq!(machine.compiled(), 1);
    eventually("the upload is lost", || machine.count("lost_uploads") == 2);
    assert!(machine.run("status").contains("ResourceExhausted"));
    machine.compile(&filled.source);
    assert_eq!(machine.compiled(), 0);
}

#[test]
fn what_was_evicted_or_damaged_in_storage_is_published_again() {
    let filled = Filled::new();
    let evict = |blob: &Path| fs::remove_file(blob).unwrap();
    let damage = |blob: &Path| {
        let mut bytes = fs::read(blob).unwrap();
        bytes[100] ^= 1;
        evict(blob);
        fs::write(blob, bytes).unwrap();
    };
    // The packs alone, and then everything.
    for (least, spoil) in [(900, &evict as &dyn Fn(&Path)), (0, &evict), (200, &damage)] {
        filled.farm.blobs(least).unwrap().iter().for_each(|blob| spoil(blob));
        assert_eq!(filled.build(PATIENT).compiled(), 4);
        let healed = filled.build(PATIENT);
        assert_eq!((healed.compiled(), healed.count("function_hits")), (0, 4));
    }
}

#[test]
fn what_comes_too_late_is_no_hit() {
    let filled = Filled::new();
    filled.proxy.set(Fault::Delay("GetActionResult", Duration::from_secs(5)));
    let machine = Machine::on(&filled.proxy.url(), "farm_read_only = true");
    assert_eq!(machine.optimize(&filled.source).1, 4);
    eventually("the fetch ends", || machine.count("function_misses") == 4);
    assert!(machine.run("status").contains("longer than `farm_wait`"));
}

#[test]
fn the_compiler_runs_until_a_farm_first_answers_and_a_hit_does_not_wait_for_it() {
    // It keeps the front end busy for long enough to be seen.
    let source = "constexpr int spin(int n) { unsigned x = 0; while (n--) x += n; return x; }
        constexpr int spun = spin(500000); int get() { return spun; }";
    let flags = "-O2 -xc++ -fconstexpr-steps=99999999";
    let farm = Farm::casd().unwrap();
    let object = Machine::on(&farm.url(), PATIENT).compile_exactly(source, flags);

    let proxy = Proxy::before(farm.address).unwrap();
    proxy.set(Fault::Delay("GetCapabilities", Duration::from_secs(5)));
    let second = Machine::on(&proxy.url(), PATIENT);
    let file = second.0.scratch("main.c");
    let find_front_end = || {
        fs::read_dir("/proc").unwrap().flatten().find_map(|process| {
            let words = fs::read_to_string(process.path().join("cmdline")).ok()?;
            let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?);
            pid.filter(|_| words.contains("\0-cc1\0") && words.contains(file.to_str().unwrap()))
        })
    };
    thread::scope(|scope| {
        let build = scope.spawn(|| second.compile_exactly(source, flags));
        let front_end = wait_for("the front end runs", find_front_end);
        kill_process(front_end, Signal::STOP).unwrap();
        assert_eq!(build.join().unwrap(), object);
        let _ = kill_process(front_end, Signal::CONT);
    });
    assert_eq!(second.count("compile_hits"), 1);
}

#[test]
fn an_upload_outlasts_a_restart_of_the_farm() {
    let mut farm = Farm::casd().unwrap();
    let machine = Machine::on(&farm.url(), PATIENT);
    machine.compile(&program(3, 0));
    eventually("it is uploaded", || machine.count("uploaded_entries") == 4);
    farm.kill();
    assert_eq!(machine.compile(&program(3, 1)), local_object(&program(3, 1)));
    farm.restart().unwrap();
    machine.stop();
    assert_eq!(machine.count("lost_uploads"), 0);
    let second = Machine::on(&farm.url(), PATIENT);
    second.compile(&program(3, 1));
    assert_eq!(second.compiled(), 0);
}

#[test]
fn a_farm_that_takes_no_uploads_for_a_time_gives_hits_and_gets_them_all_in_the_end() {
    let filled = Filled::new();
    filled.proxy.set(Fault::Refuse("BatchUpdateBlobs", Code::Unavailable));
    let machine = Machine::on(&filled.proxy.url(), PATIENT);
    for n in 0..10 {
        machine.compile(&format!("int g{n}(void) {{ return {n}; }}\n"));
    }
    machine.compile(&filled.source);
    assert_eq!((machine.compiled(), machine.count("uploaded_entries")), (0, 0));
    filled.proxy.set(Fault::RefuseOnce("GetActionResult"));
    machine.stop();
    assert_eq!((machine.count("lost_uploads"), machine.count("uploaded_entries")), (0, 21));
}

#[test]
fn stop_is_for_the_launchers_daemon_even_with_a_server() {
    let farm = Farm::casd().unwrap();
    let machine = Machine::on(&farm.url(), PATIENT);
    machine.compile(&program(2, 0));
    let elsewhere = format!("PHID_SERVER=grpc://{}", free_address().unwrap());
    let stop = machine.0.wrapped(&["env".into(), elsewhere.into()], ["stop"]);
    assert_eq!(stop.read().unwrap(), "stopped");
    assert_eq!(machine.count("uploaded_entries"), 3);
}
