//! The grammar of each instruction. Calls and debug records are in [`super::calls`].

use smallvec::SmallVec;

use super::Parser;
use crate::error::{Error, ErrorKind, Result, quote};
use crate::function::{Name, Span, float_predicate};
use crate::{Block, Facts, Flags, IntPredicate, Opcode, Type, TypeKind, Value, slot};

impl Parser<'_> {
    /// Reads one instruction into `block`, and returns its opcode.
    #[inline]
    pub(super) fn instruction(&mut self, block: Block) -> Result<Opcode> {
        let at = self.cursor.at;
        let name = match self.cursor.peek() {
            b'%' => {
                let name = self.local_name()?;
                self.cursor.expect(b'=')?;
                Some(name)
            }
            _ => None,
        };
        self.current_start = self.cursor.at;
        let (op, flags) = self.opcode()?;
        // Whether a call takes a number depends on its type, so that is read first.
        let call = match op {
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => Some(self.call_type()?),
            _ => None,
        };
        let has_result =
            call.as_ref().map_or_else(|| has_result(op), |call| call.result != Type::VOID);
        let instruction = match name {
            Some(_) if !has_result => {
                return Err(Error::invalid(at, "this instruction has no result to name"));
            }
            _ if has_result => self.define(name, at)?,
            _ => self.anonymous(),
        };
        if self.function.op(instruction) == Opcode::Label {
            return Err(self.about(instruction, at, "is used both as a block and as a value"));
        }
        self.current = instruction;
        let first_operand = self.function.operands.len() as u32;
        let node = self.function.node_mut(instruction);
        (node.op, node.flags, node.first_operand) = (op, flags, first_operand);

        let ty = match call {
            Some(call) => self.call(op, call)?,
            None => self.operands(op)?,
        };
        let mut attachments = self.cursor.end;
        if op == Opcode::Phi {
            self.current_start = attachments;
        }
        while self.cursor.eat(b',') {
            self.attachment(op)?;
        }
        attachments -= self.current_start;

        let used_as = self.function.ty(instruction);
        if used_as != Type::UNKNOWN {
            self.check_type(instruction, used_as, ty, at)?;
        }
        let node = self.function.node_mut(instruction);
        if ty != Type::UNKNOWN {
            node.ty = ty;
        }
        (node.text, node.attachments) =
            (Span::new(self.current_start, self.cursor.end), attachments as u32);
        if let Some(Name::Text(spelling)) = name {
            node.name = Name::Text(spelling);
        }
        let size = match node.op {
            Opcode::Debug => 0,
            Opcode::Phi => node.operand_count as usize,
            _ => 1,
        };
        self.function.size += size;
        self.function.append(instruction, block);
        Ok(op)
    }

    #[inline]
    fn opcode(&mut self) -> Result<(Opcode, Flags)> {
        // Nine instructions in ten are among these, and a whole word is quicker to try than to find.
        let (op, has_flags) = match self.cursor.peek() {
            b'#' => (Opcode::Debug, false),
            b'b' if self.cursor.eat_word("br") => (Opcode::Br, false),
            b'l' if self.cursor.eat_word("load") => (Opcode::Load, false),
            b's' if self.cursor.eat_word("store") => (Opcode::Store, false),
            b'i' if self.cursor.eat_word("icmp") => (Opcode::ICmp, self.cursor.byte(1) == b'a'),
            b'p' if self.cursor.eat_word("phi") => (Opcode::Phi, true),
            b'c' if self.cursor.eat_word("call") => (Opcode::Call, true),
            b'g' if self.cursor.eat_word("getelementptr") => (Opcode::GetElementPtr, true),
            _ => return self.other_opcode(),
        };
        Ok((op, if has_flags { Flags::read(&mut self.cursor) } else { Flags::empty() }))
    }

    fn other_opcode(&mut self) -> Result<(Opcode, Flags)> {
        let word = self.cursor.peek_word();
        let is_label = self.cursor.byte(word.len()) == b':';
        match Opcode::named(word) {
            Some(op) if !is_label => {
                self.cursor.skip(word.len());
                Ok((op, Flags::read(&mut self.cursor)))
            }
            _ if is_label || self.cursor.peek() == b'}' => {
                Err(Error::invalid(self.cursor.at, "the block before this has no terminator"))
            }
            _ if matches!(word, b"tail" | b"musttail" | b"notail") => {
                self.cursor.skip(word.len());
                self.cursor.expect_word("call")?;
                let special = if word == b"musttail" { Flags::SPECIAL } else { Flags::empty() };
                Ok((Opcode::Call, Flags::read(&mut self.cursor) | special))
            }
            _ if self.may_be_new_opcode(word) => Err(Error::new(
                ErrorKind::Unsupported,
                self.cursor.at,
                format!("unknown instruction {}", quote(word)),
            )),
            _ => Err(self.cursor.expected("an instruction")),
        }
    }

    /// An opcode of a later LLVM starts a line or follows `=`. Anything else is left over from a
    /// malformed instruction.
    fn may_be_new_opcode(&self, word: &[u8]) -> bool {
        let is_placed = self.cursor.starts_line()
            || matches!(self.cursor.text[self.cursor.end - 1], b'=' | b'{' | b':');
        is_placed
            && word.first().is_some_and(u8::is_ascii_lowercase)
            && !crate::lex::is_type_word(word)
            && !matches!(word, b"define" | b"declare")
    }

    fn attachment(&mut self, op: Opcode) -> Result<()> {
        if self.cursor.peek() != b'!' {
            return Err(self.cursor.expected("metadata after the comma"));
        }
        for common in [&b"!dbg !"[..], b"!tbaa !"] {
            if self.cursor.text[self.cursor.at..].starts_with(common)
                && self.cursor.byte(common.len()) == slot::PLAIN
            {
                self.cursor.skip(common.len() + slot::len(slot::PLAIN));
                return Ok(());
            }
        }
        match self.cursor.metadata_name() {
            b"noundef" if op == Opcode::Load => self.set_detail(Facts::NOUNDEF.bits()),
            b"noundef" => self.add_flags(Flags::NEEDS_DEFINED),
            b"fpmath" => self.add_flags(Flags::INEXACT),
            // A ThinLTO summary, which is kept as it is, knows these calls only by their order.
            b"callsite" | b"memprof" => self.function.is_immovable = true,
            _ => {}
        }
        self.cursor.skip_metadata(|_| ())
    }

    pub(super) fn set_detail(&mut self, detail: u32) {
        self.function.node_mut(self.current).detail = detail;
    }

    pub(super) fn add_flags(&mut self, flags: Flags) {
        self.function.node_mut(self.current).flags |= flags;
    }

    /// Eats a comma, unless attachments follow it.
    #[inline(always)]
    fn more(&mut self) -> bool {
        let mut after = self.cursor;
        let more = after.eat(b',') && after.peek() != b'!';
        if more {
            self.cursor = after;
        }
        more
    }

    /// Reads what follows the opcode and flags. Returns the result's type, if the text gives it.
    #[inline]
    fn operands(&mut self, op: Opcode) -> Result<Type> {
        use Opcode::*;
        match op {
            _ if op.is_integer_binary() || op.is_float_binary() => self.operand_pair(),
            _ if op.is_cast() => {
                self.typed_operand()?;
                self.cursor.expect_word("to")?;
                self.ty()
            }
            ICmp | FCmp => self.comparison(op),
            FNeg | Freeze => self.typed_operand(),
            Select => {
                self.typed_operand()?;
                self.next_operand()?;
                self.next_operand()
            }
            GetElementPtr => {
                let indexed = self.ty()?;
                self.set_detail(indexed.0);
                self.next_operand()?;
                while self.more() {
                    self.typed_operand()?;
                }
                Ok(Type::UNKNOWN)
            }
            ExtractValue => {
                self.typed_operand().and_then(|_| self.index_list()).map(|()| Type::UNKNOWN)
            }
            InsertValue => {
                let aggregate = self.typed_operand()?;
                self.next_operand()?;
                self.index_list().map(|()| aggregate)
            }
            ExtractElement | InsertElement | ShuffleVector => {
                let vector = self.typed_operand()?;
                self.next_operand()?;
                if op != ExtractElement {
                    self.next_operand()?;
                }
                Ok(if op == InsertElement { vector } else { Type::UNKNOWN })
            }
            Phi => self.phi(),
            Alloca => self.alloca(),
            Load | Store | Fence | CmpXchg | AtomicRmw => self.memory_access(op),
            VaArg => {
                self.typed_operand()?;
                self.cursor.expect(b',')?;
                self.ty()
            }
            Debug => self.debug_record().map(|()| Type::VOID),
            LandingPad | CatchPad | CleanupPad | CatchSwitch => self.pad(op),
            _ => self.terminator(op).map(|()| Type::VOID),
        }
    }

    #[inline]
    fn operand_pair(&mut self) -> Result<Type> {
        let ty = self.typed_operand()?;
        self.cursor.expect(b',')?;
        self.operand(ty).map(|()| ty)
    }

    fn comparison(&mut self, op: Opcode) -> Result<Type> {
        let word = self.cursor.peek_word();
        let predicate = match op {
            Opcode::ICmp => IntPredicate::named(word).map(|predicate| predicate.0),
            _ => float_predicate(word),
        };
        self.set_detail(predicate.ok_or_else(|| self.cursor.expected("a predicate"))?);
        self.cursor.skip(word.len());
        let compared = self.operand_pair()?;
        let may_be_vector =
            matches!(self.function.type_kind(compared), TypeKind::Vector | TypeKind::Named);
        Ok(if may_be_vector { Type::UNKNOWN } else { Type::BOOL })
    }

    fn index_list(&mut self) -> Result<()> {
        let mut indices = SmallVec::new();
        self.cursor.expect(b',')?;
        loop {
            let at = self.cursor.at;
            indices.push(
                u32::try_from(self.cursor.number()?)
                    .map_err(|_| Error::invalid(at, "this index is too large"))?,
            );
            if !self.more() {
                break;
            }
        }
        let list = self.function.intern_indices(indices);
        self.set_detail(list);
        Ok(())
    }

    fn phi(&mut self) -> Result<Type> {
        let ty = self.ty()?;
        let mut has_entry = self.cursor.peek() == b'[';
        while has_entry {
            self.cursor.expect(b'[')?;
            let value: Value = self.value(ty)?;
            self.cursor.expect(b',')?;
            let source = self.block_name()?;
            self.cursor.expect(b']')?;
            self.function.push_operand(self.current, value, source, Span::default());
            has_entry = self.more();
        }
        self.set_detail(self.function.operand_count(self.current) as u32);
        Ok(ty)
    }

    fn alloca(&mut self) -> Result<Type> {
        if self.cursor.eat_word("inalloca") | self.cursor.eat_word("swifterror") {
            self.add_flags(Flags::SPECIAL);
        }
        let allocated = self.ty()?;
        self.set_detail(allocated.0);
        while self.more() {
            if self.cursor.eat_word("align") {
                self.cursor.number()?;
            } else if self.cursor.eat_word("addrspace") {
                self.cursor.skip_group()?;
            } else {
                self.typed_operand()?;
                if self.function.unsigned(self.function.operand(self.current, 0)) != Some(1) {
                    self.add_flags(Flags::SPECIAL);
                }
            }
        }
        Ok(Type::UNKNOWN)
    }

    #[inline]
    fn memory_access(&mut self, op: Opcode) -> Result<Type> {
        let mut is_atomic = !matches!(op, Opcode::Load | Opcode::Store);
        while matches!(self.cursor.peek(), b'a' | b'v' | b'w') {
            if self.cursor.eat_word("atomic") {
                is_atomic = true;
            } else if self.cursor.eat_word("volatile") || self.cursor.eat_word("weak") {
                self.add_flags(Flags::SPECIAL);
            } else {
                break;
            }
        }
        let ty = match op {
            Opcode::Load => {
                let loaded = self.ty()?;
                self.next_operand().map(|_| loaded)?
            }
            Opcode::Store => {
                self.typed_operand().and_then(|_| self.next_operand()).map(|_| Type::VOID)?
            }
            Opcode::CmpXchg => {
                self.typed_operand()?;
                self.next_operand()?;
                self.next_operand().map(|_| Type::UNKNOWN)?
            }
            Opcode::AtomicRmw => {
                self.cursor.word();
                self.typed_operand()?;
                self.next_operand()?
            }
            _ => Type::VOID,
        };
        if is_atomic {
            self.add_flags(Flags::SPECIAL);
            self.orderings(if op == Opcode::CmpXchg { 2 } else { 1 })?;
        }
        if self.more() {
            self.cursor.expect_word("align")?;
            self.cursor.number()?;
        }
        Ok(ty)
    }

    fn orderings(&mut self, count: usize) -> Result<()> {
        if self.cursor.eat_word("syncscope") {
            self.cursor.skip_group()?;
        }
        for _ in 0..count {
            let orderings = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];
            if !orderings.iter().any(|ordering| self.cursor.eat_word(ordering)) {
                return Err(self.cursor.expected("a memory ordering"));
            }
        }
        Ok(())
    }

    fn pad(&mut self, op: Opcode) -> Result<Type> {
        if op == Opcode::LandingPad {
            let ty = self.ty()?;
            self.cursor.eat_word("cleanup");
            while self.cursor.eat_word("catch") || self.cursor.eat_word("filter") {
                self.add_flags(Flags::SPECIAL);
                self.typed_operand()?;
            }
            return Ok(ty);
        }
        self.cursor.expect_word("within")?;
        self.operand(Type::TOKEN)?;
        if op == Opcode::CatchSwitch {
            self.list(b'[', b']', Self::edge)?;
            self.unwind_target()?;
        } else {
            self.list(b'[', b']', Self::argument)?;
        }
        Ok(Type::TOKEN)
    }

    fn unwind_target(&mut self) -> Result<()> {
        self.cursor.expect_word("unwind")?;
        if self.cursor.eat_word("to") { self.cursor.expect_word("caller") } else { self.edge() }
    }

    #[inline]
    fn terminator(&mut self, op: Opcode) -> Result<()> {
        match op {
            Opcode::Br if self.cursor.peek() == b'l' => self.edge(),
            Opcode::Br => {
                self.typed_operand()?;
                self.cursor.expect(b',')?;
                self.edge()?;
                self.cursor.expect(b',')?;
                self.edge()
            }
            Opcode::Ret => match self.ty()? {
                Type::VOID => Ok(()),
                ty => self.operand(ty),
            },
            Opcode::Switch => {
                self.typed_operand()?;
                self.cursor.expect(b',')?;
                self.edge()?;
                self.cursor.expect(b'[')?;
                while !self.cursor.eat(b']') {
                    self.typed_operand()?;
                    self.cursor.expect(b',')?;
                    self.edge()?;
                }
                Ok(())
            }
            Opcode::IndirectBr => {
                self.typed_operand()?;
                self.cursor.expect(b',')?;
                self.list(b'[', b']', Self::edge)
            }
            Opcode::Resume => self.typed_operand().map(drop),
            Opcode::CatchRet | Opcode::CleanupRet => {
                self.cursor.expect_word("from")?;
                self.operand(Type::TOKEN)?;
                if op == Opcode::CleanupRet {
                    return self.unwind_target();
                }
                self.cursor.expect_word("to")?;
                self.edge()
            }
            _ => Ok(()),
        }
    }

    /// Reads bracketed items with commas between them.
    #[inline]
    pub(super) fn list(
        &mut self,
        opener: u8,
        closer: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.cursor.expect(opener)?;
        if self.cursor.peek() != closer {
            item(self)?;
            while self.cursor.eat(b',') {
                item(self)?;
            }
        }
        self.cursor.expect(closer)
    }
}

fn has_result(op: Opcode) -> bool {
    use Opcode::*;
    op == CatchSwitch || !(op.is_terminator() || matches!(op, Store | Fence | Debug))
}
