//! Where `phid opt` puts its output.

use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

use rustix::process::{Pid, Signal, kill_process};

use crate::sandbox::{EXAMPLE, Expect, Sandbox, eventually, large_module};

#[test]
fn links_fifos_and_devices_are_written_through() {
    let sandbox = Sandbox::new();
    let expected = sandbox.phid("opt in.ll").succeeds();

    sandbox.write("real/old.ll", "old");
    for target in ["real/old.ll", "real/dangling.ll"] {
        symlink(target, sandbox.path("link.ll")).unwrap();
        sandbox.phid("opt in.ll -o link.ll").succeeds();
        assert_eq!(sandbox.read(target), expected);
        assert!(sandbox.path("link.ll").is_symlink());
        fs::remove_file(sandbox.path("link.ll")).unwrap();
    }

    let script = "mkfifo pipe; $PHID opt in.ll -o pipe & cat pipe; wait";
    assert_eq!(sandbox.shell(script).succeeds(), expected);
    assert!(sandbox.path("pipe").metadata().unwrap().file_type().is_fifo());
    assert_eq!(sandbox.shell("cat in.ll > pipe & $PHID opt pipe").succeeds(), expected);

    sandbox.shell("echo first > log; $PHID opt in.ll -o /dev/stdout >> log").succeeds();
    assert_eq!(sandbox.read("log"), format!("first\n{expected}"));
    sandbox.shell("($PHID opt in.ll -o /dev/stdout; echo last) > log").succeeds();
    assert_eq!(sandbox.read("log"), format!("{expected}last\n"));
    assert_eq!(sandbox.phid("opt in.ll -o /dev/null").succeeds(), "");
}

#[test]
fn the_output_may_be_the_input() {
    let sandbox = Sandbox::new();
    let expected = sandbox.phid("opt in.ll").succeeds();
    for script in ["$PHID opt x/a.ll -o x/a.ll", "$PHID opt -o x/a.ll < x/a.ll"] {
        sandbox.write("x/a.ll", EXAMPLE);
        sandbox.shell(script).succeeds();
        assert_eq!(sandbox.read("x/a.ll"), expected);
        assert_eq!(sandbox.list("x"), ["a.ll"]);
    }
}

#[test]
fn a_new_file_obeys_the_clients_umask_and_an_old_one_keeps_its_mode() {
    let sandbox = Sandbox::new();
    let mode = || sandbox.path("out.ll").metadata().unwrap().permissions().mode() & 0o777;
    sandbox.shell("umask 022; $PHID start; umask 027; $PHID opt in.ll -o out.ll").succeeds();
    assert_eq!(mode(), 0o640);
    sandbox.shell("chmod 604 out.ll; $PHID opt in.ll -o out.ll").succeeds();
    assert_eq!(mode(), 0o604);
}

#[test]
fn an_output_that_cannot_be_written_is_named() {
    let sandbox = Sandbox::new();
    symlink("loop", sandbox.path("loop")).unwrap();
    for output in ["absent/out.ll", "in.ll/out.ll", "loop"] {
        let message = format!("cannot write {output}");
        sandbox.phid(&format!("opt in.ll -o {output}")).fails_with(&message);
    }
    sandbox.phid("opt in.ll --report in.ll").fails_with("also an input");
    sandbox
        .phid("opt in.ll -o out.ll --report absent/report")
        .fails_with("cannot write absent/report");
    assert!(!sandbox.path("out.ll").exists());
}

#[test]
fn standard_input_is_read_from_where_it_stands_to_its_end() {
    let sandbox = Sandbox::new();
    let expected = sandbox.phid("opt in.ll").succeeds();
    assert_eq!(sandbox.shell("($PHID opt; cat) < in.ll").succeeds(), expected);
    sandbox.write("headed.ll", format!("no IR\n{EXAMPLE}"));
    assert_eq!(sandbox.shell("(read _; $PHID opt; cat) < headed.ll").succeeds(), expected);
    assert_eq!(sandbox.shell("cat in.ll | $PHID opt | cat").succeeds(), expected);
}

#[test]
fn a_limit_on_the_size_of_files_does_not_apply_to_pipes() {
    let sandbox = Sandbox::new();
    sandbox.write("large.ll", large_module(2000));
    let limited = sandbox.shell("ulimit -f 10; cat large.ll | $PHID opt | cat").succeeds();
    // The daemon has inherited the limit.
    let daemon = sandbox.pid();
    assert!(sandbox.phid("opt large.ll").succeeds() == limited && limited.len() > 100_000);
    assert!(daemon.is_some() && sandbox.pid() == daemon);
}

#[test]
fn only_a_terminal_shows_progress() {
    let sandbox = Sandbox::new();
    sandbox.write("other.ll", EXAMPLE);
    let opt = "$PHID opt in.ll other.ll -o out";
    assert_eq!(sandbox.shell(&format!("{opt} 2>&1")).succeeds(), "");
    let shown = sandbox.shell(&format!("TERM=xterm script -qec '{opt}' /dev/null")).succeeds();
    assert!(shown.contains("0/2 files"), "{shown}");
}

#[test]
fn an_interrupted_client_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    sandbox.write("large.ll", large_module(5000));
    sandbox.write("out/result.ll", "old");
    sandbox.phid("start").succeeds();
    let daemon = sandbox.pid().unwrap();
    // Pausing the daemon holds the client in the middle of its request.
    kill_process(daemon, Signal::STOP).unwrap();
    let mut client = sandbox.phid("opt large.ll -o out/result.ll").spawn().unwrap();
    eventually("the client has a draft open", || {
        let open = fs::read_dir(format!("/proc/{}/fd", client.id())).unwrap();
        let mut targets = open.flatten().flat_map(|fd| fd.path().read_link());
        targets.any(|target| target.starts_with(sandbox.path("out")))
    });
    kill_process(Pid::from_child(&client), Signal::TERM).unwrap();
    assert!(!client.wait().unwrap().success());
    kill_process(daemon, Signal::CONT).unwrap();

    assert_eq!(sandbox.opt("large.ll").1["functions"], 5000);
    assert_eq!(sandbox.list("out"), ["result.ll"]);
    assert_eq!(sandbox.read("out/result.ll"), "old");
    assert_eq!(sandbox.pid(), Some(daemon));
}

#[test]
fn many_inputs_go_to_a_folder_and_a_bad_one_spoils_no_other() {
    let sandbox = Sandbox::new();
    for n in 0..300 {
        sandbox.write(&format!("many/{n}.ll"), large_module(n % 7));
    }
    sandbox.write("many/150.ll", "define");
    let script = "$PHID opt many/*.ll -o out --report report.json";
    let message = sandbox.shell(script).fails_with("1 of 300 inputs failed");
    assert!(message.contains("many/150.ll:1:"));
    assert_eq!(sandbox.list("out").len(), 299);
    assert_eq!(sandbox.read("out/6.ll"), sandbox.phid("opt many/6.ll").succeeds());

    let report: serde_json::Value = serde_json::from_str(&sandbox.read("report.json")).unwrap();
    let functions: usize = (0..300).filter(|&n| n != 150).map(|n| n % 7).sum();
    assert_eq!((&report["functions"], &report["failed"]), (&functions.into(), &1.into()));
    assert_eq!(report["files"].as_array().unwrap().len(), 299);
}

#[test]
fn colliding_outputs_are_refused_before_any_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write("other/in.ll", EXAMPLE);
    sandbox.write("in.bc", "");
    sandbox.phid("opt in.ll other/in.ll -o out").fails_with("both be written to out/in.ll");
    sandbox.phid("opt in.ll in.bc -S -o out").fails_with("both be written to out/in.ll");
    sandbox.phid("opt in.ll other/in.ll").fails_with("must name a folder");
    sandbox.phid("opt in.ll - -o out").fails_with("standard input");
    assert!(!sandbox.path("out").exists());
}
