//! Adding, moving and erasing values, with use lists kept current.

use smallvec::SmallVec;

use super::{Block, Flags, Function, Name, Node, Opcode, Operand, Span, Type, Use, Value};

impl Function {
    pub(crate) fn add_text(&mut self, text: &[u8]) -> Span {
        self.text.extend_from_slice(text);
        Span::new(self.text.len() - text.len(), self.text.len())
    }

    #[inline]
    pub(crate) fn add_node(&mut self, op: Opcode, ty: Type, name: Name) -> Value {
        self.nodes.push(Node {
            op,
            flags: Flags::empty(),
            ty,
            detail: 0,
            block: Block::NONE,
            previous: Value::NONE,
            next: Value::NONE,
            first_operand: self.operands.len() as u32,
            operand_count: 0,
            first_use: Use::NONE,
            use_count: 0,
            name,
            text: Span::default(),
            attachments: 0,
        });
        Value(self.nodes.len() as u32 - 1)
    }

    /// Gives `user` another operand. Its operands must be the last in the arena.
    #[inline(always)]
    pub(crate) fn push_operand(&mut self, user: Value, value: Value, block: Block, hole: Span) {
        let place = Use(self.operands.len() as u32);
        self.operands.push(Operand {
            value,
            user,
            block,
            previous_use: Use::NONE,
            next_use: Use::NONE,
            hole,
        });
        self.node_mut(user).operand_count += 1;
        self.link(place);
    }

    #[inline(always)]
    pub(super) fn link(&mut self, place: Use) {
        let Operand { value, user, .. } = self.operands[place.index()];
        let is_real = self.op(user) != Opcode::Debug;
        let node = &mut self.nodes[value.index()];
        if node.op.is_constant() {
            return;
        }
        node.use_count += u32::from(is_real);
        let next = std::mem::replace(&mut node.first_use, place);
        let operand = &mut self.operands[place.index()];
        (operand.previous_use, operand.next_use) = (Use::NONE, next);
        if let Some(next) = next.some() {
            self.operands[next.index()].previous_use = place;
        }
    }

    #[inline]
    pub(super) fn unlink(&mut self, place: Use) {
        let Operand { value, user, previous_use, next_use, .. } = self.operands[place.index()];
        let is_real = self.op(user) != Opcode::Debug;
        let node = &mut self.nodes[value.index()];
        if node.op.is_constant() {
            return;
        }
        node.use_count -= u32::from(is_real);
        match previous_use.some() {
            Some(previous) => self.operands[previous.index()].next_use = next_use,
            None => node.first_use = next_use,
        }
        if let Some(next) = next_use.some() {
            self.operands[next.index()].previous_use = previous_use;
        }
    }

    #[inline]
    pub fn set_use(&mut self, place: Use, value: Value) {
        self.unlink(place);
        self.operands[place.index()].value = value;
        self.link(place);
    }

    /// Makes every use of `old`, debug uses too, a use of `new`.
    pub fn replace_uses(&mut self, old: Value, new: Value) {
        debug_assert_ne!(old, new);
        if self.ty(new) == Type::UNKNOWN && self.use_count(old) > 0 {
            self.node_mut(new).ty = self.ty(old);
        }
        while let Some(place) = self.node(old).first_use.some() {
            self.set_use(place, new);
        }
    }

    /// Puts `new` in the place of the instruction `old`, which is erased.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.replace_uses(old, new);
        self.erase(old);
    }

    /// Like [`Self::replace`], and erases whatever only `old` used.
    pub fn replace_and_sweep(&mut self, old: Value, new: Value) {
        self.replace_uses(old, new);
        self.erase_and_sweep(old, new);
    }

    /// Gives `heir`, which a pass has just made, the name of the value that it replaces.
    pub fn inherit_name(&mut self, heir: Value, from: Value) {
        self.node_mut(heir).name =
            std::mem::replace(&mut self.node_mut(from).name, Name::Number(None));
    }

    /// Erases an instruction. Any uses left, which must be debug uses or dead, become poison.
    pub fn erase(&mut self, instruction: Value) {
        for index in 0..self.operand_count(instruction) {
            self.unlink(self.use_at(instruction, index));
        }
        self.node_mut(instruction).operand_count = 0;
        self.poison_uses(instruction);
        self.detach(instruction);
        self.node_mut(instruction).op = Opcode::Erased;
    }

    #[inline]
    pub(super) fn poison_uses(&mut self, value: Value) {
        if self.node(value).first_use != Use::NONE {
            let poison = self.poison(self.ty(value));
            self.replace_uses(value, poison);
        }
    }

    /// Erases `value` if it has no effect and no use, and then likewise its operands.
    pub fn sweep(&mut self, value: Value) {
        if self.is_dead(value) {
            self.erase_and_sweep(value, Value::NONE);
        }
    }

    fn is_dead(&self, value: Value) -> bool {
        self.op(value).is_removable() && self.use_count(value) == 0
    }

    /// Erases an instruction and whatever only it used, except `spared`.
    pub(super) fn erase_and_sweep(&mut self, instruction: Value, spared: Value) {
        let operands = self.operands(instruction).collect();
        self.erase(instruction);
        self.sweep_all(operands, spared);
    }

    pub(super) fn sweep_all(&mut self, mut candidates: SmallVec<[Value; 16]>, spared: Value) {
        while let Some(value) = candidates.pop() {
            if value != spared && self.is_dead(value) {
                candidates.extend(self.operands(value));
                self.erase(value);
            }
        }
    }

    pub(super) fn detach(&mut self, instruction: Value) {
        let &Node { op, block, previous, next, .. } = self.node(instruction);
        match previous.some() {
            Some(previous) => self.node_mut(previous).next = next,
            None => self.blocks[block.index()].first = next,
        }
        match next.some() {
            Some(next) => self.node_mut(next).previous = previous,
            None => self.blocks[block.index()].last = previous,
        }
        if self.blocks[block.index()].last_phi == instruction {
            self.blocks[block.index()].last_phi = previous;
        }
        if op.is_pad() {
            self.blocks[block.index()].pad = Value::NONE;
        }
        self.edge_edits += u32::from(op.is_terminator());
    }

    /// Places an instruction that is in no block yet.
    pub fn insert_before(&mut self, instruction: Value, next: Value) {
        self.attach(instruction, self.block_of(next), self.node(next).previous, next);
    }

    /// Places an instruction that is in no block yet.
    #[inline]
    pub fn append(&mut self, instruction: Value, block: Block) {
        self.attach(instruction, block, self.blocks[block.index()].last, Value::NONE);
    }

    #[inline]
    pub(super) fn attach(
        &mut self,
        instruction: Value,
        block: Block,
        previous: Value,
        next: Value,
    ) {
        let node = self.node_mut(instruction);
        (node.block, node.previous, node.next) = (block, previous, next);
        let op = node.op;
        match previous.some() {
            Some(previous) => self.node_mut(previous).next = instruction,
            None => self.blocks[block.index()].first = instruction,
        }
        match next.some() {
            Some(next) => self.node_mut(next).previous = instruction,
            None => self.blocks[block.index()].last = instruction,
        }
        if op == Opcode::Phi && self.blocks[block.index()].last_phi == previous {
            self.blocks[block.index()].last_phi = instruction;
        }
        if op.is_pad() {
            self.blocks[block.index()].pad = instruction;
        }
        self.opcodes |= 1 << op as u8;
        self.edge_edits += u32::from(op.is_terminator());
    }
}
