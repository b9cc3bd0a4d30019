//! Blocks, the edges between them, and the PHI entries that mirror those edges.

use smallvec::SmallVec;

use super::{Block, BlockNode, Function, Name, Opcode, Operand, Span, Type, Use, Value};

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

    /// The source and value of each entry of a PHI, by edge index.
    #[inline]
    pub fn entries(&self, phi: Value) -> impl ExactSizeIterator<Item = (Block, Value)> + Clone {
        self.operand_slice(phi).iter().map(|operand| (operand.block, operand.value))
    }

    /// An index of the edge from `source` in the PHIs of `block`, if it has any.
    pub fn edge_index(&self, source: Block, block: Block) -> Option<usize> {
        self.entries(self.phis(block).next()?).position(|(from, _)| from == source)
    }

    /// What `value` is on the edge into `block` with this index.
    #[inline]
    pub fn translate(&self, value: Value, block: Block, edge: usize) -> Value {
        if self.is_phi_of(value, block) { self.operand(value, edge) } else { value }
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

    /// Lists the entries of each PHI in the order of its block's first. The function must be valid.
    pub fn align_phis(&mut self) {
        if !self.may_hold(Opcode::Phi) {
            return;
        }
        let mut value_from = Vec::new();
        for block in (0..self.blocks.len() as u32).map(Block) {
            let first = self.first(block);
            let mut phi = first;
            while self.op(phi) == Opcode::Phi {
                if !self
                    .entries(phi)
                    .map(|entry| entry.0)
                    .eq(self.entries(first).map(|entry| entry.0))
                {
                    value_from.resize(self.blocks.len(), Value::NONE);
                    self.entries(phi)
                        .for_each(|(source, value)| value_from[source.index()] = value);
                    for edge in 0..self.operand_count(phi) {
                        let (place, source) =
                            (self.use_at(phi, edge), self.edge_block(self.use_at(first, edge)));
                        self.operands[place.index()].block = source;
                        self.set_use(place, value_from[source.index()]);
                    }
                }
                phi = self.node(phi).next;
            }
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

    /// Gives a PHI another entry. Its block's other PHIs must get theirs too.
    pub fn push_entry(&mut self, phi: Value, source: Block, value: Value) {
        let (count, room) = (self.operand_count(phi), self.node(phi).detail as usize);
        let entry = Operand {
            value,
            user: phi,
            block: source,
            previous_use: Use::NONE,
            next_use: Use::NONE,
            hole: Span::default(),
        };
        if count == room {
            let start = self.operands.len();
            let room = (2 * count).max(2);
            self.operands.resize(start + room, entry);
            for edge in 0..count {
                self.move_entry(self.use_at(phi, edge), Use((start + edge) as u32));
            }
            let node = self.node_mut(phi);
            (node.first_operand, node.detail) = (start as u32, room as u32);
        }
        self.node_mut(phi).operand_count += 1;
        let place = self.use_at(phi, count);
        self.operands[place.index()] = entry;
        self.link(place);
    }

    fn move_entry(&mut self, from: Use, to: Use) {
        self.unlink(from);
        self.operands[to.index()] = self.operands[from.index()];
        self.link(to);
    }

    /// Gives each PHI of `block` an entry for a new edge from `source`. `value` is given the
    /// PHI's entry at the index `like`.
    pub fn copy_entries(
        &mut self,
        block: Block,
        like: usize,
        source: Block,
        mut value: impl FnMut(Value) -> Value,
    ) {
        let mut phi = self.first(block);
        while self.op(phi) == Opcode::Phi {
            self.push_entry(phi, source, value(self.operand(phi, like)));
            phi = self.node(phi).next;
        }
    }

    /// Drops from the PHIs of `block` the entries that `keep` refuses; it is asked once per edge.
    pub fn retain_entries(&mut self, block: Block, keep: impl FnMut(Block) -> bool) {
        let mut phi = self.first(block);
        if self.op(phi) != Opcode::Phi {
            return;
        }
        let kept: SmallVec<[bool; 16]> =
            self.entries(phi).map(|(source, _)| source).map(keep).collect();
        while self.op(phi) == Opcode::Phi {
            let mut count = 0;
            for (edge, &keep) in kept.iter().enumerate() {
                if !keep {
                    self.unlink(self.use_at(phi, edge));
                } else if count < edge {
                    self.move_entry(self.use_at(phi, edge), self.use_at(phi, count));
                }
                count += usize::from(keep);
            }
            self.node_mut(phi).operand_count = count as u32;
            phi = self.node(phi).next;
        }
    }

    /// Renames the source of each entry in the PHIs of `block`.
    pub fn map_sources(&mut self, block: Block, source: impl Fn(Block) -> Block) {
        let mut phi = self.first(block);
        while self.op(phi) == Opcode::Phi {
            let &super::Node { first_operand, operand_count, next, .. } = self.node(phi);
            for operand in &mut self.operands[first_operand as usize..][..operand_count as usize] {
                operand.block = source(operand.block);
            }
            phi = next;
        }
    }

    /// The blocks that `block` leads to, each once, in the order of their handles.
    pub fn distinct_successors(&self, block: Block) -> SmallVec<[Block; 4]> {
        let mut targets: SmallVec<[Block; 4]> = self.successors(block).collect();
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    /// Ends `block` in a jump to `target`, one of its successors, and drops its other edges.
    pub fn fold_terminator(&mut self, block: Block, target: Block) {
        for successor in self.distinct_successors(block) {
            let mut spare_one = successor == target;
            self.retain_entries(successor, |source| {
                source != block || std::mem::take(&mut spare_one)
            });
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
        for successor in self.distinct_successors(predecessor) {
            self.map_sources(
                successor,
                |source| {
                    if source == block { predecessor } else { source }
                },
            );
        }
        self.unplace_block(block);
    }

    /// Erases `dead`: all the blocks that the entry does not reach, for which `is_dead` holds.
    /// One whose address is taken stays, empty.
    pub fn erase_blocks(&mut self, dead: &[Block], is_dead: impl Fn(Block) -> bool) {
        let mut survivors: Vec<Block> = dead
            .iter()
            .flat_map(|&block| self.successors(block))
            .filter(|&target| !is_dead(target))
            .collect();
        survivors.sort_unstable();
        survivors.dedup();
        for survivor in survivors {
            self.retain_entries(survivor, |source| !is_dead(source));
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
