//! What a value's number stands for, and the blocks of constants that list most of them.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::codes::constant as code;
use super::stream::{Block, from_signed, to_signed};
use super::types::{Kind, Types};
use super::{MALFORMED, Result, Unsupported, entry, narrow};

/// How deep aggregates are followed to find that they are plain.
const PLAIN_DEPTH: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value {
    pub ty: u32,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    Global,
    /// An argument or result.
    Local(Name),
    /// Of at most 128 bits: its low and high halves, extended with its sign.
    Int(u64, i64),
    /// A `float` or `double`, by the bits of the equal `double`.
    Float(u64),
    /// The zero of any other type.
    Zero,
    Undef,
    Poison,
    /// Any other constant. It is plain if it is made of numbers alone.
    Other {
        is_plain: bool,
    },
}

/// What a sketch calls a local value or block.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Name {
    pub number: u32,
    /// Such a one is `%n12` rather than `%12`, and so keeps its number through the passes.
    pub is_kept: bool,
}

impl Form {
    pub fn int(number: i128) -> Self {
        Self::Int(number as u64, (number >> 64) as i64)
    }

    pub fn zero(kind: Kind) -> Self {
        match kind {
            Kind::Int { bits: ..=128 } => Self::int(0),
            Kind::Float | Kind::Double => Self::Float(0),
            _ => Self::Zero,
        }
    }

    fn is_plain(self) -> bool {
        matches!(self, Self::Int(..) | Self::Float(_) | Self::Zero | Self::Other { is_plain: true })
    }

    /// The code and fields of a constant that a pass can make.
    pub fn record(self, kind: Kind) -> Result<(u32, SmallVec<[u64; 2]>)> {
        Ok(match (self, kind) {
            _ if self == Self::zero(kind) => (code::NULL, smallvec![]),
            (Self::Undef, _) => (code::UNDEF, smallvec![]),
            (Self::Poison, _) => (code::POISON, smallvec![]),
            (Self::Int(low, _), Kind::Int { bits: ..=64 }) => {
                (code::INTEGER, smallvec![to_signed(low as i64)])
            }
            (Self::Int(low, high), Kind::Int { bits: ..=128 }) => {
                (code::WIDE_INTEGER, smallvec![to_signed(low as i64), to_signed(high)])
            }
            (Self::Float(bits), Kind::Double) => (code::FLOAT, smallvec![bits]),
            (Self::Float(bits), Kind::Float) => (code::FLOAT, smallvec![to_single(bits).into()]),
            _ => return Err(Unsupported("a new constant of an unusual type")),
        })
    }
}

/// Appends a block's constants to `values`, whose numbers follow those of `outer`.
pub fn read_constants(
    block: &mut Block,
    types: &Types,
    outer: &[Value],
    values: &mut Vec<Value>,
) -> Result<()> {
    let (mut fields, mut current) = (Vec::new(), types.spelled(b"i32").ok());
    let (mut aggregates, mut elements) = (Vec::<(usize, Range<usize>)>::new(), Vec::new());
    while let Some(code) = block.record(&mut fields)? {
        if code == code::SET_TYPE {
            current = Some(narrow(*entry(&fields, 0)?)?);
            continue;
        }
        let ty = current.ok_or(MALFORMED)?;
        let kind = types.get(ty)?.kind;
        let word = |at| entry(&fields, at).map(|&field| from_signed(field));
        let form = match (code, kind) {
            (code::NULL, _) => Form::zero(kind),
            (code::UNDEF, _) => Form::Undef,
            (code::POISON, _) => Form::Poison,
            (code::INTEGER, Kind::Int { bits: bits @ ..=64 }) => {
                sign_extended(word(0)?.into(), bits)
            }
            (code::WIDE_INTEGER, Kind::Int { bits: bits @ ..=128 }) => {
                let (low, high) = (word(0)? as u64, word(1).unwrap_or(0));
                sign_extended(i128::from(high) << 64 | i128::from(low), bits)
            }
            (code::FLOAT, Kind::Double) => Form::Float(*entry(&fields, 0)?),
            (code::FLOAT, Kind::Float) => Form::Float(to_double(*entry(&fields, 0)? as u32)),
            (code::INTEGER | code::WIDE_INTEGER | code::FLOAT | code::DATA, _) => {
                Form::Other { is_plain: true }
            }
            (code::BLOCK_ADDRESS, _) => return Err(Unsupported("the address of a block")),
            _ => Form::Other { is_plain: false },
        };
        if code == code::AGGREGATE {
            aggregates.push((values.len(), elements.len()..elements.len() + fields.len()));
            elements.extend_from_slice(&fields);
        }
        values.push(Value { ty, form });
    }

    // Elements may come after their aggregate.
    for _ in 0..PLAIN_DEPTH {
        let before = aggregates.len();
        aggregates.retain(|(index, range)| {
            let is_plain = elements[range.clone()].iter().all(|&id| {
                let inner = || entry(values, id.wrapping_sub(outer.len() as u64));
                entry(outer, id).or_else(|_| inner()).is_ok_and(|value| value.form.is_plain())
            });
            values[*index].form = Form::Other { is_plain };
            !is_plain
        });
        if aggregates.len() == before {
            break;
        }
    }
    Ok(())
}

fn sign_extended(number: i128, bits: u64) -> Form {
    Form::int(number << (128 - bits) >> (128 - bits))
}

/// How many more bits of fraction a `double` has than a `float`.
const EXTRA_FRACTION: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;

/// A cast would not promise to keep a NaN's bits.
fn to_double(bits: u32) -> u64 {
    match f32::from_bits(bits) {
        number if number.is_nan() => {
            let (sign, fraction) = (u64::from(bits >> 31), u64::from(bits & 0x7f_ffff));
            sign << 63 | f64::INFINITY.to_bits() | fraction << EXTRA_FRACTION
        }
        number => f64::from(number).to_bits(),
    }
}

fn to_single(bits: u64) -> u32 {
    match f64::from_bits(bits) {
        number if number.is_nan() => {
            let (sign, fraction) = ((bits >> 63) as u32, (bits >> EXTRA_FRACTION) as u32);
            sign << 31 | f32::INFINITY.to_bits() | fraction & 0x7f_ffff
        }
        number => (number as f32).to_bits(),
    }
}
