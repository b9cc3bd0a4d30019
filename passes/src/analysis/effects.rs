//! What an instruction can do besides computing its result.

use phid_ir::{Facts, Flags, Function, Intrinsic, Opcode, Type, Value};

const HARMLESS: Facts = Facts::NO_MEMORY.union(Facts::NOUNWIND).union(Facts::WILLRETURN);

/// It cannot read, write, throw or fail to return.
#[inline]
pub fn is_transparent(function: &Function, instruction: Value) -> bool {
    match function.op(instruction) {
        Opcode::Call => {
            function.facts_of(instruction).contains(HARMLESS)
                && !function.flags(instruction).contains(Flags::SPECIAL)
        }
        op => op.is_removable() || op == Opcode::Debug,
    }
}

pub fn is_lifetime_marker(function: &Function, instruction: Value) -> bool {
    function.op(instruction) == Opcode::Call
        && function.facts_of(instruction).intrinsic() == Some(Intrinsic::Lifetime)
}

/// It can run where it did not before, given that its second operand is `divisor`.
pub fn is_speculatable_with(
    function: &Function,
    instruction: Value,
    divisor: Option<Value>,
) -> bool {
    let divisor = || divisor.and_then(|divisor| function.signed(divisor));
    match function.op(instruction) {
        Opcode::UDiv | Opcode::URem => divisor().is_some_and(|divisor| divisor != 0),
        Opcode::SDiv | Opcode::SRem => {
            divisor().is_some_and(|divisor| divisor != 0 && divisor != -1)
        }
        Opcode::Call => {
            // Only an intrinsic is sure to have no parameter that makes poison undefined behaviour.
            let facts = function.facts_of(instruction);
            facts.intrinsic().is_some()
                && facts.contains(HARMLESS | Facts::SPECULATABLE)
                && !function.flags(instruction).intersects(Flags::SPECIAL | Flags::NEEDS_DEFINED)
                && function.ty(instruction) != Type::VOID
                && is_copyable(function, instruction)
        }
        op => op.is_pure() || op == Opcode::Freeze,
    }
}

pub fn is_speculatable(function: &Function, instruction: Value) -> bool {
    is_speculatable_with(function, instruction, function.operands(instruction).nth(1))
}

/// Two copies on different paths mean what the one meant, and a PHI can join their results.
#[inline]
pub fn is_copyable(function: &Function, instruction: Value) -> bool {
    let op = function.op(instruction);
    let can_be_joined = function.use_count(instruction) == 0
        && function.ty(instruction) != Type::TOKEN
        || function.can_be_joined(function.ty(instruction));
    let is_unique = op == Opcode::Call && function.facts_of(instruction).contains(Facts::UNIQUE);
    can_be_joined && !is_unique && op != Opcode::Alloca && !op.is_pad()
}
