//! Changes to an instruction's text, for the little that is not an operand.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Flags, Function, Opcode, Span, Value};
use crate::lex::Cursor;

/// An attachment's name, and its text from its comma on.
type Attachment<'a> = (&'a [u8], &'a [u8]);

impl Function {
    pub(super) fn template(&self, instruction: Value) -> &[u8] {
        self.slice(self.node(instruction).text)
    }

    pub(super) fn hole(&self, instruction: Value, operand: usize) -> Range<usize> {
        self.operand_slice(instruction)[operand].hole.range()
    }

    /// Replaces a part of the text that holds no hole. Copies keep the old text.
    pub(super) fn rewrite(&mut self, instruction: Value, part: Range<usize>, replacement: &[u8]) {
        let old = self.node(instruction).text.range();
        let start = self.text.len();
        self.text.extend_from_within(old.start..old.start + part.start);
        self.text.extend_from_slice(replacement);
        self.text.extend_from_within(old.start + part.end..old.end);
        let shift = |offset: &mut u32| {
            if *offset as usize >= part.end {
                *offset = *offset + replacement.len() as u32 - part.len() as u32;
            }
        };
        let end = self.text.len();
        let node = self.node_mut(instruction);
        node.text = Span::new(start, end);
        shift(&mut node.attachments);
        let operands =
            node.first_operand as usize..(node.first_operand + node.operand_count) as usize;
        for operand in &mut self.operands[operands] {
            if operand.hole.start as usize >= part.end {
                shift(&mut operand.hole.start);
                shift(&mut operand.hole.end);
            }
        }
    }

    /// Drops those optional flags of a PHI or pure instruction that are not in `allowed`.
    pub fn restrict_flags(&mut self, instruction: Value, allowed: Flags) {
        let old = self.flags(instruction);
        let flags = old - (Flags::OPTIONAL - allowed);
        self.node_mut(instruction).flags = flags;
        if flags == old || self.op(instruction) == Opcode::Phi {
            return;
        }
        let mut cursor = Cursor::new(self.template(instruction), 0);
        cursor.word();
        let start = cursor.end;
        Flags::read(&mut cursor);
        let (end, mut words) = (cursor.end, Vec::new());
        flags.write(&mut words);
        self.rewrite(instruction, start..end, &words);
    }

    fn attachments(&self, instruction: Value) -> SmallVec<[Attachment<'_>; 4]> {
        let mut cursor =
            Cursor::new(self.template(instruction), self.node(instruction).attachments as usize);
        let mut attachments = SmallVec::new();
        loop {
            let start = cursor.at;
            if !cursor.eat(b',') {
                return attachments;
            }
            let name = cursor.metadata_name();
            cursor.skip_metadata(|_| ()).expect("the parser has read this text");
            attachments.push((name, &cursor.text[start..cursor.end]));
        }
    }

    /// The text of those attachments that `keep` accepts.
    pub(super) fn attachment_text(
        &self,
        instruction: Value,
        keep: impl Fn(&Attachment) -> bool,
    ) -> Vec<u8> {
        self.attachments(instruction)
            .iter()
            .filter(|attachment| keep(attachment))
            .flat_map(|kept| kept.1)
            .copied()
            .collect()
    }

    pub(super) fn set_attachments(&mut self, instruction: Value, text: &[u8]) {
        let start = self.node(instruction).attachments;
        let old = start as usize..self.template(instruction).len();
        if self.template(instruction)[old.clone()] != *text {
            self.rewrite(instruction, old, text);
            self.node_mut(instruction).attachments = start;
        }
    }

    /// Keeps only the attachments that `other` has too, for an instruction that stands for both.
    pub fn intersect_attachments(&mut self, instruction: Value, other: Value) {
        let theirs = self.attachments(other);
        let shared = self.attachment_text(instruction, |ours| theirs.contains(ours));
        drop(theirs);
        self.set_attachments(instruction, &shared);
    }

    /// Where the number after `align` stands in a plain store, and that number.
    fn store_alignment_at(&self, store: Value) -> Option<(Range<usize>, u64)> {
        let mut cursor = Cursor::new(self.template(store), self.hole(store, 1).end);
        (cursor.eat(b',') && cursor.eat_word("align")).then_some(())?;
        let (start, alignment) = (cursor.at, cursor.number().ok()?);
        Some((start..cursor.end, alignment))
    }

    /// The alignment of a plain store, if it states one.
    pub fn store_alignment(&self, store: Value) -> Option<u64> {
        self.store_alignment_at(store).map(|(_, alignment)| alignment)
    }

    /// Lowers the alignment that a plain store states.
    pub fn limit_store_alignment(&mut self, store: Value, limit: u64) {
        if let Some((digits, alignment)) = self.store_alignment_at(store)
            && alignment > limit
        {
            self.rewrite(store, digits, limit.to_string().as_bytes());
        }
    }

    /// Makes an invoke a call and a jump. The PHIs of its pad are the caller's to mend.
    pub fn turn_into_call(&mut self, invoke: Value) {
        let count = self.operand_count(invoke);
        let (normal, unwind) = (self.use_at(invoke, count - 2), self.use_at(invoke, count - 1));
        let jump = self.new_jump(self.edge_block(normal), invoke, &["dbg", "llvm.loop"]);
        // Its weights are those of its two edges, and a call has none.
        let attachments =
            self.attachment_text(invoke, |(name, _)| !matches!(*name, b"prof" | b"llvm.loop"));
        let before_normal =
            self.template(invoke)[..self.hole(invoke, count - 2).start].trim_ascii_end();
        let before_label = before_normal[..before_normal.len() - "label".len()].trim_ascii_end();
        let call_end = before_label[..before_label.len() - "to".len()].trim_ascii_end().len();

        self.unlink(normal);
        self.unlink(unwind);
        let node = self.node_mut(invoke);
        (node.op, node.operand_count, node.attachments) =
            (Opcode::Call, count as u32 - 2, call_end as u32);
        self.set_attachments(invoke, &attachments);
        self.rewrite(invoke, 0.."invoke".len(), b"call");
        self.opcodes |= 1 << Opcode::Call as u8;
        self.append(jump, self.block_of(invoke));
    }
}
