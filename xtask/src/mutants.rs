//! `cargo xtask mutants`: shows that the reference interpreter catches a broken version of each pass.
//!
//! Each mutant drops one safety condition in a copy of the workspace. It leaves valid IR, so only
//! a wrong meaning can give it away.

use std::fs;

use anyhow::{Context, Result, ensure};
use duct::cmd;
use phid_passes::PASSES;

use crate::workspace;

/// As many as the tests take, so that they too would catch each mutant.
const FUNCTIONS: &str = "--generated=10000";

struct Mutant {
    pass: &'static str,
    fault: &'static str,
    /// Under `passes/src/transform`.
    file: &'static str,
    right: &'static str,
    wrong: &'static str,
}

const MUTANTS: &[Mutant] = &[
    Mutant {
        pass: "mem2reg",
        fault: "reads poison, not undef, from an unwritten slot",
        file: "mem2reg.rs",
        right: "function.undef(slot.ty)",
        wrong: "function.poison(slot.ty)",
    },
    Mutant {
        pass: "phi-cycles",
        fault: "replaces undef with what may be poison",
        file: "phi_cycles.rs",
        right: "has_undef && !is_well_defined(function, value)",
        wrong: "false",
    },
    Mutant {
        pass: "phi-cse",
        fault: "takes every operation for commutative",
        file: "../analysis/congruence.rs",
        right: "function.op(user).is_commutative()",
        wrong: "function.op(user) != Opcode::Erased",
    },
    Mutant {
        pass: "phi-aggregates",
        fault: "ignores which field was read",
        file: "phi_aggregates.rs",
        right: "path.strip_suffix(function.indices(value))?",
        wrong: "path.get(..path.len().checked_sub(function.indices(value).len())?)?",
    },
    Mutant {
        pass: "invoke-to-call",
        fault: "skips a pad that stores",
        file: "invoke_to_call.rs",
        right: "function.op(at).is_removable()",
        wrong: "function.op(at).is_removable() || function.op(at) == Opcode::Store",
    },
    Mutant {
        pass: "freeze-phi",
        fault: "keeps the flags of a recurrence",
        file: "freeze_phi.rs",
        right: "restrict_flags(step, Flags::empty())",
        wrong: "restrict_flags(step, Flags::all())",
    },
    Mutant {
        pass: "fold-phi",
        fault: "moves an operation that may trap",
        file: "fold_phi.rs",
        right: "!is_speculatable_with(function, user, operands.get(1).copied())",
        wrong: "false",
    },
    Mutant {
        pass: "jump-threading",
        fault: "learns from one of several edges between two blocks",
        file: "jump_threading/trail.rs",
        right: "(Some(only), None)",
        wrong: "(Some(only), _)",
    },
    Mutant {
        pass: "merge-stores",
        fault: "moves a store past its reader in a triangle",
        file: "merge_stores.rs",
        right: "is_triangle.then(",
        wrong: "false.then(",
    },
    Mutant {
        pass: "spec-phis",
        fault: "copies a division that may trap",
        file: "../analysis/unsafe_sets.rs",
        right: "if !is_speculatable(function, instruction)",
        wrong: "if !is_speculatable(function, instruction) && !function.op(instruction).is_division()",
    },
];

pub fn run() -> Result<()> {
    let copy = workspace::target().join("mutants");
    fs::create_dir_all(&copy)?;
    cmd!("git", "ls-files", "-z")
        .pipe(cmd!("xargs", "-0", "cp", "--parents", "--update", "-t", &copy))
        .dir(workspace::root())
        .run()?;
    // The differential run, and whether it passed.
    let trial = || -> Result<(bool, String)> {
        let args = ["xtask", "differential", FUNCTIONS, "--csmith=0", "--stress=0", "--sharded=0"];
        let ran = workspace::cargo(args).env("CARGO_TARGET_DIR", copy.join("target"));
        let folder = copy.clone();
        let ran = ran.before_spawn(move |command| Ok(_ = command.current_dir(&folder)));
        let output = ran.stderr_to_stdout().stdout_capture().unchecked().run()?;
        Ok((output.status.success(), String::from_utf8_lossy(&output.stdout).into_owned()))
    };
    let (passed, said) = trial()?;
    ensure!(passed, "the passes fail as they are:\n{said}");

    let mut survivors = 0;
    for Mutant { pass, fault, file, right, wrong } in MUTANTS {
        let path = copy.join("passes/src/transform").join(file);
        let source = fs::read_to_string(&path)?;
        fs::write(&path, source.replacen(right, wrong, 1))?;
        let result = trial();
        fs::write(&path, source)?;
        let (passed, said) = result?;
        let summary = said
            .lines()
            .find(|line| line.ends_with("inputs failed"))
            .with_context(|| format!("the mutant of {pass} does not run:\n{said}"))?;
        let is_caught = !passed && !said.contains("invalid IR") && !said.contains("rejects it");
        println!(
            "{pass} {fault}: {} ({summary})",
            if is_caught { "caught" } else { "NOT CAUGHT by the interpreter" }
        );
        survivors += usize::from(!is_caught);
    }
    for pass in PASSES.iter().filter(|pass| MUTANTS.iter().all(|mutant| mutant.pass != pass.name)) {
        println!("{} has no mutant", pass.name);
    }
    ensure!(survivors == 0, "{survivors} of {} mutants survive", MUTANTS.len());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mutant_applies() {
        for mutant in MUTANTS {
            assert!(PASSES.iter().any(|pass| pass.name == mutant.pass), "{}", mutant.pass);
            let path = workspace::root().join("passes/src/transform").join(mutant.file);
            assert!(fs::read_to_string(path).unwrap().contains(mutant.right), "{}", mutant.pass);
        }
    }
}
