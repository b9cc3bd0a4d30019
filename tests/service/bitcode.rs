//! Bitcode in and out.

use std::fs;

use crate::sandbox::{Expect, Sandbox};

const SOURCE: &str = "int f(int x) { int y = 1; if (x) y = x; return y; }";

fn compile(sandbox: &Sandbox, version: u32, flags: &str) {
    sandbox.write("f.c", SOURCE);
    let args = format!("-O1 -Xclang -disable-llvm-passes -emit-llvm {flags} f.c");
    sandbox.command(format!("clang-{version}"), &args).succeeds();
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
    let mut rustc = std::process::Command::new("rustc");
    rustc.args(["--crate-type=lib", "--emit=llvm-bc", "-o"]);
    rustc.args(["lib.bc", "lib.rs"].map(|name| sandbox.path(name))).succeeds();
    assert!(sandbox.phid("opt lib.bc").succeeds().contains("@twice"));
    sandbox.phid("opt lib.bc -o out.bc").succeeds();
    sandbox.command("opt-22", "-passes=verify -disable-output out.bc").succeeds();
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
fn tool_failures_are_explained() {
    let sandbox = Sandbox::new();
    compile(&sandbox, 22, "-c");
    let opt = || sandbox.phid("opt f.bc -o out.bc");
    opt().env("PATH", "/nonexistent").fails_with("PHID_LLVM_DIS");
    opt().env("PHID_LLVM_AS", "absent-tool").fails_with("cannot run absent-tool");
    let whole = fs::read(sandbox.path("f.bc")).unwrap();
    sandbox.write("f.bc", &whole[..200]);
    opt().fails_with("llvm-dis-22 failed");
    assert!(!sandbox.path("out.bc").exists());
}
