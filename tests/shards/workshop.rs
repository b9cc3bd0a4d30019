//! A folder to compile in, with a daemon that cuts as finely as it can.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use duct::Expression;
use phid_harness::daemon::{Daemon, Shards};
use phid_harness::llvm::Llvm;
use phid_harness::process;

const PHID: &str = env!("CARGO_BIN_EXE_phid");
/// Far longer than any command here takes.
const HANG: Duration = Duration::from_secs(300);

pub struct Workshop {
    pub daemon: Daemon,
    pub llvm: Llvm,
}

impl Workshop {
    pub fn new() -> Self {
        Self::configured("shard_size = 1")
    }

    pub fn configured(settings: &str) -> Self {
        let daemon = Daemon::configured(PHID.as_ref(), settings).unwrap();
        fs::create_dir(daemon.scratch("work")).unwrap();
        Self { daemon, llvm: Llvm::NEWEST }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.daemon.scratch("work").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Copies a folder of `programs/` here, and returns its sources.
    pub fn add_program(&self, name: &str) -> Vec<String> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/shards/programs").join(name);
        fs::create_dir_all(self.path(name)).unwrap();
        let mut sources = Vec::new();
        for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let copy = format!("{name}/{}", file.file_name().display());
            fs::copy(file.path(), self.path(&copy)).unwrap();
            sources.extend((!copy.ends_with(".h")).then_some(copy));
        }
        sources.sort();
        sources
    }

    /// A command line, split at spaces. A first word `phid` is the binary under test.
    pub fn command(&self, line: &str) -> Expression {
        let mut words = line.split_whitespace();
        let command = match words.next().unwrap() {
            "phid" => self.daemon.phid(words),
            local if local.starts_with("./") => duct::cmd(self.path(local), words),
            program => duct::cmd(program, words),
        };
        command.dir(self.path("")).stdin_null()
    }

    /// What a command that succeeds prints.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        match process::output_within(&self.command(line), HANG) {
            Ok(Some(printed)) => String::from_utf8(printed).unwrap(),
            Ok(None) => panic!("`{line}` never ends"),
            Err(error) => panic!("{error:#}"),
        }
    }

    /// The compiler for a source file, with the flags that its language needs.
    pub fn driver(&self, source: &str) -> String {
        if source.ends_with(".cc") {
            self.llvm.program("clang++") + " -std=c++20"
        } else {
            self.llvm.program("clang")
        }
    }

    /// Compiles with plain clang, and returns the object's name.
    #[track_caller]
    pub fn compile_whole(&self, source: &str, flags: &str) -> String {
        let object = format!("{source}.whole.o");
        self.run(&format!("{} {flags} -c {source} -o {object}", self.driver(source)));
        object
    }

    /// Compiles through the launcher, which must use several shards, and returns the object's name.
    #[track_caller]
    pub fn compile_cut(&self, source: &str, flags: &str) -> String {
        let object = format!("{source}.o");
        self.run(&format!("phid {} {flags} -c {source} -o {object}", self.driver(source)));
        assert!(self.shards(&object).all > 1, "{source} {flags} is one shard");
        object
    }

    #[track_caller]
    pub fn shards(&self, object: &str) -> Shards {
        self.daemon.shards(&self.path(object)).unwrap()
    }

    #[track_caller]
    pub fn verify_dwarf(&self, file: &str) {
        let verify = self.command(&format!("llvm-dwarfdump-22 --verify {file}"));
        let verdict = verify.stderr_to_stdout().unchecked().read().unwrap();
        assert!(
            verdict.ends_with("No errors.") && !verdict.contains("warning"),
            "{file}: {verdict}"
        );
    }
}
