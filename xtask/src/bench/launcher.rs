//! The launcher beside plain clang, ccache and sccache.

use std::collections::HashMap;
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
use crate::builds::unit::Unit;
use crate::corpus::projects::{HARFBUZZ, LIBWEBP, LUA, MINIAUDIO, Project, ROCKSDB, SQLITE};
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
    /// miniaudio, a library in one header: a function edited in place
    HeaderEdit,
    /// The same with -g
    HeaderDebugEdit,
    /// miniaudio, a line inserted
    HeaderNewLine,
    /// miniaudio, empty cache
    HeaderEmpty,
    /// HarfBuzz's unity build, a function edited: a quarter of the edits, and no peers
    UnityEdit,
    /// A small file, a header-heavy one and one of libwebp, unchanged
    Unchanged,
    /// Lua, zstd and libwebp from an empty cache, with -j2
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

#[derive(Clone, Copy, PartialEq)]
enum Change {
    InPlace,
    WithDebugInfo,
    NewLine,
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
            Row::Edit => bench.edits(&SQLITE, Change::InPlace),
            Row::DebugEdit => bench.edits(&SQLITE, Change::WithDebugInfo),
            Row::NewLine => bench.edits(&SQLITE, Change::NewLine),
            Row::Empty => bench.empty(&SQLITE),
            Row::CxxEdit => bench.edits(&ROCKSDB, Change::InPlace),
            Row::HeaderEdit => bench.edits(&MINIAUDIO, Change::InPlace),
            Row::HeaderDebugEdit => bench.edits(&MINIAUDIO, Change::WithDebugInfo),
            Row::HeaderNewLine => bench.edits(&MINIAUDIO, Change::NewLine),
            Row::HeaderEmpty => bench.empty(&MINIAUDIO),
            Row::UnityEdit => {
                bench.some_edits(&HARFBUZZ, Change::InPlace, options.edits.div_ceil(4), &all[..2])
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

    fn edits(&self, project: &'static Project, change: Change) -> Result<()> {
        self.some_edits(project, change, self.options.edits, self.tools)
    }

    fn some_edits(
        &self,
        project: &'static Project,
        change: Change,
        count: u16,
        tools: &[Tool],
    ) -> Result<()> {
        let (work, flags, moves) = match change {
            Change::InPlace => ("a function edited in place", &[][..], false),
            Change::WithDebugInfo => ("the same with `-g`", &["-g"][..], false),
            Change::NewLine => ("a line inserted", &[][..], true),
        };
        let edits = Edits::new(project, self.options.seed)?;
        let compile = |launcher: &Launcher, text: &str| {
            let copy = edits.apply(text, self.scratch.path())?;
            Unit { flags, ..Unit::first(project, copy) }.compile(launcher, &self.object())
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
            if numbers.len() == usize::from(count) {
                break;
            }
        }
        let slowest = ours.iter().map(wall).fold(0.0, f64::max);
        let mut times = vec![ours];
        for &tool in &tools[1..] {
            // An edit misses whatever a peer's cache holds, so that is not filled first.
            let launcher = self.start(tool)?;
            let first = numbers.iter().take(self.options.whole_runs.into());
            let each = first.map(|&number| compile(&launcher, &edits.edited(number, moves)?));
            times.push(each.collect::<Result<_>>()?);
        }
        times.resize(self.tools.len(), Vec::new());
        let (missed, slowest) = (median(missed), show(slowest));
        let note = format!("{missed} of {all} shards miss; slowest of {count} {slowest}");
        print_row(&format!("`{}`, {work}", file_name(project.sources[0])), &times, wall, &note);
        Ok(())
    }

    fn empty(&self, project: &Project) -> Result<()> {
        let unit = Unit::first(project, project.source()?);
        let times = self.with_empty_caches(|_, launcher| unit.compile(launcher, &self.object()))?;
        print_both(&format!("`{}`, empty cache", file_name(project.sources[0])), &times);
        Ok(())
    }

    fn unchanged(&self) -> Result<()> {
        let files = [
            ("small", &LUA, "lua-5.4.9/lzio.c"),
            ("header-heavy", &ROCKSDB, "rocksdb/db/memtable.cc"),
            ("libwebp", &LIBWEBP, "vendor/src/enc/vp8l_enc.c"),
        ];
        for (kind, project, file) in files {
            let unit = Unit { source: file.into(), ..Unit::first(project, project.source()?) };
            let launchers = self.tools.iter().map(|&tool| self.start(tool));
            let launchers = launchers.collect::<Result<Vec<_>>>()?;
            let mut times = vec![Vec::new(); launchers.len()];
            // They take turns. The first round fills the caches.
            for round in 0..=HITS {
                for (launcher, times) in launchers.iter().zip(&mut times) {
                    let is_plain = matches!(launcher, Launcher::None);
                    if !is_plain || (1..=self.options.whole_runs.into()).contains(&round) {
                        let time = unit.compile(launcher, &self.object())?;
                        times.extend((round > 0).then_some(time));
                    }
                }
            }
            let why = launchers[0].daemon().context("it is phid")?.why(&self.object())?;
            ensure!(why.contains("hit: "), "{why}");
            print_row(&format!("`{}` ({kind}), unchanged", file_name(file)), &times, wall, "");
        }
        Ok(())
    }

    fn projects(&mut self) -> Result<()> {
        for recipe in [&recipes::LUA, &recipes::ZSTD, &recipes::LIBWEBP] {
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

    fn object(&self) -> PathBuf {
        self.scratch.path().join("out.o")
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn wall(times: &Times) -> f64 {
    times.wall.as_secs_f64()
}

fn print_both(work: &str, times: &[Vec<Times>]) {
    print_row(work, times, wall, "wall time");
    print_row(work, times, |times| times.processor.as_secs_f64(), "CPU time");
}

/// `times` has phid's first, and none for a tool that was left out.
fn print_row(work: &str, times: &[Vec<Times>], seconds: fn(&Times) -> f64, note: &str) {
    let median = |times: &[Times]| median(times.iter().map(seconds).collect());
    let ours = median(&times[0]);
    let others = times[1..].iter().map(|times| match times.is_empty() {
        true => "not timed".to_owned(),
        false => format!("{} ({:.2}x)", show(median(times)), median(times) / ours),
    });
    println!("| {work} | {} | {} | {note} |", show(ours), others.collect::<Vec<_>>().join(" | "));
}

fn show(seconds: f64) -> String {
    if seconds < 0.1 { format!("{:.1} ms", seconds * 1e3) } else { format!("{seconds:.2} s") }
}
