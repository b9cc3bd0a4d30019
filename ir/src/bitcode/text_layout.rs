//! The text of each instruction in a sketch, for writing and reading alike.
//!
//! The reader expects these very bytes, so what the passes print of their own (PHIs, jumps, the
//! start of a debug record) is spelled here as they spell it.

use super::attributes::RESULT;
use super::body::{call, debug_field_count, wrapped_fields};
use super::codes::{self, function as code};
use super::decode::INTEGER_PREDICATES;

use super::{Result, Unsupported, narrow};
use crate::Opcode;

const INTEGER_TESTS: [&str; 10] =
    ["eq ", "ne ", "ugt ", "uge ", "ult ", "ule ", "sgt ", "sge ", "slt ", "sle "];
const FLOAT_TESTS: [&str; 16] = [
    "false ", "oeq ", "ogt ", "oge ", "olt ", "ole ", "one ", "ord ", "uno ", "ueq ", "ugt ",
    "uge ", "ult ", "ule ", "une ", "true ",
];
/// From 1 on.
const ORDERINGS: [&str; 6] =
    [" unordered", " monotonic", " acquire", " release", " acq_rel", " seq_cst"];
const DEBUG_RECORDS: [(u32, &str); 5] = [
    (code::DEBUG_VALUE, "#dbg_value("),
    (code::DEBUG_DECLARE, "#dbg_declare("),
    (code::DEBUG_ASSIGN, "#dbg_assign("),
    (code::DEBUG_LABEL, "#dbg_label("),
    (code::DEBUG_DECLARE_VALUE, "#dbg_declare_value("),
];
const UNUSUAL: Unsupported = Unsupported("an instruction with an unusual field");

/// What a reference names. It is spelled as an attribute group, which [`Canonical`](crate::Canonical)
/// frees of its number and which needs no definition.
#[derive(Clone, Copy)]
pub enum Table {
    Attributes,
    Types,
    Constants,
    Metadata,
}

impl Table {
    const COUNT: u64 = 4;

    #[inline(always)]
    pub fn number(self, id: u32) -> u64 {
        u64::from(id) * Self::COUNT + self as u64
    }

    #[inline(always)]
    pub fn id(number: u64) -> Result<u32> {
        narrow(number / Self::COUNT)
    }
}

/// Writes text from the fields of an instruction, or sets its fields from text.
pub trait Text {
    /// To a reader, one that has not been set is 0.
    fn field(&self, at: usize) -> u32;
    fn field_count(&self) -> usize;
    /// Does nothing in a writer.
    fn set(&mut self, at: usize, field: u32);
    /// Whether `text` stands here, which a writer is told and a reader finds out.
    fn optional(&mut self, is_there: bool, text: &str) -> bool;
    fn number(&mut self, number: u64) -> Result<u64>;
    fn ty(&mut self, at: usize) -> Result<()>;
    /// The type of the value in a field.
    fn type_of(&mut self, at: usize) -> Result<()>;
    /// Its type is the last one given.
    fn value(&mut self, at: usize) -> Result<()>;
    fn block(&mut self, at: usize) -> Result<()>;
    /// The words at one place in a call's list of attributes.
    fn attributes(&mut self, place: u32) -> Result<()>;
    /// The result of the call's function type, and then the callee.
    fn callee(&mut self) -> Result<()>;
    /// Whether an argument is metadata. If so, its type stands here.
    fn is_metadata(&mut self, argument: usize) -> Result<bool>;
    fn wrapped(&mut self, at: usize) -> Result<()>;
    /// As much of a debug expression as the passes read.
    fn expression(&mut self, at: usize) -> Result<()>;

    #[inline(always)]
    fn text(&mut self, text: &str) -> Result<()> {
        if self.optional(true, text) { Ok(()) } else { Err(Unsupported("unexpected new text")) }
    }

    #[inline(always)]
    fn typed(&mut self, at: usize) -> Result<()> {
        self.type_of(at)?;
        self.text(" ")?;
        self.value(at)
    }

    /// Typed values, with commas between them.
    #[inline(always)]
    fn values(&mut self, places: &[usize]) -> Result<()> {
        self.typed(places[0])?;
        places[1..].iter().try_for_each(|&at| self.text(", ").and_then(|()| self.typed(at)))
    }

    #[inline(always)]
    fn label(&mut self, before: &str, at: usize) -> Result<()> {
        self.text(before)?;
        self.block(at)
    }

    #[inline(always)]
    fn integer(&mut self, at: usize) -> Result<()> {
        let number = self.number(self.field(at).into())?;
        narrow(number).map(|field| self.set(at, field))
    }

    #[inline(always)]
    fn reference(&mut self, before: &str, table: Table, at: usize) -> Result<()> {
        self.text(before)?;
        let number = self.number(table.number(self.field(at)))?;
        Table::id(number).map(|id| self.set(at, id))
    }

    /// Whether there is a field `at`, and so `text` before it.
    #[inline(always)]
    fn goes_on(&mut self, at: usize, text: &str) -> bool {
        self.optional(at < self.field_count(), text)
    }

    /// A word that stands for a field that is not 0.
    #[inline(always)]
    fn switch(&mut self, at: usize, word: &str) {
        let is_on = self.optional(self.field(at) != 0, word);
        self.set(at, is_on.into());
    }

    /// One of `words`, the first of which stands for the field `first`.
    #[inline(always)]
    fn choice(&mut self, at: usize, first: u32, words: &[&str]) -> Result<()> {
        let current = self.field(at);
        let found =
            (first..).zip(words).find(|(field, word)| self.optional(*field == current, word));
        found.map(|(field, _)| self.set(at, field)).ok_or(UNUSUAL)
    }

    /// A record holds the logarithm, plus 1.
    #[inline(always)]
    fn alignment(&mut self, stored: u32) -> Result<u32> {
        let bytes = stored.checked_sub(1).and_then(|log| 1_u64.checked_shl(log));
        self.text(", align ")?;
        Ok(self.number(bytes.unwrap_or(0))?.checked_ilog2().ok_or(UNUSUAL)? + 1)
    }

    #[inline(always)]
    fn aligned(&mut self, at: usize) -> Result<()> {
        self.alignment(self.field(at)).map(|stored| self.set(at, stored))
    }

    fn ordering(&mut self, at: usize, scope: usize) -> Result<()> {
        self.text(" syncscope(")?;
        self.integer(scope)?;
        self.text(")")?;
        self.choice(at, 1, &ORDERINGS)
    }
}

/// What stands between an instruction's flags and its attachments.
#[inline(always)]
pub fn operands(io: &mut impl Text, op: Opcode) -> Result<()> {
    use Opcode::*;
    if op == Unreachable {
        return Ok(());
    }
    io.text(" ")?;
    match op {
        Load | Store => access(io, op),
        Call | Invoke => call(io, op),
        GetElementPtr => {
            io.ty(0)?;
            repeat(io, 1, 1, ", ", Text::typed)
        }
        Br if io.optional(io.field_count() == 1, "label ") => io.block(0),
        Br => {
            io.typed(2)?;
            io.label(", label ", 0)?;
            io.label(", label ", 1)
        }
        Ret if io.optional(io.field_count() == 0, "void") => Ok(()),
        Ret | Resume | FNeg | Freeze => io.typed(0),
        ICmp | FCmp => {
            match op {
                ICmp => io.choice(2, INTEGER_PREDICATES, &INTEGER_TESTS)?,
                _ => io.choice(2, 0, &FLOAT_TESTS)?,
            }
            pair(io)
        }
        _ if op.is_cast() => {
            io.typed(0)?;
            io.text(" to ")?;
            io.ty(1)
        }
        Select => io.values(&[2, 0, 1]),
        ExtractElement => io.values(&[0, 1]),
        InsertElement | ShuffleVector => io.values(&[0, 1, 2]),
        ExtractValue | InsertValue => {
            let places: &[usize] = if op == ExtractValue { &[0] } else { &[0, 1] };
            io.values(places)?;
            repeat(io, places.len(), 1, ", ", Text::integer)
        }
        Phi => {
            io.ty(0)?;
            let mut at = 1;
            while io.goes_on(at, if at == 1 { " [ " } else { ", [ " }) {
                io.value(at)?;
                io.label(", ", at + 1)?;
                io.text(" ]")?;
                at += 2;
            }
            Ok(())
        }
        Switch => {
            with_its_type(io, 0)?;
            io.label(", label ", 2)?;
            io.text(" [")?;
            repeat(io, 3, 2, " ", |io, at| {
                io.typed(at).and_then(|()| io.label(", label ", at + 1))
            })?;
            io.text("]")
        }
        Alloca => alloca(io),
        VaArg => {
            with_its_type(io, 0)?;
            io.text(", ")?;
            io.ty(2)
        }
        LandingPad => {
            io.ty(0)?;
            io.switch(1, " cleanup");
            repeat(io, 2, 2, " ", |io, at| {
                io.choice(at, 0, &["catch ", "filter "])?;
                io.typed(at + 1)
            })
        }
        Fence => io.ordering(0, 1),
        CmpXchg => {
            io.switch(7, "weak ");
            io.switch(3, "volatile ");
            io.values(&[0, 1, 2])?;
            io.ordering(4, 5)?;
            io.choice(6, 1, &ORDERINGS)?;
            io.aligned(8)
        }
        AtomicRmw => {
            io.switch(3, "volatile ");
            io.text("operation")?;
            io.integer(2)?;
            io.text(" ")?;
            io.values(&[0, 1])?;
            io.ordering(4, 5)?;
            io.aligned(6)
        }
        _ if op.is_integer_binary() || op.is_float_binary() => pair(io),
        _ => Err(UNUSUAL),
    }
}

/// Items of `step` fields from `at` on, each with `before` before it.
#[inline(always)]
fn repeat<T: Text>(
    io: &mut T,
    mut at: usize,
    step: usize,
    before: &str,
    item: impl Fn(&mut T, usize) -> Result<()>,
) -> Result<()> {
    while io.goes_on(at, before) {
        item(io, at)?;
        at += step;
    }
    Ok(())
}

/// A bracketed list from the field `from` on. The field `end` holds where it ends.
#[inline(always)]
fn list<T: Text>(
    io: &mut T,
    from: usize,
    end: usize,
    item: impl Fn(&mut T, usize) -> Result<()>,
) -> Result<usize> {
    let mut at = from;
    io.text("(")?;
    while !io.optional(at >= io.field(end) as usize, ")") {
        if at > from {
            io.text(", ")?;
        }
        item(io, at)?;
        at += 1;
    }
    io.set(end, at as u32);
    Ok(at)
}

#[inline(always)]
fn pair(io: &mut impl Text) -> Result<()> {
    io.typed(0)?;
    io.text(", ")?;
    io.value(1)
}

/// A value whose type has the field before it.
fn with_its_type(io: &mut impl Text, at: usize) -> Result<()> {
    io.ty(at)?;
    io.text(" ")?;
    io.value(at + 1)
}

#[inline(always)]
fn access(io: &mut impl Text, op: Opcode) -> Result<()> {
    let is_atomic = io.goes_on(4, "atomic ");
    io.switch(3, "volatile ");
    if op == Opcode::Load { io.ty(1) } else { io.typed(1) }?;
    io.text(", ")?;
    io.typed(0)?;
    if is_atomic {
        io.ordering(4, 5)?;
    }
    io.aligned(2)
}

fn alloca(io: &mut impl Text) -> Result<()> {
    // The alignment has the low five bits, and three more from the ninth on.
    const LOW: u32 = 31;
    const HAS_TYPE: u32 = 1 << 6;
    const WORDS: [(u32, &str); 2] = [(1 << 5, "inalloca "), (1 << 7, "swifterror ")];
    let (old, mut new) = (io.field(3), HAS_TYPE);
    for (bit, word) in WORDS {
        new |= if io.optional(old & bit != 0, word) { bit } else { 0 };
    }
    io.ty(0)?;
    io.text(", ")?;
    with_its_type(io, 1)?;
    let alignment = io.alignment(old & LOW | old >> 8 << 5)?;
    new |= alignment & LOW | alignment >> 5 << 8;
    io.set(3, new);
    // A writer would lose any other bit.
    if io.field(3) == new { Ok(()) } else { Err(UNUSUAL) }
}

#[inline(always)]
fn call(io: &mut impl Text, op: Opcode) -> Result<()> {
    if io.optional(io.field(call::CONVENTION) != 0, "cc ") {
        io.integer(call::CONVENTION)?;
        io.text(" ")?;
    }
    io.attributes(RESULT)?;
    io.callee()?;
    let mut at = list(io, call::ARGUMENTS, call::ARGUMENTS_END, |io, at| {
        let index = at - call::ARGUMENTS;
        if io.is_metadata(index)? {
            io.reference(" !{#", Table::Metadata, at)?;
            return io.text("}");
        }
        io.type_of(at)?;
        io.text(" ")?;
        io.attributes(RESULT + 1 + index as u32)?;
        io.value(at)
    })?;
    io.reference(" #", Table::Attributes, call::ATTRIBUTES)?;
    io.reference(" #", Table::Types, call::TYPE)?;
    if io.goes_on(at, " [ \"") {
        loop {
            io.integer(at)?;
            io.text("\"")?;
            at = list(io, at + 2, at + 1, Text::typed)?;
            if !io.goes_on(at, ", \"") {
                break io.text(" ]")?;
            }
        }
    }
    if op == Opcode::Invoke {
        io.label(" to label ", call::NORMAL)?;
        io.label(" unwind label ", call::UNWIND)?;
    }
    Ok(())
}

/// The word before `call`, for the one kind of tail call that passes tell apart.
pub const MUSTTAIL: &str = "musttail ";

pub fn is_musttail(op: Opcode, fields: &[u32]) -> bool {
    op == Opcode::Call && fields[call::CONVENTION] & codes::call::MUSTTAIL != 0
}

/// A whole debug record: the values that it wraps, its expression, and then all its nodes.
pub fn debug_record(io: &mut impl Text) -> Result<()> {
    let current = io.field(0);
    let found = DEBUG_RECORDS.iter().find(|(code, word)| io.optional(*code == current, word));
    let code = found.ok_or(UNUSUAL)?.0;
    io.set(0, code);
    for &at in wrapped_fields(code) {
        io.wrapped(at)?;
        io.text(", ")?;
    }
    // A record that a pass makes from a declaration keeps its expression.
    if io.optional(code == code::DEBUG_DECLARE, "!DIExpression(") {
        io.expression(3)?;
        io.text("), ")?;
    }
    io.reference("!{#", Table::Metadata, 1)?;
    for at in (2..=debug_field_count(code)).filter(|at| !wrapped_fields(code).contains(at)) {
        io.reference(" #", Table::Metadata, at)?;
    }
    io.text("})")
}
