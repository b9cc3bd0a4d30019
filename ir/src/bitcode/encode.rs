//! From a function's new [`Code`] to the contents of its block.

use hashbrown::HashMap;

use super::body::{Body, Instruction, Wrapped, call, wrapped_fields};
use super::codes::{self, block, constant, function as code, metadata, name};
use super::emit::Emitter;
use super::module::Bitcode;
use super::record_layout::{Transfer, transfer};
use super::reread::NewCode;
use super::stream::to_signed;
use super::values::{Form, Name};
use super::{MALFORMED, Result, entry, operations, require};
use crate::Opcode;

/// Of the blocks that are made anew. It numbers the abbreviations that LLVM gives them.
const WIDTH: u32 = 4;
/// The fields of a load or store that is not atomic.
const PLAIN_ACCESS_FIELDS: usize = 4;

struct Encoder<'a> {
    module: &'a Bitcode<'a>,
    old: &'a Body<'a>,
    new: &'a NewCode,
    /// The number, in the new code, of the first result.
    first_result: u32,
    /// The final number of the next result.
    next: u32,
    record: Vec<u64>,
}

/// The fields of an instruction on their way into a record.
struct Writing<'e, 'a> {
    encoder: &'e mut Encoder<'a>,
    fields: &'a [u32],
    operation: u64,
    flags: u64,
}

/// The block of metadata, whose last records name values for debug records.
struct Wrappers<'a> {
    block: Emitter<'a>,
    next: u32,
    by_value: HashMap<u32, u32>,
}

impl Bitcode<'_> {
    /// The new contents of a function's block, given its body as the passes left it in the sketch.
    pub fn encode(&self, function: usize, body: &[u8]) -> Result<Vec<u8>> {
        let old = &self.decode(function)?;
        let new = &self.reread(old, body)?;
        let first_result = (self.values.len() + old.first_result) as u32;
        let next = first_result + new.constant_count();
        let mut encoder =
            Encoder { module: self, old, new, first_result, next, record: Vec::new() };

        let width = self.places.bodies[function].width;
        let mut out = Emitter::new(width, self.info.of(block::FUNCTION));
        out.record(code::BLOCK_COUNT, &[new.code.blocks.len() as u64]);
        encoder.constants(&mut out)?;
        let nodes = encoder.metadata(&mut out)?;
        encoder.instructions(&mut out, &nodes)?;
        encoder.names(&mut out);
        encoder.attachments(&mut out);
        Ok(out.finish())
    }
}

impl<'a> Encoder<'a> {
    /// New constants are listed after the results, but must be numbered before them.
    #[inline(always)]
    fn final_number(&self, id: u32) -> u32 {
        match id.checked_sub(self.first_result) {
            None => id,
            Some(index) if index < self.new.result_count => id + self.new.constant_count(),
            Some(_) => id - self.new.result_count,
        }
    }

    fn new_block(&self, id: u32) -> Emitter<'a> {
        Emitter::new(WIDTH, self.module.info.of(id))
    }

    /// The old ones all stay, since they name each other by number.
    fn constants(&self, out: &mut Emitter) -> Result<()> {
        let (module, new) = (self.module, self.new);
        let added = &new.code.values[self.old.first_result + new.result_count as usize..];
        let mut block = match &self.old.constants {
            Some((extent, end)) => {
                Emitter::continuing(module.file, extent, *end, module.info.of(extent.id))
            }
            None if added.is_empty() => return Ok(()),
            None => self.new_block(block::CONSTANTS),
        };
        for run in added.chunk_by(|a, b| a.ty == b.ty) {
            block.record(constant::SET_TYPE, &[run[0].ty.into()]);
            for value in run {
                let (code, fields) = value.form.record(module.types.get(value.ty)?.kind)?;
                block.record(code, &fields);
            }
        }
        out.block(block::CONSTANTS, block);
        Ok(())
    }

    /// Returns the node of each [`Wrapped`], but for those that its record can name directly.
    fn metadata(&self, out: &mut Emitter) -> Result<Vec<Option<u32>>> {
        let (module, code) = (self.module, &self.new.code);
        let block = match &self.old.metadata {
            Some((extent, nodes)) => {
                Emitter::continuing(module.file, extent, nodes.first_wrapper().1, &[])
            }
            None => self.new_block(block::METADATA),
        };
        let first = self.old.first_wrapper(module);
        let mut wrappers = Wrappers { block, next: first, by_value: HashMap::new() };
        let (mut nodes, mut next) = (vec![None; code.wrapped.len()], self.next);
        for instruction in &code.instructions {
            next += u32::from(instruction.has_result);
            if instruction.op != Opcode::Debug {
                continue;
            }
            let fields = code.fields_of(instruction);
            for &index in wrapped_fields(fields[0]).iter().map(|&at| &fields[at]) {
                nodes[index as usize] = match code.wrapped[index as usize] {
                    Wrapped::Value(id)
                        if fields[0] == code::DEBUG_VALUE && self.final_number(id) < next =>
                    {
                        None
                    }
                    Wrapped::Value(id) => Some(self.wrap(id, &mut wrappers)?),
                    Wrapped::Node(node) => Some(node),
                    Wrapped::List(ref ids) => {
                        let members =
                            ids.iter().map(|&id| self.wrap(id, &mut wrappers).map(u64::from));
                        let members = members.collect::<Result<Vec<_>>>()?;
                        Some(wrappers.add(metadata::ARGUMENT_LIST, &members))
                    }
                };
            }
        }
        if self.old.metadata.is_some() || wrappers.next > first {
            out.block(block::METADATA, wrappers.block);
        }
        Ok(nodes)
    }

    fn wrap(&self, id: u32, wrappers: &mut Wrappers) -> Result<u32> {
        if let Some(&node) = wrappers.by_value.get(&id) {
            return Ok(node);
        }
        let ty = self.new.code.value(self.module, id)?.ty;
        let node = wrappers.add(metadata::VALUE, &[ty.into(), self.final_number(id).into()]);
        wrappers.by_value.insert(id, node);
        Ok(node)
    }

    fn instructions(&mut self, out: &mut Emitter, nodes: &[Option<u32>]) -> Result<()> {
        let mut last_location = None;
        for run in self.new.code.instructions.split_inclusive(|it| it.op != Opcode::Debug) {
            let (instruction, debug_records) = run.split_last().expect("no run is empty");
            self.instruction(instruction, out)?;
            self.next += u32::from(instruction.has_result);
            match instruction.location {
                None => {}
                same if same == last_location => out.record(code::LOCATION_AGAIN, &[]),
                Some(index) => {
                    let location = entry(&self.old.locations, index)?.map(u64::from);
                    out.record(code::LOCATION, &location[1..][..location[0] as usize]);
                    last_location = Some(index);
                }
            }
            debug_records.iter().for_each(|record| self.debug_record(record, nodes, out));
        }
        Ok(())
    }

    #[inline]
    fn instruction(&mut self, instruction: &Instruction, out: &mut Emitter) -> Result<()> {
        let (op, mut fields) = (instruction.op, self.new.code.fields_of(instruction));
        let (code, operation) = match operations::to_code(op)? {
            (code::LOAD, _) if fields.len() > PLAIN_ACCESS_FIELDS => (code::ATOMIC_LOAD, 0),
            (code::STORE, _) if fields.len() > PLAIN_ACCESS_FIELDS => (code::ATOMIC_STORE, 0),
            other => other,
        };
        let flags = operations::field_of_flags(op, instruction.flags);
        self.record.clear();
        if matches!(op, Opcode::Call | Opcode::Invoke) {
            let arguments_end = fields[call::ARGUMENTS_END] as usize;
            self.bundles(fields, arguments_end, out)?;
            self.call_head(op, fields, flags);
            fields = &fields[call::TYPE..arguments_end];
        }
        self.write(code, fields, operation as u64, flags, out)
    }

    #[inline(always)]
    fn write(
        &mut self,
        code: u32,
        fields: &'a [u32],
        operation: u64,
        flags: u64,
        out: &mut Emitter,
    ) -> Result<()> {
        let types = &self.module.types;
        transfer(&mut Writing { encoder: self, fields, operation, flags }, code, types)?;
        out.record(code, &self.record);
        self.record.clear();
        Ok(())
    }

    fn bundles(&mut self, fields: &'a [u32], mut at: usize, out: &mut Emitter) -> Result<()> {
        while let Some(&[tag, end, ..]) = fields.get(at..) {
            self.record.push(tag.into());
            self.write(code::BUNDLE, &fields[at + 2..end as usize], 0, 0, out)?;
            at = end as usize;
        }
        Ok(())
    }

    fn call_head(&mut self, op: Opcode, fields: &[u32], flags: u64) {
        use codes::call::{HAS_FLAGS, HAS_TYPE, INVOKE_HAS_TYPE};
        let convention = fields[call::CONVENTION];
        let head: &[u32] = match (op, flags) {
            (Opcode::Invoke, _) => {
                &[convention >> 1 | INVOKE_HAS_TYPE, fields[call::NORMAL], fields[call::UNWIND]]
            }
            (_, 0) => &[convention | HAS_TYPE],
            _ => &[convention | HAS_TYPE | HAS_FLAGS, flags as u32],
        };
        self.record.push(fields[call::ATTRIBUTES].into());
        self.record.extend(head.iter().map(|&field| u64::from(field)));
    }

    fn debug_record(&mut self, record: &Instruction, nodes: &[Option<u32>], out: &mut Emitter) {
        let fields = self.new.code.fields_of(record);
        let mut code = fields[0];
        self.record.clear();
        self.record.extend(fields.iter().map(|&field| u64::from(field)));
        for &at in wrapped_fields(code) {
            let index = fields[at] as usize;
            self.record[at] = match (nodes[index], &self.new.code.wrapped[index]) {
                (None, &Wrapped::Value(id)) => {
                    code = code::DEBUG_SIMPLE_VALUE;
                    (self.next - self.final_number(id)).into()
                }
                (node, _) => node.expect("only a value goes without").into(),
            };
        }
        out.record(code, &self.record[1..]);
    }

    fn names(&mut self, out: &mut Emitter) {
        let (old, code) = (self.old, &self.new.code);
        if old.names.is_empty() {
            return;
        }
        let spellings: HashMap<_, _> = old.names.iter().cloned().collect();
        let values = (self.module.values.len() as u32..).zip(&code.values);
        let values = values.filter_map(|(id, value)| match value.form {
            // An argument keeps its number in any case.
            Form::Local(own) if own.is_kept || id < self.first_result => {
                Some((name::VALUE, self.final_number(id), own))
            }
            _ => None,
        });
        let blocks = (0..).zip(&code.blocks).filter(|(_, own)| own.is_kept);
        let (mut block, mut record) = (self.new_block(block::NAMES), Vec::new());
        for (code, id, Name { number, .. }) in
            values.chain(blocks.map(|(id, &own)| (name::BLOCK, id, own)))
        {
            if let Some(spelling) = spellings.get(&number) {
                record.clear();
                record.push(id.into());
                record.extend_from_slice(&old.characters[spelling.clone()]);
                block.record(code, &record);
            }
        }
        out.block(block::NAMES, block);
    }

    fn attachments(&mut self, out: &mut Emitter) {
        let (own, code) = (&self.old.own_attachments, &self.new.code);
        if own.is_empty() && code.attachments.is_empty() {
            return;
        }
        let mut block = self.new_block(block::ATTACHMENTS);
        if !own.is_empty() {
            block.record(metadata::ATTACHMENT, own);
        }
        let real = code.instructions.iter().filter(|it| it.op != Opcode::Debug);
        for (number, instruction) in (0..).zip(real).filter(|(_, it)| !it.attachments.is_empty()) {
            let pairs = code.attachments_of(instruction).as_flattened();
            self.record.clear();
            self.record.extend([number].iter().chain(pairs).map(|&field| u64::from(field)));
            block.record(metadata::ATTACHMENT, &self.record);
        }
        out.block(block::ATTACHMENTS, block);
    }
}

impl Wrappers<'_> {
    fn add(&mut self, code: u32, fields: &[u64]) -> u32 {
        self.block.record(code, fields);
        self.next += 1;
        self.next - 1
    }
}

impl Writing<'_, '_> {
    #[inline(always)]
    fn take(&mut self) -> Result<u32> {
        self.fields.split_off_first().copied().ok_or(MALFORMED)
    }

    #[inline(always)]
    fn put(&mut self, field: impl Into<u64>) -> Result<()> {
        self.encoder.record.push(field.into());
        Ok(())
    }

    #[inline(always)]
    fn final_number(&mut self) -> Result<u32> {
        self.take().map(|id| self.encoder.final_number(id))
    }
}

impl Transfer for Writing<'_, '_> {
    #[inline(always)]
    fn left(&self) -> usize {
        self.fields.len()
    }

    #[inline(always)]
    fn plain(&mut self) -> Result<u32> {
        let field = self.take()?;
        self.put(field).map(|()| field)
    }

    #[inline(always)]
    fn value(&mut self) -> Result<()> {
        let id = self.final_number()?;
        self.put(self.encoder.next.wrapping_sub(id))
    }

    #[inline(always)]
    fn typed(&mut self) -> Result<()> {
        let id = *entry(self.fields, 0)?;
        self.value()?;
        let Encoder { module, new, next, .. } = *self.encoder;
        if self.encoder.final_number(id) >= next {
            self.put(new.code.value(module, id)?.ty)?;
        }
        Ok(())
    }

    fn signed(&mut self) -> Result<()> {
        let id = self.final_number()?;
        self.put(to_signed(i64::from(self.encoder.next) - i64::from(id)))
    }

    fn absolute(&mut self) -> Result<()> {
        let id = self.final_number()?;
        self.put(id)
    }

    fn node(&mut self) -> Result<()> {
        let node = self.take()?;
        self.put(self.encoder.next.wrapping_sub(node))
    }

    fn operation(&mut self) -> Result<()> {
        self.put(self.operation)
    }

    fn flags(&mut self, is_optional: bool) -> Result<()> {
        if is_optional && self.flags == 0 { Ok(()) } else { self.put(self.flags) }
    }

    fn pair_count(&mut self) -> Result<()> {
        require(self.fields.len().is_multiple_of(2))?;
        self.put(self.fields.len() as u64 / 2)
    }
}
