//! Telling a compiler's name from a subcommand's, and finding the real compiler behind it.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use rustix::fs::Access;

use crate::launch::search_path;

/// Lists the programs that the launchers around this process have entered. A wrapper that looks
/// on `PATH` may come back to phid, which must then go on to the next compiler.
const ENTERED: &str = "PHID_ENTERED";
const COMPILERS: [&str; 13] = [
    "cc", "c++", "clang", "clang++", "gcc", "g++", "cl", "cpp", "icx", "icpx", "nvcc", "gfortran",
    "flang",
];
/// Programs that stand in for compilers through links, as phid does.
const CACHES: [&str; 3] = ["phid", "ccache", "sccache"];

#[derive(Clone)]
pub struct Compiler {
    /// Absolute, with links kept: clang's name decides between C and C++.
    pub path: PathBuf,
    /// With links followed.
    real_path: PathBuf,
    /// Whether another launcher is running this one.
    pub is_nested: bool,
    entered: OsString,
}

/// Whether it is named like `cc`, `clang++-22` or `aarch64-linux-gnu-gcc-12.2`.
pub fn has_compiler_name(program: &Path) -> bool {
    let name = name(program);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || "-.".contains(c));
    unversioned.rsplit('-').next().is_some_and(|last| COMPILERS.contains(&last))
}

/// Whether phid's first argument is a program to launch. Being on `PATH` is not enough, or
/// `phid stat` would not be told of `stats`.
pub fn is_meant(word: &Path, arguments: &[OsString]) -> bool {
    let compiles = || arguments.iter().any(|argument| argument == "-c");
    if word.as_os_str().as_encoded_bytes().starts_with(b"-") {
        false
    } else if has_compiler_name(word) || CACHES[1..].contains(&&*name(word)) {
        true
    } else if has_folder(word) {
        is_executable(word)
    } else {
        compiles() && search_path().any(|folder| is_executable(&folder.join(word)))
    }
}

impl Compiler {
    pub fn find(program: &Path) -> io::Result<Self> {
        let outer = env::var_os(ENTERED);
        let mut entered: Vec<_> = outer.iter().flat_map(env::split_paths).collect();
        let own = fs::metadata("/proc/self/exe").ok().map(|own| (own.dev(), own.ino()));
        let is_phid = |path: &Path| path.metadata().is_ok_and(|f| Some((f.dev(), f.ino())) == own);
        let resolve = |path: PathBuf| Some((path.canonicalize().ok()?, path));
        // A link that stands in for a compiler, rather than a cache called by its own name.
        let stands_in = |(real, path): &(PathBuf, PathBuf)| {
            is_phid(real) || (CACHES.contains(&&*name(real)) && name(real) != name(path))
        };

        let named = has_folder(program).then(|| program.canonicalize()).transpose()?;
        let named = named.map(|real| (real, program.to_owned())).filter(|found| !stands_in(found));
        let on_path = || {
            let paths = search_path().map(|folder| folder.join(file_name(program)));
            let mut found = paths.filter(|path| is_executable(path)).filter_map(resolve);
            found.find(|found| !stands_in(found) && !entered.contains(&found.0))
        };
        let missing = || io::Error::new(io::ErrorKind::NotFound, "it is not on PATH");
        let (real_path, path) = named.or_else(on_path).ok_or_else(missing)?;

        entered.extend(env::current_exe().into_iter().chain([real_path.clone()]));
        Ok(Self {
            path: path::absolute(path)?,
            real_path,
            is_nested: outer.is_some(),
            entered: env::join_paths(entered).unwrap_or_default(),
        })
    }

    /// Whether it is worth asking. A script named `cc` may turn out to run clang.
    pub fn may_be_clang(&self) -> bool {
        let (name, real) = (name(&self.path), name(&self.real_path));
        let is_other = ["gcc", "g++", "nvcc", "distcc", "icecc"].iter().any(|n| real.contains(n));
        let is_generic = ["cc", "++", "cxx"].iter().any(|ending| name.ends_with(ending));
        real.contains("clang") || (!is_other && (name.contains("clang") || is_generic))
    }

    /// Runs the compiler, or a part of it.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env(ENTERED, &self.entered);
        command
    }
}

fn file_name(program: &Path) -> &OsStr {
    program.file_name().unwrap_or_default()
}

fn name(program: &Path) -> std::borrow::Cow<'_, str> {
    file_name(program).to_string_lossy()
}

fn has_folder(program: &Path) -> bool {
    program.as_os_str().as_encoded_bytes().contains(&b'/')
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}
