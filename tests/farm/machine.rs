//! One builder, and a program for it to build.

use std::fmt::Write;
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use phid_harness::daemon::Daemon;
use phid_harness::llvm::{FRONT_END_ONLY, Llvm};
use phid_harness::process;
use serde_json::Value;

const PHID: &str = env!("CARGO_BIN_EXE_phid");
/// So long that a busy test machine does not turn a hit into a race.
pub const PATIENT: &str = "farm_wait = '2m'";
const HANG: Duration = Duration::from_secs(240);

pub struct Machine(pub Daemon);

/// A C file whose functions each get a shard. `edit` changes the first.
pub fn program(functions: usize, edit: usize) -> String {
    let mut text = String::from("int note(const char *, int);\n");
    for n in 0..functions {
        let factor = if n == 0 { 10_000 * edit + 2 } else { n + 2 };
        writeln!(
            text,
            "__attribute__((noinline)) int f{n}(int x) {{ int sum = 0; \
             while (x--) sum += note(\"in f{n}\", x * {factor}); return sum; }}"
        )
        .unwrap();
    }
    text
}

/// The object that a machine with no farm makes.
pub fn local_object(source: &str) -> Vec<u8> {
    Machine::with("").compile(source)
}

impl Machine {
    pub fn with(settings: &str) -> Self {
        Self(Daemon::configured(PHID.as_ref(), &format!("shard_size = 1\n{settings}")).unwrap())
    }

    pub fn on(farm: &str, settings: &str) -> Self {
        Self::with(&format!("farm = '{farm}'\n{settings}"))
    }

    /// With a comment of its own, so that only shards can be shared.
    pub fn compile(&self, source: &str) -> Vec<u8> {
        static COMPILES: AtomicUsize = AtomicUsize::new(0);
        self.compile_exactly(&format!("{source}// {}\n", COMPILES.fetch_add(1, Relaxed)), "-O2")
    }

    /// By absolute path, in a folder that no other machine has.
    pub fn compile_exactly(&self, source: &str, flags: &str) -> Vec<u8> {
        let (file, object) = (self.0.scratch("main.c"), self.0.scratch("main.o"));
        fs::write(&file, source).unwrap();
        let clang = Llvm::NEWEST.program("clang");
        let files = ["-c", file.to_str().unwrap(), "-o", "main.o"];
        let command = self.0.phid([&*clang].into_iter().chain(flags.split(' ')).chain(files));
        process::output_within(&command.dir(self.0.scratch("")), HANG).unwrap().expect("it hangs");
        fs::read(object).unwrap()
    }

    /// How many shards the last compile did not find in a cache.
    pub fn compiled(&self) -> usize {
        self.0.shards(&self.0.scratch("main.o")).unwrap().compiled
    }

    /// The output of `phid opt`, and how many functions it did not find in a cache.
    pub fn optimize(&self, source: &str) -> (Vec<u8>, u64) {
        let arguments = [FRONT_END_ONLY, &["-xc", "-", "-o", "-"]].concat();
        let module = process::output(&Llvm::NEWEST.tool("clang", arguments).stdin_bytes(source));
        fs::write(self.0.scratch("main.ll"), module.unwrap()).unwrap();
        let (output, report) = self.0.optimize(&self.0.scratch("main.ll")).unwrap();
        (output, report["optimized"].as_u64().unwrap())
    }

    pub fn run(&self, command: &str) -> String {
        String::from_utf8(process::output(&self.0.phid(command.split(' '))).unwrap()).unwrap()
    }

    /// Waits for the uploads. The next command starts another daemon.
    pub fn stop(&self) {
        self.run("stop");
    }

    pub fn count(&self, name: &str) -> u64 {
        let statistics: Value = serde_json::from_str(&self.run("stats --json")).unwrap();
        statistics["farm"][name].as_u64().unwrap()
    }
}
