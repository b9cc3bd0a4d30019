//! How records number operations and their flags.

use super::codes::function as code;
use super::{Result, Unsupported, entry};
use crate::Flags;
use crate::Opcode::{self, *};

const UNKNOWN: Unsupported = Unsupported("an unusual instruction");

const INTEGER: [Opcode; 13] =
    [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor];
/// A floating-point operation has the number of its signed twin.
const FLOATING: [(Opcode, Opcode); 5] =
    [(FAdd, Add), (FSub, Sub), (FMul, Mul), (FDiv, SDiv), (FRem, SRem)];
const CASTS: [Opcode; 14] = [
    Trunc,
    ZExt,
    SExt,
    FPToUI,
    FPToSI,
    UIToFP,
    SIToFP,
    FPTrunc,
    FPExt,
    PtrToInt,
    IntToPtr,
    BitCast,
    AddrSpaceCast,
    PtrToAddr,
];

macro_rules! codes {
    ($($op:ident = $code:ident),* $(,)?) => {
        /// The operation of a record whose code tells it.
        #[inline]
        pub fn of_code(code: u32) -> Result<Opcode> {
            match code {
                $(code::$code => Ok($op),)*
                code::ATOMIC_LOAD => Ok(Load),
                code::ATOMIC_STORE => Ok(Store),
                _ => Err(UNKNOWN),
            }
        }

        /// The code of an operation's record, and its number among those that share the code.
        #[inline]
        pub fn to_code(op: Opcode) -> Result<(u32, usize)> {
            match op {
                $($op => Ok((code::$code, 0)),)*
                ICmp | FCmp => Ok((code::COMPARE, 0)),
                _ => shared_code(op).ok_or(UNKNOWN),
            }
        }
    };
}

codes! {
    FNeg = UNARY, Select = SELECT, GetElementPtr = GEP, Freeze = FREEZE, Phi = PHI,
    ExtractValue = EXTRACT_VALUE, InsertValue = INSERT_VALUE,
    ExtractElement = EXTRACT_ELEMENT, InsertElement = INSERT_ELEMENT, ShuffleVector = SHUFFLE,
    Alloca = ALLOCA, Load = LOAD, Store = STORE, Fence = FENCE, CmpXchg = CMPXCHG,
    AtomicRmw = ATOMIC_RMW, VaArg = VA_ARG, Call = CALL, LandingPad = LANDING_PAD,
    Ret = RET, Br = BR, Switch = SWITCH, Invoke = INVOKE, Resume = RESUME,
    Unreachable = UNREACHABLE,
}

fn shared_code(op: Opcode) -> Option<(u32, usize)> {
    let op = FLOATING.iter().find(|twins| twins.0 == op).map_or(op, |twins| twins.1);
    let (code, all) =
        if op.is_cast() { (code::CAST, &CASTS[..]) } else { (code::BINARY, &INTEGER[..]) };
    Some((code, all.iter().position(|&other| other == op)?))
}

pub fn binary(number: u64, is_floating: bool) -> Result<Opcode> {
    let op = *entry(&INTEGER, number)?;
    let twin = || FLOATING.iter().find(|twins| twins.1 == op).map(|twins| twins.0);
    if is_floating { twin().ok_or(UNKNOWN) } else { Ok(op) }
}

pub fn cast(number: u64) -> Result<Opcode> {
    entry(&CASTS, number).copied()
}

/// What each bit of an operation's field of flags stands for.
fn flag_bits(op: Opcode) -> &'static [Flags] {
    const NONE: Flags = Flags::empty();
    match op {
        Add | Sub | Mul | Shl | Trunc => &[Flags::NUW, Flags::NSW],
        UDiv | SDiv | LShr | AShr => &[Flags::EXACT],
        Or => &[Flags::DISJOINT],
        ZExt | UIToFP => &[Flags::NNEG],
        ICmp => &[Flags::SAMESIGN],
        GetElementPtr => &[Flags::INBOUNDS, Flags::NUSW, Flags::NUW],
        FAdd | FSub | FMul | FDiv | FRem | FNeg | FCmp | FPTrunc | FPExt | Select | Phi | Call => {
            &[
                NONE,
                Flags::NNAN,
                Flags::NINF,
                Flags::NSZ,
                Flags::ARCP,
                Flags::CONTRACT,
                Flags::AFN,
                Flags::REASSOC,
            ]
        }
        _ => &[],
    }
}

#[inline]
pub fn flags_of_field(op: Opcode, mut field: u64) -> Result<Flags> {
    let mut flags = Flags::empty();
    while field != 0 {
        let flag = flag_bits(op).get(field.trailing_zeros() as usize);
        flags |= *flag.filter(|flag| !flag.is_empty()).ok_or(Unsupported("an unknown flag"))?;
        field &= field - 1;
    }
    // As in text, where the one implies the other.
    Ok(if flags.contains(Flags::INBOUNDS) { flags - Flags::NUSW } else { flags })
}

#[inline]
pub fn field_of_flags(op: Opcode, flags: Flags) -> u64 {
    let bits = (0..).zip(flag_bits(op)).filter(|&(_, &flag)| flags.intersects(flag));
    bits.map(|(bit, _)| 1 << bit).sum()
}
