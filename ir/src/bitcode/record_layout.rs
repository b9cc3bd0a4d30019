//! The fields of each instruction's record, for decoding and encoding alike.

use super::codes::function as code;
use super::types::{Kind, Types};
use super::{Result, Unsupported};

/// Moves fields from a record to an [`Instruction`](super::body::Instruction), or back.
pub trait Transfer {
    /// How many fields the source has left.
    fn left(&self) -> usize;
    /// A field that is the same on both sides: a type, a block, an alignment.
    fn plain(&mut self) -> Result<u32>;
    /// A value, which the record gives by how far back it is.
    fn value(&mut self) -> Result<()>;
    /// The same, with its type if it comes later.
    fn typed(&mut self) -> Result<()>;
    /// The same, by a signed distance.
    fn signed(&mut self) -> Result<()>;
    /// A constant or count, which the record gives by its number.
    fn absolute(&mut self) -> Result<()>;
    /// A node, whose number the record gives as if it were a value's.
    fn node(&mut self) -> Result<()>;
    /// Which of the operations that share the code this is.
    fn operation(&mut self) -> Result<()>;
    fn flags(&mut self, is_optional: bool) -> Result<()>;
    /// How many pairs of fields follow, which only the record says.
    fn pair_count(&mut self) -> Result<()>;
}

/// Of a call or invoke, it takes only the fields from the function's type on.
#[inline(always)]
pub fn transfer(io: &mut impl Transfer, code: u32, types: &Types) -> Result<()> {
    // One letter for each method of `Transfer`. What is left then goes by the second pattern.
    let (once, repeated) = match code {
        code::BINARY => ("tvof", ""),
        code::CAST => ("tpof", ""),
        code::UNARY => ("tof", ""),
        code::COMPARE => ("tvpf", ""),
        code::SELECT => ("tvtf", ""),
        code::GEP => ("Fpt", "t"),
        code::FREEZE | code::RESUME => ("t", ""),
        code::EXTRACT_VALUE => ("tp", "p"),
        code::INSERT_VALUE => ("ttp", "p"),
        code::EXTRACT_ELEMENT => ("tt", ""),
        code::INSERT_ELEMENT => ("tvt", ""),
        code::SHUFFLE => ("tvv", ""),
        code::ALLOCA => ("ppap", ""),
        code::LOAD => ("tppp", ""),
        code::ATOMIC_LOAD => ("tppppp", ""),
        code::STORE => ("ttpp", ""),
        code::ATOMIC_STORE => ("ttpppp", ""),
        code::FENCE => ("pp", ""),
        code::CMPXCHG => ("ttvpppppp", ""),
        code::ATOMIC_RMW => ("ttppppp", ""),
        code::VA_ARG => ("pvp", ""),
        code::LANDING_PAD => ("ppc", "pt"),
        code::RET | code::UNREACHABLE if io.left() == 0 => ("", ""),
        code::RET => ("t", ""),
        code::BR if io.left() == 1 => ("p", ""),
        code::BR => ("ppv", ""),
        code::SWITCH => ("pvp", "ap"),
        code::BUNDLE => ("", "t"),
        code::PHI => return phi(io),
        code::CALL | code::INVOKE => return call(io, types),
        _ => return Err(Unsupported("an unusual instruction")),
    };
    follow(io, once)?;
    while io.left() > 0 {
        if repeated.is_empty() {
            return Err(Unsupported("an instruction with an unknown field"));
        }
        follow(io, repeated)?;
    }
    Ok(())
}

#[inline(always)]
fn follow(io: &mut impl Transfer, pattern: &str) -> Result<()> {
    pattern.bytes().try_for_each(|letter| match letter {
        b'p' => io.plain().map(drop),
        b'v' => io.value(),
        b't' => io.typed(),
        b'a' => io.absolute(),
        b'o' => io.operation(),
        b'c' => io.pair_count(),
        b'f' | b'F' => io.flags(letter == b'f'),
        _ => unreachable!("no pattern has another letter"),
    })
}

fn phi(io: &mut impl Transfer) -> Result<()> {
    io.plain()?;
    while io.left() > 1 {
        io.signed()?;
        io.plain()?;
    }
    io.flags(true)
}

#[inline]
fn call(io: &mut impl Transfer, types: &Types) -> Result<()> {
    let (_, parameters, is_variadic) = types.signature(io.plain()?)?;
    io.typed()?;
    for &parameter in parameters {
        match types.get(parameter)?.kind {
            Kind::Label => return Err(Unsupported("a block as an argument")),
            Kind::Metadata => io.node()?,
            _ => io.value()?,
        }
    }
    while io.left() > 0 {
        super::require(is_variadic)?;
        io.typed()?;
    }
    Ok(())
}
