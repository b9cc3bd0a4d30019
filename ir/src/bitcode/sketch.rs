//! Writes a module's sketch.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::attributes::{FUNCTION, RESULT};
use super::body::{Body, Instruction, Wrapped, call};
use super::codes::metadata;
use super::module::{Bitcode, Role, Signature};
use super::text_layout::{self, MUSTTAIL, Table, Text};
use super::types::Kind;
use super::values::{Form, Name};
use super::{MALFORMED, Result, Unsupported, entry};
use crate::attributes::has_telling_name;
use crate::{Opcode, scan};

/// The functions that one task writes.
const BATCH: usize = 64;
const DW_OP_DEREF: u64 = 6;
const DW_OP_FRAGMENT: u64 = 0x1000;
const TOO_LONG: Unsupported = Unsupported("types that take too much text");

struct Writer<'a> {
    module: &'a Bitcode<'a>,
    out: Vec<u8>,
}

/// Writes one instruction.
struct Line<'w, 'a> {
    writer: &'w mut Writer<'a>,
    body: &'w Body<'w>,
    fields: &'w [u32],
}

impl Bitcode<'_> {
    /// Text that stands for the module as far as the passes can tell. Runs on the current rayon pool.
    pub fn sketch(&self) -> Result<Vec<u8>> {
        let written = AtomicUsize::new(0);
        let piece = |batch: usize| {
            let mut writer = Writer { module: self, out: Vec::new() };
            match batch.checked_sub(1) {
                None => writer.tables()?,
                Some(batch) => {
                    let functions = BATCH * batch..self.defined.len().min(BATCH * (batch + 1));
                    let bodies = &self.places.bodies[functions.clone()];
                    writer.out.reserve(bodies.iter().map(|body| 4 * body.bytes.len()).sum());
                    functions.into_iter().try_for_each(|function| writer.function(function))?;
                }
            }
            let total = written.fetch_add(writer.out.len(), Relaxed) + writer.out.len();
            if total > self.text_budget() { Err(TOO_LONG) } else { Ok(writer.out) }
        };
        let batches = (0..self.defined.len().div_ceil(BATCH) + 1).into_par_iter();
        batches.map(piece).collect::<Result<Vec<_>>>().map(|pieces| pieces.concat())
    }
}

impl Writer<'_> {
    fn tables(&mut self) -> Result<()> {
        let module = self.module;
        for (key, value) in
            [("source_filename", &module.source_path), ("target triple", &module.triple)]
        {
            [key, " = \""].into_iter().for_each(|text| self.put(text));
            self.out.extend(value.iter().map(|&byte| if byte == b'"' { b'_' } else { byte }));
            self.put("\"\n");
        }
        self.put(&module.types.definitions);
        for list in 1..=module.attributes.count() {
            let words = module.attributes.words(list, FUNCTION)?;
            if !words.is_empty() {
                self.put("attributes #");
                self.number(Table::Attributes.number(list));
                [" = { ", words, "}\n"].into_iter().for_each(|text| self.put(text));
            }
        }
        for (id, global) in (0..).zip(&module.globals) {
            let linkage = if global.may_be_null { "extern_weak " } else { "external " };
            match global.role {
                Role::Definition(_) => continue,
                Role::Declaration(signature) => {
                    self.put("declare ");
                    self.put(linkage);
                    self.put(module.attributes.words(signature.attributes, RESULT)?);
                    self.put("void ");
                    self.global(id)?;
                    self.put("() #");
                    self.number(Table::Attributes.number(signature.attributes));
                }
                Role::Variable => {
                    self.global(id)?;
                    [" = ", linkage, "global i8"].into_iter().for_each(|text| self.put(text));
                }
                Role::Indirect => {
                    self.global(id)?;
                    self.put(" = alias i8, ptr null");
                }
            }
            self.put("\n");
            self.check_length()?;
        }
        Ok(())
    }

    fn function(&mut self, function: usize) -> Result<()> {
        let body = self.module.decode(function)?;
        self.header(function)?;
        let code = &body.code;
        let (mut blocks, mut results) =
            (code.blocks.iter(), code.values[body.first_result..].iter());
        let mut is_block_open = false;
        for instruction in &code.instructions {
            if !is_block_open {
                self.name(*blocks.next().ok_or(MALFORMED)?);
                self.put(":\n");
            }
            if instruction.has_result
                && let Some(Form::Local(name)) = results.next().map(|result| result.form)
            {
                self.put("%");
                self.name(name);
                self.put(" = ");
            }
            self.instruction(&body, instruction)?;
            is_block_open = !instruction.op.is_terminator();
        }
        self.put("}\n");
        Ok(())
    }

    fn header(&mut self, function: usize) -> Result<()> {
        let module = self.module;
        let Signature { ty, attributes, personality } = module.signature(function);
        let (result, parameters, is_variadic) = module.types.signature(ty)?;
        self.put("define ");
        self.put(module.attributes.words(attributes, RESULT)?);
        self.ty(result)?;
        self.put(" ");
        self.global(module.defined[function])?;
        self.put("(");
        for (index, &parameter) in (0..).zip(parameters) {
            self.put(if index == 0 { "" } else { ", " });
            self.ty(parameter)?;
            self.put(" ");
            self.put(module.attributes.words(attributes, RESULT + 1 + index)?);
            self.put("%");
            self.number(index.into());
        }
        if is_variadic {
            self.put(if parameters.is_empty() { "..." } else { ", ..." });
        }
        self.put(") #");
        self.number(Table::Attributes.number(attributes));
        if let Some(personality) = personality {
            match module.globals.get(personality as usize) {
                None => return Err(Unsupported("a personality that is an expression")),
                Some(global) if has_telling_name(global.name) => {
                    return Err(Unsupported("Windows' exceptions"));
                }
                Some(_) => self.put(" personality ptr "),
            }
            self.global(personality)?;
        }
        self.put(" {\n");
        Ok(())
    }

    #[inline(always)]
    fn instruction(&mut self, body: &Body, instruction: &Instruction) -> Result<()> {
        let (op, fields) = (instruction.op, body.code.fields_of(instruction));
        if op == Opcode::Debug {
            text_layout::debug_record(&mut Line { writer: self, body, fields })?;
        } else {
            if text_layout::is_musttail(op, fields) {
                self.put(MUSTTAIL);
            }
            self.out.extend_from_slice(op.word());
            instruction.flags.write(&mut self.out);
            text_layout::operands(&mut Line { writer: self, body, fields }, op)?;
        }
        // Locations are numbered within the function, so they need no slot.
        if let Some(location) = instruction.location {
            self.put(", !dbg !{");
            self.number(location.into());
            self.put("}");
        }
        for &[kind, node] in body.code.attachments_of(instruction) {
            let name = self.module.kind_names.get(&kind).ok_or(MALFORMED)?;
            if !is_plain_name(name) || name == b"dbg" {
                return Err(Unsupported("a name that needs escapes"));
            }
            self.put(", !");
            self.out.extend_from_slice(name);
            self.put(" !{#");
            self.number(Table::Metadata.number(node));
            self.put("}");
            self.check_length()?;
        }
        self.put("\n");
        self.check_length()
    }

    /// By its number, and for an intrinsic by its name as well.
    #[inline]
    fn global(&mut self, id: u32) -> Result<()> {
        let name = entry(&self.module.globals, id)?.name;
        self.put("@");
        if !name.starts_with(b"llvm.") {
            self.put("g");
        } else if is_plain_name(name) {
            self.out.extend_from_slice(name);
            self.check_length()?;
        } else {
            return Err(Unsupported("a name that needs escapes"));
        }
        self.put(".");
        self.number(id.into());
        Ok(())
    }

    #[inline(always)]
    fn ty(&mut self, id: u32) -> Result<()> {
        let spelling = &self.module.types.get(id)?.spelling;
        self.put(spelling);
        self.check_length()
    }

    #[inline(always)]
    fn name(&mut self, name: Name) {
        if name.is_kept {
            self.put("n");
        }
        self.number(name.number.into());
    }

    #[inline(always)]
    fn number(&mut self, number: u64) {
        match u32::try_from(number) {
            Ok(number) => crate::print::write_number(&mut self.out, number),
            Err(_) => self.put(itoa::Buffer::new().format(number)),
        }
    }

    #[inline(always)]
    fn put(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    #[inline(always)]
    fn check_length(&self) -> Result<()> {
        if self.out.len() > self.module.text_budget() { Err(TOO_LONG) } else { Ok(()) }
    }
}

fn is_plain_name(name: &[u8]) -> bool {
    name.first().is_some_and(u8::is_ascii_alphabetic)
        && name.iter().all(|&byte| scan::is_name_byte(byte))
}

impl Line<'_, '_> {
    #[inline(always)]
    fn operand(&mut self, id: u32) -> Result<()> {
        let (value, writer) = (self.body.code.value(self.writer.module, id)?, &mut *self.writer);
        let kind = || writer.module.types.get(value.ty).map(|ty| ty.kind);
        match value.form {
            Form::Local(name) => {
                writer.put("%");
                writer.name(name);
            }
            Form::Global => writer.global(id)?,
            Form::Int(low, _) if kind()? == (Kind::Int { bits: 1 }) => {
                writer.put(if low == 0 { "false" } else { "true" });
            }
            Form::Int(low, 0) => writer.number(low),
            Form::Int(low, high) => {
                writer.put(itoa::Buffer::new().format(i128::from(high) << 64 | i128::from(low)));
            }
            Form::Float(bits) => writer.put(&format!("0x{bits:016X}")),
            Form::Zero => writer.put("zeroinitializer"),
            Form::Undef => writer.put("undef"),
            Form::Poison => writer.put("poison"),
            Form::Other { is_plain } => {
                writer.put("{#");
                writer.number(Table::Constants.number(id));
                writer.put(if is_plain { "}" } else { " undef}" });
            }
        }
        Ok(())
    }

    fn typed_operand(&mut self, id: u32) -> Result<()> {
        self.writer.ty(self.body.code.value(self.writer.module, id)?.ty)?;
        self.writer.put(" ");
        self.operand(id)
    }
}

impl Text for Line<'_, '_> {
    #[inline(always)]
    fn field(&self, at: usize) -> u32 {
        self.fields.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn field_count(&self) -> usize {
        self.fields.len()
    }

    #[inline(always)]
    fn set(&mut self, _: usize, _: u32) {}

    #[inline(always)]
    fn optional(&mut self, is_there: bool, text: &str) -> bool {
        if is_there {
            self.writer.put(text);
        }
        is_there
    }

    #[inline(always)]
    fn number(&mut self, number: u64) -> Result<u64> {
        self.writer.number(number);
        Ok(number)
    }

    #[inline(always)]
    fn ty(&mut self, at: usize) -> Result<()> {
        self.writer.ty(self.field(at))
    }

    #[inline(always)]
    fn type_of(&mut self, at: usize) -> Result<()> {
        self.writer.ty(self.body.code.value(self.writer.module, self.field(at))?.ty)
    }

    #[inline]
    fn value(&mut self, at: usize) -> Result<()> {
        self.operand(self.field(at))
    }

    #[inline]
    fn block(&mut self, at: usize) -> Result<()> {
        self.writer.put("%");
        entry(&self.body.code.blocks, self.field(at)).map(|&name| self.writer.name(name))
    }

    #[inline]
    fn attributes(&mut self, place: u32) -> Result<()> {
        let words = self.writer.module.attributes.words(self.field(call::ATTRIBUTES), place);
        words.map(|words| self.writer.put(words))
    }

    fn callee(&mut self) -> Result<()> {
        self.writer.ty(self.writer.module.types.signature(self.field(call::TYPE))?.0)?;
        self.writer.put(" ");
        self.value(call::CALLEE)
    }

    #[inline]
    fn is_metadata(&mut self, argument: usize) -> Result<bool> {
        let types = &self.writer.module.types;
        let parameter = types.signature(self.field(call::TYPE))?.1.get(argument);
        let kind = parameter.map(|&ty| types.get(ty)).transpose()?.map(|ty| ty.kind);
        Ok(self.optional(kind == Some(Kind::Metadata), "metadata"))
    }

    fn wrapped(&mut self, at: usize) -> Result<()> {
        match entry(&self.body.code.wrapped, self.field(at))? {
            Wrapped::Value(id) => self.typed_operand(*id),
            Wrapped::Node(node) => {
                self.writer.put("!{#");
                self.writer.number(Table::Metadata.number(*node));
                self.text("}")
            }
            Wrapped::List(ids) => {
                self.writer.put("!DIArgList(");
                for (index, &id) in ids.iter().enumerate() {
                    self.optional(index > 0, ", ");
                    self.typed_operand(id)?;
                }
                self.text(")")
            }
        }
    }

    fn expression(&mut self, at: usize) -> Result<()> {
        let mut fields = Vec::new();
        let code = self.body.node(self.writer.module, self.field(at), &mut fields)?;
        // The first field is the record's version.
        self.text(match (code, &fields[..]) {
            (Some(metadata::EXPRESSION), [_]) => "",
            (Some(metadata::EXPRESSION), [_, DW_OP_DEREF]) => "DW_OP_deref",
            (Some(metadata::EXPRESSION), [_, DW_OP_FRAGMENT, ..]) => "DW_OP_LLVM_fragment",
            (Some(metadata::EXPRESSION), _) => "DW_OP_other",
            _ => return Err(MALFORMED),
        })
    }
}
