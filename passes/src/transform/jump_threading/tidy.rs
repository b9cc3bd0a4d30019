//! Clears away what threading leaves behind: PHIs with one value, operations on constants, and
//! blocks that only lead on.

use phid_ir::{Block, Function, Opcode, Value};
use smallvec::SmallVec;

use super::work_of_editing_exits;
use crate::analysis::flow::Flow;
use crate::context::Context;
use crate::simplify::simplify;
use crate::ssa::collapse_phis;

pub(super) fn tidy(function: &mut Function, context: &mut Context, touched: &[Block]) {
    let flow = context.flow(function);
    let mut blocks: Vec<Block> =
        touched.iter().copied().filter(|&block| flow.is_reachable(block)).collect();
    blocks.sort_unstable_by_key(|&block| flow.rank(block));
    blocks.dedup();

    let phis = blocks.iter().flat_map(|&block| function.phis(block)).collect();
    collapse_phis(function, phis, |function, phi| sole_input(function, phi));
    let mut instructions = Vec::new();
    for &block in &blocks {
        instructions
            .extend(function.instructions(block).filter(|&at| function.op(at).is_removable()));
    }
    for instruction in instructions {
        function.sweep(instruction);
        if function.op(instruction).is_pure()
            && function.operands(instruction).any(|operand| function.op(operand).is_constant())
        {
            let operands: SmallVec<[Value; 4]> = function.operands(instruction).collect();
            if let Some(simpler) = simplify(function, instruction, &operands) {
                function.replace_and_sweep(instruction, simpler);
            }
        }
    }

    // Either step can make room for the other, on a block that the walk has already passed.
    for block in blocks.iter().chain(&blocks).copied() {
        if function.is_erased(block) || function.is_pinned(block) || block == function.entry() {
            continue;
        }
        let is_joined = function
            .only_edge(block)
            .is_some_and(|edge| function.jump_target(function.source(edge)).is_some());
        if is_joined && context.work.spend(work_of_editing_exits(function, block)) {
            function.merge_into_predecessor(block);
        } else if context.work.spend(function.edge_count(block)) {
            bypass(function, &flow, block);
        }
    }
}

/// The one value, besides itself, that all inputs of `phi` have.
fn sole_input(function: &Function, phi: Value) -> Option<Value> {
    let mut inputs = function.operands(phi).filter(|&input| input != phi);
    inputs.next().filter(|&first| inputs.all(|input| input == first))
}

/// Removes a block that holds nothing but a jump.
fn bypass(function: &mut Function, flow: &Flow, block: Block) -> Option<()> {
    let is_empty = function.phis(block).next().is_none() && function.body(block).nth(1).is_none();
    let target = is_empty
        .then(|| function.jump_target(block))?
        .filter(|&target| !flow.is_header(target) && !flow.is_header(block))?;
    let edges: SmallVec<[_; 4]> = function.incoming_edges(block).collect();
    let like = function.edge_index(block, target);
    // A PHI could not tell two edges from one block apart.
    let can_move = |source: Block| {
        let terminator = function.terminator(source);
        match function.op(terminator) {
            Opcode::Br => {
                like.is_none() || function.successors(source).all(|other| other != target)
            }
            Opcode::Switch => like.is_none(),
            _ => false,
        }
    };
    if !edges.iter().all(|&edge| can_move(function.source(edge))) {
        return None;
    }
    for edge in edges {
        function.retarget(edge, target);
        if let Some(like) = like {
            function.copy_entries(target, like, function.source(edge), |value| value);
        }
    }
    function.erase_blocks(&[block], |other| other == block);
    Some(())
}
