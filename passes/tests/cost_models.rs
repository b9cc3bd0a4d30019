//! Holds each cost model to the code that `llc-22` emits.
//!
//! A constant is folded when a function that uses it is no longer than the same function with
//! an argument in its place.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use phid_passes::cost::{Immediate, Operation, Target};

/// Both sides of each encoding's limits. Each is also tried negated and inverted.
const VALUES: &[i64] = &[
    1,
    7,
    8,
    41,
    0xff,
    0x100,
    0x101,
    0x1fe,
    0x3fc,
    0x7ff,
    0x800,
    0x801,
    0xfff,
    0x1000,
    0x1001,
    0x1234,
    0xffff,
    0x1_0000,
    0x1_2345,
    0xff_f000,
    0x100_0000,
    0x100_1000,
    0x00ab_00ab,
    0x0f0f_0f0f,
    0x1234_5678,
    0x5555_5555,
    0x5a00_5a00,
    0x5a5a_5a5a,
    0x7fff_ffff,
    0x8000_0000,
    0xdead_beef,
    0xf000_000f,
    0x1_0000_0000,
    0x123_0000_0000,
    0x1234_0000_5678,
    0x00ff_00ff_00ff_00ff,
    0x1234_5678_9abc_def1,
];

/// An instruction with `#` for the operand under test and `T` for the type.
const USES: &[(Operation, usize, &str)] = &[
    (Operation::Add, 1, "add T %x, #"),
    (Operation::Sub, 1, "sub T %x, #"),
    (Operation::Sub, 0, "sub T #, %x"),
    (Operation::And, 1, "and T %x, #"),
    (Operation::Or, 1, "or T %x, #"),
    (Operation::Xor, 0, "xor T #, %x"),
    (Operation::Mul, 1, "mul T %x, #"),
    (Operation::Compare, 1, "icmp eq T %x, #"),
    (Operation::Compare, 1, "icmp slt T %x, #"),
];

fn immediates(bits: u32) -> Vec<Immediate> {
    let unused = 64 - bits;
    let mut values: Vec<_> = VALUES.iter().flat_map(|&value| [value, -value, !value]).collect();
    values.iter_mut().for_each(|value| *value = *value << unused >> unused);
    values.sort_unstable();
    values.dedup();
    // With these, most of the instructions disappear altogether.
    values.retain(|value| !matches!(value, -1..=1));
    values.into_iter().map(|value| Immediate { bits, value: value.into() }).collect()
}

/// Compiles one function for each body, and returns their instructions.
fn compile(triple: &str, bits: u32, bodies: &[String]) -> Vec<Vec<String>> {
    let mut module = String::new();
    for (index, body) in bodies.iter().enumerate() {
        let result = if body.starts_with("icmp") { "i1" } else { "T" };
        let function = format!(
            "{result} @f{index}(T inreg signext %x, T inreg signext %y) nounwind {{ %r = {body} ret {result} %r }}"
        );
        writeln!(module, "define {}", function.replace('T', &format!("i{bits}"))).unwrap();
    }
    let mut llc = Command::new("llc-22");
    llc.arg(format!("-mtriple={triple}")).args(["-O2", "-asm-verbose=false"]);
    if triple.starts_with("riscv") {
        llc.args(["-mattr=+m", "-riscv-disable-using-constant-pool-for-large-ints"]);
    }
    let child = llc.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.expect("llc-22 should be installed; `cargo xtask test` does that");
    child.stdin.take().unwrap().write_all(module.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "llc-22 failed for {triple}");

    let mut functions: Vec<Vec<String>> = Vec::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        if line.starts_with('f') {
            functions.push(Vec::new());
        } else if line.starts_with('\t') && !line.starts_with("\t.") {
            functions.last_mut().unwrap().push(line.trim().replace('\t', " "));
        }
    }
    assert_eq!(functions.len(), bodies.len());
    functions
}

/// Whether `code` takes its constant as an immediate of a single operation.
fn is_folded(target: Target, code: &[String], with_argument: &[String]) -> bool {
    // Here copies between registers and reads of arguments blur the count; but the
    // instruction that builds a constant is easy to tell.
    match target.name() {
        "x86-64" | "i686" => !code.iter().any(|line| line.starts_with("mov") && line.contains('$')),
        "wasm32" => !code.iter().any(|line| line.contains(".const")),
        _ => code.len() <= with_argument.len(),
    }
}

fn check_folding(triple: &str, bits: u32) -> Vec<String> {
    let target = Target::from_triple(triple).unwrap();
    let immediates = immediates(bits);
    let mut bodies = Vec::new();
    for (_, _, text) in USES {
        bodies.push(text.replace('#', "%y"));
        bodies.extend(immediates.iter().map(|it| text.replace('#', &it.value.to_string())));
    }
    let functions = compile(triple, bits, &bodies);
    let mut disagreements = Vec::new();
    for (&(operation, operand, text), group) in
        USES.iter().zip(functions.chunks(immediates.len() + 1))
    {
        for (&immediate, code) in immediates.iter().zip(&group[1..]) {
            let promised = target.fold_cost(operation, operand, immediate) == 0;
            let folded = is_folded(target, code, &group[0]);
            // `llc` has many ways round a multiplication, and some for particular
            // predicates. It also knows that subtracting from `INT_MAX` is an `xor`.
            let may_be_cautious = target.name() == "generic"
                || matches!(operation, Operation::Mul | Operation::Compare)
                || (operation, operand, immediate.value)
                    == (Operation::Sub, 0, (1 << (bits - 1)) - 1);
            if promised != folded && (promised || !may_be_cautious) {
                disagreements.push(format!(
                    "{triple} i{bits} `{text}` {:#x} free: {promised}, {code:?}",
                    immediate.value as i64
                ));
            }
        }
    }
    disagreements
}

fn check_building(triple: &str, bits: u32) -> Vec<String> {
    let target = Target::from_triple(triple).unwrap();
    let immediates = immediates(bits);
    let bodies: Vec<_> = immediates.iter().map(|it| format!("add T 0, {}", it.value)).collect();
    let mut disagreements = Vec::new();
    for (&immediate, code) in immediates.iter().zip(compile(triple, bits, &bodies)) {
        let long_moves = code.iter().filter(|line| line.starts_with("movabs")).count();
        let emitted = code.len() - 1 + long_moves;
        let cost = target.build_cost(immediate) as usize;
        // `llc` searches for shorter sequences. That changes no decision: a constant that long
        // fits no instruction, so it costs the same folded as built.
        let is_shortcut = cost > 2 && emitted < cost;
        if cost != emitted && !is_shortcut {
            disagreements.push(format!(
                "{triple} i{bits} {:#x} costs {cost}, {code:?}",
                immediate.value as i64
            ));
        }
    }
    disagreements
}

fn assert_agrees(disagreements: Vec<String>) {
    assert!(disagreements.is_empty(), "llc-22 disagrees:\n{}", disagreements.join("\n"));
}

/// Each specific model's triple, with the widths that fit its registers.
fn native_widths() -> impl Iterator<Item = (&'static str, u32)> {
    Target::ALL.iter().filter(|target| target.name() != "generic").flat_map(|target| {
        (32..=target.register_bits()).step_by(32).map(|bits| (target.example_triple(), bits))
    })
}

#[test]
fn a_constant_is_free_exactly_when_llc_folds_it() {
    assert_agrees(native_widths().flat_map(|(triple, bits)| check_folding(triple, bits)).collect());
}

#[test]
fn building_a_constant_costs_what_llc_emits() {
    assert_agrees(
        native_widths().flat_map(|(triple, bits)| check_building(triple, bits)).collect(),
    );
}

#[test]
fn what_the_generic_model_promises_holds_on_other_architectures() {
    let triples = [
        "thumbv6m-none-eabi",
        "powerpc64le-linux",
        "mips-linux",
        "sparc-linux",
        "loongarch64-linux",
    ];
    assert_agrees(triples.iter().flat_map(|triple| check_folding(triple, 32)).collect());
}

#[test]
fn wide_constants_are_priced_by_the_register() {
    let immediate = Immediate { bits: 64, value: 0x1234_5678_0000_0005 };
    let rv32 = Target::from_triple("riscv32").unwrap();
    assert_eq!(rv32.build_cost(immediate), 3);
    assert_eq!(rv32.fold_cost(Operation::Xor, 1, immediate), 2);
    assert_eq!(rv32.copy_cost(Operation::Xor, 64), 2);
}

#[test]
fn folding_never_costs_more_than_building_at_any_width() {
    for &target in Target::ALL {
        for bits in [1, 8, 31, 33, 65, 128, 1 << 23] {
            for value in [0, -1, i128::MIN, i128::MAX, i64::MIN.into(), i64::MAX.into()] {
                let immediate = Immediate { bits, value };
                for &(operation, operand, _) in USES {
                    assert!(
                        target.fold_cost(operation, operand, immediate)
                            <= target.build_cost(immediate)
                    );
                    assert!(target.copy_cost(operation, bits) > 0);
                }
            }
        }
    }
}
