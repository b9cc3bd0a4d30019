//! A client that does the same few jobs over and over, and knows the right output of each.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use phid_harness::daemon::Daemon;
use phid_harness::{DEFAULT, optimize, process};
use rustix::process::Pid;

pub const PHID: &str = env!("CARGO_BIN_EXE_phid");
/// Versions of each input. More than a few, so that some requests are misses.
pub const VERSIONS: usize = 12;

/// Every function changes, and none is like one of another `version`.
pub fn module(version: usize, functions: usize, stores: usize) -> String {
    let mut random = fastrand::Rng::with_seed(version as u64);
    let mut text = String::new();
    for n in 0..functions {
        writeln!(text, "define i64 @f{n}(ptr %m) {{\n  %s = alloca i64\n  store i64 1, ptr %s")
            .unwrap();
        for _ in 0..stores {
            writeln!(text, "  store volatile i64 {}, ptr %m", random.i64(..)).unwrap();
        }
        text += "  %v = load i64, ptr %s\n  ret i64 %v\n}\n";
    }
    text
}

pub fn optimized(module: &str) -> Vec<u8> {
    optimize(module.as_bytes(), DEFAULT).unwrap().text
}

/// A program that prints its version, by way of three shards.
pub fn program(version: usize) -> String {
    format!(
        "int printf(const char *, ...);\n\
         __attribute__((noinline)) int low(int n) {{ return n * {}; }}\n\
         __attribute__((noinline)) int high(int n) {{ return n * {}; }}\n\
         int main(int n, char **) {{ printf(\"%d\", low(n) + 3 * high(n)); }}\n",
        version % 3,
        version / 3
    )
}

static MODULES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let modules = (0..VERSIONS).map(|version| module(version, 60, 1 + 150 * (version % 4)));
    modules.map(|text| (text.clone(), optimized(&text))).collect()
});

pub struct Builder(pub Daemon);

impl Builder {
    pub fn new() -> Self {
        Self::with("")
    }

    pub fn with(settings: &str) -> Self {
        Self::of(PHID.as_ref(), settings)
    }

    pub fn of(binary: &Path, settings: &str) -> Self {
        let daemon = Daemon::configured(binary, &format!("shard_size = 1\n{settings}")).unwrap();
        for version in 0..VERSIONS {
            fs::write(daemon.scratch(&format!("{version}.ll")), &MODULES[version].0).unwrap();
            fs::write(daemon.scratch(&format!("{version}.c")), program(version)).unwrap();
        }
        Self(daemon)
    }

    pub fn run(&self, line: &str) -> Vec<u8> {
        let command = self.0.phid(line.split(' ')).dir(self.0.scratch(""));
        process::output(&command).unwrap_or_else(|error| panic!("{error:#}"))
    }

    /// Of the daemon, which is started if need be.
    pub fn pid(&self) -> Pid {
        let said = String::from_utf8(self.run("start")).unwrap();
        Pid::from_raw(said.split_whitespace().last().unwrap().parse().unwrap()).unwrap()
    }

    pub fn cache_files(&self) -> Vec<PathBuf> {
        let files = walkdir::WalkDir::new(self.0.scratch("phid/cache")).sort_by_file_name();
        let files = files.into_iter().flatten().filter(|file| file.file_type().is_file());
        files.map(walkdir::DirEntry::into_path).collect()
    }

    /// To a file or to standard output, by turns.
    pub fn optimize(&self, turn: usize) {
        let version = turn % VERSIONS;
        let output = match turn / VERSIONS % 2 {
            0 => self.run(&format!("opt {version}.ll")),
            _ => {
                self.run(&format!("opt {version}.ll -o out.ll"));
                fs::read(self.0.scratch("out.ll")).unwrap()
            }
        };
        assert!(output == MODULES[version].1, "{version}.ll is wrong");
    }

    pub fn compile(&self, turn: usize) {
        let version = turn % VERSIONS;
        self.run(&format!("clang-22 -std=c23 -O2 -c {version}.c -o out.o"));
        self.check_object("out.o", version);
    }

    pub fn check_object(&self, object: &str, version: usize) {
        let program = self.0.scratch("program");
        let link = duct::cmd!("clang-22", "-fuse-ld=lld", self.0.scratch(object), "-o", &program);
        process::output(&link).unwrap();
        assert_eq!(duct::cmd!(program).read().unwrap(), version.to_string());
    }

    /// Optimises and compiles without a pause for as long as `mischief` runs, and once more after.
    pub fn work_during(&self, mischief: impl FnOnce() + Send) {
        let is_over = AtomicBool::new(false);
        let repeat = |job: fn(&Self, usize)| {
            (0..).take_while(|_| !is_over.load(Relaxed)).for_each(|turn| job(self, turn));
            (0..VERSIONS).for_each(|turn| job(self, turn));
        };
        thread::scope(|scope| {
            scope.spawn(|| repeat(Self::optimize));
            scope.spawn(|| repeat(Self::compile));
            let ended = scope.spawn(mischief).join();
            is_over.store(true, Relaxed);
            ended.unwrap();
        });
    }
}
