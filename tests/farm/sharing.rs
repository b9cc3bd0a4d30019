//! One machine's work is another's hit.

use std::collections::BTreeMap;

use phid_harness::farm::{Farm, INSTANCE};
use phid_harness::proxy::Proxy;

use crate::machine::{Machine, PATIENT, local_object, program};

fn shares(farm: &Farm, settings: &str) {
    let machine = || Machine::on(&farm.url(), &format!("{PATIENT}\n{settings}"));
    let (original, edited) = (program(8, 0), program(8, 1));
    let first = machine();
    let (object, (module, optimized)) = (first.compile(&original), first.optimize(&original));
    assert_eq!((first.compiled(), optimized), (8, 8));
    first.stop();

    let second = machine();
    assert_eq!(second.compile(&original), object);
    assert_eq!(second.compiled(), 0);
    assert_eq!(second.optimize(&original), (module, 0));

    let third = machine();
    assert_eq!(third.compile(&edited), local_object(&edited));
    assert_eq!((third.compiled(), third.optimize(&edited).1), (1, 1));
    third.stop();
    assert_eq!((third.count("shard_hits"), third.count("uploaded_entries")), (7, 3));

    // The edit has not displaced the original.
    for source in [edited, original] {
        let fresh = machine();
        fresh.compile(&source);
        assert_eq!((fresh.compiled(), fresh.optimize(&source).1, fresh.count("errors")), (0, 0, 0));
    }
}

#[test]
fn casd_shares_shards_and_results_across_folders_and_edits() {
    shares(&Farm::casd().unwrap(), "");
}

#[test]
fn buildgrid_shares_shards_and_results_across_folders_and_edits() {
    shares(&Farm::buildgrid(None).unwrap(), &format!("farm_instance = '{INSTANCE}'"));
}

#[test]
fn an_object_too_large_for_a_batch_is_streamed() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..5 << 20).map(|_| random.alphanumeric()).collect();
    let source = format!("{}const char noise[] = \"{noise}\";", program(2, 0));
    let instance = format!("farm_instance = '{INSTANCE}'");
    for (farm, settings) in [(Farm::casd(), ""), (Farm::buildgrid(None), &instance)] {
        let farm = farm.unwrap();
        let proxy = Proxy::before(farm.address).unwrap();
        let machine = || Machine::on(&proxy.url(), &format!("{PATIENT}\n{settings}"));
        let object = machine().compile(&source);
        let second = machine();
        assert!(second.compile(&source) == object);
        assert_eq!(second.compiled(), 0);
        let calls: Vec<_> = proxy.calls().into_iter().map(|call| call.name).collect();
        assert!(["Write", "Read"].iter().all(|name| calls.iter().any(|call| call == name)));
    }
}

#[test]
fn a_whole_compile_serves_machines_with_the_same_headers_only() {
    let farm = Farm::casd().unwrap();
    // The object, and whether it came from the farm.
    let compile = |header: &str, has_optional: bool| {
        let machine = Machine::on(&farm.url(), "");
        let settings = format!("farm = '{}'\n{PATIENT}", farm.url());
        std::fs::write(machine.0.scratch("config.toml"), settings).unwrap();
        std::fs::write(machine.0.scratch("value.h"), header).unwrap();
        if has_optional {
            std::fs::write(machine.0.scratch("optional.h"), "").unwrap();
        }
        let source = "#include <stdio.h>\n#include \"value.h\"\n\
            #if __has_include(\"optional.h\")\nint optional;\n#endif\n";
        (machine.compile_exactly(source, "-O0"), machine.count("compile_hits") == 1)
    };
    let cases = [("int value = 1;", false), ("int value = 2;", false), ("int value = 1;", true)];
    let firsts = cases.map(|(header, has_optional)| compile(header, has_optional));
    assert!(firsts[0].0 != firsts[1].0 && firsts[0].0 != firsts[2].0);
    for ((header, has_optional), (object, was_hit)) in cases.into_iter().zip(firsts) {
        assert!(!was_hit);
        assert!(compile(header, has_optional) == (object, true), "{header} {has_optional}");
    }
}

#[test]
fn calls_do_not_grow_with_the_functions() {
    let calls_for = |functions| {
        let farm = Farm::casd().unwrap();
        let proxy = Proxy::before(farm.address).unwrap();
        for _ in ["publishes", "fetches"] {
            let machine = Machine::on(&proxy.url(), PATIENT);
            machine.compile(&program(functions, 0));
            machine.optimize(&program(20 * functions, 0));
        }
        let mut counts = BTreeMap::<String, usize>::new();
        proxy.calls().into_iter().for_each(|call| *counts.entry(call.name).or_default() += 1);
        counts
    };
    let few = calls_for(4);
    assert_eq!(few["BatchReadBlobs"], 4, "{few:?}");
    assert_eq!(few, calls_for(60));
}

#[test]
fn namesakes_other_flags_and_other_compilers_do_not_mix() {
    let farm = Farm::casd().unwrap();
    let sources =
        [program(3, 0), program(3, 0).replace(" f", " g"), program(3, 0).replace("in f", "at f")];
    for source in &sources {
        let machine = Machine::on(&farm.url(), PATIENT);
        assert_eq!(machine.compile(source), local_object(source));
        assert_eq!(machine.compiled(), 3);
    }
    for source in &sources {
        let machine = Machine::on(&farm.url(), PATIENT);
        assert_eq!(machine.compile(source), local_object(source));
        assert_eq!(machine.compiled(), 0);
    }
    let machine = Machine::on(&farm.url(), PATIENT);
    machine.compile(&sources[0]);
    let (file, object) = (machine.0.scratch("main.c"), machine.0.scratch("main.o"));
    for compiler in ["clang-22 -O2 -fcf-protection", "clang-19 -O2"] {
        machine.run(&format!("{compiler} -c {} -o {}", file.display(), object.display()));
        assert_eq!(machine.compiled(), 3, "{compiler}");
    }
}

#[test]
fn a_running_daemon_follows_each_clients_settings() {
    let farm = Farm::casd().unwrap();
    let proxy = Proxy::before(farm.address).unwrap();
    let machine = Machine::on(&proxy.url(), PATIENT);
    let configure = |settings| std::fs::write(machine.0.scratch("config.toml"), settings).unwrap();
    configure("shard_size = 1".to_owned());
    machine.compile(&program(2, 0));
    machine.optimize(&program(2, 0));
    assert!(proxy.calls().is_empty());
    configure(format!("shard_size = 1\nfarm = '{}'", proxy.url()));
    machine.compile(&program(2, 1));
    machine.stop();
    assert_eq!(machine.count("uploaded_entries"), 3);
}
