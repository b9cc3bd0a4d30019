//! The user's clang, as the compiler of shards.

use std::ffi::{OsStr, OsString};

use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use phid_cache::Key;
use phid_shard::{Layout, Shard};
use prost::Message;
use rustix::process::{self, Signal};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::jobs::Attempt;
use super::stored::{self, Compiled};
use super::{FAILED, Refusal, Request};
use crate::launcher::Stamp;

/// The median shard takes a fraction of a second. This only frees the turn of one that spins.
const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);
/// A compiler has all its input, so one that neither runs nor waits for a core this long hangs.
const IDLE_SECONDS: u32 = 10;
/// The loader and the shell exit with these when they cannot start a program.
const NOT_STARTED: [i32; 2] = [126, 127];
const FUNCTION_SECTIONS: &str = "-ffunction-sections";
const DATA_SECTIONS: &str = "-fdata-sections";

pub struct Compiler {
    path: PathBuf,
    stamp: Stamp,
    arguments: Vec<OsString>,
    identity: [u8; 32],
    /// The digest of all that a shard's object depends on, save the shard.
    context: [u8; 32],
}

impl Compiler {
    pub fn new(request: &Request) -> Result<Self, Refusal> {
        let stamp = Stamp::of(&request.compiler).ok_or_else(|| failed("the compiler is gone"))?;
        let mut hasher = blake3::Hasher::new_derive_key(stored::FORMAT);
        hasher.update(&request.compiler_identity);
        for argument in &request.arguments {
            hasher.update(argument.as_encoded_bytes()).update(b"\0");
        }
        Ok(Self {
            path: request.compiler.clone(),
            stamp,
            arguments: request.arguments.clone(),
            identity: request.compiler_identity,
            context: hasher.finalize().into(),
        })
    }

    pub fn layout(&self) -> Layout {
        let has = |flag| self.arguments.iter().any(|argument| argument == flag);
        Layout { function_sections: has(FUNCTION_SECTIONS), data_sections: has(DATA_SECTIONS) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn identity(&self) -> [u8; 32] {
        self.identity
    }

    pub fn context(&self) -> &[u8; 32] {
        &self.context
    }

    /// A shard's key here, and that which other machines have for it.
    pub fn keys(&self, shard: &Shard) -> (Key, Key) {
        let shared =
            blake3::keyed_hash(&self.context, [shard.code, shard.positions].as_flattened());
        // If the compiler was replaced after it was identified, nobody asks for this pair again.
        let own = blake3::keyed_hash(shared.as_bytes(), &self.stamp.encode_to_vec());
        (Key(own.into()), Key(shared.into()))
    }

    /// The protocol of farms has only UTF-8.
    pub fn remote_arguments(&self) -> Option<Vec<String>> {
        self.all_arguments().map(|argument| argument.to_str().map(str::to_owned)).collect()
    }

    /// All but the input and the output.
    fn all_arguments(&self) -> impl Iterator<Item = &OsStr> {
        // The merge drops unused code and data by the section.
        let ours = [FUNCTION_SECTIONS, DATA_SECTIONS, "-emit-obj", "-x", "ir"].map(OsStr::new);
        [OsStr::new("-cc1")]
            .into_iter()
            .chain(self.arguments.iter().map(OsString::as_os_str))
            .chain(ours)
    }

    /// Compiles a shard's text to an object. Dropping the future kills the compiler.
    pub async fn compile(&self, text: Vec<u8>) -> Attempt {
        let started = Instant::now();
        let output = timeout(TIME_LIMIT, self.run(text)).await;
        let Output { status, stdout, stderr } = output.map_err(failed)?.map_err(failed)?;
        if Stamp::of(&self.path) != Some(self.stamp) {
            return Err(failed("the compiler was replaced while it ran"));
        }
        let complaint = stderr.split(|&byte| byte == b'\n').next().unwrap_or_default();
        match status.code().filter(|code| !NOT_STARTED.contains(code)) {
            None => Err(failed(format!("{status} {}", String::from_utf8_lossy(complaint)))),
            Some(0) if stderr.is_empty() => {
                Ok(Ok(Compiled { object: stdout.into(), time: started.elapsed() }))
            }
            Some(_) => Ok(stored::complaint(complaint)),
        }
    }

    /// Through pipes, so that there is no file to leave behind.
    async fn run(&self, text: Vec<u8>) -> io::Result<Output> {
        let mut child = self.command().spawn()?;
        let mut stdin = child.stdin.take().expect("it is piped");
        let feed = async move { stdin.write_all(&text).await };
        let process = child.id().expect("it has not been waited for");
        let (fed, output) = tokio::select! {
            ended = async { tokio::join!(feed, child.wait_with_output()) } => ended,
            () = hangs(process) => return Err(io::Error::other("the compiler hung")),
        };
        let output = output?;
        // A compiler that fails may not read its input. One that succeeds must have had all of it.
        if output.status.success() { fed.map(|()| output) } else { Ok(output) }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command
            .args(self.all_arguments())
            .args(["-", "-o", "-"])
            .current_dir("/")
            // The daemon's environment is that of whichever client started it.
            .env_clear()
            .envs([phid_proto::COMPILER_HEAP])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let daemon = process::getpid();
        let die_with_daemon = move || {
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            let is_orphan = process::getppid() != Some(daemon);
            if is_orphan { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
        };
        // SAFETY: between fork and exec, the closure makes two system calls and allocates nothing.
        unsafe { command.pre_exec(die_with_daemon) };
        command
    }
}

/// Returns if a process stops making progress. It counts looks rather than time, since the whole
/// machine may be suspended.
async fn hangs(process: u32) {
    let (mut idle_looks, mut last) = (0, None);
    while idle_looks < IDLE_SECONDS {
        sleep(Duration::from_secs(1)).await;
        let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
        // After the name come the state and, eleven fields on, the user and system time.
        let fields: Vec<_> = stat.rsplit(") ").next().unwrap_or_default().split(' ').collect();
        let times = fields.get(11..13).filter(|_| fields[0] != "R").map(<[_]>::concat);
        idle_looks = if times.is_some() && times == last { idle_looks + 1 } else { 0 };
        last = times;
    }
}

fn failed(detail: impl ToString) -> Refusal {
    Refusal::new(FAILED, detail)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::backend::Mode;

    /// A shell script, in place of any earlier one.
    fn compiler(folder: &Path, script: &str) -> Compiler {
        let (new, compiler) = (folder.join("new"), folder.join("clang"));
        fs::write(&new, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&new, fs::Permissions::from_mode(0o755)).unwrap();
        fs::rename(new, &compiler).unwrap();
        let request = Request {
            module: Default::default(),
            compiler,
            compiler_identity: [0; 32],
            arguments: Vec::new(),
            shard_size: None,
            farm: None,
            mode: Mode::Use,
        };
        Compiler::new(&request).ok().unwrap()
    }

    #[tokio::test]
    async fn only_what_the_compiler_says_of_the_shard_is_a_verdict() {
        let folder = tempfile::tempdir().unwrap();
        let attempt =
            async |script| compiler(folder.path(), script).compile(vec![7; 1 << 20]).await;

        let echoed = attempt("[ \"$PWD $HOME\" = '/ ' ] && cat").await.ok().unwrap().ok().unwrap();
        assert!(echoed.object == vec![7; 1 << 20]);
        for complaint in ["cat; echo warning >&2", "exit 1"] {
            assert!(matches!(attempt(complaint).await, Ok(Err(_))), "{complaint}");
        }
        for bad_luck in ["kill -9 $$", "exit 127", "echo read nothing", "cat; rm \"$0\""] {
            assert!(attempt(bad_luck).await.is_err(), "{bad_luck}");
        }

        let (old, new) = (compiler(folder.path(), "cat"), compiler(folder.path(), "cat; echo"));
        let shard = &phid_shard::cut(b"", None).unwrap().shards[0];
        assert_ne!(old.keys(shard).0, new.keys(shard).0);
        assert!(old.compile(Vec::new()).await.is_err());
    }
}
