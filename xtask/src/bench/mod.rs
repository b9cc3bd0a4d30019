//! `cargo xtask bench`. `docs/benchmarks.md` describes the method.

mod edits;
mod farm;
mod full_cache;
mod interfaces;
mod launcher;
mod load;
mod race;
mod scale;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use duct::{Expression, cmd};
use phid_harness::daemon::{Daemon, count};
use phid_harness::llvm::Llvm;
use phid_harness::process;
use phid_harness::tools::located;

use crate::corpus::modules::Variant;
use crate::corpus::projects::{
    HARFBUZZ, LIBWEBP, LUA, MINIAUDIO, Project, REGEX, ROCKSDB, SQLITE, SYN, ZSTD,
};
use crate::workspace::Binary;
use race::{Runner, Track, median};

/// The part of LLVM that holds our rewrites.
pub const PEER_PASSES: &str = "-passes=function(instcombine<no-verify-fixpoint>,jump-threading)";
const SMALL_BYTES: u64 = 300_000;

/// Each large module's name, its project, and whether it has debug information.
const LARGE: &[(&str, &Project, bool)] = &[
    ("sqlite", &SQLITE, false),
    ("rocksdb", &ROCKSDB, false),
    ("regex-automata", &REGEX, false),
    ("sqlite-g", &SQLITE, true),
    ("miniaudio", &MINIAUDIO, false),
    ("harfbuzz", &HARFBUZZ, false),
    ("syn", &SYN, false),
    ("harfbuzz-g", &HARFBUZZ, true),
];

#[derive(clap::Args)]
pub struct Options {
    /// Only these tables
    parts: Vec<Part>,
    /// Only these large modules
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(LARGE.iter().map(|module| module.0)))]
    modules: Vec<String>,
    /// Measurements behind each median of `phid opt`
    #[arg(long, value_name = "N", default_value_t = 11, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    #[command(flatten)]
    launcher: launcher::Options,
    #[command(flatten)]
    binary: Binary,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The compiler launcher, against clang, ccache and sccache
    Launcher,
    /// A second machine with a farm, against clang; and a dead farm
    Farm,
    /// One shared daemon under 1, 8 and 64 clients
    Load,
    /// Empty cache, one function edited, and unchanged, against opt and cp
    Speed,
    /// The same for a 300 KB module
    Small,
    /// Two threads against one
    Threads,
    /// Peak memory against opt's
    Memory,
    /// What each cache layer costs and saves
    Layers,
    /// Bitcode in and out, against opt
    Bitcode,
    /// Pipes, TCP, the Rust client, explain, a tiny file and many files, against opt
    Interfaces,
    /// Starting on a full cache, and managing it
    FullCache,
    /// Extreme shapes of module, at a tenth of their size and in full
    Scale,
}

struct Module {
    name: &'static str,
    variant: Variant,
    path: PathBuf,
}

struct Bench {
    binary: PathBuf,
    track: Track,
}

pub fn run(options: &Options) -> Result<()> {
    let binary = options.binary.path()?;
    let parts = if options.parts.is_empty() { Part::value_variants() } else { &options.parts };
    let needs_large = parts.iter().any(|part| {
        ![Part::Launcher, Part::Farm, Part::Load, Part::Small, Part::Scale, Part::FullCache]
            .contains(part)
    });
    let mut modules = Vec::new();
    for &(name, project, debug) in LARGE {
        if needs_large
            && (options.modules.is_empty() || options.modules.iter().any(|it| it == name))
        {
            let variant = Variant { debug, ..Variant::ssa(project) };
            modules.push(Module { name, variant, path: variant.modules()?.remove(0) });
        }
    }
    // It is idle for as long as the launcher's table takes.
    let daemon = Daemon::configured(&binary, "idle_timeout = '3h'")?;
    let track = Track { output: daemon.scratch("out.ll"), daemon, runs: options.runs };
    let bench = Bench { binary, track };

    println!("{}.", machine()?);
    if needs_large || parts.contains(&Part::Small) {
        println!("For `phid opt`, medians of {} runs.", options.runs);
    }
    for part in parts {
        match part {
            Part::Launcher => launcher::run(&options.launcher, &bench.binary),
            Part::Farm => farm::run(&bench.binary),
            Part::Load => load::run(&bench.binary),
            Part::Scale => scale::run(&bench.binary),
            Part::Speed => bench.speed(&modules),
            Part::Small => bench.small(),
            Part::Threads => bench.threads(&modules),
            Part::Memory => bench.memory(&modules),
            Part::Layers => bench.layers(&modules),
            Part::Bitcode => bench.bitcode(&modules),
            Part::Interfaces => bench.interfaces(&modules),
            Part::FullCache => full_cache::run(&bench.binary),
        }?;
    }
    Ok(())
}

const AGAINST_OPT: &str =
    "Module | Cache | phid | `opt` | Faster by | `opt`, no pass | Faster by | `cp`";

impl Bench {
    fn speed(&self, modules: &[Module]) -> Result<()> {
        heading("Large modules", AGAINST_OPT);
        for Module { name, variant, path } in modules {
            let edited = Variant { edited: true, ..*variant }.modules()?.remove(0);
            let after_original =
                Runner::after(vec![self.clear(), self.phid(path, &[])], self.phid(&edited, &[]));
            after_original
                .setup
                .iter()
                .try_for_each(|command| process::output(command).map(drop))?;
            let (_, report) = self.track.daemon.optimize(&edited)?;
            let (missed, functions) = (count(&report, "optimized")?, count(&report, "functions")?);
            let states = [
                ("empty".into(), self.cold(self.phid(path, &[]))),
                (format!("one function edited ({missed} of {functions} miss)"), after_original),
                ("unchanged".into(), self.warm(self.phid(path, &[]))),
            ];
            self.against_opt(name, path, states)?;
        }
        Ok(())
    }

    fn small(&self) -> Result<()> {
        let distance = |path: &PathBuf| {
            fs::metadata(path).map_or(u64::MAX, |file| file.len().abs_diff(SMALL_BYTES))
        };
        let modules = [
            Variant::ssa(&LUA).modules()?,
            Variant::ssa(&ZSTD).modules()?,
            Variant::ssa(&LIBWEBP).modules()?,
        ]
        .concat();
        let path = modules.into_iter().min_by_key(distance).context("no module")?;
        let name = path.with_extension("c").file_name().unwrap_or_default().display().to_string();
        heading("A small module", AGAINST_OPT);
        let phid = self.phid(&path, &[]);
        self.against_opt(
            &name,
            &path,
            [("empty".into(), self.cold(phid.clone())), ("unchanged".into(), self.warm(phid))],
        )
    }

    /// One row for each state of the cache.
    fn against_opt(
        &self,
        name: &str,
        path: &Path,
        states: impl IntoIterator<Item = (String, Runner<'static>)>,
    ) -> Result<()> {
        let (states, mut runners): (Vec<_>, Vec<_>) = states.into_iter().unzip();
        let opt = |passes| Llvm::NEWEST.tool("opt", self.opt_arguments(path, passes));
        runners.extend(
            [opt(Some(PEER_PASSES)), opt(None), cmd!(located("cp"), path, &self.track.output)]
                .map(Runner::from),
        );
        let times = self.track.race_all(&runners)?;
        let (ours, &[peer, bare, copy]) = times.split_last_chunk().context("too few times")?;
        let megabytes = fs::metadata(path)?.len() as f64 / 1e6;
        for (state, ours) in states.iter().zip(ours) {
            println!(
                "| {name}, {megabytes:.2} MB | {state} | {ours:.1} ms | {peer:.0} ms | {:.1}x | {bare:.0} ms | {:.1}x | {copy:.1} ms |",
                peer / ours,
                bare / ours,
            );
        }
        Ok(())
    }

    fn threads(&self, modules: &[Module]) -> Result<()> {
        heading("Threads", "Module | One thread | Two threads | Faster by");
        for Module { name, path, .. } in modules {
            let runners =
                ["--jobs=1", "--jobs=2"].map(|jobs| self.phid(path, &["--no-cache", jobs]).into());
            let [one, two] = self.track.race(runners)?;
            println!("| {name} | {one:.1} ms | {two:.1} ms | {:.2}x |", one / two);
        }
        Ok(())
    }

    fn memory(&self, modules: &[Module]) -> Result<()> {
        heading("Peak memory", "Module | Daemon | Client | Together | `opt` | Ratio");
        let record = self.track.daemon.scratch("peak");
        let time = [
            "/usr/bin/time".into(),
            "--format=%M".into(),
            "--output".into(),
            OsString::from(&record),
        ];
        let megabytes = |kilobytes: u64| kilobytes as f64 * 1024.0 / 1e6;
        let peak = |command: Expression| -> Result<f64> {
            process::output(&command)?;
            Ok(megabytes(fs::read_to_string(&record)?.trim().parse()?))
        };
        for Module { name, path, .. } in modules {
            let [mut daemons, mut clients, mut peers] = [const { Vec::new() }; 3];
            for _ in 0..self.track.runs {
                // The kernel's high-water mark covers a process's whole life.
                let daemon = Daemon::start(&self.binary)?;
                clients.push(peak(daemon.wrapped(&time, self.phid_arguments(path, &[])))?);
                daemon.settle()?;
                daemons.push(megabytes(daemon.peak_kilobytes()?));
                let opt = [format!("opt-{}", Llvm::NEWEST.0).into()];
                peers.push(peak(cmd(
                    &time[0],
                    [&time[1..], &opt, &self.opt_arguments(path, Some(PEER_PASSES))].concat(),
                ))?);
            }
            let [daemon, client, peer] = [daemons, clients, peers].map(median);
            let ours = daemon + client;
            println!(
                "| {name} | {daemon:.0} MB | {client:.0} MB | {ours:.0} MB | {peer:.0} MB | {:.2} |",
                ours / peer
            );
        }
        Ok(())
    }

    fn layers(&self, modules: &[Module]) -> Result<()> {
        heading(
            "Cache layers",
            "Module | Layers | `--no-cache` | Empty | Against `--no-cache` | Filled | Against `--no-cache`",
        );
        for Module { name, path, .. } in modules {
            for layers in ["results", "dominators", "unsafe-sets", "results,dominators,unsafe-sets"]
            {
                let phid = self.phid(path, &["--cache-layers", layers]);
                let runners = [
                    self.phid(path, &["--no-cache"]).into(),
                    self.cold(phid.clone()),
                    self.warm(phid),
                ];
                let [none, cold, warm] = self.track.race(runners)?;
                let against =
                    |time: f64| format!("{time:.1} ms | {:+.0}%", (time / none - 1.0) * 100.0);
                println!(
                    "| {name} | {layers} | {none:.1} ms | {} | {} |",
                    against(cold),
                    against(warm)
                );
            }
        }
        Ok(())
    }

    fn cold(&self, command: Expression) -> Runner<'static> {
        Runner::after(vec![self.clear()], command)
    }

    fn warm(&self, command: Expression) -> Runner<'static> {
        Runner::after(vec![self.clear(), command.clone()], command)
    }

    fn clear(&self) -> Expression {
        self.track.daemon.phid(["cache", "clear"])
    }

    fn phid(&self, input: &Path, flags: &[&str]) -> Expression {
        self.track.daemon.phid(self.phid_arguments(input, flags))
    }

    fn phid_arguments(&self, input: &Path, flags: &[&str]) -> Vec<OsString> {
        self.file_to_file(["opt"].iter().chain(flags).copied(), input)
    }

    fn opt_arguments(&self, input: &Path, passes: Option<&str>) -> Vec<OsString> {
        self.file_to_file(["-disable-verify", "-S"].into_iter().chain(passes), input)
    }

    fn file_to_file<'a>(
        &self,
        flags: impl Iterator<Item = &'a str>,
        input: &Path,
    ) -> Vec<OsString> {
        flags
            .map(OsString::from)
            .chain([input.into(), "-o".into(), self.track.output.clone().into()])
            .collect()
    }
}

fn heading(title: &str, columns: &str) {
    println!("\n### {title}\n\n| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}

fn machine() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo").context("the benchmarks need Linux")?;
    let model =
        processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let version = Llvm::NEWEST.tool("opt", ["--version"]).read()?;
    Ok(format!(
        "{}, {} cores; {}",
        model.map_or(std::env::consts::ARCH, |(_, name)| name),
        std::thread::available_parallelism()?,
        version.lines().find(|line| line.contains("version")).unwrap_or_default().trim(),
    ))
}
