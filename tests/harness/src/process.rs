//! Child processes whose failures explain themselves.

use std::process::Output;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use duct::{Expression, Handle};

/// The standard output of a command that succeeds.
pub fn output(command: &Expression) -> Result<Vec<u8>> {
    successful(command, start(command)?.into_output()?)
}

/// Like [`output`], but kills the command and returns `None` when it outlasts `limit`.
pub fn output_within(command: &Expression, limit: Duration) -> Result<Option<Vec<u8>>> {
    let child = start(command)?;
    if child.wait_timeout(limit)?.is_none() {
        child.kill()?;
        child.wait()?;
        return Ok(None);
    }
    successful(command, child.into_output()?).map(Some)
}

/// The processor time of a process and of the children that it has waited for, to 10 ms.
pub fn processor_time(pid: u32) -> Result<Duration> {
    time_in(&format!("/proc/{pid}/stat"))
}

/// The same, but of its threads only the first counts.
pub fn main_thread_time(pid: u32) -> Result<Duration> {
    time_in(&format!("/proc/{pid}/task/{pid}/stat"))
}

/// The most memory that a process has had resident since it started.
pub fn peak_kilobytes(pid: u32) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    Ok(line.context("no VmHWM")?.trim_end_matches("kB").trim().parse()?)
}

fn time_in(stat_file: &str) -> Result<Duration> {
    let stat = fs::read_to_string(stat_file)?;
    // The 14th to 17th fields are its user and system time, and its children's.
    let ticks = stat.split(' ').skip(13).take(4).map(str::parse::<u64>);
    Ok(Duration::from_millis(10 * ticks.sum::<Result<u64, _>>()?))
}

/// Tries until `attempt` gives something, for far longer than anything here takes.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(240), "never: {what}");
        thread::sleep(Duration::from_millis(2).max(start.elapsed() / 100));
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

fn start(command: &Expression) -> Result<Handle> {
    let captured = command.stdout_capture().stderr_capture().unchecked();
    captured.start().with_context(|| {
        format!("cannot start {}; `cargo xtask test` installs the tools", describe(command))
    })
}

fn successful(command: &Expression, output: Output) -> Result<Vec<u8>> {
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{} ended with {}\n{complaint:.4000}",
        describe(command),
        output.status
    );
    Ok(output.stdout)
}

/// The program and its arguments. `duct` shows them only amid all the bytes of standard input.
fn describe(command: &Expression) -> String {
    let whole = format!("{command:?}");
    let arguments = whole.rsplit_once("Cmd([").and_then(|(_, rest)| rest.split_once("])"));
    format!("`{:.400}`", arguments.map_or(&*whole, |(list, _)| list).replace(['"', ','], ""))
}
