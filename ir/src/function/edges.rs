//! Blocks, and the edges between them.

use smallvec::SmallVec;

use super::{Block, BlockNode, Function, Name, Opcode, Type, Use, Value};

impl Function {
    /// Once for each edge, in text order.
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + Clone {
        self.operand_slice(self.terminator(block)).iter().filter_map(|operand| operand.block.some())
    }

    /// The label operands that lead to `block`.
    #[inline]
    pub fn incoming_edges(&self, block: Block) -> impl Iterator<Item = Use> + Clone {
        self.uses(self.label(block))
    }

    #[inline]
    pub fn edge_count(&self, block: Block) -> usize {
        self.use_count(self.label(block))
    }

    /// The edge into `block`, if it has just one.
    #[inline]
    pub fn only_edge(&self, block: Block) -> Option<Use> {
        self.incoming_edges(block).next().filter(|_| self.edge_count(block) == 1)
    }

    /// The block that an edge leaves.
    #[inline]
    pub fn source(&self, edge: Use) -> Block {
        self.block_of(self.user(edge))
    }

    /// The source of each edge, by edge index.
    pub fn predecessors(&self, block: Block) -> SmallVec<[Block; 4]> {
        match self.phis(block).next() {
            Some(phi) => self.entries(phi).map(|(source, _)| source).collect(),
            None => {
                let mut sources: SmallVec<_> =
                    self.incoming_edges(block).map(|edge| self.source(edge)).collect();
                sources.reverse();
                sources
            }
        }
    }

    /// The target of `block`, if it ends in an unconditional branch.
    #[inline]
    pub fn jump_target(&self, block: Block) -> Option<Block> {
        let terminator = self.terminator(block);
        match self.operand_slice(terminator) {
            [edge] if self.op(terminator) == Opcode::Br => Some(edge.block),
            _ => None,
        }
    }

    /// A block that is not yet in the layout.
    pub(crate) fn add_block(&mut self, label: Value) -> Block {
        let block = Block(self.blocks.len() as u32);
        let node = self.node_mut(label);
        (node.op, node.ty, node.block) = (Opcode::Label, Type::LABEL, block);
        let (none, nowhere) = (Value::NONE, Block::NONE);
        self.blocks.push(BlockNode {
            label,
            first: none,
            last: none,
            last_phi: none,
            pad: none,
            previous: nowhere,
            next: nowhere,
            is_pinned: false,
        });
        block
    }

    pub(crate) fn place_block(&mut self, block: Block, after: Block) {
        let next = std::mem::replace(&mut self.blocks[after.index()].next, block);
        let node = &mut self.blocks[block.index()];
        (node.previous, node.next) = (after, next);
        if let Some(next) = next.some() {
            self.blocks[next.index()].previous = block;
        }
    }

    /// An empty block, printed after `after`.
    pub fn new_block(&mut self, after: Block) -> Block {
        let label = self.add_node(Opcode::Label, Type::LABEL, Name::Number(None));
        let block = self.add_block(label);
        self.place_block(block, after);
        block
    }

    /// Takes a block with no instructions or edges out of the layout.
    fn unplace_block(&mut self, block: Block) {
        debug_assert!(self.is_erased(block) && self.edge_count(block) == 0);
        let BlockNode { previous, next, .. } = self.blocks[block.index()];
        self.blocks[previous.index()].next = next;
        if let Some(next) = next.some() {
            self.blocks[next.index()].previous = previous;
        }
    }

    /// Points an edge elsewhere. The PHIs at both ends are the caller's to mend.
    pub fn retarget(&mut self, edge: Use, target: Block) {
        self.operands[edge.index()].block = target;
        self.set_use(edge, self.label(target));
        self.edge_edits += 1;
    }

    /// The blocks that `block` leads to, each once, in the order of their handles.
    pub fn distinct_successors(&self, block: Block) -> SmallVec<[Block; 4]> {
        self.counted_successors(block).into_iter().map(|(target, _)| target).collect()
    }

    /// Like [`Self::distinct_successors`], each with its number of edges from `block`.
    pub fn counted_successors(&self, block: Block) -> SmallVec<[(Block, usize); 4]> {
        let mut targets: SmallVec<[Block; 4]> = self.successors(block).collect();
        targets.sort_unstable();
        targets.chunk_by(Block::eq).map(|same| (same[0], same.len())).collect()
    }

    /// Ends `block` in a jump to `target`, one of its successors, and drops its other edges.
    pub fn fold_terminator(&mut self, block: Block, target: Block) {
        for (successor, edges) in self.counted_successors(block) {
            let mut spare_one = successor == target;
            if edges > 1 {
                self.retain_entries(successor, |source| {
                    source != block || std::mem::take(&mut spare_one)
                });
            } else if !spare_one {
                self.drop_entry(block, successor);
            }
        }
        let old = self.terminator(block);
        let jump = self.new_jump(target, old, &["dbg", "llvm.loop"]);
        self.erase_and_sweep(old, Value::NONE);
        self.append(jump, block);
    }

    /// Moves the instructions of `block` to the end of the block that alone jumps to it.
    pub fn merge_into_predecessor(&mut self, block: Block) {
        let edge = self.only_edge(block).expect("one incoming edge");
        let predecessor = self.source(edge);
        self.erase(self.user(edge));
        while let Some(instruction) = self.first(block).some() {
            if self.op(instruction) == Opcode::Phi {
                self.replace(instruction, self.operand(instruction, 0));
            } else {
                self.detach(instruction);
                self.append(instruction, predecessor);
            }
        }
        let renamed = |source| if source == block { predecessor } else { source };
        for (successor, edges) in self.counted_successors(predecessor) {
            match edges {
                1 => self.rename_source(block, predecessor, successor),
                _ => self.map_sources(successor, renamed),
            }
        }
        self.unplace_block(block);
    }

    /// Erases `dead`: all the blocks that the entry does not reach, for which `is_dead` holds.
    /// One whose address is taken stays, empty.
    pub fn erase_blocks(&mut self, dead: &[Block], is_dead: impl Fn(Block) -> bool) {
        let mut exits: Vec<(Block, Block)> = dead
            .iter()
            .flat_map(|&block| self.successors(block).map(move |target| (target, block)))
            .filter(|&(target, _)| !is_dead(target))
            .collect();
        exits.sort_unstable();
        for edges in exits.chunk_by(|a, b| a.0 == b.0) {
            match *edges {
                [(survivor, source)] => self.drop_entry(source, survivor),
                _ => self.retain_entries(edges[0].0, |source| !is_dead(source)),
            }
        }
        let mut orphans = Vec::new();
        for &block in dead {
            while let Some(instruction) = self.terminator(block).some() {
                if self.op(instruction) != Opcode::Debug {
                    orphans.extend(
                        self.operands(instruction).filter(|&value| self.op(value).is_removable()),
                    );
                }
                self.erase(instruction);
            }
        }
        orphans.into_iter().for_each(|value| self.sweep(value));
        for &block in dead {
            if self.is_pinned(block) {
                let stop = self.new_unreachable();
                self.append(stop, block);
            } else {
                self.unplace_block(block);
            }
        }
    }
}
