//! Putting a result where the user asked: all of it, or nothing.
//!
//! A regular file is replaced by a rename. The replacement is written as a file with no name
//! (`O_TMPFILE`), so however the process ends, it leaves nothing behind.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{mem, ptr};

use rustix::fs::{Access, AtFlags, CWD, FallocateFlags, Mode, OFlags};

use crate::descriptors::{unlimited_memory_file, widen_pipe};
use crate::{Error, Location};

/// Writes `contents` as `phid opt` writes a module.
pub fn write(location: &Location, contents: &[u8]) -> Result<(), Error> {
    let written = Output::resolve(location, None).and_then(|output| output.write(&[contents]));
    written.map_err(|error| Error::Write(location.clone(), error))
}

/// Fails now if [`write`] is bound to fail later.
pub fn check_writable(location: &Location) -> Result<(), Error> {
    let checked = Output::resolve(location, None).and_then(|output| match output {
        Output::Regular(Target { path, permissions: None, .. }) => {
            Ok(rustix::fs::access(folder(&path), Access::WRITE_OK)?)
        }
        _ => Ok(()),
    });
    checked.map_err(|error| Error::Write(location.clone(), error))
}

pub(crate) enum Output {
    Standard,
    /// A device, a FIFO or another process's descriptor, which cannot be replaced.
    Special(PathBuf),
    Regular(Target),
}

pub(crate) struct Target {
    /// With symbolic links followed, so that they stay links.
    path: PathBuf,
    /// Those of the file being replaced.
    permissions: Option<Permissions>,
    /// Then the old contents may be the user's only copy.
    is_input: bool,
}

impl Output {
    pub fn resolve(location: &Location, input: Option<&Metadata>) -> io::Result<Self> {
        let Location::Path(path) = location else {
            return Ok(Self::Standard);
        };
        // Following the links here first also catches a loop of them.
        let old = match path.metadata() {
            Ok(old) if old.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(old) if !old.is_file() => return Ok(Self::Special(path.clone())),
            Ok(old) => Some(old),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let mut path = path.clone();
        while let Ok(next) = path.read_link() {
            // `/dev/stdout` leads here, and means the open file rather than its name.
            if folder(&path).canonicalize()?.starts_with("/proc") {
                // Opening it again would not move the position that the shell writes at next.
                let is_ours =
                    folder(&path).canonicalize()? == Path::new("/proc/self/fd").canonicalize()?;
                return Ok(if is_ours && path.ends_with("1") {
                    Self::Standard
                } else {
                    Self::Special(path)
                });
            }
            path = folder(&path).join(next);
        }
        if old.is_some() {
            // A rename would not notice that the file is write-protected.
            rustix::fs::access(&path, Access::WRITE_OK)?;
        }
        let identity = |file: &Metadata| (file.dev(), file.ino());
        Ok(Self::Regular(Target {
            path,
            is_input: input.is_some() && old.as_ref().map(identity) == input.map(identity),
            permissions: old.map(|old| Permissions::from_mode(old.mode() & 0o777)),
        }))
    }

    /// As clang puts an object in place: a link or a mode that was there is not kept.
    pub fn replacing(path: &Path) -> io::Result<Self> {
        if path.exists() {
            rustix::fs::access(path, Access::WRITE_OK)?;
        }
        Ok(Self::Regular(Target { path: path.to_owned(), permissions: None, is_input: false }))
    }

    /// An empty, nameless file for [`Self::commit`], if the output can be made that way.
    pub fn draft(&self) -> Option<File> {
        match self {
            Self::Regular(target) => target.draft(),
            Self::Standard | Self::Special(_) => unlimited_memory_file(),
        }
    }

    pub fn commit(&self, mut draft: File) -> io::Result<()> {
        match self {
            Self::Regular(target) => target.commit(draft),
            _ => io::copy(&mut draft, &mut self.open_in_place().inspect(widen_pipe)?).map(drop),
        }
    }

    pub fn write(&self, chunks: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let Self::Regular(target) = self else { return pour(&self.open_in_place()?, chunks) };
        match target.draft() {
            Some(draft) => fill(&draft, chunks).and_then(|()| target.commit(draft)),
            None => target.write_named(chunks),
        }
    }

    fn open_in_place(&self) -> io::Result<File> {
        match self {
            // Appending keeps what a shell's `>>` meant to keep.
            Self::Special(path) => File::options().append(true).open(path),
            // Not through `Stdout`, which would look for line ends in every chunk.
            _ => Ok(io::stdout().as_fd().try_clone_to_owned()?.into()),
        }
    }
}

impl Target {
    fn draft(&self) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        rustix::fs::open(folder(&self.path), flags, Mode::from(0o666)).ok().map(File::from)
    }

    fn commit(&self, mut draft: File) -> io::Result<()> {
        self.link(&draft).or_else(|_| {
            let mut contents = Vec::new();
            draft.rewind()?;
            draft.read_to_end(&mut contents)?;
            self.write_named(&[contents])
        })
    }

    fn link(&self, draft: &File) -> io::Result<()> {
        self.prepare(draft)?;
        let source = format!("/proc/self/fd/{}", draft.as_raw_fd());
        let link = |name: &Path| {
            rustix::fs::linkat(CWD, &source, CWD, name, AtFlags::SYMLINK_FOLLOW).map_err(Into::into)
        };
        if self.permissions.is_none() && link(&self.path).is_ok() {
            return Ok(());
        }
        let _signals = HeldSignals::new();
        let named = temporary().make_in(folder(&self.path), link)?;
        Ok(named.persist(&self.path)?)
    }

    /// For file systems without `O_TMPFILE`.
    fn write_named(&self, chunks: &[impl AsRef<[u8]>]) -> io::Result<()> {
        use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
        let _signals = HeldSignals::new();
        let replace = || -> io::Result<()> {
            let named = temporary().make_in(folder(&self.path), |name| File::create_new(name))?;
            fill(named.as_file(), chunks)?;
            self.prepare(named.as_file())?;
            named.persist(&self.path)?;
            Ok(())
        };
        replace().or_else(|error| match error.kind() {
            // The file may be writable though its folder is not, or may be a mount point.
            PermissionDenied | ReadOnlyFilesystem | ResourceBusy if !self.is_input => {
                pour(&File::create(&self.path)?, chunks)
            }
            _ => Err(error),
        })
    }

    fn prepare(&self, replacement: &File) -> io::Result<()> {
        if let Some(permissions) = &self.permissions {
            // Some file systems have none to set.
            let _ = replacement.set_permissions(permissions.clone());
        }
        if self.is_input {
            replacement.sync_data()?;
        }
        Ok(())
    }
}

fn temporary() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".phid-");
    builder
}

fn folder(path: &Path) -> &Path {
    let parent = path.parent().filter(|parent| *parent != Path::new(""));
    parent.unwrap_or(Path::new("."))
}

/// Allocates first, or ext4 would start writing the file to disk during the rename.
fn fill(file: &File, chunks: &[impl AsRef<[u8]>]) -> io::Result<()> {
    let len = chunks.iter().map(|c| c.as_ref().len() as u64).sum();
    let _ = rustix::fs::fallocate(file, FallocateFlags::empty(), 0, len);
    pour(file, chunks)
}

fn pour(mut file: &File, chunks: &[impl AsRef<[u8]>]) -> io::Result<()> {
    chunks.iter().try_for_each(|c| file.write_all(c.as_ref()))
}

/// Delays Ctrl-C and its kin on this thread, while a temporary file has a name.
struct HeldSignals(libc::sigset_t);

impl HeldSignals {
    fn new() -> Self {
        // SAFETY: a `sigset_t` is plain data, and each call is given live ones.
        unsafe {
            let (mut all, mut previous) = (mem::zeroed(), mem::zeroed());
            libc::sigfillset(&raw mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut previous);
            Self(previous)
        }
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        // SAFETY: the mask is the one that `new` saved.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const self.0, ptr::null_mut()) };
    }
}
