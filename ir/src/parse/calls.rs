//! Calls, invokes, `callbr`, and debug information in both of its forms.

use super::Parser;
use crate::error::Result;
use crate::{DebugKind, Facts, Flags, Intrinsic, Opcode, Type, lex, slot};

/// What stands before the callee.
pub(super) struct CallType {
    pub result: Type,
    facts: Facts,
}

impl Parser<'_> {
    #[inline]
    pub(super) fn call_type(&mut self) -> Result<CallType> {
        let facts = self.cursor.value_attributes(lex::is_type_word)?;
        let ty = self.ty()?;
        Ok(CallType { result: self.function.types.call_result(ty), facts })
    }

    pub(super) fn call(&mut self, op: Opcode, call: CallType) -> Result<Type> {
        let callee = match self.cursor.peek() {
            b'@' => slot::facts(&self.cursor.text[self.cursor.at + 1..]),
            _ => Facts::empty(),
        };
        let debug_kind = match callee.intrinsic() {
            _ if op != Opcode::Call || call.result != Type::VOID => None,
            Some(Intrinsic::DebugDeclare) => Some(DebugKind::Declare),
            Some(Intrinsic::DebugValue | Intrinsic::DebugOther) => Some(DebugKind::Other),
            _ => None,
        };
        if debug_kind.is_some() {
            self.function.node_mut(self.current).op = Opcode::Debug;
            self.cursor.name()?;
        } else {
            self.operand(Type::UNKNOWN)?;
        }
        self.list(b'(', b')', Self::argument)?;
        let facts = callee | call.facts | self.cursor.function_attributes(|_| ())?;
        if facts.contains(Facts::NOUNDEF) {
            self.add_flags(Flags::NEEDS_DEFINED);
        }
        self.set_detail(debug_kind.map_or(facts.bits(), |kind| kind as u32));
        if self.cursor.peek() == b'[' {
            self.add_flags(Flags::SPECIAL);
            self.list(b'[', b']', |parser| {
                parser.cursor.string()?;
                parser.list(b'(', b')', Self::argument)
            })?;
        }
        if op != Opcode::Call {
            self.cursor.expect_word("to")?;
            self.edge()?;
        }
        match op {
            Opcode::Invoke => self.cursor.expect_word("unwind").and_then(|()| self.edge())?,
            Opcode::CallBr => self.list(b'[', b']', Self::edge)?,
            _ => {}
        }
        Ok(call.result)
    }

    #[inline]
    pub(super) fn argument(&mut self) -> Result<()> {
        if self.cursor.peek() == b'.' {
            return self.cursor.expect_word("...");
        }
        let ty = self.ty()?;
        if ty == Type::METADATA {
            let before = self.function.operand_count(self.current);
            self.metadata_argument()?;
            let wraps = self
                .function
                .operands(self.current)
                .skip(before)
                .any(|value| !self.function.op(value).is_constant());
            // Such uses count, yet need not be dominated. No front end makes them, so no pass tries.
            if wraps && self.function.op(self.current) != Opcode::Debug {
                self.add_flags(Flags::WRAPS_VALUES);
                self.function.is_immovable = true;
            }
            return Ok(());
        }
        let starts_constant = |word: &[u8]| {
            word != b"noundef" && (lex::is_literal_word(word) || lex::is_expression_word(word))
        };
        let facts = self.cursor.value_attributes(starts_constant)?;
        if facts.contains(Facts::NOUNDEF) {
            self.add_flags(Flags::NEEDS_DEFINED);
        }
        if facts.contains(Facts::BY_VALUE) {
            self.add_flags(Flags::SPECIAL);
        }
        self.operand(ty)
    }

    /// A node, a value, or a list of values.
    fn metadata_argument(&mut self) -> Result<()> {
        if self.cursor.peek() != b'!' {
            return self.typed_operand().map(drop);
        }
        if !self.cursor.text[self.cursor.at..].starts_with(b"!DIArgList") {
            return self.cursor.skip_metadata(|_| ());
        }
        self.cursor.metadata_name();
        self.list(b'(', b')', |parser| parser.typed_operand().map(drop))
    }

    pub(super) fn debug_record(&mut self) -> Result<()> {
        let start = self.cursor;
        let kind = match self.cursor.name()? {
            b"dbg_declare" => DebugKind::Declare,
            name if name.starts_with(b"dbg_") => DebugKind::Other,
            _ => return Err(start.expected("an instruction")),
        };
        self.set_detail(kind as u32);
        self.list(b'(', b')', Self::metadata_argument)
    }
}
