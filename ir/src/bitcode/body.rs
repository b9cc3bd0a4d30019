//! One function, between its records and its text.

use std::ops::Range;

use super::codes::function;
use super::metadata::Nodes;
use super::module::Bitcode;
use super::stream::Extent;
use super::values::{Name, Value};
use super::{Result, entry};
use crate::{Flags, Opcode};

/// The fields of a call or invoke. After the arguments, each bundle has its tag, the place of the
/// field after it, and its values.
pub mod call {
    /// With the bits for `tail` and its kin, as a call's record has them.
    pub const CONVENTION: usize = 0;
    pub const ATTRIBUTES: usize = 1;
    pub const NORMAL: usize = 2;
    pub const UNWIND: usize = 3;
    pub const ARGUMENTS_END: usize = 4;
    pub const TYPE: usize = 5;
    pub const CALLEE: usize = 6;
    pub const ARGUMENTS: usize = 7;
}

/// What the passes may change.
#[derive(Default)]
pub struct Code {
    /// A debug record comes before its instruction, as in text.
    pub instructions: Vec<Instruction>,
    pub fields: Vec<u32>,
    /// The arguments, the constants, and the results. Their numbers follow the module's.
    pub values: Vec<Value>,
    pub blocks: Vec<Name>,
    /// Kinds and nodes.
    pub attachments: Vec<[u32; 2]>,
    pub wrapped: Vec<Wrapped>,
}

#[derive(Clone)]
pub struct Instruction {
    pub op: Opcode,
    pub flags: Flags,
    /// Those of its record, but for the operation, the flags and the types of later values. Values
    /// have their own numbers, not distances. A debug record starts with its code.
    pub fields: Range<u32>,
    pub has_result: bool,
    /// An index into [`Body::locations`].
    pub location: Option<u32>,
    pub attachments: Range<u32>,
}

/// Where a debug record says that a variable is.
pub enum Wrapped {
    Node(u32),
    Value(u32),
    List(Vec<u32>),
}

/// A function as it was read.
#[derive(Default)]
pub struct Body<'a> {
    pub code: Code,
    /// An index into [`Code::values`].
    pub first_result: usize,
    /// With the bit at which its entries end.
    pub constants: Option<(Extent, usize)>,
    pub metadata: Option<(Extent, Nodes<'a>)>,
    /// The fields of each different location, after their count.
    pub locations: Vec<Location>,
    /// Each by its [`Name::number`], with its place in `characters`.
    pub names: Vec<(u32, Range<usize>)>,
    pub characters: Vec<u64>,
    /// The record of the function's own attachments.
    pub own_attachments: Vec<u64>,
}

pub type Location = [u32; 8];

impl Instruction {
    pub fn new(op: Opcode, flags: Flags, fields: Range<usize>, has_result: bool) -> Self {
        let fields = fields.start as u32..fields.end as u32;
        Self { op, flags, fields, has_result, location: None, attachments: 0..0 }
    }
}

impl Code {
    #[inline(always)]
    pub fn fields_of(&self, instruction: &Instruction) -> &[u32] {
        &self.fields[instruction.fields.start as usize..instruction.fields.end as usize]
    }

    #[inline(always)]
    pub fn attachments_of(&self, instruction: &Instruction) -> &[[u32; 2]] {
        let Range { start, end } = instruction.attachments;
        &self.attachments[start as usize..end as usize]
    }

    #[inline(always)]
    pub fn value(&self, module: &Bitcode, id: u32) -> Result<Value> {
        match (id as usize).checked_sub(module.values.len()) {
            Some(local) => entry(&self.values, local).copied(),
            None => Ok(module.values[id as usize]),
        }
    }
}

impl Body<'_> {
    /// The code of a record of metadata, unless it is a string.
    pub fn node(&self, module: &Bitcode, id: u32, fields: &mut Vec<u64>) -> Result<Option<u32>> {
        let shared = module.metadata.as_ref().filter(|nodes| id < nodes.end());
        let nodes = shared.or(self.metadata.as_ref().map(|(_, nodes)| nodes));
        nodes.map_or(Ok(None), |nodes| nodes.record(id, fields))
    }

    /// The number of the first node that names one of its values, or else of the next new node.
    pub fn first_wrapper(&self, module: &Bitcode) -> u32 {
        let own = self.metadata.as_ref().map(|(_, nodes)| nodes.first_wrapper().0);
        own.or(module.metadata.as_ref().map(Nodes::end)).unwrap_or(0)
    }
}

/// Which fields of a debug record with this code are indices into [`Code::wrapped`].
pub fn wrapped_fields(code: u32) -> &'static [usize] {
    match code {
        function::DEBUG_LABEL => &[],
        function::DEBUG_ASSIGN => &[4, 7],
        _ => &[4],
    }
}

/// How many fields the record with this code has.
pub fn debug_field_count(code: u32) -> usize {
    match code {
        function::DEBUG_LABEL => 2,
        function::DEBUG_ASSIGN => 7,
        _ => 4,
    }
}
