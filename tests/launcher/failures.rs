//! Signals, and trouble of phid's own, which must never fail a build.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::project::Cache::{Hit, Miss};
use crate::project::Project;
use crate::sandbox::{Expect, eventually};

/// Starts a compile, and returns once the compiler is waiting to read a FIFO that it includes.
fn stalled(project: &Project) -> (Child, File) {
    project.write("a.c", "#include \"fifo\"\nint one(void) { return 1; }\n");
    project.shell("rm -f fifo; mkfifo fifo").succeeds();
    let mut launcher = project.launch("-O2 -c a.c");
    // Tests that a shell started in the background have inherited an ignored SIGINT.
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe {
        launcher.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    let launcher = launcher.process_group(0).spawn().unwrap();
    (launcher, File::options().write(true).open(project.path("fifo")).unwrap())
}

#[test]
fn a_signal_leaves_no_process_and_no_file() {
    for project in [Project::new(), Project::sharded()] {
        // Ctrl-C reaches the whole group, and `kill` only the launcher.
        for (signal, to_group) in [(Signal::INT, true), (Signal::KILL, false)] {
            let (mut launcher, mut fifo) = stalled(&project);
            let send = if to_group { kill_process_group } else { kill_process };
            send(Pid::from_child(&launcher), signal).unwrap();
            assert_eq!(launcher.wait().unwrap().signal(), Some(signal.as_raw()));
            eventually("the compiler ends", || fifo.write_all(b"\n").is_err());
            eventually("the daemon lets go", || {
                let status = project.phid("status").succeeds();
                status.lines().any(|line| line.starts_with("active") && line.ends_with(" 0"))
            });
            assert_eq!(project.list(""), ["a.c", "fifo"]);
        }
    }
}

#[test]
fn the_compilers_own_ending_is_the_launchers() {
    let mut project = Project::new();
    project.compiler = "./clang".into();
    for (ending, status) in [("exit 3", 3 << 8), ("kill -USR1 $$", Signal::USR1.as_raw())] {
        project.script("clang", &format!("[ \"$1\" = '-###' ] && exec clang-22 \"$@\"\n{ending}"));
        assert_eq!(project.launch("-c a.c").status().unwrap().into_raw(), status);
    }
}

#[test]
fn a_daemon_that_dies_during_the_compile() {
    let project = Project::sharded();
    let (mut launcher, fifo) = stalled(&project);
    project.signal(Signal::KILL);
    project.shell("rm fifo; touch fifo").succeeds();
    drop(fifo);
    assert!(launcher.wait().unwrap().success() && project.holds("a.o", "one"));
    assert_eq!(project.totals()["bypassed"]["daemon-failed"], 1);
    assert_eq!([project.compile(""), project.compile("")], [Miss, Hit]);
}

#[test]
fn a_folder_that_cannot_be_used_and_a_server_that_is_not_there() {
    let project = Project::new();
    project.launch("-c a.c").env("PHID_DIR", "a.c/home").succeeds();
    assert!(project.holds("a.o", "one"));
    // The launcher has no use for a remote daemon, so it does not try this port.
    assert_eq!(
        project.run(project.launch("-c a.c").env("PHID_SERVER", "grpc://127.0.0.1:1")),
        Miss
    );
}

#[test]
fn the_daemon_holds_no_pipe_of_the_build() {
    let project = Project::new();
    project.shell("timeout 30 sh -c '$PHID clang-22 -c a.c 3>&1 7>&1 2>&1 | cat'").succeeds();
    assert_eq!(project.layer("compiles"), (0, 1));
}

#[test]
fn an_older_daemon_gives_way() {
    let project = Project::new();
    project.shell("cp $PHID old; touch -d 2001-01-01 old; ./old start").succeeds();
    let old = project.pid();
    assert_eq!(project.compile(""), Miss);
    assert_ne!(project.pid(), old);
}
