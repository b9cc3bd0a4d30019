//! Our verifier against `opt`'s, on generated functions with one line damaged.

use phid_harness::llvm::Llvm;
use phid_passes::{Pipeline, optimize_text};

/// Deletes a line, moves it, or gives one of its names to another value or block.
fn damage(module: &str, random: &mut fastrand::Rng) -> String {
    let mut lines: Vec<String> = module.lines().map(String::from).collect();
    let start = lines.iter().rposition(|line| line.starts_with("define")).unwrap() + 1;
    let body = start..start + lines[start..].iter().position(|line| line == "}").unwrap();
    let names = |line: &str| -> Vec<String> {
        let words = line.split(|c: char| c != '%' && c != '.' && c != '_' && !c.is_alphanumeric());
        words.filter(|word| word.starts_with('%')).map(String::from).collect()
    };
    let (line, other) = (random.usize(body.clone()), random.usize(body.clone()));
    match random.u8(0..4) {
        0 => drop(lines.remove(line)),
        1 => lines.swap(line, (line + 1).min(body.end - 1)),
        _ => {
            if let (Some(old), Some(new)) =
                (random.choice(names(&lines[line])), random.choice(names(&lines[other])))
            {
                lines[line] = lines[line].replacen(&old, &new, 1);
            }
        }
    }
    lines.join("\n")
}

#[test]
fn agrees_with_opt_on_damaged_functions() {
    let mut verdicts = [0, 0];
    for seed in 0..600 {
        let module =
            damage(&phid_oracle::generate::module(seed), &mut fastrand::Rng::with_seed(seed));
        let ours = optimize_text(module.as_bytes(), &Pipeline::default(), None).map(drop);
        let theirs = Llvm::NEWEST.verify(module.as_bytes());
        assert_eq!(ours.is_ok(), theirs.is_ok(), "seed {seed}: {ours:?} but {theirs:?}\n{module}");
        verdicts[usize::from(ours.is_ok())] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 100), "too one-sided: {verdicts:?}");
}
