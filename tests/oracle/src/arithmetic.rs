//! Integer instructions, as the language reference defines them.

use crate::syntax::Opcode;
use crate::value::{Stop, Value};

/// Arithmetic, comparisons, minima and maxima, over every pair of numbers that the operands allow.
pub fn binary(opcode: &Opcode, bits: u32, left: &Value, right: &Value) -> Result<Value, Stop> {
    let mut lefts = left.numbers()?;
    let rights = right.numbers()?;
    let divides = matches!(&*opcode.name, "udiv" | "sdiv" | "urem" | "srem");
    if divides && rights.is_empty() {
        return Err(Stop::Undefined("division by poison"));
    }
    if divides && lefts.is_empty() {
        // Poison may turn into any dividend, so it traps whenever the worst one does.
        lefts.push(1 << (bits - 1));
    }
    let pairs = lefts.iter().flat_map(|&a| rights.iter().map(move |&b| (a, b)));
    let result = any_of(pairs.map(|(a, b)| on_numbers(opcode, bits, a, b)))?;
    Ok(if *left == Value::Poison { Value::Poison } else { result })
}

pub fn cast(opcode: &Opcode, from: u32, to: u32, value: &Value) -> Result<Value, Stop> {
    any_of(value.numbers()?.into_iter().map(|number| {
        let as_signed = signed(from, number);
        let is_poison = opcode.has("nneg") && as_signed < 0
            || opcode.has("nuw") && !fits_unsigned(to, Some(number))
            || opcode.has("nsw") && !fits_signed(to, Some(as_signed));
        let result = if opcode.name == "sext" { as_signed as u128 } else { number };
        Ok(if is_poison { Value::Poison } else { Value::int(to, result) })
    }))
}

/// The union of `results`. There are none when an operand was poison.
fn any_of(results: impl Iterator<Item = Result<Value, Stop>>) -> Result<Value, Stop> {
    results.reduce(|all, next| all?.or(next?)).unwrap_or(Ok(Value::Poison))
}

fn on_numbers(opcode: &Opcode, bits: u32, a: u128, b: u128) -> Result<Value, Stop> {
    let (sa, sb) = (signed(bits, a), signed(bits, b));
    let wraps = |unsigned, signed| {
        opcode.has("nuw") && !fits_unsigned(bits, unsigned)
            || opcode.has("nsw") && !fits_signed(bits, signed)
    };
    let exact = opcode.has("exact");
    let compared =
        |truth: bool| (u128::from(truth), opcode.has("samesign") && (sa < 0) != (sb < 0));
    let (result, is_poison) = match &*opcode.name {
        "add" => (a.wrapping_add(b), wraps(a.checked_add(b), sa.checked_add(sb))),
        "sub" => (a.wrapping_sub(b), wraps(a.checked_sub(b), sa.checked_sub(sb))),
        "mul" => (a.wrapping_mul(b), wraps(a.checked_mul(b), sa.checked_mul(sb))),
        "and" => (a & b, false),
        "or" => (a | b, opcode.has("disjoint") && a & b != 0),
        "xor" => (a ^ b, false),

        "shl" | "lshr" | "ashr" if b >= bits.into() => (0, true),
        "shl" => {
            let unsigned = Some(a << b).filter(|shifted| shifted >> b == a);
            (a << b, wraps(unsigned, Some(sa << b).filter(|shifted| shifted >> b == sa)))
        }
        "lshr" => (a >> b, exact && a >> b << b != a),
        "ashr" => ((sa >> b) as u128, exact && a >> b << b != a),

        "udiv" | "urem" | "sdiv" | "srem" if b == 0 => {
            return Err(Stop::Undefined("division by zero"));
        }
        "sdiv" | "srem" if !fits_signed(bits, sa.checked_div(sb)) => {
            return Err(Stop::Undefined("division overflows"));
        }
        "udiv" => (a / b, exact && !a.is_multiple_of(b)),
        "sdiv" => ((sa / sb) as u128, exact && sa % sb != 0),
        "urem" => (a % b, false),
        "srem" => ((sa % sb) as u128, false),

        "umin" => (a.min(b), false),
        "umax" => (a.max(b), false),
        "smin" => (sa.min(sb) as u128, false),
        "smax" => (sa.max(sb) as u128, false),

        "eq" => compared(a == b),
        "ne" => compared(a != b),
        "ult" => compared(a < b),
        "ule" => compared(a <= b),
        "ugt" => compared(a > b),
        "uge" => compared(a >= b),
        "slt" => compared(sa < sb),
        "sle" => compared(sa <= sb),
        "sgt" => compared(sa > sb),
        "sge" => compared(sa >= sb),
        _ => return Err(Stop::Invalid("an unknown operation")),
    };
    Ok(if is_poison { Value::Poison } else { Value::int(bits, result) })
}

fn signed(bits: u32, number: u128) -> i128 {
    (number << (128 - bits)) as i128 >> (128 - bits)
}

fn fits_unsigned(bits: u32, number: Option<u128>) -> bool {
    number.is_some_and(|number| number.leading_zeros() >= 128 - bits)
}

fn fits_signed(bits: u32, number: Option<i128>) -> bool {
    number.is_some_and(|number| signed(bits, number as u128) == number)
}
