//! TLS, credentials, and machines that may only read.

use std::fs;

use phid_harness::certificates::Certificates;
use phid_harness::farm::{Farm, INSTANCE};
use phid_harness::process::eventually;
use phid_harness::proxy::{Fault, Proxy};
use tonic::Code;

use crate::machine::{Machine, PATIENT, program};

#[test]
fn mutual_tls_needs_both_ends_to_be_trusted() {
    let (ours, theirs) = (Certificates::new().unwrap(), Certificates::new().unwrap());
    let farm = Farm::buildgrid(Some(&ours)).unwrap();
    let compiled = |authority: Option<&Certificates>, identity: Option<&Certificates>| {
        let mut settings = format!("{PATIENT}\nfarm_instance = '{INSTANCE}'\n");
        if let Some(tls) = authority {
            settings += &format!("farm_ca = {:?}\n", tls.path("ca.pem"));
        }
        if let Some(tls) = identity {
            let (cert, key) = (tls.path("client.pem"), tls.path("client.key"));
            settings += &format!("farm_cert = {cert:?}\nfarm_key = {key:?}\n");
        }
        let machine = Machine::on(&format!("grpcs://{}", farm.address), &settings);
        machine.compile(&program(2, 0));
        (machine.compiled(), machine.run("status").contains("problem"))
    };
    assert_eq!(compiled(Some(&ours), Some(&ours)), (2, false));
    assert_eq!(compiled(Some(&ours), Some(&ours)), (0, false));
    let (ours, theirs) = (Some(&ours), Some(&theirs));
    for (authority, identity) in [(ours, None), (ours, theirs), (theirs, ours), (None, ours)] {
        assert_eq!(compiled(authority, identity), (2, true));
    }
}

#[test]
fn secrets_reach_the_farm_and_nothing_else() {
    let farm = Farm::casd().unwrap();
    let proxy = Proxy::before(farm.address).unwrap();
    let settings = format!("{PATIENT}\nfarm_token = 'hush-1'\nfarm_headers = 'X-Key=hush-2=='");
    let machine = Machine::on(&proxy.url(), &settings);
    machine.compile(&program(2, 0));
    eventually("it is uploaded", || machine.count("uploaded_entries") == 3);
    for call in proxy.calls() {
        assert_eq!(call.headers["authorization"], "Bearer hush-1", "{}", call.name);
        assert_eq!(call.headers["x-key"], "hush-2==");
    }

    proxy.set(Fault::Refuse("", Code::Unauthenticated));
    machine.compile(&program(2, 1));
    let environment = fs::read(format!("/proc/{}/environ", machine.0.pid())).unwrap();
    let said = ["status", "config", "stats", "stats --json"].map(|command| machine.run(command));
    assert!(said[0].contains("Unauthenticated") && said[1].contains("x-key=(hidden)"));
    machine.stop();
    let files = walkdir::WalkDir::new(machine.0.scratch("phid")).into_iter();
    let stored = files.filter_map(|file| fs::read(file.unwrap().path()).ok());
    for text in stored.chain(said.map(String::into_bytes)).chain([environment]) {
        assert!(!String::from_utf8_lossy(&text).contains("hush"));
    }
}

#[test]
fn a_malformed_setting_is_not_repeated() {
    let machine = Machine::with("");
    let settings = [
        ("PHID_FARM", "grpcs://me:hush@localhost:1"),
        ("PHID_FARM_TOKEN", "hush\nhush"),
        ("PHID_FARM_KEY", "-----BEGIN PRIVATE KEY-----\nhush"),
        ("PHID_FARM_HEADERS", "hush"),
        ("PHID_FARM_HEADERS", "a b=hush"),
    ];
    for (name, value) in settings {
        let config =
            machine.0.wrapped(&["env".into(), format!("{name}={value}").into()], ["config"]);
        let said = config.stderr_to_stdout().unchecked().read().unwrap();
        assert!(said.starts_with("error") && !said.contains("hush"), "{said}");
    }
}

#[test]
fn a_read_only_machine_gets_hits_and_writes_nothing() {
    let farm = Farm::casd().unwrap();
    Machine::on(&farm.url(), PATIENT).compile(&program(3, 0));
    let proxy = Proxy::before(farm.address).unwrap();
    for switch in ["farm_read_only", "read_only"] {
        let machine =
            Machine::on(&proxy.url(), &format!("{PATIENT}\n{switch} = true\nfarm_jobs = 2"));
        machine.compile(&program(3, 1));
        machine.optimize(&program(3, 1));
        assert_eq!(machine.count("shard_hits"), 2);
        machine.stop();
        for call in proxy.calls() {
            assert!(
                call.name.contains("Get") || call.name.contains("Read"),
                "{switch}: {}",
                call.name
            );
        }
    }
}
