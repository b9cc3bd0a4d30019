//! How each project is built, at `-O2`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duct::{Expression, cmd};
use phid_harness::llvm::Llvm;
use phid_harness::process;
use tempfile::TempDir;

use super::launcher::{Launcher, Times};
use crate::corpus::projects::{self, Project};
use crate::corpus::workload::Program;
use crate::{tools, workspace};

const JOBS: &str = "-j2";
/// Where Debian's package puts its sources.
const GOOGLETEST_SOURCE: &str = "/usr/src/googletest";

pub struct Recipe {
    pub name: &'static str,
    /// Has the sources, and the workload if there are no `tests`.
    project: Option<&'static Project>,
    /// Configures the build, and returns the command that compiles.
    prepare: fn(&Build, &Launcher) -> Result<Expression>,
    /// The project's own test programs, which use GoogleTest.
    pub tests: &'static [&'static str],
    /// For checking a project whose files are all too small for phid to cut of its own accord.
    pub shard_size: Option<u32>,
}

pub const ALL: [&Recipe; 6] = [&LUA, &LUA_MESON, &ZSTD, &SQLITE, &SNAPPY, &GOOGLETEST];

pub const LUA: Recipe = Recipe {
    name: "lua",
    project: Some(&projects::LUA),
    prepare: |build, launcher| {
        let source = build.source()?.join(projects::LUA.sources[0]);
        let variables =
            [format!("CC={}", build.cc(launcher)), format!("SOURCE={}", source.display())];
        Ok(cmd!("make", JOBS, "-f", own_file("lua.mk"), &variables[0], &variables[1]))
    },
    tests: &[],
    shard_size: Some(1000),
};

pub const LUA_MESON: Recipe = Recipe {
    name: "lua-meson",
    project: Some(&projects::LUA),
    prepare: |build, launcher| {
        let source = build.scratch.path().join("source");
        fs::create_dir(&source)?;
        fs::copy(own_file("meson.build"), source.join("meson.build"))?;
        symlink(build.source()?.join(projects::LUA.sources[0]), source.join("lua"))?;
        let setup = cmd!("meson", "setup", build.folder(), source).env("CC", build.cc(launcher));
        process::output(&launcher.serving(setup))?;
        Ok(cmd!("ninja", JOBS))
    },
    tests: &[],
    shard_size: Some(1000),
};

pub const ZSTD: Recipe = Recipe {
    name: "zstd",
    project: Some(&projects::ZSTD),
    prepare: |build, launcher| {
        let off = ["BUILD_PROGRAMS", "BUILD_TESTS", "BUILD_SHARED", "LEGACY_SUPPORT"];
        let source = build.source()?.join("zstd/build/cmake");
        build.cmake(launcher, &source, &off.map(|option| format!("-DZSTD_{option}=OFF")))
    },
    tests: &[],
    shard_size: None,
};

pub const SQLITE: Recipe = Recipe {
    name: "sqlite",
    project: Some(&projects::SQLITE),
    prepare: |build, launcher| {
        let source = build.source()?.join(projects::SQLITE.sources[0]);
        Ok(cmd!("sh", "-c", build.cc(launcher) + " -O2 -c \"$0\"", source))
    },
    tests: &[],
    shard_size: None,
};

/// For benchmarks alone: it has no workload.
pub const LIBWEBP: Recipe = Recipe {
    name: "libwebp",
    project: Some(&projects::LIBWEBP),
    prepare: |build, launcher| {
        let (Project { sources, flags, .. }, package) = (projects::LIBWEBP, build.source()?);
        symlink(package.join("vendor"), build.folder().join("vendor"))?;
        let mut arguments = vec![
            JOBS.to_owned(),
            format!("CC={}", build.cc(launcher)),
            format!("CFLAGS=-O2 {}", flags.join(" ")),
            format!("VPATH={}", sources.join(":")),
        ];
        let files = projects::LIBWEBP.source_files(&package)?;
        let stems = files.iter().filter_map(|file| file.file_stem());
        arguments.extend(stems.map(|stem| format!("{}.o", stem.display())));
        Ok(cmd("make", arguments))
    },
    tests: &[],
    shard_size: None,
};

pub const SNAPPY: Recipe = Recipe {
    name: "snappy",
    project: Some(&projects::ROCKSDB),
    prepare: |build, launcher| {
        let source = build.scratch.path().join("source");
        cmd!("cp", "-R", build.source()?.join("snappy"), &source).run()?;
        fs::create_dir(source.join("third_party"))?;
        symlink(googletest()?, source.join("third_party/googletest"))?;
        symlink(source.join("testdata"), build.folder().join("testdata"))?;
        build.cmake(launcher, &source, &["-DSNAPPY_BUILD_BENCHMARKS=OFF".to_owned()])
    },
    tests: &["snappy_unittest"],
    shard_size: None,
};

/// Its largest tests. All of them would take many times as long to build.
pub const GOOGLETEST: Recipe = Recipe {
    name: "googletest",
    project: None,
    prepare: |build, launcher| {
        let options = ["-Dgtest_build_tests=ON", "-DBUILD_GMOCK=OFF"].map(String::from);
        build.cmake(launcher, googletest()?, &options)
    },
    tests: &[
        "googletest/gtest_unittest",
        "googletest/googletest-death-test-test",
        "googletest/googletest-printers-test",
        "googletest/googletest-port-test",
        "googletest/gtest-typed-test_test",
    ],
    shard_size: None,
};

pub struct Build {
    recipe: &'static Recipe,
    llvm: Llvm,
    scratch: TempDir,
}

impl Recipe {
    /// The times leave out configuring.
    pub fn build(&'static self, launcher: &Launcher, llvm: Llvm) -> Result<(Build, Times)> {
        let build = Build { recipe: self, llvm, scratch: tempfile::tempdir()? };
        fs::create_dir(build.folder())?;
        let compile = (self.prepare)(&build, launcher)?;
        // ninja reports failures on standard output.
        let times = launcher.time(compile.dir(build.folder()).stdout_to_stderr())?;
        Ok((build, times))
    }
}

impl Build {
    pub fn folder(&self) -> PathBuf {
        self.scratch.path().join("build")
    }

    pub fn objects(&self) -> Result<Vec<PathBuf>> {
        let files = walkdir::WalkDir::new(self.folder()).sort_by_file_name().into_iter();
        let mut paths = files.map(|file| Ok(file?.into_path())).collect::<Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "o"));
        Ok(paths)
    }

    /// The objects, linked with the project's workload.
    pub fn program(&self, link_flags: &[&str]) -> Result<Program> {
        let project = self.recipe.project.context("it has no workload")?;
        Program::link(project, self.llvm, &self.objects()?, link_flags)
    }

    /// Runs the project's own tests, and counts them.
    pub fn test(&self) -> Result<u32> {
        let mut passed = 0;
        for test in self.recipe.tests {
            let test = cmd!(self.folder().join(test)).dir(self.folder());
            let said = test.stderr_to_stdout().stdout_capture().unchecked().run()?;
            let log = String::from_utf8_lossy(&said.stdout);
            let last_lines: Vec<_> = log.lines().rev().take(20).collect();
            ensure!(
                said.status.success(),
                "{test:?} fails; its last lines, last first: {last_lines:#?}"
            );
            let count = last_lines.iter().find_map(|line| line.strip_prefix("[  PASSED  ] "));
            let count = count.and_then(|count| count.split(' ').next()).context("no test ran")?;
            passed += count.parse::<u32>()?;
        }
        Ok(passed)
    }

    fn source(&self) -> Result<PathBuf> {
        self.recipe.project.context("it has no crate")?.source()
    }

    /// A value for `CC`.
    fn cc(&self, launcher: &Launcher) -> String {
        launcher.prefix().map_or(String::new(), |prefix| prefix + " ") + &self.llvm.program("clang")
    }

    /// Configures for ninja, which is to build the tests if there are any, and else everything.
    fn cmake(&self, launcher: &Launcher, source: &Path, options: &[String]) -> Result<Expression> {
        let mut arguments = ["-GNinja", "-DCMAKE_BUILD_TYPE=Release"].map(String::from).to_vec();
        for (language, compiler) in [("C", "clang"), ("CXX", "clang++")] {
            let launcher = launcher.prefix().unwrap_or_default();
            arguments.extend([
                format!("-DCMAKE_{language}_COMPILER={}", self.llvm.program(compiler)),
                format!("-DCMAKE_{language}_COMPILER_LAUNCHER={launcher}"),
                format!("-DCMAKE_{language}_FLAGS_RELEASE=-O2 -DNDEBUG -w"),
            ]);
        }
        arguments.extend(options.iter().cloned().chain([source.display().to_string()]));
        process::output(&launcher.serving(cmd("cmake", arguments).dir(self.folder())))?;
        Ok(cmd("ninja", [&[JOBS], self.recipe.tests].concat()))
    }
}

fn own_file(name: &str) -> PathBuf {
    workspace::root().join("xtask/builds").join(name)
}

fn googletest() -> Result<&'static Path> {
    tools::install(&[("googletest", GOOGLETEST_SOURCE)])?;
    Ok(GOOGLETEST_SOURCE.as_ref())
}
