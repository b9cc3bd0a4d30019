//! The cache changes how fast the answer comes, and never the answer.

use std::fs;

use serde_json::Value;

use crate::sandbox::{Expect, Sandbox, large_module};

const PROGRAM: &str = r#"
int puts(const char *);
struct point { int x, y; };
static int calls;

int first(int n) {
    /* EDIT */
    int sum = 0;
    for (int i = 0; i < n; i++) sum += i;
    return sum;
}
int second(struct point *p, int flip) {
    int r;
    if (flip) r = p->x; else r = p->y;
    puts("second");
    calls++;
    return r;
}
__attribute__((noinline)) int third(int n) {
    int found = 0;
    while (n > 1) { n = n % 2 ? 3 * n + 1 : n / 2; if (n == 16) found = 1; }
    if (found) puts("third");
    return found;
}
int fourth(int a, int b) { return a > b && third(a) ? a : b; }
"#;

/// Adds lines, a string, a loop's metadata, a declaration and an attribute group ahead of the rest.
const EDIT: &str = r#"
    void rare(void) __attribute__((cold));
    volatile double scale = 2;
    for (int k = 0; k < n; k++)
        if (k > scale) { puts("first"); rare(); }
"#;

/// Profitable to speculate on x86-64, so that every layer is used.
const SPECULATED: &str = "target triple = \"x86_64-unknown-linux-gnu\"
define i32 @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %a, label %b
a:
  br label %join
b:
  br label %join
join:
  %k = phi i32 [ 7, %a ], [ 11, %b ]
  %sum = add i32 %x, %k
  ret i32 %sum
}
";

fn compile(sandbox: &Sandbox, source: &str, flags: &str) {
    sandbox.write("program.c", source);
    let args = format!("-O2 -Xclang -disable-llvm-passes -S -emit-llvm {flags} program.c");
    sandbox.command("clang-22", &args).succeeds();
}

fn cached_and_optimized(report: &Value) -> (u64, u64) {
    let count = |name| report[name].as_u64().unwrap();
    assert_eq!(count("skipped"), 0);
    assert_eq!(count("functions"), count("cached") + count("optimized"));
    (count("cached"), count("optimized"))
}

#[test]
fn output_is_the_same_cold_warm_restarted_uncached_and_on_any_threads() {
    let sandbox = Sandbox::new();
    sandbox.write("large.ll", large_module(5000));
    compile(&sandbox, PROGRAM, "-g");
    for (input, functions) in [("large.ll", 5000), ("program.ll", 4)] {
        let (cold, report) = sandbox.opt(input);
        assert_ne!(cold, sandbox.read(input));
        assert_eq!(cached_and_optimized(&report), (0, functions));
        let verify = "-passes=verify -disable-output result.ll";
        sandbox.command("opt-22", verify).succeeds();

        let same = |flags: &str, cached| {
            let (output, again) = sandbox.opt(&format!("{input} {flags}"));
            assert!(output == cold, "{input} {flags}");
            assert_eq!(cached_and_optimized(&again), (cached, functions - cached), "{flags}");
            assert_eq!(again["passes"], report["passes"]);
        };
        same("", functions);
        sandbox.phid("stop").succeeds();
        same("", functions);
        same("--no-cache", 0);
        same("--no-cache --jobs 1", 0);
        same("--cache-layers dominators,unsafe-sets", 0);
        sandbox.phid("cache gc").succeeds();
        sandbox.phid("stop").succeeds();
        same("--jobs 1", functions);
        sandbox.phid("cache clear").succeeds();
        same("--jobs 1", 0);
        assert!(sandbox.shell(&format!("cat {input} | $PHID opt")).succeeds() == cold);
    }
}

#[test]
fn after_an_edit_only_the_edited_function_is_optimized() {
    for flags in ["", "-g"] {
        let sandbox = Sandbox::new();
        compile(&sandbox, PROGRAM, flags);
        assert_eq!(cached_and_optimized(&sandbox.opt("program.ll").1), (0, 4));

        compile(&sandbox, &PROGRAM.replace("/* EDIT */", EDIT), flags);
        let (output, report) = sandbox.opt("program.ll");
        assert_eq!(cached_and_optimized(&report), (3, 1), "with `{flags}`");
        assert_eq!(output, sandbox.opt("program.ll --no-cache").0);
    }
}

#[test]
fn a_change_to_a_callees_attributes_is_never_stale() {
    let sandbox = Sandbox::new();
    for (attribute, invokes) in [("nounwind", false), ("cold", true), ("nounwind", false)] {
        let module = format!(
            "declare void @callee() #0
declare void @clean()
declare i32 @personality(...)
define void @f() personality ptr @personality {{
entry:
  invoke void @callee() to label %done unwind label %pad
done:
  ret void
pad:
  %exception = landingpad {{ ptr, i32 }} cleanup
  call void @clean()
  resume {{ ptr, i32 }} %exception
}}
attributes #0 = {{ {attribute} }}
"
        );
        sandbox.write("in.ll", module);
        assert_eq!(sandbox.opt("in.ll").0.contains("invoke"), invokes);
    }
}

#[test]
fn another_pipeline_is_never_stale() {
    let sandbox = Sandbox::new();
    let mut outputs = Vec::new();
    for passes in ["default", "mem2reg", "phi-cse", "mem2reg,jump-threading"] {
        let (output, report) = sandbox.opt(&format!("in.ll -passes={passes}"));
        assert_eq!(report["cached"], 0);
        assert_eq!(output, sandbox.opt(&format!("in.ll --no-cache --passes {passes}")).0);
        assert!(!outputs.contains(&output));
        outputs.push(output);
    }
}

#[test]
fn another_target_reuses_the_analyses_but_not_the_results() {
    let sandbox = Sandbox::new();
    sandbox.write("in.ll", SPECULATED);
    let (_, first) = sandbox.opt("in.ll");
    assert_eq!(first["passes"]["spec-phis"], 1);
    sandbox.phid("stop").succeeds();

    let (output, report) = sandbox.opt("in.ll -mtriple=aarch64-linux-gnu");
    assert_eq!(report["cached"], 0);
    for layer in ["dominators", "unsafe-sets"] {
        assert!(report["layers"][layer]["hits"].as_u64().unwrap() > 0, "{layer}");
        assert_eq!(report["layers"][layer]["misses"], 0, "{layer}");
    }
    assert_eq!(output, sandbox.opt("in.ll --no-cache --target aarch64-linux-gnu").0);
}

#[test]
fn a_damaged_cache_is_found_by_verify_and_costs_only_time() {
    let sandbox = Sandbox::new();
    let (expected, _) = sandbox.opt("in.ll");
    sandbox.phid("cache verify").succeeds();
    sandbox.phid("stop").succeeds();
    let db = sandbox.home.join("cache/generations/000001/sled/db");
    let damaged: Vec<u8> = fs::read(&db).unwrap().iter().map(|byte| !byte).collect();
    fs::write(db, damaged).unwrap();

    assert_eq!(sandbox.phid("cache verify").output().unwrap().status.code(), Some(1));
    sandbox.phid("cache verify").succeeds();
    let (output, report) = sandbox.opt("in.ll");
    assert_eq!((output, cached_and_optimized(&report)), (expected, (0, 3)));
}

#[test]
fn a_newer_releases_cache_is_left_untouched() {
    let sandbox = Sandbox::new();
    let cache = sandbox.home.join("cache");
    fs::create_dir_all(&cache).unwrap();
    fs::write(cache.join("FORMAT"), "999\n").unwrap();
    sandbox.opt("in.ll");
    assert_eq!(sandbox.opt("in.ll").1["cached"], 3);
    assert!(sandbox.phid("status").succeeds().contains("newer release"));
    sandbox.phid("cache clear").fails_with("newer release");
    sandbox.phid("stop").succeeds();
    assert_eq!(fs::read_dir(cache).unwrap().count(), 1);
}
