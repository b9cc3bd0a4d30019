//! Proves, by an allow-list, that a value is neither undef nor poison.

use phid_ir::{Facts, Flags, Function, Opcode, Value};
use smallvec::{SmallVec, smallvec};

/// How many instructions, and how many operands in all, one proof may look at.
const MOST_STEPS: usize = 32;
const MOST_OPERANDS: usize = 256;

/// Whether `value` is a literal `undef` or `poison`.
pub fn is_blank(function: &Function, value: Value) -> bool {
    matches!(function.op(value), Opcode::Undef | Opcode::Poison)
}

pub fn is_well_defined(function: &Function, value: Value) -> bool {
    steps_to_defined(function, &[value], |_| false, false).is_some()
}

/// The instructions between `values` and values that are defined outright, if each is defined
/// whenever its operands are. That holds round cycles too, by induction on time. What
/// `is_assumed` counts as defined. With `ignore_flags`, the proof holds once the instructions have
/// lost their flags.
pub fn steps_to_defined(
    function: &Function,
    values: &[Value],
    is_assumed: impl Fn(Value) -> bool,
    ignore_flags: bool,
) -> Option<SmallVec<[Value; 8]>> {
    let mut steps: SmallVec<[Value; 8]> = smallvec![];
    let mut pending: SmallVec<[Value; 8]> = values.into();
    let mut operands = 0;
    while let Some(value) = pending.pop() {
        if is_assumed(value) || is_defined_outright(function, value) || steps.contains(&value) {
            continue;
        }
        operands += function.operand_count(value);
        let has_flags = !ignore_flags && function.flags(value).intersects(Flags::OPTIONAL);
        if has_flags
            || !preserves_definedness(function, value)
            || steps.len() == MOST_STEPS
            || operands > MOST_OPERANDS
        {
            return None;
        }
        steps.push(value);
        pending.extend(function.operands(value));
    }
    Some(steps)
}

fn is_defined_outright(function: &Function, value: Value) -> bool {
    match function.op(value) {
        Opcode::Int | Opcode::Float | Opcode::Null | Opcode::Freeze | Opcode::Alloca => true,
        Opcode::Global => !function.facts_of(value).contains(Facts::INDIRECT),
        Opcode::Constant => function.is_plain_data(value),
        _ => function.facts_of(value).contains(Facts::NOUNDEF),
    }
}

/// Flags aside.
fn preserves_definedness(function: &Function, instruction: Value) -> bool {
    use Opcode::*;
    match function.op(instruction) {
        op if op.is_shift() => {
            let amount = function.unsigned(function.operand(instruction, 1));
            amount
                .zip(function.ty(instruction).int_bits())
                .is_some_and(|(amount, bits)| amount < u128::from(bits))
        }
        FPToUI | FPToSI | AddrSpaceCast | ExtractElement | InsertElement | ShuffleVector => false,
        op => op.is_pure() || op == Phi,
    }
}
