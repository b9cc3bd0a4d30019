//! Make, CMake and Meson, with their probes and their use of depfiles.

use std::path::Path;

use crate::project::Project;
use crate::sandbox::{Expect, PHID};

/// Builds twice from nothing, and once more after an edit of the header.
fn builds(build_file: (&str, &str), configure: &str, build: &str, clean: &str) {
    let project = Project::new();
    project.write(build_file.0, build_file.1);
    project.write("a.c", "#include \"v.h\"\nconst char *value(void) { return VALUE; }\n");
    project
        .write("main.c", "#include <stdio.h>\nchar *value(void);\nint main() { puts(value()); }\n");
    project.define("v.h", "one");
    let path = project.search_path(&[Path::new(PHID).parent().unwrap().to_str().unwrap()]);
    let run = |script: &str| {
        let mut shell = project.shell(&format!("({script}) >log 2>&1 || cat log >&2"));
        shell.env("PATH", &path).env("PHID_SHARD_SIZE", "1").succeeds();
    };
    let prints = || project.command(project.path("build/program"), "").succeeds();

    run(&format!("{configure} && phid stats --zero && {build} && {clean} && {build}"));
    assert_eq!((project.layer("compiles"), &*prints()), ((2, 2), "one\n"));
    project.define("v.h", "two");
    run(build);
    assert_eq!((project.layer("compiles"), &*prints()), ((2, 3), "two\n"));
}

#[test]
fn make() {
    let makefile = "CFLAGS = -O2 -MMD\nbuild/program: a.o main.o\n\t$(CC) $^ -o $@\n-include *.d\n";
    builds(("Makefile", makefile), "mkdir build", "make -j2 CC='phid clang-22'", "rm *.o");
}

#[test]
fn cmake() {
    let lists =
        "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(program a.c main.c)\n";
    let configure = "cmake -GNinja -Bbuild -DCMAKE_BUILD_TYPE=RelWithDebInfo \
        -DCMAKE_C_COMPILER=clang-22 -DCMAKE_C_COMPILER_LAUNCHER=phid";
    builds(("CMakeLists.txt", lists), configure, "ninja -Cbuild", "ninja -Cbuild clean");
}

#[test]
fn cmake_with_phid_in_cc() {
    let lists =
        "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(program a.c main.c)\n";
    let configure = "CC='phid clang-19' cmake -GNinja -Bbuild";
    builds(("CMakeLists.txt", lists), configure, "ninja -Cbuild", "ninja -Cbuild clean");
}

#[test]
fn meson() {
    let text = "project('p', 'c')\nassert(meson.get_compiler('c').has_argument('-Wall'))
        assert(not meson.get_compiler('c').has_argument('-Wno-such-warning'))
        executable('program', 'a.c', 'main.c')\n";
    let configure = "CC='phid clang-22' meson setup build";
    builds(("meson.build", text), configure, "ninja -Cbuild", "ninja -Cbuild clean");
}
