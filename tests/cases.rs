//! One test for each `.ll` file in `tests/cases`. `docs/testing.md` describes their comments.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Arguments, Trial};
use phid_harness::llvm::Llvm;
use phid_harness::{DEFAULT, bitcode, distinct_outputs, optimize, process};

const LLVM: Llvm = Llvm::NEWEST;
const HANG: Duration = Duration::from_secs(60);

fn main() -> Result<()> {
    let mut trials = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "ll") {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let must_fire = name.starts_with("fire-");
            trials.push(Trial::test(name, move || {
                test(&path, must_fire).map_err(|error| format!("{error:#}").into())
            }));
        }
    }
    ensure!(!trials.is_empty(), "there are no cases");
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn test(path: &Path, must_fire: bool) -> Result<()> {
    let input = fs::read_to_string(path)?;
    let directive =
        |name| input.lines().find_map(|line| line.strip_prefix("; ")?.strip_prefix(name));
    let has_checks = directive("CHECK").is_some();
    let is_native = directive("run: native").is_some();
    let named_pipelines = directive("passes:");
    ensure!(has_checks || directive("After:").is_none(), "its `After:` line has no `CHECK` lines");
    ensure!(has_checks || !must_fire, "a `fire-` case needs `CHECK` lines");
    let input = input.as_bytes();

    bitcode::agrees_with_text(LLVM, input)?;
    let mut outputs = distinct_outputs(input)?;
    if must_fire {
        let rewrites = optimize(input, DEFAULT)?.rewrites;
        ensure!(
            rewrites.iter().any(|&(_, count)| count > 0),
            "the default pipeline leaves it alone"
        );
        ensure!(file_check(path, input).is_err(), "its `CHECK` lines hold before any pass has run");
    }
    let always = outputs.len();
    for pipeline in named_pipelines.unwrap_or_default().split_whitespace() {
        outputs.push((pipeline, optimize(input, pipeline)?));
    }
    for (index, (pipeline, output)) in outputs.iter().enumerate() {
        let is_new = outputs[..index].iter().all(|(_, earlier)| earlier.text != output.text);
        let is_checked = has_checks && (named_pipelines.is_none() || index >= always);
        let judge = || {
            if is_new {
                run(&output.text, is_native)?;
            }
            if is_checked { file_check(path, &output.text) } else { Ok(()) }
        };
        judge().with_context(|| {
            format!("under {pipeline}, which gives\n{}\n", String::from_utf8_lossy(&output.text))
        })?;
    }
    Ok(())
}

fn run(module: &[u8], is_native: bool) -> Result<()> {
    LLVM.verify(module)?;
    let printed =
        if is_native { LLVM.build_and_run(module, HANG) } else { LLVM.interpret(module, HANG) };
    printed?.map(drop).context("`main` never returns")
}

/// Matches the module as `opt` prints it: in one layout, and without the directives themselves.
fn file_check(directives: &Path, module: &[u8]) -> Result<()> {
    let file_check =
        LLVM.tool("FileCheck", [directives.as_os_str(), "--dump-input=never".as_ref()]);
    process::output(&file_check.stdin_bytes(LLVM.opt(module, &[])?)).map(drop)
}
