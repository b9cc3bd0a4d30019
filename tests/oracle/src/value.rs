//! Run-time values.
//!
//! Each use of an undef may see a different number, and so may each use of a result computed from
//! one. A value is therefore the *set* of numbers that a use may see. For narrow integers the set
//! is exact. For wide ones only "one number" and "all numbers" are held, and a run that needs
//! anything between them gives up.

use crate::syntax::Type;

/// The widest integer whose sets are exact.
pub const NARROW_BITS: u32 = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Also stands for "poison or a number": a use that may see poison can do no worse.
    Poison,
    /// Any value of a wide integer or pointer type.
    Undef,
    /// Two or more narrow numbers; bit `n` is set when a use may see `n`.
    Several(u16),
    /// Zero-extended.
    Int(u128),
    /// The address of a memory cell.
    Pointer(usize),
    Aggregate(Vec<Value>),
}

/// Why a run ended early.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// Undefined behaviour.
    Undefined(&'static str),
    /// The function is not valid IR.
    Invalid(&'static str),
    /// The next value is a set that [`Value`] cannot hold.
    Inexpressible,
    OutOfFuel,
}

impl Value {
    /// Null, and the exception object: addresses that are no cell's.
    pub const NULL: Value = Value::Pointer(usize::MAX);
    pub const THROWN: Value = Value::Pointer(usize::MAX - 1);

    /// A value of type `ty` whose scalars come from `scalar`.
    pub fn filled(ty: &Type, scalar: &mut dyn FnMut(&Type) -> Value) -> Value {
        match ty.fields() {
            [] => scalar(ty),
            fields => Value::Aggregate(fields.iter().map(|ty| Value::filled(ty, scalar)).collect()),
        }
    }

    pub fn poison(ty: &Type) -> Value {
        Value::filled(ty, &mut |_| Value::Poison)
    }

    pub fn undef(ty: &Type) -> Value {
        Value::filled(ty, &mut |ty| match ty.bits() {
            bits @ ..=NARROW_BITS => Value::Several(u16::MAX >> (16 - (1 << bits))),
            _ => Value::Undef,
        })
    }

    /// The low `bits` bits of `number`.
    pub fn int(bits: u32, number: u128) -> Value {
        Value::Int(number & (u128::MAX >> (128 - bits)))
    }

    /// The numbers that a use may see; none for poison. A pointer's number is its cell's.
    pub fn numbers(&self) -> Result<Vec<u128>, Stop> {
        match *self {
            Value::Poison => Ok(Vec::new()),
            Value::Undef => Err(Stop::Inexpressible),
            Value::Several(set) => Ok((0..16).filter(|number| set >> number & 1 == 1).collect()),
            Value::Int(number) => Ok(vec![number]),
            Value::Pointer(cell) => Ok(vec![cell as u128]),
            Value::Aggregate(_) => Err(Stop::Invalid("an aggregate where a scalar belongs")),
        }
    }

    /// The value whose uses may see either `self` or `other`.
    pub fn or(self, other: Value) -> Result<Value, Stop> {
        Ok(match (self, other) {
            (Value::Aggregate(left), Value::Aggregate(right)) => {
                let fields = left.into_iter().zip(right).map(|(left, right)| left.or(right));
                Value::Aggregate(fields.collect::<Result<_, _>>()?)
            }
            (left, right) if left.allows(&right) => left,
            (left, right) if right.allows(&left) => right,
            (left, right) => match (left.as_set(), right.as_set()) {
                (Some(left), Some(right)) => Value::Several(left | right),
                _ => return Err(Stop::Inexpressible),
            },
        })
    }

    /// Whether an optimiser may put `other` in this value's place.
    pub fn allows(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Aggregate(fields), Value::Aggregate(others)) => all_allow(fields, others),
            (Value::Poison, _) => true,
            (_, Value::Poison) => false,
            (Value::Undef, _) => true,
            (Value::Several(set), _) => other.as_set().is_some_and(|other| other & !set == 0),
            _ => self == other,
        }
    }

    /// Whether every use sees the same thing, and that is not poison.
    pub fn is_defined(&self) -> bool {
        match self {
            Value::Int(_) | Value::Pointer(_) => true,
            Value::Aggregate(fields) => fields.iter().all(Value::is_defined),
            _ => false,
        }
    }

    pub fn field(&mut self, path: &[usize]) -> Result<&mut Value, Stop> {
        path.iter().try_fold(self, |value, &index| match value {
            Value::Aggregate(fields) => fields.get_mut(index).ok_or(Stop::Invalid("no such field")),
            _ => Err(Stop::Invalid("a field of a scalar")),
        })
    }

    fn as_set(&self) -> Option<u16> {
        match *self {
            Value::Several(set) => Some(set),
            Value::Int(number @ ..16) => Some(1 << number),
            _ => None,
        }
    }
}

pub fn all_allow(values: &[Value], others: &[Value]) -> bool {
    values.len() == others.len()
        && values.iter().zip(others).all(|(value, other)| value.allows(other))
}
