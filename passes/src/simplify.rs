//! Constant folding, and identities that give a value which already exists.
//!
//! A result may be more defined than the instruction's: where a flag would make poison, the
//! wrapped number is given instead. An undef operand never folds.

use phid_ir::{Facts, Function, IntPredicate, Opcode, Type, Value};

use crate::analysis::range::Range;

/// How far back an `extractvalue` looks for the insert that it reads.
const LONGEST_INSERT_CHAIN: usize = 16;

/// What the pure `instruction` would give if it had these operands.
pub fn simplify(function: &mut Function, instruction: Value, operands: &[Value]) -> Option<Value> {
    let (op, ty) = (function.op(instruction), function.ty(instruction));
    if ty == Type::UNKNOWN {
        return None;
    }
    let spreads_poison = op.is_integer_binary()
        || op.is_float_binary()
        || op.is_cast()
        || matches!(op, Opcode::ICmp | Opcode::FCmp | Opcode::FNeg | Opcode::ExtractValue);
    if spreads_poison && operands.iter().any(|&operand| function.op(operand) == Opcode::Poison) {
        return Some(function.poison(ty));
    }
    let result = match (op, operands) {
        (_, &[a, b]) if op.is_integer_binary() => integer_binary(function, op, ty, a, b),
        (_, &[a, b]) if op.is_float_binary() => float_binary(function, op, ty, a, b),
        (_, &[value]) if op.is_cast() => cast(function, op, ty, value),
        (Opcode::ICmp, &[a, b]) if ty == Type::BOOL => {
            compare(function, function.int_predicate(instruction), a, b)
                .map(|truth| function.bool(truth))
        }
        (Opcode::FCmp, &[a, b]) => {
            let (a, b) = (plain_float(function, a, true)?, plain_float(function, b, true)?);
            Some(function.bool(function.float_compare_holds(instruction, a.partial_cmp(&b))))
        }
        (Opcode::FNeg, &[value]) => {
            plain_float(function, value, false).map(|number| function.float(ty, -number))
        }
        (Opcode::Select, &[condition, a, b]) => select(function, condition, a, b),
        (Opcode::ExtractValue, &[aggregate]) => extract(function, instruction, aggregate),
        (Opcode::GetElementPtr, [base, indices @ ..]) => {
            indices.iter().all(|&index| function.unsigned(index) == Some(0)).then_some(*base)
        }
        _ => None,
    };
    // With typed pointers, an identity may hold for the address and not for the type.
    result.filter(|&result| function.ty(result) == ty)
}

fn integer_binary(
    function: &mut Function,
    op: Opcode,
    ty: Type,
    a: Value,
    b: Value,
) -> Option<Value> {
    use Opcode::*;
    let bits = ty.int_bits().filter(|&bits| bits <= 128)?;
    if op.is_shift() && function.unsigned(b) >= Some(u128::from(bits)) {
        return Some(function.poison(ty));
    }
    if let (Some(x), Some(y)) = (function.unsigned(a), function.unsigned(b)) {
        let (signed_x, signed_y) = (function.signed(a)?, function.signed(b)?);
        if matches!(op, SDiv | SRem) && signed_y == -1 && x == 1 << (bits - 1) {
            return None;
        }
        let number = match op {
            Add => x.wrapping_add(y),
            Sub => x.wrapping_sub(y),
            Mul => x.wrapping_mul(y),
            Shl => x << y,
            LShr => x >> y,
            AShr => (signed_x >> y) as u128,
            And => x & y,
            Or => x | y,
            Xor => x ^ y,
            UDiv => x.checked_div(y)?,
            URem => x.checked_rem(y)?,
            SDiv => signed_x.checked_div(signed_y)? as u128,
            _ => signed_x.checked_rem(signed_y)? as u128,
        };
        return Some(function.int(ty, number));
    }
    let (a, b) = if op.is_commutative() && function.op(a) == Int { (b, a) } else { (a, b) };
    let is_one = function.unsigned(b) == Some(1);
    match (op, function.signed(b)) {
        (Add | Sub | Or | Xor | Shl | LShr | AShr, Some(0)) | (And, Some(-1)) => Some(a),
        (Mul | And, Some(0)) | (Or, Some(-1)) => Some(b),
        (Mul | UDiv, _) if is_one => Some(a),
        (SDiv, Some(1)) => Some(a),
        (URem | SRem, Some(1)) => Some(function.int(ty, 0)),
        (And | Or, _) if a == b => Some(a),
        (Sub | Xor, _) if a == b => Some(function.int(ty, 0)),
        (Shl | LShr | AShr, _) if function.unsigned(a) == Some(0) => Some(a),
        _ => None,
    }
}

/// The outcome of an integer or pointer comparison, if the operands alone decide it.
pub fn compare(function: &Function, predicate: IntPredicate, a: Value, b: Value) -> Option<bool> {
    if a == b {
        return Some(predicate.holds(std::cmp::Ordering::Equal));
    }
    match (function.op(a), function.op(b)) {
        (Opcode::Int, Opcode::Int) if predicate.is_signed() => {
            Some(predicate.holds(function.signed(a).cmp(&function.signed(b))))
        }
        (Opcode::Int, Opcode::Int) => {
            Some(predicate.holds(function.unsigned(a).cmp(&function.unsigned(b))))
        }
        (Opcode::Int | Opcode::Null, Opcode::Null) | (Opcode::Null, Opcode::Int) => None,
        (Opcode::Int | Opcode::Null, _) => compare(function, predicate.swapped(), b, a),
        (_, Opcode::Int) if !predicate.is_equality() => {
            Range::full(function.ty(b).int_bits()?).decides(predicate, function.unsigned(b)?)
        }
        (_, Opcode::Null)
            if predicate.is_equality() && is_never_null(function, a, function.ty(b)) =>
        {
            Some(predicate == IntPredicate::NE)
        }
        _ => None,
    }
}

fn is_never_null(function: &Function, pointer: Value, ty: Type) -> bool {
    let exists = function.op(pointer) == Opcode::Alloca
        || function.op(pointer) == Opcode::Global
            && function.facts_of(pointer).contains(Facts::NOT_NULL);
    // In other address spaces, null may be an ordinary address.
    exists && function.is_default_pointer(ty) && !function.facts().contains(Facts::NULL_IS_VALID)
}

fn cast(function: &mut Function, op: Opcode, ty: Type, value: Value) -> Option<Value> {
    let is_foldable_int = matches!(ty.int_bits(), Some(1..=128));
    match op {
        Opcode::Trunc if matches!(function.op(value), Opcode::ZExt | Opcode::SExt) => {
            Some(function.operand(value, 0))
        }
        Opcode::Trunc | Opcode::ZExt if is_foldable_int => {
            Some(function.int(ty, function.unsigned(value)?))
        }
        Opcode::SExt if is_foldable_int => Some(function.int(ty, function.signed(value)? as u128)),
        // Such small numbers convert exactly, so no rounding is done twice.
        Opcode::SIToFP => {
            float_result(function, ty, i32::try_from(function.signed(value)?).ok()?.into())
        }
        Opcode::UIToFP => {
            float_result(function, ty, u32::try_from(function.unsigned(value)?).ok()?.into())
        }
        Opcode::FPExt | Opcode::FPTrunc => {
            float_result(function, ty, plain_float(function, value, false)?)
        }
        Opcode::PtrToInt
            if is_foldable_int
                && function.op(value) == Opcode::Null
                && function.is_default_pointer(function.ty(value)) =>
        {
            Some(function.int(ty, 0))
        }
        Opcode::IntToPtr
            if function.unsigned(value) == Some(0) && function.is_default_pointer(ty) =>
        {
            function.zero(ty)
        }
        Opcode::BitCast if function.op(value) == Opcode::Null => function.zero(ty),
        _ => None,
    }
}

/// A constant that means the same whether or not the function flushes subnormal numbers.
fn plain_float(function: &Function, value: Value, allow_nan: bool) -> Option<f64> {
    function.float_value(value).filter(|&number| {
        !is_subnormal(function.ty(value), number) && (allow_nan || !number.is_nan())
    })
}

fn is_subnormal(ty: Type, number: f64) -> bool {
    let least = if ty == Type::FLOAT { f64::from(f32::MIN_POSITIVE) } else { f64::MIN_POSITIVE };
    number != 0.0 && number.abs() < least
}

/// A `double` is wide enough that rounding its result again gives the right `float`.
fn float_result(function: &mut Function, ty: Type, number: f64) -> Option<Value> {
    let rounded = match ty {
        Type::FLOAT => f64::from(number as f32),
        Type::DOUBLE => number,
        _ => return None,
    };
    (!number.is_nan() && !is_subnormal(ty, number)).then(|| function.float(ty, rounded))
}

fn float_binary(
    function: &mut Function,
    op: Opcode,
    ty: Type,
    a: Value,
    b: Value,
) -> Option<Value> {
    let (a, b) = (plain_float(function, a, false)?, plain_float(function, b, false)?);
    let number = match op {
        Opcode::FAdd => a + b,
        Opcode::FSub => a - b,
        Opcode::FMul => a * b,
        Opcode::FDiv => a / b,
        _ => a % b,
    };
    float_result(function, ty, number)
}

fn select(function: &Function, condition: Value, a: Value, b: Value) -> Option<Value> {
    match function.unsigned(condition) {
        Some(truth) => Some(if truth == 1 { a } else { b }),
        None if a == b => Some(a),
        None => (function.ty(a) == Type::BOOL
            && function.unsigned(a) == Some(1)
            && function.unsigned(b) == Some(0))
        .then_some(condition),
    }
}

fn extract(function: &mut Function, instruction: Value, mut aggregate: Value) -> Option<Value> {
    let ty = function.ty(instruction);
    for _ in 0..LONGEST_INSERT_CHAIN {
        match function.op(aggregate) {
            Opcode::InsertValue => {
                let (read, written) = (function.indices(instruction), function.indices(aggregate));
                if read.iter().zip(written).all(|(a, b)| a == b) {
                    return (read == written).then(|| function.operand(aggregate, 1));
                }
                aggregate = function.operand(aggregate, 0);
            }
            Opcode::Poison => return Some(function.poison(ty)),
            _ if function.is_zero_aggregate(aggregate) => return function.zero(ty),
            _ => break,
        }
    }
    None
}
