//! `phid why`, `phid stats` and the switches.

use std::fs;

use crate::project::Cache::{Hit, Miss};
use crate::project::Project;
use crate::sandbox::Expect;

/// Functions that call nothing, so that each can have a shard to itself.
fn functions(edited_factor: u32) -> String {
    let function = |n| {
        let factor = if n == 2 { edited_factor } else { 3 };
        format!("int f{n}(int x) {{ return x * {factor} + {n}; }}\n")
    };
    (0..4).map(function).collect()
}

#[test]
fn why_names_the_cause_and_the_functions() {
    let project = Project::sharded();
    project.phid("why a.c").fails_with("no compile of");
    let step = |flags, expected: &[&str]| {
        project.compile(&format!("-include h.h -Iinc {flags}"));
        let why = project.why("a.c");
        assert!(expected.iter().all(|words| why.contains(words)), "{why}");
        why
    };
    project.write("inc/h.h", "");
    project.write("a.c", functions(3));
    step("-g", &["not been compiled before", "f0", "f3"]);
    step("-g", &["hit"]);

    project.write("a.c", functions(5));
    let why = step("-g", &["missed: a.c changed", "compiled 1 of", "f2"]);
    assert!(why.matches("missed").count() == 1 && !why.contains("lines moved"), "{why}");
    project.phid("stop").succeeds();
    assert_eq!(project.why("a.o"), why);

    project.write("a.c", format!("\n{}", functions(5)));
    step("-g", &["only lines moved"]);
    project.write("inc/h.h", "// a comment\n");
    step("-g", &["missed: inc/h.h changed", "compiled 0 of"]);
    project.write("h.h", "");
    step("-g", &["missed: h.h has appeared"]);
    step("-DNEW", &["flags added: -D NEW", "flags removed: ", "-debug-info-kind"]);

    fs::create_dir(project.path("build")).unwrap();
    let mut elsewhere = project.launch(&format!("-c {}", project.path("a.c").display()));
    project.run(elsewhere.current_dir(project.path("build")));
    let why = project.why("a.c");
    assert!(why.contains("the working folder") && !why.contains("is gone"), "{why}");
}

#[test]
fn statistics_count_each_layer() {
    let project = Project::sharded();
    project.write("a.c", functions(3));
    project.compile("");
    project.compile("");
    let (_, shards) = project.layer("shards");
    project.write("a.c", functions(5));
    project.compile("");
    assert_eq!(project.layer("compiles"), (1, 2));
    assert_eq!(project.layer("shards"), (shards - 1, shards + 1));
    assert_eq!(project.layer("functions"), (3, 5));
    assert!(project.totals()["saved_milliseconds"].as_u64() > Some(0));
    project.launch("-E a.c").succeeds();
    let text = project.phid("stats").succeeds();
    assert!(text.contains("1 hits, 2 misses") && text.contains("preprocess"), "{text}");
}

#[test]
fn statistics_from_before_the_launcher_still_load() {
    let project = Project::new();
    let old = r#"{"requests":7,"failures":1,"counts":{"functions":3,"cached":0,"optimized":3,
        "skipped":0,"changed":3,"optnone":0,"input_bytes":9,"output_bytes":8,"passes":{"mem2reg":2},
        "layers":{"results":{"hits":0,"misses":3}}}}"#;
    fs::create_dir(&project.home).unwrap();
    fs::write(project.home.join("statistics.json"), old).unwrap();
    project.compile("");
    let stats = project.stats();
    assert_eq!((&stats["requests"], &stats["passes"]["mem2reg"]), (&7.into(), &2.into()));
}

#[test]
fn read_only_stores_nothing_and_recache_reads_nothing() {
    let project = Project::sharded();
    let with = |switch| project.run(project.launch("-O2 -c a.c").env(switch, "1"));
    assert_eq!([with("PHID_READ_ONLY"), with("PHID_READ_ONLY")], [Miss, Miss]);
    assert_eq!(project.stats()["cache"]["memory_entries"], 0);
    assert_eq!([with("PHID_RECACHE"), with("PHID_RECACHE")], [Miss, Miss]);
    assert_eq!(project.layer("shards"), (0, 4));
    assert_eq!([with("PHID_READ_ONLY"), project.compile("")], [Hit, Hit]);

    project.write("../.config/phid/config.toml", "disable = true\n");
    project.launch("-O2 -c a.c").succeeds();
    assert_eq!(project.totals()["bypassed"]["disabled"], 1);
}

#[test]
fn shards_are_made_only_where_they_can_pay() {
    let project = Project::new();
    project.write("large.c", format!("/*{}*/\n{}", " ".repeat(40_000), functions(3)));
    project.write("unity.c", "#include \"large.c\"\n");
    let branches = "  if (x & 1) x /= 3;\n".repeat(300);
    project.write("include/library.h", format!("int library(int x) {{\n{branches}return x; }}\n"));
    project.write("all.h", "#ifdef WANTED\n#include <library.h>\n#endif\n");
    project.write("user.c", "#include \"all.h\"\n");
    for (args, expected) in [
        ("-O2 a.c", "whole: small-source"),
        ("-O2 -Iinclude -DWANTED user.c", "shards"),
        // The library is then no part of the key, so its size must not count.
        ("-O2 -Iinclude user.c", "whole: small-source"),
        ("-O0 large.c", "whole: unoptimized"),
        ("-O2 large.c", "shards"),
        ("-O2 unity.c", "shards"),
    ] {
        project.run(&mut project.launch(&format!("-c {args} -o x.o")));
        assert!(project.why("x.o").contains(expected), "{args}");
    }
}
