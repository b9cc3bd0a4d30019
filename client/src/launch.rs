//! Starting the local daemon, and waiting for it to exit.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use phid_proto::Home;
use tokio::net::UnixStream;

use crate::Config;

/// Longer than a stopping daemon can take to finish its requests.
const PATIENCE: Duration = Duration::from_secs(90);
/// A log longer than this is begun again when a daemon starts.
const LOG_BYTES: u64 = 1 << 20;

/// Connects to the daemon, if one is listening.
pub fn connect(home: &Home) -> io::Result<Option<UnixStream>> {
    use ErrorKind::{ConnectionRefused, NotFound};
    let stream = match home.connect() {
        Ok(stream) => stream,
        Err(error) if matches!(error.kind(), NotFound | ConnectionRefused) => return Ok(None),
        Err(error) => return Err(error),
    };
    stream.set_nonblocking(true)?;
    let stream = UnixStream::from_std(stream)?;
    // Whoever answers decides what code we compile.
    if stream.peer_cred()?.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("its socket belongs to another user"));
    }
    Ok(Some(stream))
}

pub async fn connect_or_start(config: &Config) -> io::Result<UnixStream> {
    let home = Home(path::absolute(&config.dir)?);
    if let Some(stream) = connect(&home)? {
        return Ok(stream);
    }
    home.create()?;
    let lock = File::create(home.start_lock())?;
    let mut daemon: Option<Daemon> = None;
    poll(PATIENCE, || {
        // The lock comes first, so that the daemon of its last holder is seen.
        let ours = daemon.is_some() || try_lock(&lock)?;
        if let Some(stream) = connect(&home)? {
            return Ok(Some(stream));
        }
        match &mut daemon {
            Some(daemon) => daemon.check(&home)?,
            None if ours => daemon = Some(Daemon::spawn(config, &home)?),
            None => {}
        }
        Ok(None)
    })
    .await
}

/// Returns once the daemon has written out its cache and gone, or a successor has taken over.
pub async fn wait_for_exit(home: &Home) -> io::Result<()> {
    let Ok(lock) = File::open(home.daemon_lock()) else {
        return Ok(());
    };
    wait_for_release(&lock, PATIENCE, || home.connect().is_ok()).await
}

/// A daemon touches its lock while its uploads make progress, which renews our `patience`.
async fn wait_for_release(
    lock: &File,
    patience: Duration,
    has_successor: impl Fn() -> bool,
) -> io::Result<()> {
    let touched = || lock.metadata()?.modified();
    loop {
        let before = touched()?;
        match poll(patience, || Ok((try_lock(lock)? || has_successor()).then_some(()))).await {
            Err(error) if error.kind() == ErrorKind::TimedOut && touched()? != before => {}
            result => return result,
        }
    }
}

/// The identity of the binary that would be started, or 0 if there is none.
pub fn build(config: &Config) -> u64 {
    let binary = find(&config.program).and_then(|program| program.metadata().ok());
    binary.map_or(0, |binary| phid_proto::build_of(&binary))
}

/// Resolves a program's name as a shell would.
pub fn find(program: &Path) -> Option<PathBuf> {
    let found = match program.components().count() {
        1 => search_path().map(|dir| dir.join(program)).find(|path| path.is_file())?,
        _ => program.to_owned(),
    };
    path::absolute(found).ok()
}

pub fn search_path() -> impl Iterator<Item = PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).collect::<Vec<_>>().into_iter()
}

/// A daemon that this process started.
struct Daemon(Option<Child>);

impl Daemon {
    fn spawn(config: &Config, home: &Home) -> io::Result<Self> {
        let missing = || io::Error::other(format!("`{}` is not on PATH", config.program.display()));
        let log = File::options().create(true).append(true).open(home.log())?;
        if log.metadata()?.len() > LOG_BYTES {
            log.set_len(0)?;
        }
        let mut command = Command::new(find(&config.program).ok_or_else(missing)?);
        command
            .args(["serve", "--on-demand"])
            .envs(config.variables())
            .env("PHID_DIR", &home.0)
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log);
        // SAFETY: `detach` makes only system calls, which are safe between `fork` and `exec`.
        unsafe { command.pre_exec(detach) };
        (config.before_spawn)();
        Ok(Self(Some(command.spawn()?)))
    }

    /// Fails, with the daemon's last words, if it has exited.
    fn check(&mut self, home: &Home) -> io::Result<()> {
        let Some(status) = self.0.as_mut().map_or(Ok(None), Child::try_wait)? else {
            return Ok(());
        };
        let log = fs::read(home.log()).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let last_words = log.lines().last().and_then(|l| l.strip_prefix("error: "));
        Err(io::Error::other(match last_words {
            Some(words) => words.to_owned(),
            None => format!("it ended with {status}; see {}", home.log().display()),
        }))
    }
}

impl Drop for Daemon {
    /// Reaps it eventually, so that a long-lived client collects no zombies.
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = thread::Builder::new().spawn(move || child.wait());
        }
    }
}

/// Leaves the terminal's session and keeps no inherited descriptor: a build tool waits until
/// every holder of its pipes has closed them.
fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    // SAFETY: marking descriptors close-on-exec touches no memory, and closes none before `exec`.
    unsafe {
        let flags = libc::CLOSE_RANGE_CLOEXEC;
        if libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, flags) != 0 {
            // Linux before 5.11.
            for descriptor in 3..4096 {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
        }
    }
    Ok(())
}

fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

async fn poll<T>(
    patience: Duration,
    mut attempt: impl FnMut() -> io::Result<Option<T>>,
) -> io::Result<T> {
    let start = Instant::now();
    while start.elapsed() < patience {
        if let Some(done) = attempt()? {
            return Ok(done);
        }
        tokio::time::sleep((start.elapsed() / 8).min(Duration::from_millis(50))).await;
    }
    Err(ErrorKind::TimedOut.into())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::UNIX_EPOCH;

    use super::*;

    #[tokio::test]
    async fn the_wait_for_an_exit_outlasts_its_patience_only_while_the_lock_is_touched() {
        const PATIENCE: Duration = Duration::from_millis(50);
        let held = tempfile::NamedTempFile::new().unwrap();
        held.as_file().lock().unwrap();
        let lock = File::open(held.path()).unwrap();
        let hung = wait_for_release(&lock, PATIENCE, || false).await;
        assert_eq!(hung.unwrap_err().kind(), ErrorKind::TimedOut);

        let (start, touches) = (Instant::now(), Cell::new(0));
        let upload = || {
            touches.set(touches.get() + 1);
            held.as_file().set_modified(UNIX_EPOCH + Duration::from_secs(touches.get())).unwrap();
            start.elapsed() > 4 * PATIENCE
        };
        wait_for_release(&lock, PATIENCE, upload).await.unwrap();
    }
}
