//! A sandbox with a compiler, and ways to tell what became of a compile.

use std::fs::{self, Permissions};
use std::ops::Deref;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::Value;

use crate::sandbox::{Expect, PHID, Sandbox};

/// Puts the string `VALUE` in the object, where [`Project::yields`] looks for it.
pub const USES_VALUE: &str = "const char *value(void) { return \"<\" VALUE \">\"; }\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    Hit,
    Miss,
}

pub struct Project {
    sandbox: Sandbox,
    pub compiler: String,
    /// Whether even the smallest source is cut into shards.
    pub is_sharded: bool,
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Project {
    pub fn new() -> Self {
        Self::with("clang-22", false)
    }

    pub fn sharded() -> Self {
        Self::with("clang-22", true)
    }

    pub fn with(compiler: &str, is_sharded: bool) -> Self {
        let sandbox = Sandbox::new();
        fs::remove_file(sandbox.path("in.ll")).unwrap();
        sandbox.write("a.c", "int one(void) { return 1; }\n");
        Self { sandbox, compiler: compiler.to_owned(), is_sharded }
    }

    /// Both ways of compiling, and both supported versions.
    pub fn each() -> impl Iterator<Item = Self> {
        [Self::new, Self::sharded, || Self::with("clang-19", true)].into_iter().map(|make| make())
    }

    /// The compiler through phid.
    pub fn launch(&self, args: &str) -> Command {
        let mut command = self.phid(&format!("{} {args}", self.compiler));
        command.envs(self.is_sharded.then_some(("PHID_SHARD_SIZE", "1")));
        command
    }

    /// The compiler alone.
    pub fn plain(&self, args: &str) -> Command {
        self.command(&self.compiler, args)
    }

    /// Runs a compile that must succeed, and must not be bypassed.
    #[track_caller]
    pub fn run(&self, command: &mut Command) -> Cache {
        let before = self.layer("compiles");
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let after = self.layer("compiles");
        match (after.0 - before.0, after.1 - before.1) {
            (1, 0) => Cache::Hit,
            (0, 1) => Cache::Miss,
            _ => panic!("{command:?} was bypassed: {}", self.totals()),
        }
    }

    /// Compiles `a.c` to `a.o`.
    #[track_caller]
    pub fn compile(&self, flags: &str) -> Cache {
        self.run(&mut self.launch(&format!("-O2 -c a.c {flags}")))
    }

    /// Expects a miss and then a hit, each with this value in the object.
    #[track_caller]
    pub fn yields(&self, flags: &str, value: &str) {
        for expected in [Cache::Miss, Cache::Hit] {
            let _ = fs::remove_file(self.path("a.o"));
            let found = self.compile(flags);
            assert!(self.holds("a.o", &format!("<{value}>")), "stale: {}", self.why("a.o"));
            assert_eq!(found, expected, "{}", self.why("a.o"));
        }
    }

    pub fn holds(&self, file: &str, text: &str) -> bool {
        self.bytes(file).windows(text.len()).any(|window| window == text.as_bytes())
    }

    pub fn bytes(&self, file: &str) -> Vec<u8> {
        fs::read(self.path(file)).unwrap()
    }

    /// Writes a header that defines `VALUE`.
    pub fn define(&self, header: &str, value: &str) {
        self.write(header, format!("#define VALUE \"{value}\"\n"));
    }

    pub fn script(&self, name: &str, body: &str) {
        // Through a child: a descriptor of ours could leak to another test's, and make it busy.
        self.write("script.txt", format!("#!/bin/sh\n{body}\n"));
        self.shell(&format!("mkdir -p $(dirname {name}); cp script.txt {name}")).succeeds();
        fs::set_permissions(self.path(name), Permissions::from_mode(0o755)).unwrap();
    }

    pub fn link_to_phid(&self, name: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        symlink(PHID, self.path(name)).unwrap();
    }

    /// `PATH` with these folders of the sandbox in front.
    pub fn search_path(&self, folders: &[&str]) -> String {
        let folders = folders.iter().map(|folder| self.path(folder).display().to_string());
        folders.chain([std::env::var("PATH").unwrap()]).collect::<Vec<_>>().join(":")
    }

    pub fn why(&self, file: &str) -> String {
        self.phid(&format!("why {file}")).succeeds()
    }

    pub fn totals(&self) -> Value {
        self.stats()["launcher"].take()
    }

    /// Hits and misses.
    pub fn layer(&self, name: &str) -> (u64, u64) {
        let counts = &self.totals()["layers"][name];
        (counts["hits"].as_u64().unwrap_or(0), counts["misses"].as_u64().unwrap_or(0))
    }
}
