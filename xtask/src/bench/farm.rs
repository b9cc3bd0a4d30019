//! A machine that has never seen a project, with a farm that has.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use duct::Expression;
use phid_harness::daemon::Daemon;
use phid_harness::farm::{Farm, free_address};
use phid_harness::llvm::Llvm;
use phid_harness::process;
use phid_harness::proxy::{Fault, Proxy};
use serde_json::Value;

use super::edits::{self, Edits};
use super::heading;
use super::race::median;
use crate::builds::launcher::Launcher;
use crate::builds::recipes;
use crate::corpus::modules::Variant;
use crate::corpus::projects::SQLITE;

const RUNS: usize = 5;
const LATENCY: Duration = Duration::from_millis(20);

pub fn run(binary: &Path) -> Result<()> {
    let (farm, edits) = (Farm::casd()?, Edits::new(&SQLITE, 0)?);
    let machine =
        |url: &str, more: &str| Daemon::configured(binary, &format!("farm = '{url}'\n{more}"));
    let alone = Daemon::start(binary)?;
    let clang = compile(&alone, false, &edits.original)?.0;
    let object = compile(&alone, true, &edits.original)?.1;
    compile(&machine(&farm.url(), "")?, true, &edits.original)?;

    println!(
        "\nA new daemon and folder for each of {RUNS} runs; medians. clang takes {clang:.2} s."
    );
    heading("A farm", "`sqlite3.c` on a second machine | phid | clang / phid | Calls | Received");
    let far = Proxy::far_from(farm.address, LATENCY)?;
    let rows = [
        ("unchanged", farm.url(), false),
        ("a function edited", farm.url(), true),
        ("unchanged, 20 ms away", far.url(), false),
        ("a function edited, 20 ms away", far.url(), true),
    ];
    for (work, url, is_edited) in rows {
        let (mut times, mut counts) = (Vec::new(), Value::Null);
        for number in 0.. {
            let second = machine(&url, "farm_read_only = true")?;
            let source =
                if is_edited { edits.edited(number, false)? } else { edits.original.clone() };
            let (time, made) = compile(&second, true, &source)?;
            ensure!(is_edited || made == object, "the object differs from a local build's");
            if !is_edited || edits::is_in(&second.scratch("sqlite3.o"))? {
                times.push(time);
            }
            if times.len() == RUNS {
                counts =
                    serde_json::from_slice(&process::output(&second.phid(["stats", "--json"]))?)?;
                break;
            }
        }
        let (time, counts) = (median(times), &counts["farm"]);
        let megabytes = counts["bytes_received"].as_f64().unwrap_or_default() / 1e6;
        println!(
            "| {work} | {time:.2} s | {:.1}x | {} | {megabytes:.1} MB |",
            clang / time,
            counts["calls"]
        );
    }

    heading("Function results", "`phid opt` on SQLite, empty local cache | Time");
    let module = &Variant::ssa(&SQLITE).modules()?[0];
    machine(&farm.url(), "")?.optimize(module)?;
    for (work, settings) in
        [("no farm", String::new()), ("from the farm", format!("farm = '{}'", farm.url()))]
    {
        let optimize = |_| {
            let daemon = Daemon::configured(binary, &settings)?;
            time(&daemon.phid([
                "opt".as_ref(),
                module.as_os_str(),
                "-o".as_ref(),
                daemon.scratch("out.ll").as_ref(),
            ]))
        };
        println!(
            "| {work} | {:.0} ms |",
            1e3 * median((0..RUNS).map(optimize).collect::<Result<_>>()?)
        );
    }
    dead_farms(binary, &farm)
}

fn dead_farms(binary: &Path, farm: &Farm) -> Result<()> {
    heading("A dead farm", "Lua from an empty cache, `-j2` | Time | Added");
    let silent = Proxy::before(farm.address)?;
    silent.set(Fault::Silence(""));
    let setups = [
        ("no farm", String::new()),
        ("refuses connections", format!("farm = 'grpc://{}'", free_address()?)),
        ("never answers", format!("farm = '{}'", silent.url())),
    ];
    let mut times = vec![Vec::new(); setups.len()];
    // They take turns, so that a change in the machine's speed touches all.
    for _ in 0..RUNS {
        for ((_, settings), times) in setups.iter().zip(&mut times) {
            let launcher = Launcher::Phid(Daemon::configured(binary, settings)?);
            times.push(recipes::LUA.build(&launcher, Llvm::NEWEST)?.1.wall.as_secs_f64());
        }
    }
    let medians: Vec<f64> = times.into_iter().map(median).collect();
    for ((work, _), time) in setups.iter().zip(&medians) {
        println!("| {work} | {time:.2} s | {:+.1}% |", 100.0 * (time / medians[0] - 1.0));
    }
    Ok(())
}

/// In the daemon's own folder. Returns the seconds and the object.
fn compile(daemon: &Daemon, through_phid: bool, source: &str) -> Result<(f64, Vec<u8>)> {
    let file = daemon.scratch("sqlite3.c");
    fs::write(&file, source)?;
    let words =
        [&Llvm::NEWEST.program("clang"), "-O2", "-c", &file.to_string_lossy()].map(String::from);
    let command = if through_phid { daemon.phid(words) } else { duct::cmd(&words[0], &words[1..]) };
    Ok((time(&command.dir(daemon.scratch("")))?, fs::read(daemon.scratch("sqlite3.o"))?))
}

fn time(command: &Expression) -> Result<f64> {
    let began = Instant::now();
    process::output(command)?;
    Ok(began.elapsed().as_secs_f64())
}
