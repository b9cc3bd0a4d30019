//! Bad input gets a clear message and no output, and the daemon lives on.

use std::fs::File;

use crate::sandbox::{EXAMPLE, Expect, Sandbox, large_module};

#[test]
fn a_bad_module_leaves_no_output_by_any_route() {
    let utf16 = "\u{feff}".encode_utf16().chain(EXAMPLE.encode_utf16());
    let late = large_module(5000) + "define void @last() {\n  br label\n}\n";
    let modules: [(&str, Vec<u8>); 6] = [
        ("truncated", EXAMPLE[..EXAMPLE.len() - 40].into()),
        ("malformed", EXAMPLE.replace("[ 8, %long ]", "[ 8 %long").into()),
        ("late", late.into()),
        ("prose", "This is not a module.\n".into()),
        ("binary", (0..=255).cycle().take(5000).collect()),
        ("utf16", utf16.flat_map(u16::to_le_bytes).collect()),
    ];
    let sandbox = Sandbox::new();
    sandbox.phid("start").succeeds();
    let daemon = sandbox.pid();
    sandbox.write("out/old.ll", "precious");
    for (name, module) in modules {
        sandbox.write(name, module);
        let place = format!("error: {name}:");
        for output in ["out/new.ll", "out/old.ll", "-", "out/new.bc"] {
            let args = format!("opt {name} -o {output} --report out/report.json");
            sandbox.phid(&args).fails_with(&place);
        }
        let stdin = File::open(sandbox.path(name)).unwrap();
        sandbox.phid("opt").stdin(stdin).fails_with("<stdin>:");
        assert_eq!(sandbox.list("out"), ["old.ll"]);
        assert_eq!(sandbox.read("out/old.ll"), "precious");
    }
    sandbox.phid("opt utf16").fails_with("UTF-16");
    assert_eq!(sandbox.pid(), daemon);
    assert_eq!(sandbox.opt("in.ll").1["functions"], 3);
}

#[test]
fn an_error_gives_the_file_line_column_and_source() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.ll", "define i32 @f() {\n  ret i32 %missing\n}\n");
    let message = sandbox.phid("opt bad.ll").fails_with("error: bad.ll:2:11: ");
    assert!(message.contains("2 |   ret i32 %missing\n  |           ^"), "{message}");
}

#[test]
fn empty_and_crlf_modules_work() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.ll", "");
    let (output, report) = sandbox.opt("empty.ll");
    assert_eq!((output.as_str(), &report["functions"]), ("", &0.into()));

    sandbox.write("crlf.ll", EXAMPLE.replace('\n', "\r\n"));
    let (crlf, _) = sandbox.opt("crlf.ll");
    assert_eq!(crlf.replace('\r', ""), sandbox.opt("in.ll").0);
}

#[test]
fn bad_arguments_are_named_and_start_no_daemon() {
    let sandbox = Sandbox::new();
    let message = sandbox.phid("opt in.ll -passes=mem2reg,gvn").fails_with("gvn");
    assert!(message.contains("jump-threading"));
    sandbox.phid("opt in.ll --target bogus!").fails_with("bogus!");
    sandbox.phid("opt in.ll --cache-layers x").fails_with("unsafe-sets");
    assert_eq!(sandbox.pid(), None);
}

#[test]
fn unreadable_inputs_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.phid("opt absent.ll").fails_with("cannot read absent.ll");
    sandbox.phid("opt .").fails_with("cannot read .");
}
