//! Every way known of getting an old object for a new source.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::thread;
use std::time::Duration;

use crate::project::Cache::{Hit, Miss};
use crate::project::{Project, USES_VALUE};
use crate::sandbox::Expect;

fn source(project: &Project, head: &str) {
    project.write("a.c", format!("{head}\n{USES_VALUE}"));
}

/// Until then, phid trusts no stamp and reads each file again.
fn let_stamps_settle() {
    thread::sleep(Duration::from_millis(1100));
}

#[test]
fn a_header_that_newly_shadows_another() {
    for project in Project::each() {
        // `-MMD` keeps system headers out of clang's own list.
        let flags = "-MMD -Iabsent/deep -Iempty -isystem system";
        source(&project, "#include \"sub/v.h\"");
        project.write("empty/other.h", "");
        project.define("system/sub/v.h", "system");
        project.yields(flags, "system");
        for folder in ["empty", "absent/deep", "."] {
            project.define(&format!("{folder}/sub/v.h"), folder);
            project.yields(flags, folder);
        }
        assert!(project.why("a.c").contains("hit"));
        fs::remove_dir_all(project.path("sub")).unwrap();
        assert_eq!(project.compile(flags), Hit);
        assert!(project.holds("a.o", "<absent/deep>"));
    }
}

#[test]
fn shadows_of_computed_nested_forced_and_next_includes() {
    for (head, flags, shadow) in [
        ("#define NAME <v.h>\n#include NAME", "", "first/v.h"),
        ("#include \"nest/n.h\"", "", "nest/v.h"),
        ("", "-include v.h", "v.h"),
        ("", "-imacros v.h", "first/v.h"),
        ("#include <v.h>", "-Inext", "first/v.h"),
    ] {
        let project = Project::new();
        let flags = format!("-MMD {flags} -Ifirst -isystem last");
        source(&project, head);
        project.write("nest/n.h", "#include \"v.h\"\n");
        project.write("next/v.h", "#include_next <v.h>\n");
        project.define("last/v.h", "old");
        project.yields(&flags, "old");
        project.define("last/v.h", "edited");
        project.yields(&flags, "edited");
        project.define(shadow, "new");
        project.yields(&flags, "new");
    }
}

#[test]
fn a_has_include_that_changes_its_answer() {
    for project in Project::each() {
        project.write("inc/has.h", "#define MY_HAS_INCLUDE(x) __has_include(x)\n");
        let head = "#include <has.h>\n#if __has_include(<x/one.h>)\n#define VALUE \"one\"
            #elif MY_HAS_INCLUDE(\"two.h\")\n#define VALUE \"two\"\n#else\n#define VALUE \"none\"\n#endif";
        source(&project, head);
        project.write("inc/x/one.h", "");
        project.yields("-MMD -isystem inc", "one");
        fs::remove_file(project.path("inc/x/one.h")).unwrap();
        project.yields("-MMD -isystem inc", "none");
        project.write("two.h", "");
        project.yields("-MMD -isystem inc", "two");
    }
}

#[test]
fn links_that_come_to_life_or_are_turned() {
    let project = Project::new();
    source(&project, "#include <v.h>");
    project.define("last/v.h", "old");
    project.define("one/v.h", "one");
    project.write("first/other.h", "");
    symlink("../target.h", project.path("first/v.h")).unwrap();
    let flags = "-Icurrent -Ifirst -Ilast";
    project.yields(flags, "old");
    project.define("target.h", "target");
    project.yields(flags, "target");
    symlink("one", project.path("current")).unwrap();
    project.yields(flags, "one");
}

#[test]
fn headers_that_become_one_file_or_two() {
    let header = "#pragma once\n#ifdef VALUE\n#undef VALUE\n#define VALUE \"twice\"
        #else\n#define VALUE \"once\"\n#endif\n";
    for order in [["twice", "once"], ["once", "twice"]] {
        let project = Project::new();
        source(&project, "#include \"one.h\"\n#include \"two.h\"");
        project.write("one.h", header);
        for value in order {
            match value {
                "once" => symlink("one.h", project.path("two.h")).unwrap(),
                _ => fs::write(project.path("two.h"), header).unwrap(),
            }
            project.yields("", value);
            fs::remove_file(project.path("two.h")).unwrap();
        }
    }
}

#[test]
fn a_header_changed_with_its_size_and_time_kept() {
    let project = Project::sharded();
    source(&project, "#include \"v.h\"");
    project.define("v.h", "one");
    let_stamps_settle();
    project.yields("", "one");
    let modified = project.path("v.h").metadata().unwrap().modified().unwrap();
    project.define("v.h", "two");
    File::open(project.path("v.h")).unwrap().set_modified(modified).unwrap();
    project.yields("", "two");

    project.define("v.h", "two");
    project.write("unrelated.h", "");
    assert_eq!(project.compile(""), Hit);
}

#[test]
fn files_that_change_during_the_compile() {
    for (meanwhile, then) in [
        ("cp new/v.h inc/v.h", "new"),
        ("cp new/v.h v.h", "new"),
        ("mv inc gone; mv new inc", "new"),
        ("sed -i 's/VALUE/\"edited\"/' a.c", "edited"),
    ] {
        let mut project = Project::new();
        source(&project, "#include \"v.h\"");
        project.define("inc/v.h", "old");
        project.define("new/v.h", "new");
        project.write("once", "");
        let after =
            format!("if [ \"$1\" != '-###' ] && [ -e once ]; then rm once; {meanwhile}; fi");
        project.script("cc", &format!("clang-22 \"$@\" || exit\n{after}"));
        project.compiler = "./cc".into();
        assert_eq!(project.compile("-Iinc"), Miss);
        assert!(project.holds("a.o", "<old>"));
        assert!(project.why("a.c").contains("not stored: changed-during-compile"), "{meanwhile}");
        project.yields("-Iinc", then);
    }
}

#[test]
fn what_cannot_be_tracked_is_never_stored() {
    let project = Project::sharded();
    project.write("data", "nop");
    for (text, flags, reason) in [
        ("const char *now = __TIME__;", "", "time-macro"),
        ("const char *now = NOW;", "-DNOW=__TIMESTAMP__", "time-macro"),
        ("#define N <n.h>\n#if __has_include(N)\n#endif", "", "computed-has-include"),
        ("void f(void) { __asm__(\".inc\" \"bin \\\"data\\\"\"); }", "", "assembly-reads-file"),
        (
            "#define D d\n#define OK __has_include(<D/n.h>)\n#if OK\n#endif",
            "",
            "computed-has-include",
        ),
        ("#define HAVE(x) __has_include(<x>)\n#if HAVE(n.h)\n#endif", "", "computed-has-include"),
        ("void f(void) { __asm__(\".include \\\"data\\\"\"); }", "", "assembly-reads-file"),
    ] {
        project.write("a.c", text);
        assert_eq!([project.compile(flags), project.compile(flags)], [Miss, Miss], "{text}");
        assert!(project.why("a.c").contains(&format!("not stored: {reason}")), "{text}");
    }
}

/// Each way in which a compile can be run: whole, cut, with its flags on record, and by a wrapper.
fn every_way() -> impl Iterator<Item = (Project, &'static str)> {
    let mut wrapped = Project::new();
    wrapped.script("cc", "exec clang-22 \"$@\"");
    wrapped.compiler = "./cc".into();
    let others = [(Project::new(), "-MD -g -fdebug-macro"), (wrapped, "-MD")];
    Project::each().map(|project| (project, "")).chain(others)
}

#[test]
fn a_time_macro_that_is_pasted_together() {
    for (project, flags) in every_way() {
        let flags = &format!("-w {flags}");
        // No text of the time is left in the object.
        project.write("t.h", "#define JOIN(a, b, c) a##b##c\n#define NOW JOIN(__T, IM, E__)[7]\n");
        project.write("a.c", "#include \"t.h\"\nint now(void) { return NOW; }");
        for _ in 0..2 {
            assert_eq!(project.compile(flags), Miss);
            assert!(project.why("a.c").contains("not stored: time-macro"), "{flags}");
        }
        project.write("t.h", "#define NOW 0\n");
        assert_eq!([project.compile(flags), project.compile(flags)], [Miss, Hit], "{flags}");
        project.plain(&format!("-O2 -c a.c -o plain.o {flags}")).succeeds();
        assert!(project.is_sharded || project.bytes("a.o") == project.bytes("plain.o"), "{flags}");
    }
}

#[test]
fn an_incbin_that_macros_put_together() {
    for (project, flags) in every_way() {
        let head = "#define S(x) #x\n#define CODE(a, b, c) \".\" S(a) S(b) S(c)\n";
        project.write("a.c", format!(r#"{head}__asm__(CODE(in, cb, in) " \"data\"");"#));
        for data in ["<one>", "<two>"] {
            project.write("data", data);
            assert_eq!(project.compile(flags), Miss);
            assert!(project.holds("a.o", data));
        }
        project.write("a.c", format!(r#"{head}__asm__(CODE(as, c, ii) " \"<text>\"");"#));
        for flags in [flags, "-flto"] {
            assert_eq!([project.compile(flags), project.compile(flags)], [Miss, Hit], "{flags}");
        }
    }
}

#[test]
fn an_incbin_that_the_assembler_puts_together() {
    for (project, flags) in every_way() {
        for source in [
            r#"__asm__(".IncBin \"data\"");"#,
            r#"__asm__(".macro get a, b, c\n.\\a\\b \"\\c\"\n.endm"); __asm__("get inc, bin, data");"#,
            r#"void f(void) { __asm__(".irp end, bin\n.inc\\end \"data\"\n.endr"); }"#,
            r#"void bin(void) { __asm__(".inc%c0 \"data\"" :: "s"(bin)); }"#,
        ] {
            project.write("a.c", source);
            for data in ["<one>", "<two>"] {
                project.write("data", data);
                assert_eq!(project.compile(&format!("-fno-pic {flags}")), Miss, "{source}");
                assert!(project.holds("a.o", data), "{source}");
            }
        }
    }
}

#[test]
fn a_systemtap_probe_is_cached_despite_its_assembler_macros() {
    for (project, flags) in every_way() {
        project.write("a.c", "#include <sys/sdt.h>\nvoid f(int x) { DTRACE_PROBE1(app, f, x); }");
        assert_eq!([project.compile(flags), project.compile(flags)], [Miss, Hit], "{flags}");
    }
}

#[test]
fn outputs_that_a_rival_replaces_before_a_wrapper_ends() {
    for (rival, output) in [("-o a.o", "the object"), ("-o b.o -MD -MF a.d -MT a.o", "the depfile")]
    {
        let mut project = Project::new();
        source(&project, "#include HEADER");
        project.define("ours.h", "ours");
        project.define("rival.h", "rival");
        project.write("once", "");
        let rival = format!("rm once; clang-22 -c a.c -I. '-DHEADER=<rival.h>' {rival}");
        let after = format!("if [ \"$1\" != '-###' ] && [ -e once ]; then {rival}; fi");
        project.script("cc", &format!("clang-22 \"$@\" || exit\n{after}"));
        project.compiler = "./cc".into();
        let flags = "-MD -I. -DHEADER=<ours.h>";
        assert_eq!(project.compile(flags), Miss);
        let why = project.why("a.c");
        assert!(why.contains(&format!("not stored: output-rewritten ({output})")), "{why}");
        project.yields(flags, "ours");
        assert!(project.holds("a.d", "ours.h"));
    }
}

#[test]
fn a_changed_incbin() {
    for project in Project::each() {
        for text in ["__asm__(@);", "void f(void) { __asm__(@); }"] {
            project.write("a.c", text.replace('@', r#"".incbin \"data\"""#));
            for data in ["<one>", "<two>"] {
                project.write("data", data);
                project.compile("");
                assert!(project.holds("a.o", data));
            }
        }
    }
}

#[test]
fn a_fixed_date_is_part_of_the_key() {
    let project = Project::new();
    source(&project, "#define VALUE __DATE__");
    for (epoch, date, cache) in
        [("0", "Jan  1", Miss), ("86400", "Jan  2", Miss), ("0", "Jan  1", Hit)]
    {
        assert_eq!(project.run(project.launch("-c a.c").env("SOURCE_DATE_EPOCH", epoch)), cache);
        assert!(project.holds("a.o", date));
    }
}

#[test]
fn changed_response_files_configuration_files_and_variables() {
    let project = Project::new();
    source(&project, "#ifndef VALUE\n#include <v.h>\n#endif");
    project.write("flags/outer", "@flags/inner");
    for value in ["one", "two"] {
        project.write("flags/inner", format!("'-DVALUE=\"{value} \\'x\"'\n"));
        project.yields("@flags/outer", &format!("{value} 'x"));
    }
    for value in ["three", "four"] {
        project.write("my.cfg", format!("'-DVALUE=\"{value}\"'\n"));
        let_stamps_settle();
        project.yields("--config ./my.cfg", value);
    }
    for value in ["five", "six"] {
        project.define(&format!("{value}/v.h"), value);
        assert_eq!(project.run(project.launch("-c a.c").env("CPATH", value)), Miss);
        assert!(project.holds("a.o", value));
    }
}

#[test]
fn a_changed_file_that_a_flag_names() {
    let project = Project::new();
    project.write("a.c", "int load(int *p) { return *p; }");
    let flags = "-fsanitize=address -fsanitize-ignorelist=list";
    for (list, is_checked) in [("fun:other", true), ("fun:load", false)] {
        project.write("list", list);
        assert_eq!([project.compile(flags), project.compile(flags)], [Miss, Hit]);
        assert_eq!(project.holds("a.o", "__asan_report_load4"), is_checked);
    }
}

#[test]
fn a_precompiled_header_that_appears() {
    let project = Project::new();
    source(&project, "");
    project.define("v.h", "text");
    project.yields("-include v.h", "text");
    project.define("other.h", "precompiled");
    project.plain("-O2 -x c-header other.h -o v.h.pch").succeeds();
    project.launch("-O2 -c a.c -include v.h").succeeds();
    assert!(project.holds("a.o", "<precompiled>"));
    assert_eq!(project.totals()["bypassed"]["precompiled-header"], 1);
}

#[test]
fn a_newer_gcc_installation() {
    let project = Project::new();
    source(&project, "#include <v>");
    for version in ["11", "12"] {
        project.write(&format!("root/usr/lib/gcc/x86_64-linux-gnu/{version}/crtbegin.o"), "");
        project.define(&format!("root/usr/include/c++/{version}/v"), version);
        let_stamps_settle();
        project.yields(
            "--driver-mode=g++ -Wno-deprecated --target=x86_64-linux-gnu --sysroot=root",
            version,
        );
    }
}

#[test]
fn a_replaced_compiler() {
    let mut project = Project::sharded();
    project.compiler = "./clang".into();
    source(&project, "#define S(x) #x\n#define T(x) S(x)\n#define VALUE T(__clang_major__)");
    for version in ["22", "19"] {
        project.shell(&format!("ln -sf $(command -v clang-{version}) clang")).succeeds();
        project.yields("", version);
    }
    assert!(project.compile("-g") == Miss && project.why("a.c").contains("flags added"));
    fs::remove_file(project.path("clang")).unwrap();
    for version in ["22", "19"] {
        project.script("clang", &format!("exec clang-{version} \"$@\""));
        project.yields("", version);
    }
    // The wrapper stays the same, and the compiler behind it does not.
    project.script("clang", "exec ./behind \"$@\"");
    for version in ["22", "19"] {
        project.shell(&format!("ln -sf $(command -v clang-{version}) behind")).succeeds();
        project.yields("", version);
    }
}

#[test]
fn a_replaced_library_of_the_compiler() {
    let project = Project::with("clang-19", true);
    let compile = || project.run(project.launch("-O2 -c a.c").env("LD_LIBRARY_PATH", "lib"));
    assert_eq!([project.compile(""), compile()], [Miss, Hit]);
    let copy = "library=$(ldd $(command -v clang-19) | grep -o '/.*libclang-cpp[^ ]*')
        mkdir lib; cp $library lib; echo >> lib/$(basename $library)";
    project.shell(copy).succeeds();
    assert_eq!(compile(), Miss);
    let why = project.why("a.c");
    assert!(why.contains("the compiler changed") && why.contains("whole: library-path"), "{why}");
}

#[test]
fn the_standard_libraries_do_not_prevent_hits() {
    let project = Project::with("clang++-22", false);
    let headers = ["cassert", "cstdio", "pthread.h", "memory", "string", "immintrin.h"];
    project.write("a.cc", headers.map(|name| format!("#include <{name}>\n")).concat());
    let compile = || project.run(&mut project.launch("-std=c++20 -O2 -march=native -MMD -c a.cc"));
    assert_eq!([compile(), compile()], [Miss, Hit]);
    project.phid("stop").succeeds();
    assert_eq!(compile(), Hit);
}

#[test]
fn compiles_that_race_for_one_output_store_their_own_results() {
    let project = Project::new();
    project.write("a.c", "#include HEADER\nconst char *value = VALUE;");
    let names: Vec<_> = (0..24).map(|n| format!("racer{n}x")).collect();
    names.iter().for_each(|name| project.define(name, name));
    let_stamps_settle();
    let flags = |name| format!("-MD -I. -DHEADER=<{name}>");
    for racers in names.chunks(4) {
        let start = |name| project.launch(&format!("-O2 -c a.c {}", flags(name))).spawn().unwrap();
        let running: Vec<_> = racers.iter().map(start).collect();
        running.into_iter().for_each(|mut racer| assert!(racer.wait().unwrap().success()));
    }
    for name in &names {
        assert_eq!(project.compile(&flags(name)), Hit);
        assert!(project.holds("a.o", name) && project.holds("a.d", name), "{name}");
    }
}

#[test]
fn a_date_compiles_wherever_messages_are_wrapped() {
    let project = Project::new();
    project.write("v.h", "const char *built = __DATE__;");
    for width in (30..=60).step_by(10) {
        project.write("a.c", format!("#include \"v.h\"\nint width = {width};"));
        project.compile(&format!("-fmessage-length={width}"));
    }
}
