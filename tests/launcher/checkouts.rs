//! One project in two places.

use crate::project::Cache::{self, Hit, Miss};
use crate::project::Project;
use crate::sandbox::Expect;

const ROOTS: [&str; 2] = ["one", "a-second-checkout-with-a-longer-name"];
/// As CMake writes commands. `@` is the checkout.
const ABSOLUTE: &str = "-I@/include -c @/src/a.c";
const RELATIVE: &str = "-I../include -c ../src/a.c";

/// Compiles in each checkout, and checks the second's outputs against a compile with no cache.
fn second_compile(project: &Project, text: &str, args: &str) -> Cache {
    project.phid("cache clear").succeeds();
    let [_, second] = ROOTS.map(|root| {
        project.write(&format!("{root}/include/h.h"), "#include <assert.h>\n");
        project.write(&format!("{root}/src/a.c"), format!("#include <h.h>\n{text}\n"));
        project.write(&format!("{root}/build/keep"), "");
        let args = format!("-O2 -MD {args}").replace('@', project.path(root).to_str().unwrap());
        let mut command = project.launch(&args);
        command.current_dir(project.path(&format!("{root}/build")));
        (project.run(&mut command), command)
    });
    let (cache, mut command) = second;
    let mut outputs = |recache| {
        let stderr = command.env("PHID_RECACHE", recache).output().unwrap().stderr;
        (stderr, ["o", "d"].map(|ending| project.bytes(&format!("{}/build/a.{ending}", ROOTS[1]))))
    };
    assert!(outputs("0") == outputs("1"), "{text} {args}");
    cache
}

#[test]
fn a_result_is_shared_only_where_it_would_be_the_same() {
    let asserts = "void f(int x) { assert(x); }";
    let measures = "int size = sizeof __FILE__;";
    let warns = "int f(void) {}";
    for project in [Project::new(), Project::sharded()] {
        for (text, paths, flags, expected) in [
            (asserts, RELATIVE, "", Hit),
            (warns, RELATIVE, "", Hit),
            (asserts, RELATIVE, "-g", Miss),
            (asserts, RELATIVE, "-g -ffile-prefix-map=@=.", Hit),
            (asserts, ABSOLUTE, "-DNDEBUG", Hit),
            (asserts, ABSOLUTE, "", Miss),
            (measures, ABSOLUTE, "", Miss),
            (warns, ABSOLUTE, "", Miss),
            (measures, ABSOLUTE, "-g -ffile-prefix-map=@=/src", Hit),
            (asserts, ABSOLUTE, "-g -ffile-prefix-map=@/..=/src", Miss),
        ] {
            let args = format!("{paths} {flags}");
            assert_eq!(second_compile(&project, text, &args), expected, "{text} {args}");
        }
    }
}

#[test]
fn a_header_with_an_absolute_name_does_not_move() {
    let project = Project::new();
    let header = project.path(&format!("{}/v.h", ROOTS[0]));
    ROOTS.iter().for_each(|root| project.define(&format!("{root}/v.h"), "same"));
    let text = format!("#define NAME \"{}\"\n#include NAME", header.display());
    assert_eq!(second_compile(&project, &text, ABSOLUTE), Miss);
}

#[test]
fn a_miss_in_another_checkout_still_hits_its_shards() {
    let project = Project::sharded();
    for root in ROOTS {
        project.write(&format!("{root}/a.c"), "int f(void) { int unused; return 1; }\n");
        let mut command = project.launch("-O2 -Wall -c");
        command.arg(project.path(&format!("{root}/a.c"))).current_dir(project.path(root));
        assert_eq!(project.run(&mut command), Miss);
    }
    let why = project.why(&format!("{}/a.c", ROOTS[1]));
    assert!(why.contains("another checkout") && why.contains("compiled 0 of 1"), "{why}");
}
