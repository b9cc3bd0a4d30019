//! New instructions. Except for PHIs, they are in no block until they are inserted.

use smallvec::SmallVec;

use super::{Block, DebugKind, Flags, Function, Name, Node, Opcode, Span, Type, Value};
use crate::lex::Cursor;

impl Function {
    /// An instruction with the text `before`, at most one operand, and the text `after`.
    fn new_instruction(
        &mut self,
        op: Opcode,
        ty: Type,
        before: &[u8],
        operand: Option<(Value, Block)>,
        after: &[u8],
    ) -> Value {
        let instruction = self.add_node(op, ty, Name::Number(None));
        let start = self.add_text(before).start;
        let end = self.add_text(after).end;
        let node = self.node_mut(instruction);
        (node.text, node.attachments) = (Span { start, end }, before.len() as u32);
        if let Some((value, block)) = operand {
            self.push_operand(instruction, value, block, Span::new(before.len(), before.len()));
        }
        instruction
    }

    /// A PHI with no entries yet, first in `block`.
    pub fn new_empty_phi(&mut self, block: Block, ty: Type) -> Value {
        debug_assert_ne!(ty, Type::UNKNOWN);
        let phi = self.add_node(Opcode::Phi, ty, Name::Number(None));
        self.attach(phi, block, Value::NONE, self.first(block));
        phi
    }

    /// A PHI, first in `block`, with these values by edge index.
    pub fn new_phi(&mut self, block: Block, ty: Type, values: &[Value]) -> Value {
        let sources = self.predecessors(block);
        debug_assert_eq!(sources.len(), values.len());
        let phi = self.new_empty_phi(block, ty);
        for (&source, &value) in sources.iter().zip(values) {
            self.push_operand(phi, value, source, Span::default());
        }
        self.node_mut(phi).detail = values.len() as u32;
        phi
    }

    /// Puts a PHI of `values`, first in its block, in the place of `phi` and its only `user`, and
    /// erases whatever only those used. It is `phi` again, so a long chain of folds takes no room.
    pub fn absorb_user(&mut self, phi: Value, user: Value, values: &[Value]) {
        debug_assert!(self.only_user(phi) == Some(user) && !values.contains(&phi));
        let orphans: SmallVec<_> = self.operands(phi).chain(self.operands(user)).collect();
        self.poison_uses(phi);
        values
            .iter()
            .enumerate()
            .for_each(|(edge, &value)| self.set_use(self.use_at(phi, edge), value));
        let (block, ty) = (self.block_of(phi), self.ty(user));
        let node = self.node_mut(phi);
        (node.ty, node.flags, node.text) = (ty, Flags::empty(), Span::default());
        self.detach(phi);
        self.attach(phi, block, Value::NONE, self.first(block));
        self.inherit_name(phi, user);
        self.replace(user, phi);
        self.sweep_all(orphans, phi);
    }

    /// The value that is `values[i]` on the `i`th edge into `block`: a new PHI, unless they agree.
    pub fn merge_values(&mut self, block: Block, ty: Type, values: &[Value]) -> Value {
        match values {
            [first, rest @ ..] if rest.iter().all(|value| value == first) => *first,
            _ => self.new_phi(block, ty, values),
        }
    }

    /// A jump with those attachments of `like` that are `named`.
    pub fn new_jump(&mut self, target: Block, like: Value, named: &[&str]) -> Value {
        let attachments = self
            .attachment_text(like, |(name, _)| named.iter().any(|kept| kept.as_bytes() == *name));
        let edge = (self.label(target), target);
        self.new_instruction(Opcode::Br, Type::VOID, b"br label ", Some(edge), &attachments)
    }

    pub(super) fn new_unreachable(&mut self) -> Value {
        self.new_instruction(Opcode::Unreachable, Type::VOID, b"unreachable", None, b"")
    }

    /// A copy of an instruction other than a PHI. `operand` maps each index and operand.
    pub fn copy(
        &mut self,
        original: Value,
        mut operand: impl FnMut(usize, Value) -> Value,
    ) -> Value {
        let &Node { op, flags, ty, detail, text, attachments, .. } = self.node(original);
        debug_assert_ne!(op, Opcode::Phi);
        let copy = self.add_node(op, ty, Name::Number(None));
        let node = self.node_mut(copy);
        (node.flags, node.detail, node.text, node.attachments) = (flags, detail, text, attachments);
        for index in 0..self.operand_count(original) {
            let old = self.operand_slice(original)[index];
            self.push_operand(copy, operand(index, old.value), old.block, old.hole);
        }
        copy
    }

    /// The debug record that says: the variable that `declare` places in memory now has `value`.
    /// There is none if the variable is only part of that memory, or found by arithmetic.
    pub fn new_debug_value(&mut self, declare: Value, ty: Type, value: Value) -> Option<Value> {
        let template = self.template(declare);
        let rest = template[self.hole(declare, 0).end..].to_vec();
        let expression = memchr::memmem::find(&rest, b"!DIExpression(")? + "!DIExpression(".len();
        let mut cursor = Cursor::new(&rest, expression);
        if !(cursor.eat_word("DW_OP_LLVM_fragment")
            || cursor.peek() == b')'
            || cursor.eat_word("DW_OP_deref") && cursor.peek() == b')')
        {
            return None;
        }
        let is_call = !template.starts_with(b"#");
        let mut before = if is_call {
            b"call void @llvm.dbg.value(metadata ".to_vec()
        } else {
            b"#dbg_value(".to_vec()
        };
        self.write_type(ty, &mut before);
        before.push(b' ');
        self.calls_debug_value |= is_call;
        let record = self.new_instruction(
            Opcode::Debug,
            Type::VOID,
            &before,
            Some((value, Block::NONE)),
            &rest,
        );
        let node = self.node_mut(record);
        (node.detail, node.attachments) =
            (DebugKind::Other as u32, node.text.end - node.text.start);
        Some(record)
    }
}
