//! A compile through phid looks like clang's own, on a miss and on a hit.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use crate::project::Cache::{Hit, Miss};
use crate::project::Project;
use crate::sandbox::{Expect, PHID};

const WARNS: &str = "int warns(int x) { int unused; return x; }\n";
const WARNS_LATE: &str = "void late(void) __attribute__((warning(\"from the back end\")));
    void calls(void) { late(); }\n";

/// The exit code, both streams, and the text of each file, which is then removed.
fn observe(project: &Project, command: &mut Command, files: &[&str]) -> Vec<String> {
    let output = command.output().unwrap();
    let files = files.iter().map(|name| {
        let text = fs::read(project.path(name)).unwrap_or_else(|_| b"absent".into());
        let _ = fs::remove_file(project.path(name));
        if text.starts_with(b"\x7fELF") { b"an object".into() } else { text }
    });
    let all =
        [output.status.to_string().into(), output.stdout, output.stderr].into_iter().chain(files);
    all.map(|bytes| bytes.escape_ascii().to_string()).collect()
}

/// Returns what both printed to standard error.
#[track_caller]
fn acts_as_clang(project: &Project, args: &str, files: &[&str]) -> String {
    let expected = observe(project, &mut project.plain(args), files);
    for _ in 0..2 {
        assert_eq!(observe(project, &mut project.launch(args), files), expected, "{args}");
    }
    expected[2].clone()
}

#[test]
fn warnings_of_the_driver_and_both_ends_appear_once() {
    for project in Project::each() {
        project.write("a.c", WARNS);
        assert!(acts_as_clang(&project, "-O2 -Wall -c a.c -lm", &["a.o"]).contains("unused"));
        acts_as_clang(&project, "-O2 -Wall -c a.c", &["a.o"]);
        let coloured =
            acts_as_clang(&project, "-O2 -Wall -c a.c -lm -fcolor-diagnostics", &["a.o"]);
        assert!(coloured.contains("\\x1b["));
        project.write("a.c", [WARNS, WARNS_LATE].concat());
        let late = acts_as_clang(&project, "-O2 -Wall -c a.c", &["a.o"]);
        assert!(late.contains("a.c:3:24: warning: call to"), "{late}");
        assert_eq!(project.layer("compiles"), (4, 4));
    }
}

#[test]
fn errors_of_either_end_remove_the_object() {
    for project in Project::each() {
        let late = "void f(void) { __asm__(\"no_such_instruction\"); }";
        let forbidden = WARNS_LATE.replace("warning", "error");
        for text in ["int broken(", "#include \"absent.h\"", late, &forbidden] {
            project.write("a.c", [WARNS, text].concat());
            assert!(
                acts_as_clang(&project, "-O2 -Wall -MD -c a.c", &["a.o", "a.d"]).contains("error")
            );
            project.write("a.o", "old");
            project.launch("-O2 -c a.c").fails_with("error");
            assert!(!project.path("a.o").exists());
        }
        assert_eq!(project.totals()["failed"], 12);
        project.write("a.c", WARNS);
        for args in ["-c a.c -o absent/a.o", "-c absent.c", "-c a.c --no-such-flag", "-c a.c -o"] {
            assert!(acts_as_clang(&project, &format!("-O2 {args}"), &[]).contains("error"));
        }
    }
}

#[test]
fn a_terminal_gets_clangs_colours_and_a_pipe_none() {
    for project in Project::each() {
        project.write("a.c", WARNS);
        let args = "-O2 -Wall -c a.c -lm";
        let on_terminal = |launcher: &str| {
            let line = format!("stty cols 40; {launcher} {} {args}", project.compiler);
            let mut script = project.command("script", "-qe /dev/null -c");
            script.envs(project.is_sharded.then_some(("PHID_SHARD_SIZE", "1")));
            script.arg(line).env("TERM", "xterm").succeeds()
        };
        let expected = on_terminal("");
        assert!(expected.contains("\x1b["));
        assert_eq!([on_terminal(PHID), on_terminal(PHID)], [&*expected; 2]);
        assert_eq!(project.layer("compiles"), (1, 1));
        assert!(!acts_as_clang(&project, args, &[]).contains("\\x1b"));

        // With nothing to print, colour makes no difference.
        assert_eq!([project.compile(""), project.compile("-fcolor-diagnostics")], [Miss, Hit]);
    }
}

#[test]
fn depfiles_are_clangs_byte_for_byte() {
    let long = "a-target-with-a-name-so-long-that-the-lines-break-elsewhere";
    for project in
        [Project::new(), Project::with("clang-19", true), Project::with("clang-14", false)]
    {
        project.write("a.c", "#include <stdio.h>\n#include \"odd $name#.h\"\n#include \"./b.h\"\n");
        project.write("odd $name#.h", "");
        project.write("b.h", "");
        project.write("out/keep", "");
        for (flags, depfile) in [
            ("-MD", "a.d"),
            ("-MD -o out/b$.c.o", "out/b$.c.d"),
            (&format!("-MD -MT {long} -MQ $({long})#"), "a.d"),
            ("-MMD -MP -MFdeps", "deps"),
            ("-Wp,-MMD,deps -MP -oout/a.o", "deps"),
        ] {
            acts_as_clang(&project, &format!("-O2 -c a.c {flags}"), &[depfile]);
        }
        // The names of the outputs are not in the key.
        assert_eq!(project.layer("compiles"), (8, 2), "{}", project.totals());
    }
}

#[test]
fn a_whole_compile_gives_clangs_very_object() {
    let project = Project::sharded();
    for (flags, reason) in [
        ("-fsanitize=undefined", "sanitizer"),
        ("-fprofile-instr-generate -fcoverage-mapping", "profile"),
        ("-flto=thin", "lto"),
        ("-g -gz", "debug-format"),
        ("-g -grecord-gcc-switches -frecord-gcc-switches", "recorded-command"),
        ("--target=riscv64-linux-gnu", "other-target"),
    ] {
        project.plain(&format!("-O2 -c a.c {flags}")).succeeds();
        let expected = project.bytes("a.o");
        for cache in [Miss, Hit] {
            fs::remove_file(project.path("a.o")).unwrap();
            assert_eq!(project.compile(flags), cache, "{flags}");
            assert!(project.bytes("a.o") == expected, "{flags}");
        }
        assert_eq!(project.totals()["compiled_whole"][reason], 1, "{flags}");
    }
}

#[test]
fn the_flags_of_distributions_are_all_cut_into_shards() {
    let hardening = "-O2 -g -pipe -Wall -Werror=format-security -Wp,-D_FORTIFY_SOURCE=2 -fPIC -pthread \
        -fstack-protector-strong -fstack-clash-protection -fcf-protection -fexceptions -fno-plt \
        -fasynchronous-unwind-tables -fno-omit-frame-pointer -ffile-prefix-map=/build=. -march=native \
        -ffunction-sections -fdata-sections -fvisibility=hidden -fno-strict-aliasing -fwrapv \
        -ftrivial-auto-var-init=zero -ffast-math -funroll-loops -fno-builtin-memcmp -Wa,--noexecstack";
    let cxx =
        "-x c++ -std=c++20 -Os -fno-rtti -fno-exceptions -fvisibility-inlines-hidden -faligned-new";
    let cross = "--target=aarch64-linux-gnu -O3 -mbranch-protection=standard";
    for compiler in ["clang-22", "clang-19"] {
        let project = Project::with(compiler, true);
        for flags in [hardening, cxx, cross] {
            project.run(&mut project.launch(&format!("{flags} -c a.c")));
            let why = project.why("a.c");
            assert!(why.contains(" shards\n"), "{why}");
        }
    }
}

#[test]
fn names_need_not_be_utf_8() {
    let project = Project::sharded();
    let [source, object] = [b"\xff \"x.c", b"\xff \"x.o"].map(|name| OsStr::from_bytes(name));
    fs::rename(project.path("a.c"), project.path("").join(source)).unwrap();
    for cache in [Miss, Hit] {
        assert_eq!(project.run(project.launch("-O2 -MD -c").arg(source)), cache);
        fs::remove_file(project.path("").join(object)).unwrap();
    }
}

#[test]
fn the_driver_is_asked_once_and_each_source_gets_its_own_names() {
    let project = Project::sharded();
    project.write("sub/b.c", "const char *name = __FILE__;");
    // Only a call that starts no process succeeds in this environment.
    let without_processes = |args| {
        let mut shell = project.shell(&format!("ulimit -v 150000; exec $PHID clang-22 {args}"));
        shell.env("PHID_SHARD_SIZE", "1").env_remove("PWD").output().unwrap().status.success()
    };
    project.run(&mut project.launch("-O2 -g -MD -c a.c -o a.o"));
    project.run(&mut project.launch("-O2 -g -MD -c sub/b.c -o x.o"));
    assert!(project.holds("x.o", "sub/b.c") && !project.holds("x.o", "a.c"));
    assert_eq!(project.read("x.d"), "x.o: sub/b.c\n");
    assert!(without_processes("-O2 -g -MD -c sub/b.c -o y.o"));
    assert!(!without_processes("-O1 -g -MD -c sub/b.c -o y.o"));
}

#[test]
fn an_object_replaces_a_link_and_does_not_keep_a_mode() {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let project = Project::sharded();
    project.write("a.c", "int f(void) { return 1; }");
    project.write("precious", "kept");
    fs::set_permissions(project.path("precious"), fs::Permissions::from_mode(0o755)).unwrap();
    for _ in ["miss", "hit"] {
        symlink("precious", project.path("a.o")).unwrap();
        project.compile("");
        assert_eq!(project.bytes("precious"), b"kept");
        assert_eq!(project.path("a.o").symlink_metadata().unwrap().permissions().mode() & 0o111, 0);
        fs::remove_file(project.path("a.o")).unwrap();
    }
}
