//! Bitcode in and out.

use std::fs;
use std::process::Command;

use phid_harness::bitcode::{require_agreement, rewrite, same_module};
use phid_harness::llvm::Llvm;

use crate::sandbox::{Expect, Sandbox};

const SOURCE: &str = "int f(int x) { int y = 1; if (x) y = x; return y; }";

const EVERY_INSTRUCTION: &[u8] = include_bytes!("every-instruction.ll");
/// With exceptions, variables that are optimised away, and assignments that are tracked.
const CXX_SOURCE: &str = r#"
    struct Guard { int n; ~Guard(); };
    struct Pair { long a; float b; };
    int may_throw(int *), cannot(int) noexcept;
    inline int scale(int x, int y) { int unused = x * y + 3; return x > y ? x : cannot(y); }
    Pair pair(int x, float f) {
        Guard guard{x};
        int escapes = x, total = 0;
        try { for (int i = 0; i < x; i++) total += scale(i, may_throw(&escapes)); }
        catch (int caught) { total = x ? caught : 7; }
        return {total, total > 4 ? f : 0.1f};
    }"#;

fn compile(sandbox: &Sandbox, version: u32, flags: &str) {
    sandbox.write("f.c", SOURCE);
    let args = format!("-O1 -Xclang -disable-llvm-passes -emit-llvm {flags} f.c");
    sandbox.command(format!("clang-{version}"), &args).succeeds();
}

fn without_tools(sandbox: &Sandbox, args: &str) -> Command {
    let mut opt = sandbox.phid(&format!("opt {args}"));
    opt.env("PHID_LLVM_DIS", "absent-tool").env("PHID_LLVM_AS", "absent-tool");
    opt
}

/// Leaves the result in `out.bc`.
fn assert_same_as_through_text(sandbox: &Sandbox, llvm: Llvm, input: &str) {
    without_tools(sandbox, &format!("{input} -o out.bc")).succeeds();
    sandbox.phid(&format!("opt {input} -o out.ll")).succeeds();
    let [ours, expected] = ["out.bc", "out.ll"]
        .map(|name| llvm.opt(&fs::read(sandbox.path(name)).unwrap(), &[]).unwrap());
    same_module(&ours, &expected).unwrap();
}

fn is_bitcode(sandbox: &Sandbox, name: &str) -> bool {
    fs::read(sandbox.path(name)).unwrap().starts_with(b"BC\xc0\xde")
}

#[test]
fn the_toolchain_that_made_the_input_can_read_the_output() {
    let sandbox = Sandbox::new();
    for version in [14, 19, 22] {
        for (flags, input) in [("-c", "f.bc"), ("-S", "f.ll")] {
            compile(&sandbox, version, flags);
            sandbox.phid(&format!("opt {input} -o out.bc")).succeeds();
            let mut disassemble = sandbox.command(format!("llvm-dis-{version}"), "out.bc -o -");
            let text = disassemble.succeeds();
            assert!(text.contains("phi i32") && !text.contains("alloca"), "{text}");
        }
    }
}

#[test]
fn rustcs_bitcode_is_read() {
    let sandbox = Sandbox::new();
    sandbox.write("lib.rs", "#[no_mangle] pub fn twice(x: u8) -> u8 { x.wrapping_mul(2) }");
    let mut rustc = Command::new("rustc");
    rustc.args(["--crate-type=lib", "--emit=llvm-bc", "-o"]);
    rustc.args(["lib.bc", "lib.rs"].map(|name| sandbox.path(name))).succeeds();
    assert!(sandbox.phid("opt lib.bc").succeeds().contains("@twice"));
    assert_same_as_through_text(&sandbox, Llvm::NEWEST, "lib.bc");
}

#[test]
fn flags_then_the_name_then_the_input_choose_the_format() {
    let sandbox = Sandbox::new();
    compile(&sandbox, 22, "-c");
    for (args, output, bitcode) in [
        ("f.bc -o out", "out", true),
        ("in.ll -o out", "out", false),
        ("f.bc -o out.ll", "out.ll", false),
        ("in.ll -o out.bc", "out.bc", true),
        ("f.bc -S -o out.bc", "out.bc", false),
        ("in.ll --bitcode -o out.ll", "out.ll", true),
        ("f.bc in.ll -o same", "same/f.bc", true),
        ("f.bc in.ll -S -o text", "text/f.ll", false),
        ("< f.bc > out", "out", false),
    ] {
        sandbox.shell(&format!("$PHID opt {args}")).succeeds();
        assert_eq!(is_bitcode(&sandbox, output), bitcode, "{args}");
    }
}

#[test]
fn every_instruction_comes_through_as_it_does_in_text() {
    for llvm in [Llvm(19), Llvm::NEWEST] {
        require_agreement(llvm, EVERY_INSTRUCTION).unwrap();
    }
}

#[test]
fn clangs_bitcode_needs_no_tools_and_gives_what_its_text_gives() {
    let sandbox = Sandbox::new();
    sandbox.write("f.cc", CXX_SOURCE);
    for llvm in [Llvm(19), Llvm::NEWEST] {
        for flags in [
            "-Xclang -disable-llvm-passes -g -fno-discard-value-names",
            "-Xclang -disable-llvm-passes --target=arm64-apple-macos",
            "-g -ffast-math",
        ] {
            let args = format!("-O2 -c -emit-llvm {flags} f.cc");
            sandbox.command(llvm.program("clang++"), &args).succeeds();
            assert_same_as_through_text(&sandbox, llvm, "f.bc");
            require_agreement(llvm, &fs::read(sandbox.path("f.bc")).unwrap()).unwrap();
        }
    }
}

#[test]
fn the_output_needs_no_tools_either() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "f.c",
        "int use(int *, int); int f(int x) { int a[2] = {x, 7}; a[1] = 9; return use(a, x); }",
    );
    sandbox.command("clang-22", "-O2 -g -emit-llvm -S f.c").succeeds();
    // A slot that is promoted, so that the function is encoded anew.
    let text = sandbox.read("f.ll");
    let (head, rest) = text.split_once("  %2 = alloca").unwrap();
    assert!(rest.contains("#dbg_assign(i32 9"), "{rest}");
    sandbox.write("f.ll", format!("{head}  %spare = alloca i8\n  %2 = alloca{rest}"));
    sandbox.command("llvm-as-22", "f.ll").succeeds();
    without_tools(&sandbox, "f.bc -o once.bc").succeeds();
    assert_same_as_through_text(&sandbox, Llvm::NEWEST, "once.bc");
}

#[test]
fn several_modules_in_one_file_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("f.cc", "struct A { virtual int f(); }; int A::f() { return 1; }");
    for version in [14, 22] {
        let flags =
            "-O2 -flto=thin -fwhole-program-vtables -fvisibility=hidden -fsplit-lto-unit -c f.cc";
        sandbox.command(format!("clang++-{version}"), flags).succeeds();
        let before = fs::read(sandbox.path("f.o")).unwrap();
        for command in ["opt f.o -o f.o", "opt f.o", "explain f.o"] {
            sandbox.phid(command).fails_with("f.o: it holds 2 modules");
        }
        assert!(fs::read(sandbox.path("f.o")).unwrap() == before);
        assert!(!sandbox.path("-.0").exists());
    }
}

#[test]
fn an_edit_to_bitcode_misses_only_its_own_function() {
    let sandbox = Sandbox::new();
    let rest = "struct s { int a, b; }; int put(const char *, struct s *);
        int g(struct s *p) { int n = p->b; return put(\"g\", p) + n; }
        int h(int x) { static int seen[4]; return seen[1] += x + g(0); }";
    let first = "int f(void) { return 1; }";
    let edited = "double ask(const char *) __attribute__((cold)); int f(void) { struct t { double d; } t = { ask(\"f\") }; return t.d; }";
    for (function, optimized) in [(first, 3), (edited, 1)] {
        sandbox.write("f.c", format!("{function}\n{rest}"));
        sandbox
            .command("clang-22", "-O1 -g -Xclang -disable-llvm-passes -emit-llvm -c f.c")
            .succeeds();
        without_tools(&sandbox, "f.bc -o out.bc --report report.json").succeeds();
        let report: serde_json::Value = serde_json::from_str(&sandbox.read("report.json")).unwrap();
        assert_eq!(report["optimized"], optimized);
    }
}

/// The linker finds each function by its offset, and tells equal names apart by the module's hash.
#[test]
fn thin_lto_links_the_output() {
    let sandbox = Sandbox::new();
    let source = "__attribute__((noinline)) static int own(int x) { int y = x; return y + N; }
        int NAME(int x) { return own(x); }";
    sandbox.write("part.c", source);
    sandbox.write(
        "main.c",
        "int a(int), b(int); int main(int n, char **_) { return a(n) + b(n) - 5; }",
    );
    for (name, number) in [("a", 1), ("b", 2)] {
        let flags = format!("-O1 -Xclang -disable-llvm-passes -DNAME={name} -DN={number}");
        sandbox.command("clang-22", &format!("{flags} -emit-llvm -c part.c")).succeeds();
        sandbox.command("opt-22", "--thinlto-bc part.bc -o thin.bc").succeeds();
        without_tools(&sandbox, &format!("thin.bc -o {name}.o")).succeeds();
        sandbox
            .shell(&format!("$PHID opt thin.bc | $PHID opt --bitcode -o {name}-tools.o"))
            .succeeds();
        let module = |file: &str| {
            let text = sandbox.command("llvm-dis-22", &format!("{file} -o -")).succeeds();
            (
                text.contains("alloca"),
                text.split_once("hash: (").unwrap().1.lines().next().unwrap().to_owned(),
            )
        };
        let (before, after) = (module("thin.bc"), module(&format!("{name}.o")));
        assert!(before.0 && !after.0 && before.1 != after.1, "{before:?} {after:?}");
    }
    // The second pair has been through LLVM's tools.
    for objects in ["a.o b.o", "a-tools.o b-tools.o"] {
        let link = format!("-O2 -flto=thin -fuse-ld=lld main.c {objects} -o program");
        sandbox.command("clang-22", &link).succeeds();
        Command::new(sandbox.path("program")).succeeds();
    }
}

#[test]
fn what_only_llvm_reads_goes_through_its_tools_and_is_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "f.c",
        "int f(int x) { void *to = x ? &&a : &&b; goto *to; a: return x; b: return 2; }",
    );
    sandbox.command("clang-22", "-O1 -Xclang -disable-llvm-passes -emit-llvm -c f.c").succeeds();
    without_tools(&sandbox, "f.bc -o out.bc").fails_with("cannot run absent-tool");
    sandbox.phid("opt f.bc -o out.bc").succeeds();
    let text = sandbox.command("llvm-dis-22", "out.bc -o -").succeeds();
    assert!(text.contains("indirectbr") && !text.contains("alloca"), "{text}");
    assert_eq!(sandbox.stats()["failures"], 0);
}

#[test]
fn damaged_bitcode_is_refused_or_rewritten_without_a_panic() {
    let sandbox = Sandbox::new();
    sandbox.write("every.ll", EVERY_INSTRUCTION);
    sandbox.write("f.cc", CXX_SOURCE);
    sandbox.command("llvm-as-22", "every.ll").succeeds();
    sandbox.command("clang++-22", "-O2 -g -flto=thin -c f.cc -o f.bc").succeeds();
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for name in ["every.bc", "f.bc"] {
        let whole = fs::read(sandbox.path(name)).unwrap();
        for _ in 0..2000 {
            let mut damaged = whole.clone();
            for _ in 0..random.usize(1..4) {
                damaged[random.usize(..whole.len())] ^= 1 << random.u8(..8);
            }
            match rewrite(&damaged) {
                Err(error) => assert!(!error.to_string().contains("the optimiser"), "{error}"),
                Ok(result) => refused += usize::from(result.is_err()),
            }
        }
    }
    assert!((400..3600).contains(&refused), "{refused}");
}

#[test]
fn tool_failures_are_explained() {
    let sandbox = Sandbox::new();
    compile(&sandbox, 14, "-c");
    let opt = || sandbox.phid("opt f.bc -o out.bc");
    opt().env("PATH", "/nonexistent").fails_with("PHID_LLVM_DIS");
    opt().env("PHID_LLVM_AS", "absent-tool").fails_with("cannot run absent-tool");
    opt().env("PHID_LLVM_DIS", "true").fails_with("true wrote nothing");
    compile(&sandbox, 22, "-c");
    let whole = fs::read(sandbox.path("f.bc")).unwrap();
    sandbox.write("f.bc", &whole[..200]);
    opt().fails_with("llvm-dis-22 failed");
    assert!(!sandbox.path("out.bc").exists());
}
