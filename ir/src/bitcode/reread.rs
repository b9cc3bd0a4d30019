//! Reads back a body of a sketch, after the passes have changed it.

use hashbrown::HashMap;

use super::body::{Body, Code, Instruction, Wrapped, call};
use super::module::Bitcode;
use super::text_layout::{self, MUSTTAIL, Table, Text};
use super::values::{Form, Name, Value};
use super::{Result, Unsupported, narrow};
use crate::lex::{self, Cursor};
use crate::{Facts, Flags, Opcode, scan};

const UNEXPECTED: Unsupported = Unsupported("unexpected new text");

/// Its values are the old arguments and constants, the results, and then any new constants.
pub struct NewCode {
    pub code: Code,
    pub result_count: u32,
    first_new_constant: usize,
}

impl NewCode {
    pub fn constant_count(&self) -> u32 {
        (self.code.values.len() - self.first_new_constant) as u32
    }
}

struct Reader<'a> {
    module: &'a Bitcode<'a>,
    code: Code,
    /// The number of each value or block, by [`place`].
    locals: Vec<u32>,
    /// Those that can be spelled out, by what they are.
    constants: HashMap<Value, u32>,
    /// What is left of the line, and where its fields start.
    rest: &'a [u8],
    start: usize,
    last_type: u32,
}

impl Bitcode<'_> {
    pub(super) fn reread(&self, old: &Body, text: &[u8]) -> Result<NewCode> {
        let mut reader = Reader {
            module: self,
            code: Code::default(),
            locals: Vec::new(),
            constants: HashMap::new(),
            rest: &[],
            start: 0,
            last_type: 0,
        };
        reader.code.fields.reserve(old.code.fields.len());
        reader.code.values.reserve(old.code.values.len());
        reader.code.blocks.reserve(old.code.blocks.len());
        for &value in &old.code.values[..old.first_result] {
            reader.add_value(value);
        }
        // Names first, since they may be used before they are defined.
        let mut lines = Vec::with_capacity(old.code.instructions.len());
        let mut from = 0;
        for end in memchr::memchr_iter(b'\n', text) {
            reader.rest = text[from..end].trim_ascii_start();
            from = end + 1;
            let has_result = reader.optional(false, "%");
            if has_result {
                let form = Form::Local(reader.name()?);
                reader.text(" = ")?;
                reader.add_value(Value { ty: u32::MAX, form });
            } else if reader.rest.ends_with(b":") {
                let name = reader.name()?;
                reader.define(name, reader.code.blocks.len() as u32);
                reader.code.blocks.push(name);
                continue;
            }
            lines.extend((!reader.rest.is_empty()).then_some((reader.rest, has_result)));
        }
        let first_new_constant = reader.code.values.len();
        reader.code.instructions.reserve(lines.len());
        lines.into_iter().try_for_each(|(line, has_result)| reader.line(line, has_result))?;
        let result_count = (first_new_constant - old.first_result) as u32;
        Ok(NewCode { code: reader.code, result_count, first_new_constant })
    }
}

fn place(name: Name) -> usize {
    2 * name.number as usize + usize::from(name.is_kept)
}

impl<'a> Reader<'a> {
    fn add_value(&mut self, value: Value) -> u32 {
        let id = (self.module.values.len() + self.code.values.len()) as u32;
        match value.form {
            Form::Local(name) => self.define(name, id),
            Form::Global | Form::Other { .. } => {}
            _ => _ = self.constants.insert(value, id),
        }
        self.code.values.push(value);
        id
    }

    fn define(&mut self, name: Name, id: u32) {
        if self.locals.len() <= place(name) {
            self.locals.resize(2 * place(name) + 64, u32::MAX);
        }
        self.locals[place(name)] = id;
    }

    fn line(&mut self, line: &'a [u8], has_result: bool) -> Result<()> {
        (self.rest, self.start) = (line, self.code.fields.len());
        let (op, flags) = if line.starts_with(b"#") {
            text_layout::debug_record(self).map(|()| (Opcode::Debug, Flags::empty()))?
        } else {
            self.optional(false, MUSTTAIL);
            let op = Opcode::named(self.word()).ok_or(UNEXPECTED)?;
            let mut cursor = Cursor::new(self.rest, 0);
            let flags = Flags::read(&mut cursor);
            if !flags.is_empty() {
                self.rest = &self.rest[cursor.end..];
            }
            text_layout::operands(self, op).map(|()| (op, flags))?
        };
        let fields = self.start..self.code.fields.len();
        let mut instruction = Instruction::new(op, flags, fields, has_result);
        let first_attachment = self.code.attachments.len() as u32;
        while !self.rest.is_empty() {
            self.text(", !")?;
            let name = self.word();
            self.text(" !{")?;
            if name == b"dbg" {
                instruction.location = Some(narrow(self.number(0)?)?);
            } else {
                let attachment = [*self.module.kinds.get(name).ok_or(UNEXPECTED)?, self.node()?];
                self.code.attachments.push(attachment);
            }
            self.text("}")?;
        }
        instruction.attachments = first_attachment..self.code.attachments.len() as u32;
        self.code.instructions.push(instruction);
        Ok(())
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    #[inline(always)]
    fn word_length(&self) -> usize {
        self.rest.iter().take_while(|&&byte| scan::is_name_byte(byte)).count()
    }

    #[inline(always)]
    fn word(&mut self) -> &'a [u8] {
        self.take(self.word_length())
    }

    #[inline(always)]
    fn name(&mut self) -> Result<Name> {
        let is_kept = self.optional(false, "n");
        Ok(Name { number: narrow(self.number(0)?)?, is_kept })
    }

    #[inline(always)]
    fn local(&mut self) -> Result<u32> {
        let place = place(self.name()?);
        self.locals.get(place).copied().filter(|&id| id != u32::MAX).ok_or(UNEXPECTED)
    }

    /// A reference into any table.
    fn node(&mut self) -> Result<u32> {
        self.text("#")?;
        Table::id(self.number(0)?)
    }

    #[inline]
    fn read_type(&mut self) -> Result<u32> {
        let mut length = self.word_length();
        if length == 0
            || self.rest[length..].starts_with(b"(")
            || self.rest[length..].starts_with(b" addrspace(")
        {
            length = self.type_length();
        }
        let spelling = self.take(length);
        self.last_type = self.module.types.spelled(spelling)?;
        Ok(self.last_type)
    }

    fn type_length(&self) -> usize {
        // It ends at the first space or comma outside brackets, unless an address space follows.
        let (mut depth, mut length) = (0_usize, 0);
        while let Some(&byte) = self.rest.get(length) {
            match byte {
                b'{' | b'[' | b'<' | b'(' => depth += 1,
                b'}' | b']' | b'>' | b')' if depth > 0 => depth -= 1,
                b' ' if self.rest[length..].starts_with(b" addrspace(") => {}
                b' ' | b',' if depth == 0 => break,
                _ => {}
            }
            length += 1;
        }
        length
    }

    #[inline]
    fn operand(&mut self) -> Result<u32> {
        let ty = self.last_type;
        if self.optional(false, "%") {
            let id = self.local()?;
            let local = (id as usize).wrapping_sub(self.module.values.len());
            self.code.values.get_mut(local).ok_or(UNEXPECTED)?.ty = ty;
            return Ok(id);
        }
        if self.optional(false, "@") {
            let digits = self.word().rsplit(|&byte| byte == b'.').next().unwrap_or_default();
            return narrow(lex::decimal(digits, 0).ok_or(UNEXPECTED)?.0);
        }
        if self.optional(false, "{") {
            let id = self.node()?;
            self.optional(false, " undef");
            return self.text("}").map(|()| id);
        }
        let word = str::from_utf8(self.word()).map_err(|_| UNEXPECTED)?;
        let form = match word {
            "true" => Form::int(-1),
            "false" | "null" | "zeroinitializer" => Form::zero(self.module.types.get(ty)?.kind),
            "undef" => Form::Undef,
            "poison" => Form::Poison,
            _ => match word.strip_prefix("0x") {
                Some(hex) => u64::from_str_radix(hex, 16).map(Form::Float),
                None => word.parse().map(Form::int),
            }
            .map_err(|_| UNEXPECTED)?,
        };
        let known = self.constants.get(&Value { ty, form }).copied();
        Ok(known.unwrap_or_else(|| self.add_value(Value { ty, form })))
    }

    fn typed_operand(&mut self) -> Result<u32> {
        self.read_type()?;
        self.text(" ")?;
        self.operand()
    }
}

impl Text for Reader<'_> {
    #[inline(always)]
    fn field(&self, at: usize) -> u32 {
        self.code.fields.get(self.start + at).copied().unwrap_or(0)
    }

    fn field_count(&self) -> usize {
        self.code.fields.len() - self.start
    }

    #[inline(always)]
    fn set(&mut self, at: usize, field: u32) {
        let fields = &mut self.code.fields;
        while fields.len() <= self.start + at {
            fields.push(0);
        }
        fields[self.start + at] = field;
    }

    #[inline(always)]
    fn optional(&mut self, _: bool, text: &str) -> bool {
        self.rest.strip_prefix(text.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    /// The comma before an attachment does not count.
    #[inline(always)]
    fn goes_on(&mut self, _: usize, text: &str) -> bool {
        !self.rest.starts_with(b", !") && self.optional(false, text)
    }

    #[inline(always)]
    fn number(&mut self, _: u64) -> Result<u64> {
        let (number, end) = lex::decimal(self.rest, 0).ok_or(UNEXPECTED)?;
        self.take(end);
        Ok(number)
    }

    fn ty(&mut self, at: usize) -> Result<()> {
        self.read_type().map(|ty| self.set(at, ty))
    }

    fn type_of(&mut self, _: usize) -> Result<()> {
        self.read_type().map(drop)
    }

    fn value(&mut self, at: usize) -> Result<()> {
        self.operand().map(|id| self.set(at, id))
    }

    fn block(&mut self, at: usize) -> Result<()> {
        self.text("%")?;
        self.local().map(|id| self.set(at, id))
    }

    fn attributes(&mut self, _: u32) -> Result<()> {
        while !Facts::of_attribute(&self.rest[..self.word_length()]).is_empty() {
            self.word();
            self.text(" ")?;
        }
        Ok(())
    }

    fn callee(&mut self) -> Result<()> {
        self.read_type()?;
        self.text(" ")?;
        self.last_type = self.module.types.pointer(0)?;
        self.value(call::CALLEE)
    }

    fn is_metadata(&mut self, _: usize) -> Result<bool> {
        Ok(self.optional(false, "metadata"))
    }

    fn wrapped(&mut self, at: usize) -> Result<()> {
        let wrapped = if self.optional(false, "!{") {
            let node = self.node()?;
            self.text("}").map(|()| Wrapped::Node(node))?
        } else if self.optional(false, "!DIArgList(") {
            let mut ids = Vec::new();
            while !self.optional(false, ")") {
                self.optional(false, ", ");
                ids.push(self.typed_operand()?);
            }
            Wrapped::List(ids)
        } else {
            Wrapped::Value(self.typed_operand()?)
        };
        self.set(at, self.code.wrapped.len() as u32);
        self.code.wrapped.push(wrapped);
        Ok(())
    }

    fn expression(&mut self, _: usize) -> Result<()> {
        self.word();
        Ok(())
    }
}
