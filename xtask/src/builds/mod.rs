//! `cargo xtask projects`: real projects, built by their build systems through the launcher.

pub mod launcher;
pub mod recipes;
pub mod unit;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use phid_harness::daemon::Daemon;
use phid_harness::elf;
use phid_harness::llvm::Llvm;

use self::launcher::Launcher;
use self::recipes::{Build, Recipe};
use crate::workspace::Binary;

const LINKERS: [&[&str]; 2] =
    [&["-fuse-ld=bfd", "-Wl,--gc-sections"], &["-fuse-ld=lld-22", "-Wl,--gc-sections,--icf=safe"]];
/// Reasons to compile whole that mean that phid has failed.
const FAULTS: [&str; 5] =
    ["merge-failed", "backend-failed", "backend-diagnostics", "internal-error", "unusual-ir"];

#[derive(clap::Args)]
pub struct Options {
    /// Only these builds
    #[arg(value_parser = PossibleValuesParser::new(recipes::ALL.iter().map(|recipe| recipe.name)))]
    builds: Vec<String>,
    /// The version of clang
    #[arg(long, value_name = "VERSION", default_value_t = Llvm::NEWEST.0)]
    llvm: u32,
    /// Cut every file, into shards of about this many instructions
    #[arg(long, value_name = "N")]
    shard_size: Option<u32>,
    #[command(flatten)]
    binary: Binary,
}

impl Options {
    /// The slice that belongs with the tests.
    pub fn quick() -> Options {
        Options {
            builds: [recipes::LUA.name, recipes::LUA_MESON.name].map(String::from).into(),
            llvm: Llvm::NEWEST.0,
            shard_size: None,
            binary: Binary::tested(),
        }
    }
}

pub fn run(options: &Options) -> Result<()> {
    let binary = options.binary.path()?;
    let is_chosen = |recipe: &&Recipe| {
        options.builds.is_empty() || options.builds.iter().any(|name| name == recipe.name)
    };
    let (mut passed, mut failed) = (0, 0);
    for recipe in recipes::ALL.into_iter().filter(is_chosen) {
        match check(recipe, &binary, options) {
            Ok(summary) => {
                passed += 1;
                println!("project {} ... ok: {summary}", recipe.name);
            }
            Err(error) => {
                failed += 1;
                println!("project {} ... FAILED: {error:#}", recipe.name);
            }
        }
    }
    println!("projects: {passed} passed, {failed} failed");
    ensure!(failed == 0, "a project fails");
    Ok(())
}

/// Says what was shown.
fn check(recipe: &'static Recipe, binary: &Path, options: &Options) -> Result<String> {
    let settings =
        options.shard_size.or(recipe.shard_size).map(|size| format!("shard_size = {size}"));
    let phid = Launcher::Phid(Daemon::configured(binary, &settings.unwrap_or_default())?);
    let llvm = Llvm(options.llvm);
    let (plain, _) = recipe.build(&Launcher::None, llvm)?;
    let (ours, _) = recipe.build(&phid, llvm)?;

    let objects = ours.objects()?;
    for object in &objects {
        let name = object.strip_prefix(ours.folder())?;
        elf::ensure_same_exports(&plain.folder().join(name), object)?;
    }
    let (cut, shards) = count_shards(phid.daemon().context("it is phid")?, &objects)?;
    ensure!(cut > 0, "no file was cut");
    Ok(format!(
        "{} objects with clang's exports, {cut} of them from {shards} shards; {}",
        objects.len(),
        exercise(recipe, &plain, &ours)?
    ))
}

/// How many of the objects have several shards, and how many those have.
fn count_shards(daemon: &Daemon, objects: &[PathBuf]) -> Result<(usize, usize)> {
    let mut counts = Vec::new();
    for object in objects {
        // A file in assembly is passed through, and leaves no record.
        let why = daemon.why(object).unwrap_or_default();
        ensure!(!FAULTS.iter().any(|fault| why.contains(fault)), "{why}");
        counts.extend(daemon.shards(object).map(|shards| shards.all).ok().filter(|&all| all > 1));
    }
    Ok((counts.len(), counts.iter().sum()))
}

fn exercise(recipe: &Recipe, plain: &Build, ours: &Build) -> Result<String> {
    if !recipe.tests.is_empty() {
        return Ok(format!("{} of its own tests pass", ours.test()?));
    }
    let expected = plain.program(&[])?.run(&[])?;
    for linker in LINKERS {
        let printed = ours.program(linker)?.run(&[])?;
        ensure!(printed == expected, "with {}, the workload's answers differ", linker[0]);
    }
    Ok("same answers with GNU ld and lld".to_owned())
}
