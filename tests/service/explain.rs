//! `phid explain`, in a terminal and as JSON.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::{Value, json};

use crate::sandbox::{EXAMPLE, Expect, HOSTILE, HOSTILE_NAME, Sandbox, large_module};

fn explain_json(sandbox: &Sandbox, args: &str) -> Value {
    serde_json::from_str(&sandbox.phid(&format!("explain --json {args}")).succeeds()).unwrap()
}

fn remarks(explained: &Value) -> impl Iterator<Item = &Value> {
    let functions = explained["functions"].as_array().unwrap();
    functions.iter().flat_map(|function| function["remarks"].as_array().unwrap())
}

fn changed_lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| line.starts_with(['-', '+'])).collect()
}

/// One slot escapes and one is promoted, in instructions that name a string and metadata.
fn with_numbers(number: u32) -> String {
    format!(
        "@.str.{number} = private constant [2 x i8] c\"a\\00\"
declare void @keep(ptr, ptr)
define i32 @f(i32 %0) {{
  %2 = alloca i32
  %3 = alloca i32
  store i32 %0, ptr %2, !note !{number}
  call void @keep(ptr %3, ptr @.str.{number}), !note !{number}
  %4 = load i32, ptr %2
  ret i32 %4
}}
!{number} = !{{}}
"
    )
}

#[test]
fn says_what_fired_and_what_was_refused_and_why() {
    let sandbox = Sandbox::new();
    sandbox.write("a.ll", with_numbers(7));
    let explained = explain_json(&sandbox, "a.ll");
    assert_eq!(explained["functions"][0]["name"], "f");
    assert_eq!(explained["functions"][0]["state"], "changed");
    let facts: Vec<_> = remarks(&explained)
        .map(|r| json!([r["pass"], r["fired"], r["block"], r["subject"], r["related"]]))
        .collect();
    let call = "call void @keep(ptr %3, ptr @.str.7), !note !7";
    assert_eq!(facts.len(), 2);
    assert!(facts.contains(&json!(["mem2reg", true, "%1", "%2 = alloca i32", ""])));
    assert!(facts.contains(&json!(["mem2reg", false, "%1", "%3 = alloca i32", call])));

    let text = sandbox.phid("explain a.ll").succeeds();
    assert!(text.starts_with("@f: 1 fired, 1 refused\n"), "{text}");
    assert!(text.contains(&format!("because of {call}\n")), "{text}");
    for remark in remarks(&explained) {
        assert!(text.contains(remark["message"].as_str().unwrap()), "{text}");
    }
}

#[test]
fn a_refusal_for_cost_names_the_target() {
    let sandbox = Sandbox::new();
    let module = "declare void @g()
define i32 @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %a, label %join
a:
  call void @g()
  br label %join
join:
  %k = phi i32 [ 7, %entry ], [ 11, %a ]
  %sum = add i32 %x, %k
  ret i32 %sum
}";
    sandbox.write("a.ll", module);
    let on = |triple| explain_json(&sandbox, &format!("a.ll -passes=spec-phis -mtriple={triple}"));
    let (x86, wasm) = (on("x86_64-linux-gnu"), on("wasm32-unknown-unknown"));
    for (explained, fired) in [(x86, true), (wasm, false)] {
        let remark = remarks(&explained).next().unwrap();
        let message = remark["message"].as_str().unwrap();
        assert_eq!(remark["fired"], fired, "{explained}");
        assert!(message.contains(explained["target"].as_str().unwrap()), "{message}");
        assert!(message.contains("cost"), "{message}");
    }
}

#[test]
fn the_diff_shows_neither_renumbering_nor_dropped_comments() {
    let sandbox = Sandbox::new();
    let mut module = String::from("define i32 @f(i32 %0) {\n  br label %2\n");
    module += "2:    ; preds = %1\n  %3 = phi i32 [ %0, %1 ]\n  %4 = add i32 %3, 1\n";
    for n in (5..205).step_by(2) {
        let (value, last) = (n + 1, n - 1);
        module +=
            &format!("  br label %{n}\n{n}:    ; preds = %0\n  %{value} = mul i32 %{last}, 3\n");
    }
    sandbox.write("a.ll", module + "  ret i32 %204\n}\n");
    let text = sandbox.phid("explain a.ll --passes phi-cycles").succeeds();
    let expected = ["-  %3 = phi i32 [ %0, %1 ]", "-  %4 = add i32 %3, 1", "+  %4 = add i32 %0, 1"];
    assert_eq!(changed_lines(&text), expected);
    assert!(text.lines().count() < 20, "{text}");
}

#[test]
fn describes_the_code_that_opt_writes() {
    let sandbox = Sandbox::new();
    sandbox.write("a.ll", large_module(300));
    for input in ["in.ll", "a.ll"] {
        let plain = sandbox.opt(&format!("{input} --no-cache")).0;
        let explained = explain_json(&sandbox, input);
        let (output, report) = sandbox.opt(input);
        assert!(output == plain);
        for (pass, rewrites) in report["passes"].as_object().unwrap() {
            let fired = remarks(&explained).filter(|r| r["pass"] == **pass && r["fired"] == true);
            assert_eq!(*rewrites, fired.count(), "{pass}");
        }
    }
    // No value is made here, so the names are those of the output.
    let output = sandbox.opt("in.ll").0;
    let text = sandbox.phid("explain in.ll --function count").succeeds();
    let lines = changed_lines(&text);
    assert!(lines.contains(&"+  ret i32 %i"), "{text}");
    for line in lines {
        assert_eq!(output.contains(&line[1..]), line.starts_with('+'), "{line}");
        assert_eq!(EXAMPLE.contains(&line[1..]), line.starts_with('-'), "{line}");
    }
}

#[test]
fn is_the_same_from_memory_from_disk_and_after_renumbering() {
    let sandbox = Sandbox::new();
    let all = |args: &str| {
        let run = |form| sandbox.phid(&format!("explain a.ll {form} {args}")).succeeds();
        ["", "--json", "--html -"].map(run)
    };
    let cached_answers = |expected: &[String; 3]| {
        sandbox.phid("stats --zero").succeeds();
        assert!(all("") == *expected);
        sandbox.stats()["cached"].as_u64().unwrap()
    };
    sandbox.write("a.ll", with_numbers(7));
    let fresh = all("--no-cache");
    assert_eq!(cached_answers(&fresh), 2);
    sandbox.phid("stop").succeeds();
    assert_eq!(cached_answers(&fresh), 3);

    sandbox.write("a.ll", with_numbers(1234));
    let fresh = all("--no-cache");
    assert!(fresh[0].contains("ptr @.str.1234), !note !1234"));
    assert_eq!(cached_answers(&fresh), 3);
}

#[test]
fn reads_standard_input_and_bitcode() {
    let sandbox = Sandbox::new();
    let expected = sandbox.phid("explain in.ll --brief").succeeds();
    assert!(expected.contains("@count: ") && changed_lines(&expected).is_empty());
    assert_eq!(sandbox.shell("cat in.ll | $PHID explain --brief").succeeds(), expected);
    sandbox.phid("opt in.ll --passes invoke-to-call -o in.bc").succeeds();
    assert_eq!(sandbox.phid("explain in.bc --brief").succeeds(), expected);
}

#[test]
fn colours_only_when_asked_or_on_a_terminal() {
    let sandbox = Sandbox::new();
    assert!(!sandbox.phid("explain in.ll").succeeds().contains('\x1b'));
    let forced = sandbox.phid("explain in.ll").env("CLICOLOR_FORCE", "1").succeeds();
    assert!(forced.contains("\x1b[31m-  ret i32 %j") && forced.contains("\x1b[32m+  ret i32 %i"));
    let on_terminal = || sandbox.shell("TERM=xterm script -qec '$PHID explain in.ll' /dev/null");
    assert!(on_terminal().succeeds().contains("\x1b[31m-"));
    let plain = on_terminal().env("NO_COLOR", "1").succeeds();
    assert!(plain.contains("-  ret i32 %j") && !plain.contains('\x1b'));
}

#[test]
fn control_characters_in_the_ir_are_escaped() {
    let sandbox = Sandbox::new();
    sandbox.write("a.ll", HOSTILE);
    // With colours on, nothing is stripped on the way out.
    let mut text = sandbox.phid("explain a.ll").env("CLICOLOR_FORCE", "1").succeeds();
    for code in [0, 1, 2, 31, 32, 36] {
        text = text.replace(&format!("\x1b[{code}m"), "");
    }
    assert!(text.chars().all(|c| c == '\n' || !c.is_control()), "{text:?}");
    assert!(text.contains(HOSTILE_NAME) && text.contains(r#", ptr @"g\1B[2J\FE""#), "{text}");

    let raw = OsStr::from_bytes(b"</script><img src=x>&amp;'\"\x1b[31m\xc2\x9b\xe2\x80\xae\xff");
    for name in [raw, HOSTILE_NAME.as_ref()] {
        assert_eq!(sandbox.phid("explain a.ll --function").arg(name).succeeds(), text);
    }
    let stderr = sandbox.phid("explain a.ll -f script").fails_with(HOSTILE_NAME);
    assert!(!stderr.contains('\x1b'));
}

#[test]
fn quiet_functions_and_repeated_remarks_are_left_out_unless_asked_for() {
    let sandbox = Sandbox::new();
    let slots: String = (0..9).map(|n| format!("  %s{n} = alloca i32\n")).collect();
    let module = format!(
        "define void @quiet() {{\n  ret void\n}}
define void @off() noinline optnone {{\n  %s = alloca i32\n  ret void\n}}
define void @odd() {{\n  frobnicate i32 0\n  ret void\n}}
define void @slots() {{\n{slots}  ret void\n}}\n"
    );
    sandbox.write("a.ll", module);
    let text = sandbox.phid("explain a.ll").succeeds();
    assert!(!text.contains("@quiet") && text.contains("and 4 more"), "{text}");
    assert!(text.contains("@odd: skipped: ") && text.contains("frobnicate"), "{text}");
    assert!(text.contains("1 changed, 1 unchanged, 1 optnone, 1 skipped"), "{text}");
    let text = sandbox.phid("explain a.ll -f slots -f @quiet -f off").succeeds();
    assert!(text.starts_with("@quiet: no pass") && text.contains("it is optnone"), "{text}");
    assert_eq!(text.matches("; in %0").count(), 9);

    let explained = explain_json(&sandbox, "a.ll");
    let states = [0, 1, 2, 3].map(|index| explained["functions"][index]["state"].clone());
    assert_eq!(states, ["unchanged", "optnone", "skipped", "changed"]);
}

#[test]
fn mistakes_get_clear_errors_and_no_output() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.ll", "define i32 @f() {\n  ret i32 %nowhere\n}\n");
    for (args, message) in [
        ("in.ll -f clmap", "no function named `clmap` is defined; did you mean `clamp`?"),
        ("in.ll -f PIC", "did you mean `pick`?"),
        ("in.ll -f warn", "no function named `warn` is defined\n"),
        ("in.ll --passes gvn", "gvn"),
        ("missing.ll", "cannot read missing.ll"),
        ("bad.ll --html page.html", "bad.ll:2:11"),
        ("in.ll --html ./in.ll", "would overwrite the input"),
        ("in.ll --html no/page.html", "cannot write no/page.html"),
        ("in.ll --html - --json", "must name a file"),
    ] {
        sandbox.phid(&format!("explain {args}")).fails_with(message);
    }
    assert_eq!(sandbox.list(""), ["bad.ll", "in.ll"]);
    assert_eq!(sandbox.read("in.ll"), EXAMPLE);
}
