//! The shared libraries that a compiler loads, and the identity that they and its binary give it.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use phid_proto::path_of;

use super::contents::Digest;

pub struct Linkage {
    pub libraries: Vec<Library>,
}

pub struct Library {
    /// The file name that is asked for.
    pub name: String,
    pub path: PathBuf,
}

impl Linkage {
    /// Asks the dynamic loader, as `ldd` does. A static binary runs, and has nothing to do.
    pub fn of(program: &Path, folder: &Path, loader: &[(&[u8], &[u8])]) -> io::Result<Self> {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(loader.iter().map(|(name, value)| (path_of(name), path_of(value))));
        command.env("LD_TRACE_LOADED_OBJECTS", "1").current_dir(folder).stdin(Stdio::null());
        let listing = command.output()?.stdout;
        // `libLLVM.so.22.1 => /lib/libLLVM.so.22.1 (0x00007ff9c0e00000)`
        let libraries = listing.lines().filter_map(|line| {
            let (library, _address) = line.trim_ascii().rsplit_once_str(" (")?;
            let (name, path) = library.split_once_str(" => ").unwrap_or((library, library));
            let name = path_of(name).file_name()?.to_string_lossy().into_owned();
            // The kernel's own library has no file.
            let is_file = path.contains(&b'/') || path != library;
            is_file.then(|| Library { name, path: folder.join(path_of(path)) })
        });
        Ok(Self { libraries: libraries.collect() })
    }

    pub fn loader(&self) -> Option<&Library> {
        self.libraries.iter().find(|library| library.name.starts_with("ld-"))
    }

    /// The files that make the compiler what it is: LLVM's libraries, and then `program`.
    pub fn parts<'a>(&'a self, program: &'a Path) -> impl Iterator<Item = &'a Path> {
        let is_part =
            |library: &&Library| ["LLVM", "clang"].iter().any(|n| library.name.contains(n));
        self.libraries.iter().filter(is_part).map(|library| &*library.path).chain([program])
    }

    /// The same on every machine that has the same compiler.
    pub fn identity(
        &self,
        program: &Path,
        digest: impl Fn(&Path) -> io::Result<Digest>,
    ) -> io::Result<Digest> {
        let digests = self.parts(program).map(digest).collect::<io::Result<Vec<_>>>()?;
        Ok(blake3::hash(digests.as_flattened()).into())
    }
}
