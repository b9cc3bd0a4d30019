//! One function in memory: typed where passes look, and source text elsewhere.
//!
//! An instruction is its own text with a hole for each operand. Printing fills the holes, so
//! attributes and metadata survive without being understood, and a copy shares its original's text.
//!
//! Invariants, once [`Function::align_phis`] has run:
//! - The PHIs of a block have one entry per incoming edge, and list the edges in the same order.
//!   An *edge index* is a position in that order.
//! - A block's label is an operand of each terminator that leads to it, so its uses are its edges.
//!
//! Handles depend on whether there are debug records, so no decision may depend on their order.

mod build;
mod constants;
mod edges;
mod edit;
mod entries;
mod flags;
mod opcode;
mod predicate;
mod template;
mod types;

use std::ops::Range;

use hashbrown::HashMap;

pub use self::flags::Flags;
pub use self::opcode::{DebugKind, Opcode};
pub use self::predicate::IntPredicate;
pub(crate) use self::predicate::float_predicate;
pub use self::types::{Type, TypeKind};
use crate::Facts;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub(crate) u32);

        impl $name {
            pub const NONE: Self = Self(u32::MAX);

            /// Its place in a side table.
            #[inline(always)]
            pub fn index(self) -> usize {
                self.0 as usize
            }

            #[inline(always)]
            pub(crate) fn some(self) -> Option<Self> {
                (self != Self::NONE).then_some(self)
            }
        }
    )*};
}

handles! {
    /// An instruction, argument, constant or label.
    Value,
    Block,
    /// One operand of one instruction.
    Use
}

/// A range of [`Function::text`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Name {
    /// Without a number if a pass made it.
    Number(Option<u32>),
    /// A local name without its sigil, or the whole text of a constant.
    Text(Span),
}

#[derive(Clone)]
pub(crate) struct Node {
    pub op: Opcode,
    pub flags: Flags,
    pub ty: Type,
    /// By opcode: a predicate; facts; the type allocated or indexed; an index list; a debug kind;
    /// the index of a number; or how many entries a PHI has room for.
    pub detail: u32,
    pub block: Block,
    pub previous: Value,
    pub next: Value,
    pub first_operand: u32,
    pub operand_count: u32,
    pub first_use: Use,
    /// Debug uses are not counted.
    pub use_count: u32,
    pub name: Name,
    /// From the opcode to the end. For a PHI, only the attachments.
    pub text: Span,
    /// Where the attachments start within `text`.
    pub attachments: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Operand {
    pub value: Value,
    pub user: Value,
    /// The target of a terminator's edge, or the source of a PHI's entry.
    pub block: Block,
    pub previous_use: Use,
    pub next_use: Use,
    /// Within the user's text.
    pub hole: Span,
}

pub(crate) struct BlockNode {
    pub label: Value,
    pub first: Value,
    pub last: Value,
    pub last_phi: Value,
    pub pad: Value,
    pub previous: Block,
    pub next: Block,
    /// Its address is taken, so it must stay, as itself.
    pub is_pinned: bool,
}

#[derive(Default)]
pub struct Function {
    /// The canonical text, and after it the text of what passes have made.
    pub(crate) text: Vec<u8>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) operands: Vec<Operand>,
    /// The first is the entry.
    pub(crate) blocks: Vec<BlockNode>,
    pub(crate) types: types::Types,
    pub(crate) constants: constants::Constants,
    pub(crate) result: Option<Type>,
    pub(crate) facts: Facts,
    /// The first number after the arguments'.
    pub(crate) first_number: u32,
    pub(crate) size: usize,
    pub(crate) has_type_aliases: bool,
    pub(crate) is_immovable: bool,
    pub(crate) has_use_lists: bool,
    pub(crate) calls_debug_value: bool,
    /// A bit for each opcode that the function has ever held.
    pub(crate) opcodes: u128,
    pub(crate) edge_edits: u32,
    /// By the source and target of an edge into wide PHIs: its index, unless that has moved.
    pub(crate) entry_hints: HashMap<(Block, Block), usize>,
}

impl Function {
    /// Its own attributes, and whether its personality is asynchronous.
    pub fn facts(&self) -> Facts {
        self.facts
    }

    /// Whether it holds something that no pass could safely move or compare: a constant that may
    /// trap, a type with two spellings, a local value passed as metadata, or a call with a heap
    /// profile.
    pub fn is_immovable(&self) -> bool {
        self.is_immovable
    }

    /// Whether it had `uselistorder` directives, which printing drops.
    pub fn has_use_lists(&self) -> bool {
        self.has_use_lists
    }

    /// False only if it holds no such instruction.
    #[inline]
    pub fn may_hold(&self, op: Opcode) -> bool {
        self.opcodes & 1 << op as u8 != 0
    }

    /// Changes whenever an edge does, so that analyses know when they are stale.
    pub fn edge_version(&self) -> u32 {
        self.edge_edits
    }

    /// How many instructions and PHI entries it had when it was parsed, debug records aside.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The size of a side table for values.
    pub fn value_count(&self) -> usize {
        self.nodes.len()
    }

    /// The size of a side table for blocks.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline(always)]
    pub(crate) fn node(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }

    #[inline(always)]
    pub(crate) fn node_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value.index()]
    }

    #[inline(always)]
    pub(crate) fn slice(&self, span: Span) -> &[u8] {
        &self.text[span.range()]
    }

    #[inline(always)]
    pub fn op(&self, value: Value) -> Opcode {
        self.node(value).op
    }

    #[inline(always)]
    pub fn ty(&self, value: Value) -> Type {
        self.node(value).ty
    }

    #[inline(always)]
    pub fn flags(&self, value: Value) -> Flags {
        self.node(value).flags
    }

    /// The block that holds an instruction; [`Block::NONE`] for arguments and constants.
    #[inline(always)]
    pub fn block_of(&self, value: Value) -> Block {
        self.node(value).block
    }

    /// Whether `value` is one of the PHIs of `block`.
    #[inline]
    pub fn is_phi_of(&self, value: Value, block: Block) -> bool {
        self.op(value) == Opcode::Phi && self.block_of(value) == block
    }

    /// Equal for two pure instructions that do the same to their operands.
    #[inline]
    pub fn operation(&self, instruction: Value) -> (Opcode, Flags, Type, u32) {
        let node = self.node(instruction);
        (node.op, node.flags, node.ty, node.detail)
    }

    /// The facts about a call, global or argument, and whether a load is `!noundef`.
    #[inline]
    pub fn facts_of(&self, value: Value) -> Facts {
        use Opcode::*;
        match self.op(value) {
            Call | Invoke | CallBr | Global | Argument | Load => {
                Facts::from_bits_retain(self.node(value).detail)
            }
            _ => Facts::empty(),
        }
    }

    pub fn int_predicate(&self, compare: Value) -> IntPredicate {
        debug_assert_eq!(self.op(compare), Opcode::ICmp);
        IntPredicate(self.node(compare).detail)
    }

    /// Whether an `fcmp` holds for operands that compare so; `None` is unordered.
    pub fn float_compare_holds(&self, compare: Value, outcome: Option<std::cmp::Ordering>) -> bool {
        debug_assert_eq!(self.op(compare), Opcode::FCmp);
        predicate::float_predicate_holds(self.node(compare).detail, outcome)
    }

    pub fn allocated_type(&self, alloca: Value) -> Type {
        debug_assert_eq!(self.op(alloca), Opcode::Alloca);
        Type(self.node(alloca).detail)
    }

    pub fn debug_kind(&self, record: Value) -> DebugKind {
        debug_assert_eq!(self.op(record), Opcode::Debug);
        if self.node(record).detail == DebugKind::Declare as u32 {
            DebugKind::Declare
        } else {
            DebugKind::Other
        }
    }

    #[inline(always)]
    pub(crate) fn operand_slice(&self, user: Value) -> &[Operand] {
        let node = self.node(user);
        &self.operands[node.first_operand as usize..][..node.operand_count as usize]
    }

    /// In text order: a store has its value first, a call its callee, a switch its value, its
    /// default and then each constant and label. A PHI has its values by edge index.
    #[inline]
    pub fn operands(
        &self,
        user: Value,
    ) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone {
        self.operand_slice(user).iter().map(|operand| operand.value)
    }

    #[inline(always)]
    pub fn operand_count(&self, user: Value) -> usize {
        self.node(user).operand_count as usize
    }

    #[inline(always)]
    pub fn operand(&self, user: Value, index: usize) -> Value {
        self.used(self.use_at(user, index))
    }

    #[inline(always)]
    pub fn use_at(&self, user: Value, index: usize) -> Use {
        debug_assert!(index < self.operand_count(user));
        Use(self.node(user).first_operand + index as u32)
    }

    #[inline(always)]
    pub fn used(&self, place: Use) -> Value {
        self.operands[place.index()].value
    }

    #[inline(always)]
    pub fn user(&self, place: Use) -> Value {
        self.operands[place.index()].user
    }

    /// Which operand of its user this is.
    #[inline]
    pub fn operand_index(&self, place: Use) -> usize {
        place.index() - self.node(self.user(place)).first_operand as usize
    }

    /// The target of a terminator's label, or the source of a PHI's entry.
    #[inline]
    pub fn edge_block(&self, place: Use) -> Block {
        self.operands[place.index()].block
    }

    /// Every use, debug uses too. Constants keep no list.
    #[inline]
    pub fn uses(&self, value: Value) -> impl Iterator<Item = Use> + Clone {
        let next = |place: &Use| self.operands[place.index()].next_use.some();
        std::iter::successors(self.node(value).first_use.some(), next)
    }

    /// Every use but debug uses.
    #[inline]
    pub fn real_uses(&self, value: Value) -> impl Iterator<Item = Use> + Clone {
        self.uses(value).filter(|&place| self.op(self.user(place)) != Opcode::Debug)
    }

    /// The instructions that really use `value`, once for each use.
    #[inline]
    pub fn users(&self, value: Value) -> impl Iterator<Item = Value> + Clone {
        self.real_uses(value).map(|place| self.user(place))
    }

    /// How many real uses there are.
    #[inline(always)]
    pub fn use_count(&self, value: Value) -> usize {
        self.node(value).use_count as usize
    }

    /// The one instruction that uses `value`, however often.
    pub fn only_user(&self, value: Value) -> Option<Value> {
        let mut users = self.users(value);
        users.next().filter(|&first| users.all(|user| user == first))
    }

    pub fn entry(&self) -> Block {
        Block(0)
    }

    /// In text order.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone {
        std::iter::successors(Some(self.entry()), |block| self.blocks[block.index()].next.some())
    }

    #[inline]
    pub fn label(&self, block: Block) -> Value {
        self.blocks[block.index()].label
    }

    pub fn is_pinned(&self, block: Block) -> bool {
        self.blocks[block.index()].is_pinned
    }

    pub fn is_erased(&self, block: Block) -> bool {
        self.blocks[block.index()].first == Value::NONE
    }

    #[inline]
    pub fn next(&self, instruction: Value) -> Option<Value> {
        self.node(instruction).next.some()
    }

    #[inline]
    pub fn previous(&self, instruction: Value) -> Option<Value> {
        self.node(instruction).previous.some()
    }

    #[inline]
    pub fn first(&self, block: Block) -> Value {
        self.blocks[block.index()].first
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        self.blocks[block.index()].last
    }

    #[inline]
    pub fn instructions(&self, block: Block) -> impl Iterator<Item = Value> + Clone {
        std::iter::successors(self.first(block).some(), |&instruction| self.next(instruction))
    }

    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Value> + Clone {
        self.instructions(block).take_while(|&instruction| self.op(instruction) == Opcode::Phi)
    }

    #[inline]
    fn after_phis(&self, block: Block) -> Option<Value> {
        let node = &self.blocks[block.index()];
        node.last_phi.some().map_or(node.first.some(), |phi| self.next(phi))
    }

    /// The instructions after the PHIs, without debug records.
    #[inline]
    pub fn body(&self, block: Block) -> impl Iterator<Item = Value> + Clone {
        std::iter::successors(self.after_phis(block), |&at| self.next(at))
            .filter(|&at| self.op(at) != Opcode::Debug)
    }

    /// Whether `block` is entered by unwinding.
    pub fn is_pad(&self, block: Block) -> bool {
        self.blocks[block.index()].pad != Value::NONE
    }

    /// What to insert before, to be first after the PHIs and the pad. A `catchswitch` has no room.
    pub fn insertion_point(&self, block: Block) -> Option<Value> {
        match self.blocks[block.index()].pad.some() {
            Some(pad) => self.next(pad),
            None => self.after_phis(block),
        }
    }
}
