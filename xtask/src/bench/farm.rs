//! A machine that has never seen a project, with a farm that has.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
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
use crate::builds::unit::Unit;
use crate::corpus::modules::Variant;
use crate::corpus::projects::{MINIAUDIO, Project, SQLITE};

const RUNS: usize = 5;
/// With five, a dead farm's cost is smaller than the noise.
const DEAD_FARM_RUNS: usize = 21;
const LATENCY: Duration = Duration::from_millis(20);

/// What a second machine compiles: its name, the farm's address, and whether it is edited.
type Row = (&'static str, String, bool);

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    /// Differs between machines, so that only shards can hit.
    Absolute,
    Relative,
}

pub fn run(binary: &Path) -> Result<()> {
    let farm = Farm::casd()?;
    let far = Proxy::far_from(farm.address, LATENCY)?;
    let rows = [
        ("unchanged", farm.url(), false),
        ("a function edited", farm.url(), true),
        ("unchanged, 20 ms away", far.url(), false),
        ("a function edited, 20 ms away", far.url(), true),
    ];
    second_machine(binary, &farm, &SQLITE, Spelling::Absolute, &rows)?;
    // Its assertions would put an absolute path in most shards.
    second_machine(binary, &farm, &MINIAUDIO, Spelling::Relative, &rows[..2])?;
    function_results(binary, &farm)?;
    dead_farms(binary, &farm)
}

fn second_machine(
    binary: &Path,
    farm: &Farm,
    project: &'static Project,
    spelling: Spelling,
    rows: &[Row],
) -> Result<()> {
    let edits = Edits::new(project, 0)?;
    let machine = |settings: &str| Daemon::configured(binary, settings).map(Launcher::Phid);
    // Returns the seconds, the object, and whether an edit shows in it.
    let compile = |launcher: &Launcher, text: &str| -> Result<_> {
        let folder = tempfile::tempdir()?;
        let mut unit = Unit::first(project, edits.apply(text, folder.path())?);
        if spelling == Spelling::Absolute {
            unit.source = unit.folder.join(&unit.source);
        }
        let object = folder.path().join("out.o");
        let time = unit.compile(launcher, &object)?.wall.as_secs_f64();
        Ok((time, fs::read(&object)?, edits::is_in(&object)?))
    };
    let clang = compile(&Launcher::None, &edits.original)?.0;
    let object = compile(&machine("")?, &edits.original)?.1;
    compile(&machine(&format!("farm = '{}'", farm.url()))?, &edits.original)?;

    println!(
        "\nA new daemon and folder for each of {RUNS} runs; medians. clang takes {clang:.2} s."
    );
    let columns = "on a second machine | phid | clang / phid | Calls | Received";
    heading("A farm", &format!("{} {columns}", project.name));
    for &(work, ref url, is_edited) in rows {
        let (mut times, mut counts) = (Vec::new(), Value::Null);
        for number in 0.. {
            let second = machine(&format!("farm = '{url}'\nfarm_read_only = true"))?;
            let text =
                if is_edited { edits.edited(number, false)? } else { edits.original.clone() };
            let (time, made, shows_edit) = compile(&second, &text)?;
            ensure!(is_edited || made == object, "the object differs from a local build's");
            times.extend((shows_edit == is_edited).then_some(time));
            if times.len() == RUNS {
                let stats = second.daemon().context("it is phid")?.phid(["stats", "--json"]);
                counts = serde_json::from_slice(&process::output(&stats)?)?;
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
    Ok(())
}

fn function_results(binary: &Path, farm: &Farm) -> Result<()> {
    heading("Function results", "`phid opt` on SQLite, empty local cache | Time");
    let module = &Variant::ssa(&SQLITE).modules()?[0];
    let with_farm = format!("farm = '{}'", farm.url());
    Daemon::configured(binary, &with_farm)?.optimize(module)?;
    for (work, settings) in [("no farm", ""), ("from the farm", &with_farm)] {
        let optimize = |_| {
            let daemon = Daemon::configured(binary, settings)?;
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
    Ok(())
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
    for _ in 0..DEAD_FARM_RUNS {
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

fn time(command: &Expression) -> Result<f64> {
    let began = Instant::now();
    process::output(command)?;
    Ok(began.elapsed().as_secs_f64())
}
