//! Parses the canonical text of one function.
//!
//! The parser checks syntax, and that each use of a value spells the same type. A result whose
//! instruction does not spell its type takes it from its first use, so no struct layout is needed.

mod calls;
mod instructions;
mod locals;
mod types;
mod values;

use self::locals::Locals;
use crate::error::{Error, Result};
use crate::function::{Name, Span};
use crate::lex::{self, Cursor};
use crate::{Block, Facts, Function, Opcode, Type, Value, slot};

struct Parser<'a> {
    cursor: Cursor<'a>,
    function: Function,
    locals: Locals<'a>,
    /// The instruction being read, and where its text starts.
    current: Value,
    current_start: usize,
    nesting: usize,
    module_has_aliases: bool,
}

impl Function {
    /// Parses [`Canonical::bytes`](crate::Canonical::bytes). Errors hold offsets into them.
    pub fn parse(canonical: &[u8]) -> Result<Self> {
        // Real code has a value every 30 to 40 bytes, and a block every 200.
        let values = canonical.len() / 28 + 8;
        let mut text = Vec::with_capacity(canonical.len() + canonical.len() / 8);
        text.extend_from_slice(canonical);
        let mut function = Self {
            text,
            nodes: Vec::with_capacity(values),
            operands: Vec::with_capacity(values * 2),
            blocks: Vec::with_capacity(values / 4),
            ..Self::default()
        };
        function.reserve_constants((values / 4).min(256));
        let mut parser = Parser {
            cursor: Cursor::new(canonical, 0),
            function,
            locals: Locals::new(values),
            current: Value::NONE,
            current_start: 0,
            nesting: 0,
            module_has_aliases: false,
        };
        parser.module_has_aliases = parser.cursor.eat_word("aliases");
        parser.header()?;
        parser.body()?;
        parser.further_facts()?;
        parser.check_all_defined()?;
        Ok(parser.function)
    }
}

impl Parser<'_> {
    fn header(&mut self) -> Result<()> {
        self.cursor.expect_word("define")?;
        self.cursor.value_attributes(lex::is_type_word)?;
        self.function.result = Some(self.ty()?);
        let own = slot::facts(self.cursor.name()?);
        self.function.facts |= own & (Facts::OPTNONE | Facts::OPTSIZE | Facts::NULL_IS_VALID);
        self.cursor.expect(b'(')?;
        while self.cursor.peek() != b')' && !self.cursor.eat_word("...") {
            let ty = self.ty()?;
            let facts = self.cursor.value_attributes(|_| false)?;
            let at = self.cursor.at;
            let name = if self.cursor.peek() == b'%' { Some(self.local_name()?) } else { None };
            let argument = self.define(name, at)?;
            let node = self.function.node_mut(argument);
            (node.op, node.ty, node.detail) = (Opcode::Argument, ty, facts.bits());
            if !self.cursor.eat(b',') {
                break;
            }
        }
        self.cursor.expect(b')')?;
        self.function.first_number = self.locals.next_number;
        // The index has checked the rest.
        while !self.cursor.eat(b'{') {
            self.cursor.function_attributes(|_| ())?;
            if self.cursor.peek() == b'!' {
                self.cursor.metadata_name();
                self.cursor.skip_metadata(|_| ())?;
            } else if self.cursor.peek() != b'{' {
                let is_personality = self.cursor.word() == b"personality";
                self.ty()?;
                let (text, facts) = (self.cursor.text, &mut self.function.facts);
                self.cursor.skip_constant(|at| {
                    if is_personality {
                        *facts |= slot::facts(&text[at + 1..]) & Facts::ASYNCHRONOUS;
                    }
                })?;
            }
        }
        Ok(())
    }

    fn body(&mut self) -> Result<()> {
        let mut previous = Block::NONE;
        loop {
            let at = self.cursor.at;
            if self.cursor.peek() == b'}' {
                return Err(Error::invalid(at, "a function's body needs at least one block"));
            }
            let name = self.label()?;
            let label = self.define(name, at)?;
            let block = self.block(label, at)?;
            if previous != Block::NONE {
                self.function.place_block(block, previous);
            }
            self.function.node_mut(label).text = Span::new(at, at);
            // `1a:` is a label, but `%1a` is no name.
            if let Some(Name::Text(spelling)) = name
                && self.cursor.text[at].is_ascii_digit()
            {
                let quoted = [b"\"", self.function.slice(spelling), b"\""].concat();
                self.function.node_mut(label).name = Name::Text(self.function.add_text(&quoted));
            }
            previous = block;
            while !self.instruction(block)?.is_terminator() {}
            while self.cursor.peek() == b'u' && self.cursor.eat_word("uselistorder") {
                self.use_list_order()?;
            }
            if self.cursor.eat(b'}') {
                return Ok(());
            }
        }
    }

    fn use_list_order(&mut self) -> Result<()> {
        self.function.has_use_lists = true;
        self.ty()?;
        match self.cursor.peek() {
            b'%' => drop(self.cursor.name()?),
            _ => self.cursor.skip_constant(|_| ())?,
        }
        self.cursor.expect(b',')?;
        self.cursor.skip_group()
    }

    /// The lines that [`Canonical`](crate::Canonical) adds after the body.
    fn further_facts(&mut self) -> Result<()> {
        while self.cursor.eat_word("pin") {
            let block = self.block_name()?;
            self.function.blocks[block.index()].is_pinned = true;
        }
        while self.cursor.eat_word("shape") {
            let named = self.ty()?;
            let shape = self.ty();
            // A type that the index let through but we cannot read just stays unknown.
            let Ok(shape) = shape else { return Ok(()) };
            self.function.types.shapes.insert(named, shape);
        }
        if self.cursor.is_done() {
            Ok(())
        } else {
            Err(self.cursor.expected("the end of the function"))
        }
    }

    /// A value that has no name and takes no number.
    fn anonymous(&mut self) -> Value {
        self.function.add_node(Opcode::Pending, Type::UNKNOWN, Name::Number(None))
    }
}
