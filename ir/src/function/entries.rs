//! The entries of PHIs, which mirror the edges into their block.

use smallvec::SmallVec;

use super::{Block, Function, Opcode, Operand, Span, Use, Value};

/// A PHI with more entries has them looked up, not searched, and does not keep their order when it
/// loses one. Otherwise, editing each edge into it in turn would take quadratic time.
const WIDE: usize = 256;

impl Function {
    /// The source and value of each entry of a PHI, by edge index.
    #[inline]
    pub fn entries(&self, phi: Value) -> impl ExactSizeIterator<Item = (Block, Value)> + Clone {
        self.operand_slice(phi).iter().map(|operand| (operand.block, operand.value))
    }

    /// The first PHI of `block`, if it is wide.
    fn wide_phi(&self, block: Block) -> Option<Value> {
        self.phis(block).next().filter(|&phi| self.operand_count(phi) > WIDE)
    }

    /// An index of the edge from `source` in the PHIs of `block`, if it has any.
    pub fn edge_index(&mut self, source: Block, block: Block) -> Option<usize> {
        let Some(phi) = self.wide_phi(block) else {
            return self.entries(self.phis(block).next()?).position(|(from, _)| from == source);
        };
        let checked_hint = |function: &Self| {
            let index = *function.entry_hints.get(&(source, block))?;
            (function.operand_slice(phi).get(index)?.block == source).then_some(index)
        };
        checked_hint(self).or_else(|| {
            (0..self.operand_count(phi)).for_each(|index| self.hint_entry(phi, index));
            checked_hint(self)
        })
    }

    fn hint_entry(&mut self, phi: Value, index: usize) {
        let edge = (self.edge_block(self.use_at(phi, index)), self.block_of(phi));
        self.entry_hints.insert(edge, index);
    }

    /// What `value` is on the edge into `block` with this index.
    #[inline]
    pub fn translate(&self, value: Value, block: Block, edge: usize) -> Value {
        if self.is_phi_of(value, block) { self.operand(value, edge) } else { value }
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
        self.for_each_phi(block, |function, phi| {
            function.push_entry(phi, source, value(function.operand(phi, like)));
        });
        if let Some(phi) = self.wide_phi(block) {
            self.hint_entry(phi, self.operand_count(phi) - 1);
        }
    }

    /// Drops from the PHIs of `block` the entries that `keep` refuses; it is asked once per edge.
    pub fn retain_entries(&mut self, block: Block, keep: impl FnMut(Block) -> bool) {
        let Some(first) = self.phis(block).next() else {
            return;
        };
        let kept: SmallVec<[bool; 16]> =
            self.entries(first).map(|(source, _)| source).map(keep).collect();
        self.for_each_phi(block, |function, phi| {
            let mut count = 0;
            for (edge, &keep) in kept.iter().enumerate() {
                if !keep {
                    function.unlink(function.use_at(phi, edge));
                } else if count < edge {
                    function.move_entry(function.use_at(phi, edge), function.use_at(phi, count));
                }
                count += usize::from(keep);
            }
            function.node_mut(phi).operand_count = count as u32;
        });
    }

    /// Renames the source of each entry in the PHIs of `block`.
    pub fn map_sources(&mut self, block: Block, source: impl Fn(Block) -> Block) {
        self.for_each_phi(block, |function, phi| {
            let first = function.node(phi).first_operand as usize;
            let count = function.operand_count(phi);
            for operand in &mut function.operands[first..][..count] {
                operand.block = source(operand.block);
            }
        });
    }

    /// Drops the entry for the only edge from `source` to `block`.
    pub(super) fn drop_entry(&mut self, source: Block, block: Block) {
        let Some(first) = self.wide_phi(block) else {
            return self.retain_entries(block, |from| from != source);
        };
        let index = self.edge_index(source, block).expect("each edge has an entry");
        let last = self.operand_count(first) - 1;
        self.for_each_phi(block, |function, phi| {
            function.unlink(function.use_at(phi, index));
            if index < last {
                function.move_entry(function.use_at(phi, last), function.use_at(phi, index));
            }
            function.node_mut(phi).operand_count -= 1;
        });
        if index < last {
            self.hint_entry(first, index);
        }
    }

    /// Says that the only edge from `old` to `block` now comes from `new`.
    pub(super) fn rename_source(&mut self, old: Block, new: Block, block: Block) {
        let Some(index) = self.edge_index(old, block) else {
            return;
        };
        self.for_each_phi(block, |function, phi| {
            let entry = function.use_at(phi, index);
            function.operands[entry.index()].block = new;
        });
        if let Some(phi) = self.wide_phi(block) {
            self.hint_entry(phi, index);
        }
    }

    #[inline]
    fn for_each_phi(&mut self, block: Block, mut edit: impl FnMut(&mut Self, Value)) {
        let mut phi = self.first(block);
        while self.op(phi) == Opcode::Phi {
            edit(self, phi);
            phi = self.node(phi).next;
        }
    }
}
