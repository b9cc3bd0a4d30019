//! Local names: of arguments, results and blocks, which may be used before they are defined.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::Parser;
use crate::error::{Error, Result, quote};
use crate::function::{Name, Span};
use crate::{Block, Opcode, Type, Value, lex};

pub(super) struct Locals<'a> {
    /// By number. LLVM allows gaps, so numbers past the size of the text go in `sparse`.
    numbered: Vec<Value>,
    sparse: HashMap<u32, Value>,
    named: HashMap<Cow<'a, [u8]>, Value>,
    pub next_number: u32,
    /// How many values have been mentioned but not defined.
    pending: usize,
    expected: usize,
}

impl Locals<'_> {
    pub fn new(expected: usize) -> Self {
        Self {
            numbered: Vec::with_capacity(expected),
            sparse: HashMap::new(),
            named: HashMap::new(),
            next_number: 0,
            pending: 0,
            expected,
        }
    }
}

impl Parser<'_> {
    /// Reads the name after a `%`.
    #[inline(always)]
    pub(super) fn local_name(&mut self) -> Result<Name> {
        if let Some((number, end)) = lex::decimal(self.cursor.text, self.cursor.at + 1) {
            let name = self.number_name(number)?;
            self.cursor.advance_to(end);
            return Ok(name);
        }
        let start = self.cursor.at + 1;
        Ok(match self.cursor.name()? {
            b"\"\"" => Name::Number(None),
            _ => Name::Text(Span::new(start, self.cursor.end)),
        })
    }

    #[inline(always)]
    fn number_name(&self, number: u64) -> Result<Name> {
        match u32::try_from(number) {
            Ok(number) if number < u32::MAX => Ok(Name::Number(Some(number))),
            _ => Err(Error::invalid(self.cursor.at, "this number is too large")),
        }
    }

    /// Reads a block's label, if it has one.
    pub(super) fn label(&mut self) -> Result<Option<Name>> {
        let (text, start) = (self.cursor.text, self.cursor.at);
        let end = lex::name_end(text, start)?;
        if end == start || text.get(end) != Some(&b':') {
            return Ok(None);
        }
        let name = match lex::decimal(text, start) {
            Some((number, digits_end)) if digits_end == end => self.number_name(number)?,
            _ if &text[start..end] == b"\"\"" => Name::Number(None),
            _ => Name::Text(Span::new(start, end)),
        };
        self.cursor.advance_to(end + 1);
        Ok(Some(name))
    }

    /// The value with this name, which is pending if this is its first mention, at `at`.
    #[inline(always)]
    pub(super) fn mention(&mut self, name: Name, at: usize) -> Value {
        let (text, locals) = (self.cursor.text, &mut self.locals);
        let place = match name {
            Name::Number(Some(number)) if (number as usize) < text.len() => {
                if locals.numbered.len() <= number as usize {
                    locals.numbered.resize(number as usize + 32, Value::NONE);
                }
                &mut locals.numbered[number as usize]
            }
            Name::Number(number) => {
                locals.sparse.entry(number.unwrap_or(u32::MAX)).or_insert(Value::NONE)
            }
            Name::Text(span) => {
                if locals.named.is_empty() {
                    locals.named.reserve(locals.expected / 2);
                }
                locals.named.entry(lex::name_key(&text[span.range()])).or_insert(Value::NONE)
            }
        };
        if *place == Value::NONE {
            *place = self.function.add_node(Opcode::Pending, Type::UNKNOWN, name);
            self.function.nodes[place.index()].text = Span::new(at, at);
            locals.pending += 1;
        }
        *place
    }

    /// Defines the value that has this name, or else the next number.
    #[inline(always)]
    pub(super) fn define(&mut self, name: Option<Name>, at: usize) -> Result<Value> {
        let next = self.locals.next_number;
        let name = match name {
            Some(Name::Text(span)) => Name::Text(span),
            Some(Name::Number(Some(number))) if number < next => {
                return Err(Error::invalid(
                    at,
                    format!("expected the number {next} or a higher one here"),
                ));
            }
            Some(Name::Number(Some(number))) => Name::Number(Some(number)),
            _ => self.number_name(u64::from(next))?,
        };
        if let Name::Number(Some(number)) = name {
            self.locals.next_number = number + 1;
        }
        let value = self.mention(name, at);
        let node = self.function.node(value);
        let is_open = node.op == Opcode::Pending
            || node.op == Opcode::Label && self.function.is_erased(node.block);
        if !is_open {
            return Err(self.about(value, at, "is defined twice"));
        }
        self.locals.pending = self.locals.pending.saturating_sub(1);
        Ok(value)
    }

    /// The block that `label` names.
    #[inline]
    pub(super) fn block(&mut self, label: Value, at: usize) -> Result<Block> {
        let node = self.function.node(label);
        match node.op {
            Opcode::Label => Ok(node.block),
            Opcode::Pending if node.first_use.some().is_none() => {
                Ok(self.function.add_block(label))
            }
            _ => Err(self.about(label, at, "is used both as a block and as a value")),
        }
    }

    /// Reads `%name` as the name of a block.
    #[inline]
    pub(super) fn block_name(&mut self) -> Result<Block> {
        let at = self.cursor.at;
        if self.cursor.peek() != b'%' {
            return Err(self.cursor.expected("the name of a block"));
        }
        let name = self.local_name()?;
        let label = self.mention(name, at);
        self.block(label, at)
    }

    pub(super) fn check_all_defined(&self) -> Result<()> {
        if self.locals.pending == 0 {
            return Ok(());
        }
        let (value, node) = (0..)
            .map(Value)
            .zip(&self.function.nodes)
            .find(|(_, node)| {
                node.op == Opcode::Pending
                    || node.op == Opcode::Label && self.function.is_erased(node.block)
            })
            .expect("one is pending");
        Err(self.about(value, node.text.start as usize, "is never defined in this function"))
    }

    #[cold]
    pub(super) fn about(&self, value: Value, at: usize, complaint: &str) -> Error {
        Error::invalid(at, format!("{} {complaint}", quote(&self.function.describe_name(value))))
    }
}
