//! The launcher beside plain clang, ccache and sccache.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{ValueEnum, value_parser};
use phid_harness::daemon::Daemon;
use phid_harness::llvm::Llvm;
use tempfile::TempDir;

use super::edits::{self, Edits};
use super::heading;
use super::race::median;
use crate::builds::launcher::{Launcher, Times};
use crate::builds::recipes::{self, Build, Recipe};
use crate::corpus::projects::{LUA, Language, Project, ROCKSDB, SQLITE};
use crate::tools;

/// Hits take milliseconds, so many are timed.
const HITS: usize = 51;

#[derive(clap::Args)]
#[group(id = "launcher")]
pub struct Options {
    /// Only these rows of the launcher's tables
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    rows: Vec<Row>,
    /// Edited functions behind each of the launcher's medians
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u16).range(1..))]
    edits: u16,
    /// Measurements of whatever compiles a whole file or project
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    whole_runs: u16,
    /// Chooses the functions to edit
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Leave out ccache and sccache
    #[arg(long)]
    no_peers: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Row {
    /// sqlite3.c, a function edited in place
    Edit,
    /// The same with -g
    DebugEdit,
    /// sqlite3.c, a line inserted
    NewLine,
    /// sqlite3.c, empty cache
    Empty,
    /// RocksDB's version_set.cc, a function edited
    CxxEdit,
    /// A small file and a header-heavy one, unchanged
    Unchanged,
    /// Lua and zstd from an empty cache, with -j2
    Projects,
    /// The instructions run and the code of SQLite, Lua and zstd
    Programs,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tool {
    Phid,
    Clang,
    Ccache,
    Sccache,
}

struct Bench<'a> {
    options: &'a Options,
    binary: &'a Path,
    /// phid, clang, and then any peers.
    tools: &'a [Tool],
    scratch: TempDir,
    builds: HashMap<(&'static str, Tool), Build>,
}

/// One file to compile.
struct Unit<'a> {
    project: &'static Project,
    source: PathBuf,
    flags: &'a [&'a str],
}

pub fn run(options: &Options, binary: &Path) -> Result<()> {
    let all = [Tool::Phid, Tool::Clang, Tool::Ccache, Tool::Sccache];
    let tools = if options.no_peers { &all[..2] } else { &all };
    let mut bench =
        Bench { options, binary, tools, scratch: tempfile::tempdir()?, builds: HashMap::new() };
    let is_chosen = |row: &&Row| options.rows.is_empty() || options.rows.contains(row);
    let rows: Vec<_> = Row::value_variants().iter().filter(is_chosen).collect();
    if rows != [&Row::Programs] {
        bench.introduce()?;
    }
    for row in rows {
        match row {
            Row::Edit => {
                bench.edits("`sqlite3.c`, a function edited in place", &SQLITE, &[], false)
            }
            Row::DebugEdit => {
                bench.edits("`sqlite3.c`, the same with `-g`", &SQLITE, &["-g"], false)
            }
            Row::NewLine => bench.edits("`sqlite3.c`, a line inserted", &SQLITE, &[], true),
            Row::Empty => bench.empty(),
            Row::CxxEdit => {
                bench.edits("`version_set.cc`, a function edited", &ROCKSDB, &[], false)
            }
            Row::Unchanged => bench.unchanged(),
            Row::Projects => bench.projects(),
            Row::Programs => bench.programs(),
        }?;
    }
    Ok(())
}

impl Bench<'_> {
    fn introduce(&self) -> Result<()> {
        let Options { edits, whole_runs, seed, .. } = self.options;
        println!(
            "\nThe launcher, at `-O2`. Medians: phid over {edits} edited functions (seed {seed}); \
             the others, which compile the whole file whichever is edited, over the first \
             {whole_runs}; empty caches over {whole_runs}; unchanged files over {HITS}, but plain \
             clang over {whole_runs}. In brackets, the time as a multiple of phid's."
        );
        let mut columns = format!("Work | phid | {}", Llvm::NEWEST.program("clang"));
        for peer in ["ccache", "sccache"].iter().take(self.tools.len() - 2) {
            let version = duct::cmd!(tools::peer(peer)?, "--version").read()?;
            let version = version.lines().next().unwrap_or(peer).replace(" version", "");
            columns += &format!(" | {version}");
        }
        heading("The launcher", &(columns + " | Notes"));
        Ok(())
    }

    fn edits(
        &self,
        work: &str,
        project: &'static Project,
        flags: &[&str],
        moves: bool,
    ) -> Result<()> {
        let edits = Edits::new(project, self.options.seed)?;
        let name = Path::new(project.sources[0]).file_name().context("it is a file")?;
        let unit = Unit { project, source: self.scratch.path().join(name), flags };
        let compile = |launcher: &Launcher, text: &str| {
            fs::write(&unit.source, text)?;
            self.compile(launcher, &unit)
        };

        let phid = self.start(Tool::Phid)?;
        let daemon = phid.daemon().context("it is phid")?;
        let (mut numbers, mut ours, mut missed, mut all) = (Vec::new(), Vec::new(), Vec::new(), 0);
        compile(&phid, &edits.original)?;
        for number in 0.. {
            let times = compile(&phid, &edits.edited(number, moves)?)?;
            if edits::is_in(&self.object())? {
                let shards = daemon.shards(&self.object())?;
                numbers.push(number);
                ours.push(times);
                missed.push(shards.compiled as f64);
                all = shards.all;
            }
            if numbers.len() == usize::from(self.options.edits) {
                break;
            }
        }
        let slowest = ours.iter().map(wall).fold(0.0, f64::max);
        let mut times = vec![ours];
        for &tool in &self.tools[1..] {
            // An edit misses whatever a peer's cache holds, so that is not filled first.
            let launcher = self.start(tool)?;
            let first = numbers.iter().take(self.options.whole_runs.into());
            let each = first.map(|&number| compile(&launcher, &edits.edited(number, moves)?));
            times.push(each.collect::<Result<_>>()?);
        }
        let note = format!("{} of {all} shards miss; slowest {}", median(missed), show(slowest));
        print_row(work, &times, wall, &note);
        Ok(())
    }

    fn empty(&self) -> Result<()> {
        let unit = Unit { project: &SQLITE, source: SQLITE.sources[0].into(), flags: &[] };
        let times = self.with_empty_caches(|_, launcher| self.compile(launcher, &unit))?;
        print_both("`sqlite3.c`, empty cache", &times);
        Ok(())
    }

    fn unchanged(&self) -> Result<()> {
        let files = [
            ("small", &LUA, "lua-5.4.9/lzio.c"),
            ("header-heavy", &ROCKSDB, "rocksdb/db/memtable.cc"),
        ];
        for (kind, project, file) in files {
            let unit = Unit { project, source: file.into(), flags: &[] };
            let launchers = self.tools.iter().map(|&tool| self.start(tool));
            let launchers = launchers.collect::<Result<Vec<_>>>()?;
            let mut times = vec![Vec::new(); launchers.len()];
            // They take turns. The first round fills the caches.
            for round in 0..=HITS {
                for (launcher, times) in launchers.iter().zip(&mut times) {
                    let is_plain = matches!(launcher, Launcher::None);
                    if !is_plain || (1..=self.options.whole_runs.into()).contains(&round) {
                        let time = self.compile(launcher, &unit)?;
                        times.extend((round > 0).then_some(time));
                    }
                }
            }
            let why = launchers[0].daemon().context("it is phid")?.why(&self.object())?;
            ensure!(why.contains("hit: "), "{why}");
            let name = file.rsplit('/').next().unwrap_or(file);
            print_row(&format!("`{name}` ({kind}), unchanged"), &times, wall, "");
        }
        Ok(())
    }

    fn projects(&mut self) -> Result<()> {
        for recipe in [&recipes::LUA, &recipes::ZSTD] {
            let mut builds = HashMap::new();
            let times = self.with_empty_caches(|tool, launcher| {
                let (build, times) = recipe.build(launcher, Llvm::NEWEST)?;
                builds.insert((recipe.name, tool), build);
                Ok(times)
            })?;
            self.builds.extend(builds);
            print_both(&format!("all of {}, empty cache, `-j2`", recipe.name), &times);
        }
        Ok(())
    }

    fn programs(&mut self) -> Result<()> {
        heading(
            "The built programs",
            "Program | Instructions run, clang | phid | Code in bytes, clang | phid",
        );
        for recipe in [&recipes::SQLITE, &recipes::LUA, &recipes::ZSTD] {
            let plain = self.built(recipe, Tool::Clang)?.program(&[])?.cost()?;
            let ours = self.built(recipe, Tool::Phid)?.program(&[])?.cost()?;
            println!("| {} | {} |", recipe.name, plain.compare(&ours).context(recipe.name)?);
        }
        Ok(())
    }

    /// The build that was timed, or else a new one.
    fn built(&mut self, recipe: &'static Recipe, tool: Tool) -> Result<Build> {
        match self.builds.remove(&(recipe.name, tool)) {
            Some(build) => Ok(build),
            None => Ok(recipe.build(&self.start(tool)?, Llvm::NEWEST)?.0),
        }
    }

    /// Each tool's times. They take turns, so that a change in the machine's speed falls on all.
    fn with_empty_caches(
        &self,
        mut work: impl FnMut(Tool, &Launcher) -> Result<Times>,
    ) -> Result<Vec<Vec<Times>>> {
        let mut times = vec![Vec::new(); self.tools.len()];
        for _ in 0..self.options.whole_runs {
            for (&tool, times) in self.tools.iter().zip(&mut times) {
                times.push(work(tool, &self.start(tool)?)?);
            }
        }
        Ok(times)
    }

    fn start(&self, tool: Tool) -> Result<Launcher> {
        match tool {
            Tool::Phid => Daemon::start(self.binary).map(Launcher::Phid),
            Tool::Clang => Ok(Launcher::None),
            Tool::Ccache => Launcher::ccache(),
            Tool::Sccache => Launcher::sccache(),
        }
    }

    fn compile(&self, launcher: &Launcher, unit: &Unit) -> Result<Times> {
        let compiler = if unit.project.language == Language::C { "clang" } else { "clang++" };
        let mut words: Vec<_> = launcher.prefix().into_iter().collect();
        words.push(Llvm::NEWEST.program(compiler));
        let flags = [&["-O2", "-w", "-c"], unit.project.flags, unit.flags].concat();
        words.extend(flags.into_iter().map(String::from));
        words.extend([unit.source.display().to_string(), "-o".to_owned()]);
        words.push(self.object().display().to_string());
        // Freeing the last object's blocks is no part of anybody's work.
        let _ = fs::remove_file(self.object());
        launcher.time(duct::cmd(&words[0], &words[1..]).dir(unit.project.source()?))
    }

    fn object(&self) -> PathBuf {
        self.scratch.path().join("out.o")
    }
}

fn wall(times: &Times) -> f64 {
    times.wall.as_secs_f64()
}

fn print_both(work: &str, times: &[Vec<Times>]) {
    print_row(work, times, wall, "wall time");
    print_row(work, times, |times| times.processor.as_secs_f64(), "CPU time");
}

/// `times` has phid's first.
fn print_row(work: &str, times: &[Vec<Times>], seconds: fn(&Times) -> f64, note: &str) {
    let medians: Vec<_> =
        times.iter().map(|times| median(times.iter().map(seconds).collect())).collect();
    let others =
        medians[1..].iter().map(|&time| format!("{} ({:.2}x)", show(time), time / medians[0]));
    println!(
        "| {work} | {} | {} | {note} |",
        show(medians[0]),
        others.collect::<Vec<_>>().join(" | ")
    );
}

fn show(seconds: f64) -> String {
    if seconds < 0.1 { format!("{:.1} ms", seconds * 1e3) } else { format!("{seconds:.2} s") }
}
