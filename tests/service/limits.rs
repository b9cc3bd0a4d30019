//! The limits of `docs/input.md`, and inputs that have none, with the daemon's memory capped.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::sandbox::{Expect, Sandbox, chain};

/// Far deeper than any stack could follow.
const DEEP: usize = 1_000_000;

/// Runs `test` against a daemon that dies if it needs more than 1 GiB of address space to write to.
fn with_cap(test: impl FnOnce(&Sandbox)) {
    let sandbox = Sandbox::new();
    // Stacks count too, so the number of threads must not follow the machine.
    sandbox.shell("ulimit -d 1048576; PHID_JOBS=2 $PHID start").succeeds();
    let daemon = sandbox.pid().unwrap();
    test(&sandbox);
    assert_eq!(sandbox.opt("in.ll").1["functions"], 3);
    assert_eq!(sandbox.pid(), Some(daemon));
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

fn nested(opener: &str, core: &str, closer: &str, depth: usize) -> String {
    opener.repeat(depth) + core + &closer.repeat(depth)
}

/// `body` starts on line 2, in a function that `mem2reg` changes.
fn function(body: &str) -> String {
    format!("define void @f(i32 %x) {{ %spare = alloca i8\n{body}\nret void }}\n")
}

#[test]
fn text_past_a_limit_is_refused_with_cause_and_place() {
    let slot = |ty: &str| function(&format!("%s = alloca\n{ty}"));
    let too_deep = "types may be nested at most 256 deep";
    let too_large = "this number is too large";
    let endless = "()".repeat(DEEP);
    let modules = [
        (slot(&nested("{", "i8", "}", 257)), "3:258", too_deep),
        (slot(&nested("{", "i8", "}", DEEP)), "3:258", too_deep),
        (slot(&nested("[1 x ", "i8", "]", DEEP)), "3:1286", too_deep),
        (slot(&nested("i8(", "i8", ")*", DEEP)), "3:772", too_deep),
        (
            function(&format!("%v = freeze\ni8{endless} undef\nfreeze i9{endless} %v")),
            "3:5",
            "a function cannot return a function",
        ),
        (slot("i8388609"), "3:1", "an integer may have 1 to 8388608 bits"),
        (slot("[18446744073709551616 x i8]"), "3:2", too_large),
        (function("%4294967295 = add i32 %x, 1"), "2:1", too_large),
        (function("fence acquire, !k\n!4294967296"), "3:1", too_large),
        (function(&"/* ".repeat(DEEP)), "1:24", "this function's body is never closed"),
        (format!("@g = global i8\n{}", "[".repeat(DEEP)), "2:1", "this bracket is never closed"),
        (
            function(&lines(1 << 21, |n| format!("#{n}"))),
            "2097153:2",
            "a function may mention at most 2097152 different",
        ),
    ];
    with_cap(|sandbox| {
        for (module, place, cause) in modules {
            sandbox.write("big.ll", module);
            for command in ["opt big.ll", "explain big.ll"] {
                let message = sandbox.phid(command).fails_with(&format!("big.ll:{place}: {cause}"));
                assert!(message.len() < 1000, "{message}");
            }
        }
    });
}

#[test]
fn an_oversized_module_is_never_read_and_an_oversized_function_never_parsed() {
    with_cap(|sandbox| {
        let sparse = File::create(sandbox.path("big.ll")).unwrap();
        sparse.write_all_at(b"\ndefine void @f() {", 0).unwrap();
        sparse.write_all_at(b"}", (512 << 20) + 1).unwrap();
        sandbox.phid("opt big.ll").fails_with("big.ll:2:1: a function may be at most 512 MiB");
        sparse.set_len((1 << 30) + 1).unwrap();
        sandbox.phid("opt big.ll").fails_with("limit of 1 GiB");
    });
}

#[test]
fn text_at_a_limit_or_with_none_is_optimised_and_explained() {
    let load = |ty: &str| function(&format!("%v = load {ty}, ptr null"));
    let expression = nested("add (i32 1, i32 ", "1", ")", DEEP / 4);
    let named_types = lines(DEEP / 10, |n| format!("%t{n} = type {{ %t{} }}", n + 1));
    let metadata = lines(DEEP / 10, |n| format!("!{n} = !{{!{}}}", (n + 1) % (DEEP / 10)));
    let modules = [
        load(&nested("{", "i8", "}", 256)),
        load(&format!("i8{}", "*".repeat(DEEP / 10))),
        load("i8388608"),
        load("[18446744073709551615 x i8]"),
        function("%4294967294 = add i32 %x, 1"),
        function(&format!("store i32 {expression}, ptr null")),
        function(&format!("fence acquire, !k {}", nested("!{", "", "}", DEEP))),
        function("fence acquire, !k !0") + &metadata,
        function("") + "@g = external global " + &nested("{", "i8", "}", DEEP),
        function("%v = insertvalue %t0 undef, %t1 undef, 0")
            + &named_types
            + &format!("%t{} = type {{}}", DEEP / 10),
        function("") + &chain(DEEP / 20),
        function(&lines(DEEP / 20, |n| format!("insertvalue %u{n} undef, %t9 undef, 0")))
            + &lines(DEEP / 20, |n| format!("%u{n} = type {{ %t9 }}"))
            + &lines(9, |n| format!("%t{} = type {{ %t{n}, %t{n} }}", n + 1))
            + "%t0 = type { i8, i8 }",
    ];
    with_cap(|sandbox| {
        for module in modules {
            sandbox.write("big.ll", module);
            let (output, _) = sandbox.opt("big.ll");
            assert!(!output.contains("alloca") && !output.contains("phi"));
            assert!(sandbox.phid("explain big.ll").succeeds().contains("mem2reg"));
        }
    });
}

#[test]
fn a_function_that_could_not_be_printed_passes_through() {
    let uses = lines(10_000, |_| "store volatile [100000 x i8] %v, ptr null".into());
    let repeated = function(&format!(
        "%s = alloca [100000 x i8]\nstore [100000 x i8] c\"{}\", ptr %s\n\
         %v = load [100000 x i8], ptr %s\n{uses}",
        "a".repeat(100_000)
    ));
    let name = "g".repeat(200_000);
    let stores = lines(10_000, |_| "store i8 0, ptr %v".into());
    let named = function(&format!(
        "%s = alloca ptr\nstore ptr @{name}, ptr %s\n%v = load ptr, ptr %s\n{stores}"
    )) + &format!("@{name} = global i8 0");
    let numbered = function("").replace("%x", "%4294967293");
    with_cap(|sandbox| {
        for (module, cause) in [
            (repeated, "repeat a long constant"),
            (named, "constant or name"),
            (numbered, "too few numbers"),
        ] {
            sandbox.write("big.ll", &module);
            let output = sandbox.phid("opt big.ll").output().unwrap();
            assert!(output.status.success() && output.stdout == module.as_bytes());
            let warning = String::from_utf8(output.stderr).unwrap();
            assert!(warning.contains("big.ll:1:1: ") && warning.contains(cause), "{warning}");
        }
    });
}

#[test]
fn remarks_about_each_case_of_a_wide_switch_quote_only_its_start() {
    const CASES: usize = 10_000;
    let cases = lines(CASES, |n| format!("i32 {n}, label %b{n}"));
    let arms = lines(CASES, |n| format!("b{n}: store i32 {n}, ptr @f\nbr label %join"));
    let inputs = lines(CASES, |n| format!(", [ 0, %b{n} ]"));
    let exits = lines(CASES, |n| format!("i32 {n}, label %out"));
    let module = function(&format!(
        "br label %top\ntop: switch i32 %x, label %join [\n{cases}]\n{arms}\
         join: %p = phi i32 [ %x, %top ]{inputs}switch i32 %p, label %other [\n{exits}]\n\
         other: unreachable\nout:"
    ));
    with_cap(|sandbox| {
        sandbox.write("big.ll", module);
        let explained = sandbox.phid("explain big.ll --passes jump-threading").succeeds();
        assert!(explained.contains("it is decided on the way from %b0"));
    });
}
