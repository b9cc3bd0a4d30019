//! A function laid out for people to read: its blocks, edges and dominators, before and after.
//!
//! Both outlines name values as the input does, so they differ only where a pass made a change.

use std::cell::Cell;

use phid_ir::{Block, Error, Function, Opcode, Value};

use crate::analysis::flow::Flow;
use crate::analysis::unsafe_sets::UnsafeSets;
use crate::optimize::optimize_keeping;
use crate::{AnalysisCache, Outcome, Settings};

pub struct Outlined {
    pub outcome: Outcome,
    pub before: Vec<BlockOutline>,
    /// Empty if the function stays as it is.
    pub after: Vec<BlockOutline>,
}

/// Its IR is canonical text. Other blocks are given by their place in text order.
pub struct BlockOutline {
    /// As an operand, with its `%`.
    pub name: Vec<u8>,
    /// `None` for the entry, and for a block that cannot be reached.
    pub idom: Option<u32>,
    /// Each once, and whether the edge to it is a back edge.
    pub successors: Vec<(u32, bool)>,
    pub instructions: Vec<(Role, Vec<u8>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Safe,
    /// In its block's unsafe set.
    Unsafe,
    Phi,
    Debug,
    Terminator,
}

impl Role {
    /// In the order of their numbers.
    pub const ALL: [Self; 5] = [Self::Safe, Self::Unsafe, Self::Phi, Self::Debug, Self::Terminator];
}

/// Does what [`optimize_function`](crate::optimize_function) does, and outlines both ends of it.
pub fn outline_function(
    canonical: &[u8],
    settings: &Settings,
    cache: Option<&dyn AnalysisCache>,
    stage: &Cell<&'static str>,
) -> Result<Outlined, Error> {
    let (outcome, optimized) = optimize_keeping(canonical, settings, cache, stage)?;
    stage.set("outline");
    let mut input = Function::parse(canonical)?;
    // As the passes found it, or the order of a PHI's entries would show as a change.
    input.align_phis();
    let after = if outcome.printed.is_some() { outline(&optimized) } else { Vec::new() };
    Ok(Outlined { outcome, before: outline(&input), after })
}

fn outline(function: &Function) -> Vec<BlockOutline> {
    let blocks: Vec<Block> = function.blocks().collect();
    let mut places = vec![0; function.block_count()];
    (0..).zip(&blocks).for_each(|(place, block)| places[block.index()] = place);
    let flow = Flow::of(function);
    let unsafe_sets = UnsafeSets::compute(function, &blocks);
    let unsafe_sets = UnsafeSets::from_stored(function, &blocks, &unsafe_sets);

    let role = |instruction: Value| match function.op(instruction) {
        Opcode::Phi => Role::Phi,
        Opcode::Debug => Role::Debug,
        op if op.is_terminator() => Role::Terminator,
        _ if unsafe_sets.contains(instruction) => Role::Unsafe,
        _ => Role::Safe,
    };
    let outline_block = |&block: &Block| {
        let is_reachable = flow.is_reachable(block);
        let idom = (is_reachable && block != function.entry())
            .then(|| flow.order[flow.tree()[flow.rank(block) as usize].idom as usize]);
        let edge = |to: Block| (places[to.index()], is_reachable && flow.is_back_edge(block, to));
        let describe = |instruction| (role(instruction), function.describe(instruction));
        BlockOutline {
            name: function.describe_block(block),
            idom: idom.map(|idom| places[idom.index()]),
            successors: function.distinct_successors(block).into_iter().map(edge).collect(),
            instructions: function.instructions(block).map(describe).collect(),
        }
    };
    blocks.iter().map(outline_block).collect()
}
