//! The instructions of a block that cannot be copied into its predecessors: those that are not
//! speculatable, and those that use one of them. They do not depend on the target.

use phid_ir::{Block, Function, Opcode, Value};

use super::effects::is_speculatable;
use crate::codec;

/// Many PHIs may ask about one long chain.
const FURTHEST_CAUSE: usize = 64;

/// By value: whether it is unsafe. Only the blocks that were asked about are filled in.
pub struct UnsafeSets(Vec<bool>);

impl UnsafeSets {
    /// The stored form: for each block, its number of unsafe instructions and then their positions.
    pub fn compute(function: &Function, blocks: &[Block]) -> Vec<u8> {
        let mut is_unsafe = vec![false; function.value_count()];
        let mut numbers = Vec::new();
        for &block in blocks {
            let count = numbers.len();
            numbers.push(0);
            for (position, instruction) in (0..).zip(function.body(block)) {
                let is_tainted = |operand: Value| {
                    function.block_of(operand) == block && is_unsafe[operand.index()]
                };
                if !is_speculatable(function, instruction)
                    || function.operands(instruction).any(is_tainted)
                {
                    is_unsafe[instruction.index()] = true;
                    numbers.push(position);
                    numbers[count] += 1;
                }
            }
        }
        codec::to_bytes(&numbers)
    }

    pub fn from_stored(function: &Function, blocks: &[Block], stored: &[u8]) -> Self {
        let mut is_unsafe = vec![false; function.value_count()];
        let mut numbers = codec::read_numbers(stored).into_iter();
        for &block in blocks {
            let count = numbers.next().unwrap_or(0) as usize;
            let mut positions = numbers.by_ref().take(count).peekable();
            for (position, instruction) in (0..).zip(function.body(block)) {
                is_unsafe[instruction.index()] = positions.next_if_eq(&position).is_some();
            }
        }
        Self(is_unsafe)
    }

    pub fn contains(&self, instruction: Value) -> bool {
        self.0.get(instruction.index()) == Some(&true)
    }

    /// The instruction that makes the unsafe `instruction` so, or one on the way to it.
    pub fn cause(&self, function: &Function, instruction: Value) -> Value {
        let block = function.block_of(instruction);
        let is_cause = |&operand: &Value| {
            function.op(operand) != Opcode::Label
                && function.block_of(operand) == block
                && self.contains(operand)
        };
        let back = |&at: &Value| {
            is_speculatable(function, at).then(|| function.operands(at).find(is_cause))?
        };
        std::iter::successors(Some(instruction), back)
            .take(FURTHEST_CAUSE)
            .last()
            .unwrap_or(instruction)
    }
}
