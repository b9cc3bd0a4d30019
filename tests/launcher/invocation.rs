//! The ways of calling the launcher, and the calls that it hands on.

use std::fs::File;

use crate::project::Cache::{Hit, Miss};
use crate::project::Project;
use crate::sandbox::Expect;

#[test]
fn a_prefix_a_path_and_a_link_are_one_compiler() {
    let project = Project::new();
    project.link_to_phid("links/clang-22");
    project.link_to_phid("more/clang-22");
    let path = project.search_path(&["links", "more"]);
    assert_eq!(project.compile(""), Miss);
    for line in ["$PHID $(command -v clang-22)", "clang-22", "$PHID clang-22", "more/clang-22"] {
        let mut shell = project.shell(&format!("{line} -O2 -c a.c"));
        assert_eq!(project.run(shell.env("PATH", &path)), Hit, "{line}");
    }
    assert_eq!(project.run(&mut project.shell("links/clang-22 -O2 -c a.c")), Hit);
}

#[test]
fn chains_of_wrappers_and_copies_end_at_the_compiler() {
    let project = Project::new();
    project.link_to_phid("links/clang-22");
    project.script("wrapper/clang-22", "exec clang-22 -DWRAPPED \"$@\"");
    project.script("bin/ccache", "exit 9");
    let more = "mkdir copy cache; cp $PHID copy/clang-22; ln -s ../bin/ccache cache/clang-22";
    project.shell(more).succeeds();
    project.write("a.c", "#ifndef WRAPPED\n#error\n#endif\n");
    let path = project.search_path(&["links", "cache", "wrapper", "copy"]);
    for cache in [Miss, Hit] {
        let mut shell = project.shell("timeout 30 clang-22 -c a.c");
        assert_eq!(project.run(shell.env("PATH", &path)), cache);
    }
    assert_eq!(project.totals()["bypassed"], serde_json::json!({}));
}

#[test]
fn mistakes_get_phids_own_errors() {
    let project = Project::new();
    project.phid("stat").fails_with("'stats'");
    project.phid("./a.c").fails_with("unrecognized subcommand");
    let missing = project.phid("clang-99 -c a.c").output().unwrap();
    assert_eq!(missing.status.code(), Some(127));
    assert!(String::from_utf8_lossy(&missing.stderr).contains("cannot run `clang-99`"));
}

#[test]
fn what_is_not_one_compile_is_counted_without_a_daemon() {
    let project = Project::new();
    project.write("main.c", "int main(void) { return 0; }");
    project.script("gcc", "echo \"gcc $*\"; exit 7");
    assert!(project.launch("-E a.c").succeeds().contains("int one"));
    assert!(project.launch("--version").succeeds().contains("clang version"));
    assert!(project.launch("-S a.c -o -").succeeds().contains("one:"));
    project.launch("-c a.c main.c").succeeds();
    project.launch("a.o main.o -o program").succeeds();
    project.launch("-c a.c -o /dev/null").succeeds();
    project
        .launch("-x c -c - -o piped.o")
        .stdin(File::open(project.path("a.c")).unwrap())
        .succeeds();
    project.shell("echo -c a.c -o listed.o | $PHID clang-22 @/dev/stdin").succeeds();
    project.launch("-c a.c -o off.o").env("PHID_DISABLE", "1").succeeds();
    project.launch("-c a.c -o bad.o").env("PHID_JOBS", "many").succeeds();
    project.launch("-c a.c").env("CCC_OVERRIDE_OPTIONS", "#+-oedited.o").succeeds();
    let other = project.phid("./gcc -c a.c").output().unwrap();
    assert_eq!((other.status.code(), &other.stdout[..]), (Some(7), &b"gcc -c a.c\n"[..]));
    for file in ["program", "piped.o", "listed.o", "off.o", "bad.o", "edited.o"] {
        assert!(project.holds(file, "one"), "{file}");
    }

    assert_eq!(project.pid(), None);
    let reasons = "preprocess query no-object several-inputs link special-output standard-input \
        response-file disabled bad-settings unsupported-variable other-compiler";
    let expected: serde_json::Value = reasons.split(' ').map(|reason| (reason, 1)).collect();
    assert_eq!(project.totals()["bypassed"], expected);
    project.phid("stats --zero").succeeds();
    assert_eq!(project.totals()["bypassed"], serde_json::json!({}));
}

#[test]
fn commands_with_other_outputs_go_to_the_compiler() {
    let project = Project::sharded();
    project.write("b.S", ".globl b\nb: ret\n");
    for (args, output, reason) in [
        ("a.c --coverage", "a.gcno", "coverage"),
        ("a.c -g -gsplit-dwarf", "a.dwo", "split-dwarf"),
        ("a.c -fsave-optimization-record", "a.opt.yaml", "side-output"),
        ("a.c -fno-integrated-as", "a.o", "several-steps"),
        ("a.c -Xclang -stats-file=stats", "stats", "unsupported-flag"),
        ("b.S", "b.o", "other-language"),
    ] {
        for _ in 0..2 {
            project.launch(&format!("-O2 -c {args}")).succeeds();
            std::fs::remove_file(project.path(output)).expect(output);
        }
        assert_eq!(project.totals()["bypassed"][reason], 2, "{args}: {}", project.totals());
    }
    assert!(project.why("a.c").contains("unsupported-flag (-stats-file=stats)"));
}
