//! Running a process for the daemon. Its output goes to files in memory, which no way of ending
//! can leave behind.

use std::env;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;

use phid_proto::v1::{Ran, Run};
use phid_proto::{COMPILER_HEAP, bytes_of, path_of};
use rustix::io::Errno;
use rustix::process::{self, Signal};
use rustix::pty::{self, OpenptFlags};
use rustix::stdio;
use rustix::termios::{self, OptionalActions, Winsize};

use super::compiler::Compiler;
use crate::descriptors::{descriptor_path, memory_file, refer_to};

/// Also returns the file that the answer's `stdout` refers to.
pub fn run(compiler: &Compiler, mut run: Run) -> io::Result<(Ran, File)> {
    let mut scratch = Vec::new();
    for &index in &run.scratch_arguments {
        let file = memory_file()?;
        run.arguments[index as usize] = bytes_of(descriptor_path(&file));
        scratch.push(file);
    }
    let stdout = memory_file()?;
    let (mut reader, writer) = stderr_channel()?;
    let mut command = compiler.command(path_of(&run.program));
    command.args(run.arguments.iter().map(|argument| path_of(argument)));
    // Only for clang itself: a wrapper would hand it on to whatever it runs.
    if run.writes_result && env::var_os(COMPILER_HEAP.0).is_none() {
        command.env(COMPILER_HEAP.0, COMPILER_HEAP.1);
    }
    // clang 22 wraps its messages to the width of standard output.
    let shares_terminal = !run.writes_result && terminal_sizes().count() == 2;
    command.stdout(if shares_terminal { writer.try_clone()? } else { stdout.try_clone()?.into() });
    command.stderr(writer);
    let launcher = process::getpid();
    let end_with_launcher = move || {
        // On SIGTERM, clang removes its unfinished output.
        process::set_parent_process_death_signal(Some(Signal::TERM))?;
        if process::getppid() == Some(launcher) { Ok(()) } else { Err(Errno::SRCH.into()) }
    };
    // SAFETY: the closure makes only system calls, which are safe between `fork` and `exec`.
    unsafe { command.pre_exec(end_with_launcher) };
    let mut child = command.spawn()?;
    // It holds the writing end.
    drop(command);

    let mut stderr = Vec::new();
    let read = reader.read_to_end(&mut stderr);
    let status = child.wait()?;
    // That is how a terminal says that its other end is closed.
    read.or_else(|e| if Errno::from_io_error(&e) == Some(Errno::IO) { Ok(0) } else { Err(e) })?;
    let contents = scratch.iter().map(|mut file| {
        let mut contents = Vec::new();
        file.read_to_end(&mut contents).map(|_| contents.into())
    });
    let ran = Ran {
        exit_code: status.code(),
        stdout: Some(refer_to(&stdout).map_err(io::Error::other)?),
        stdout_bytes: stdout.metadata()?.len(),
        stderr: stderr.into(),
        scratch: contents.collect::<io::Result<_>>()?,
    };
    Ok((ran, stdout))
}

/// That of standard error if it is a terminal, and then that of standard output if it is too.
pub fn terminal_sizes() -> impl Iterator<Item = Winsize> {
    [stdio::stderr(), stdio::stdout()].into_iter().map_while(|to| termios::tcgetwinsize(to).ok())
}

/// A terminal like ours if we have one, so that clang chooses colours and widths as it would have.
fn stderr_channel() -> io::Result<(File, OwnedFd)> {
    let Some(size) = terminal_sizes().last() else {
        let (reader, writer) = io::pipe()?;
        return Ok((OwnedFd::from(reader).into(), writer.into()));
    };
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let reader = pty::openpt(flags)?;
    pty::unlockpt(&reader)?;
    let writer = pty::ioctl_tiocgptpeer(&reader, flags)?;
    let mut modes = termios::tcgetattr(&writer)?;
    modes.make_raw();
    termios::tcsetattr(&writer, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&writer, size)?;
    Ok((reader.into(), writer))
}
