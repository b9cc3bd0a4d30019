//! From a function's block to its [`Body`].

use hashbrown::HashMap;

use super::body::{Body, Instruction, Location, Wrapped, call, debug_field_count, wrapped_fields};
use super::codes::{self, block, function as code, metadata, name};
use super::metadata::Nodes;
use super::module::{Bitcode, Role, Signature};
use super::record_layout::{Transfer, transfer};
use super::stream::{Block, Entry, Extent, from_signed};
use super::types::Kind;
use super::values::{Form, Name, Value, read_constants};
use super::{MALFORMED, Result, Unsupported, entry, narrow, operations, require};
use crate::{Flags, Opcode};

/// In a bundle, this field says that a node follows.
const NODE_MARKER: u64 = 1 << 31;
/// Before the one that gives an address space.
const ALLOCA_FIELDS: usize = 4;
/// The first predicate of `icmp`.
pub const INTEGER_PREDICATES: u32 = 32;

struct Decoder<'a> {
    module: &'a Bitcode<'a>,
    body: Body<'a>,
    /// The types that were given with values that are still to come.
    later_types: HashMap<u32, u32>,
    /// The next [`Name::number`].
    number: u32,
    is_block_open: bool,
    /// Those for the next call: each with its tag, its count of values, and those.
    bundles: Vec<u32>,
    /// The debug records of the last instruction, which is to follow them.
    trailing: usize,
    location_numbers: HashMap<Location, u32>,
    last_location: Option<u32>,
}

/// A record on its way into the fields of an instruction.
struct Reading<'d, 'a> {
    decoder: &'d mut Decoder<'a>,
    record: &'d [u64],
    /// The number that the instruction's result would have.
    next: u32,
    operation: u64,
    flags: u64,
}

impl<'a> Bitcode<'a> {
    pub(super) fn signature(&self, function: usize) -> Signature {
        match self.globals[self.defined[function] as usize].role {
            Role::Definition(signature) => signature,
            _ => unreachable!("it is defined"),
        }
    }

    pub(super) fn decode(&'a self, function: usize) -> Result<Body<'a>> {
        let extent = &self.places.bodies[function];
        let mut decoder = Decoder {
            module: self,
            body: Body::default(),
            later_types: HashMap::new(),
            number: 0,
            is_block_open: false,
            bundles: Vec::new(),
            trailing: 0,
            location_numbers: HashMap::new(),
            last_location: None,
        };
        let code = &mut decoder.body.code;
        // An instruction takes about six bytes.
        let expected = (extent.bytes.len() / 6).min(1 << 16);
        code.instructions.reserve(expected);
        code.fields.reserve(4 * expected);
        code.values.reserve(expected);
        for &ty in self.types.signature(self.signature(function).ty)?.1 {
            decoder.define(ty);
        }
        decoder.body.first_result = decoder.body.code.values.len();
        decoder.run(self.info.open(self.file, extent))?;
        Ok(decoder.body)
    }
}

impl<'a> Decoder<'a> {
    fn run(&mut self, mut block: Block) -> Result<()> {
        let (mut record, mut block_count) = (Vec::with_capacity(32), 0);
        loop {
            let next = block.next(&mut record)?;
            match next {
                Entry::Record(code::LOCATION) => self.locate(Some(&record))?,
                Entry::Record(code::LOCATION_AGAIN) => self.locate(None)?,
                Entry::Record(code @ code::DEBUG_VALUE..=code::DEBUG_DECLARE_VALUE) => {
                    self.debug_record(code, &record)?;
                }
                Entry::Record(code::BLOCK_COUNT) => block_count = *entry(&record, 0)?,
                Entry::Record(code::BUNDLE) => self.bundle(&record)?,
                Entry::Record(code) => {
                    self.settle_debug_records();
                    self.instruction(code, &record)?;
                }
                Entry::Block(extent) => {
                    self.settle_debug_records();
                    self.inner_block(extent, &mut record)?;
                }
                Entry::End => {
                    self.settle_debug_records();
                    let is_whole = self.body.code.blocks.len() as u64 == block_count;
                    return require(is_whole && block_count > 0 && !self.is_block_open);
                }
            }
        }
    }

    fn inner_block(&mut self, extent: Extent, fields: &mut Vec<u64>) -> Result<()> {
        let (module, body) = (self.module, &mut self.body);
        let mut block = module.info.open(module.file, &extent);
        let is_early = body.code.instructions.is_empty();
        match extent.id {
            block::CONSTANTS if is_early && body.constants.is_none() => {
                read_constants(&mut block, &module.types, &module.values, &mut body.code.values)?;
                body.first_result = body.code.values.len();
                body.constants = Some((extent, block.entry_start));
            }
            block::METADATA if is_early && body.metadata.is_none() => {
                let (first, first_local) = (body.first_wrapper(module), module.values.len());
                body.metadata = Some((extent, Nodes::read(block, first, first_local as u64)?));
            }
            block::NAMES => {
                while let Some(code) = block.record(fields)? {
                    self.name(code, fields)?;
                }
            }
            block::ATTACHMENTS => self.attachments(block, fields)?,
            // They count uses, which passes change, and have no meaning of their own.
            block::USE_LISTS => {}
            _ => return Err(Unsupported("an unusual block in a function")),
        }
        Ok(())
    }

    fn name(&mut self, code: u32, fields: &[u64]) -> Result<()> {
        let Body { code: named, names, characters, first_result, .. } = &mut self.body;
        let (&id, spelling) = fields.split_first().ok_or(MALFORMED)?;
        let local = (id as usize).wrapping_sub(self.module.values.len());
        let (name, may_move) = match (code, named.values.get_mut(local)) {
            (name::VALUE, Some(Value { form: Form::Local(name), .. })) => {
                (name, local >= *first_result)
            }
            (name::BLOCK, _) => (named.blocks.get_mut(id as usize).ok_or(MALFORMED)?, true),
            _ => return Err(MALFORMED),
        };
        name.is_kept = may_move;
        names.push((name.number, characters.len()..characters.len() + spelling.len()));
        characters.extend_from_slice(spelling);
        Ok(())
    }

    /// LLVM lists them in the order of their instructions.
    fn attachments(&mut self, mut block: Block, fields: &mut Vec<u64>) -> Result<()> {
        let Body { code, own_attachments, .. } = &mut self.body;
        let real = code.instructions.iter_mut().filter(|it| it.op != Opcode::Debug);
        let mut numbered = (0..).zip(real);
        while let Some(kind) = block.record(fields)? {
            require(kind == metadata::ATTACHMENT)?;
            if fields.len().is_multiple_of(2) {
                own_attachments.extend_from_slice(fields);
                continue;
            }
            let (_, instruction) = numbered.find(|it| it.0 == fields[0]).ok_or(MALFORMED)?;
            let start = code.attachments.len() as u32;
            for &[kind, node] in fields[1..].as_chunks().0 {
                code.attachments.push([narrow(kind)?, narrow(node)?]);
            }
            instruction.attachments = start..code.attachments.len() as u32;
        }
        Ok(())
    }

    #[inline]
    fn locate(&mut self, record: Option<&[u64]>) -> Result<()> {
        if let Some(record) = record {
            let mut location = Location::default();
            require(record.len() < location.len())?;
            location[0] = record.len() as u32;
            for (place, &field) in location[1..].iter_mut().zip(record) {
                *place = narrow(field)?;
            }
            let locations = &mut self.body.locations;
            self.last_location =
                Some(*self.location_numbers.entry(location).or_insert_with(|| {
                    locations.push(location);
                    locations.len() as u32 - 1
                }));
        }
        let last = self.body.code.instructions.last_mut().filter(|_| self.trailing == 0);
        last.map(|last| last.location = self.last_location).ok_or(MALFORMED)
    }

    fn debug_record(&mut self, code: u32, record: &[u64]) -> Result<()> {
        let start = self.body.code.fields.len();
        let is_simple = code == code::DEBUG_SIMPLE_VALUE;
        require(
            record.len() == debug_field_count(code) && !self.body.code.instructions.is_empty(),
        )?;
        self.body.code.fields.push(if is_simple { code::DEBUG_VALUE } else { code });
        for (at, &field) in (1..).zip(record) {
            let mut field = narrow(field)?;
            if wrapped_fields(code).contains(&at) {
                let wrapped = match is_simple {
                    true => Wrapped::Value(self.next_value().wrapping_sub(field)),
                    false => self.unwrap(field)?,
                };
                field = self.body.code.wrapped.len() as u32;
                self.body.code.wrapped.push(wrapped);
            }
            self.body.code.fields.push(field);
        }
        let fields = start..self.body.code.fields.len();
        let record = Instruction::new(Opcode::Debug, Flags::empty(), fields, false);
        self.body.code.instructions.push(record);
        self.trailing += 1;
        Ok(())
    }

    fn unwrap(&self, node: u32) -> Result<Wrapped> {
        let mut fields = Vec::new();
        let value = |node, fields: &mut Vec<u64>| match self.body.node(self.module, node, fields)? {
            Some(metadata::VALUE) => narrow(*entry(fields, 1)?),
            _ => Err(MALFORMED),
        };
        Ok(match self.body.node(self.module, node, &mut fields)? {
            Some(metadata::VALUE) => Wrapped::Value(narrow(*entry(&fields, 1)?)?),
            Some(metadata::ARGUMENT_LIST) if fields.len() <= u8::MAX.into() => {
                let values = fields.iter().map(|&node| value(narrow(node)?, &mut Vec::new()));
                Wrapped::List(values.collect::<Result<_>>()?)
            }
            Some(metadata::ARGUMENT_LIST) => return Err(Unsupported("a very long debug record")),
            _ => Wrapped::Node(node),
        })
    }

    #[inline]
    fn settle_debug_records(&mut self) {
        if self.trailing > 0 {
            let instructions = &mut self.body.code.instructions;
            let owner = instructions.len() - self.trailing - 1;
            instructions[owner..].rotate_left(1);
            self.trailing = 0;
        }
    }

    fn bundle(&mut self, record: &[u64]) -> Result<()> {
        let (&tag, values) = record.split_first().ok_or(MALFORMED)?;
        if values.contains(&NODE_MARKER) {
            return Err(Unsupported("metadata in a bundle"));
        }
        let start = self.body.code.fields.len();
        let types = &self.module.types;
        transfer(&mut self.reading(values), code::BUNDLE, types)?;
        let values = self.body.code.fields.drain(start..);
        self.bundles.extend([narrow(tag)?, values.len() as u32].into_iter().chain(values));
        Ok(())
    }

    #[inline(always)]
    fn reading<'d>(&'d mut self, record: &'d [u64]) -> Reading<'d, 'a> {
        Reading { next: self.next_value(), decoder: self, record, operation: 0, flags: 0 }
    }

    #[inline]
    fn instruction(&mut self, code: u32, record: &[u64]) -> Result<()> {
        if !self.is_block_open {
            // The printer leaves out the label of an entry block that has only a number.
            let is_kept = self.body.code.blocks.is_empty();
            self.body.code.blocks.push(Name { number: self.number, is_kept });
            self.number += 1;
        }
        if code == code::ALLOCA && record.len() > ALLOCA_FIELDS {
            return Err(Unsupported("another address space"));
        }
        let (start, types) = (self.body.code.fields.len(), &self.module.types);
        let is_call = matches!(code, code::CALL | code::INVOKE);
        let mut reading = self.reading(record);
        if is_call {
            reading.call_head(code == code::INVOKE)?;
        }
        transfer(&mut reading, code, types)?;
        let Reading { operation, flags, .. } = reading;
        if is_call {
            self.finish_call(start)?;
        }
        require(self.bundles.is_empty())?;

        let fields = &self.body.code.fields[start..];
        let op = match code {
            code::BINARY => {
                let kind = types.get(types.scalar(self.type_of(fields[0])?)?)?.kind;
                operations::binary(operation, !matches!(kind, Kind::Int { .. }))?
            }
            code::CAST => operations::cast(operation)?,
            code::COMPARE if fields[2] < INTEGER_PREDICATES => Opcode::FCmp,
            code::COMPARE => Opcode::ICmp,
            _ => require(operation == 0).and(operations::of_code(code))?,
        };
        let (result, flags) =
            (self.result_type(op, fields)?, operations::flags_of_field(op, flags)?);
        let instruction =
            Instruction::new(op, flags, start..start + fields.len(), result.is_some());
        self.body.code.instructions.push(instruction);
        result.into_iter().for_each(|ty| self.define(ty));
        self.is_block_open = !op.is_terminator();
        Ok(())
    }

    fn finish_call(&mut self, start: usize) -> Result<()> {
        let fields = &mut self.body.code.fields;
        fields[start + call::ARGUMENTS_END] = (fields.len() - start) as u32;
        let mut bundles = &self.bundles[..];
        while let &[tag, count, ref rest @ ..] = bundles {
            let values;
            (values, bundles) = rest.split_at(count as usize);
            fields.extend([tag, (fields.len() - start) as u32 + 2 + count]);
            fields.extend_from_slice(values);
        }
        self.bundles.clear();
        // A sketch does not spell the callee's type.
        let callee = fields[start + call::CALLEE];
        if self.type_of(callee)? != self.module.types.pointer(0)? {
            return Err(Unsupported("another address space"));
        }
        Ok(())
    }

    /// The layout has checked how many fields there are.
    #[inline]
    fn result_type(&self, op: Opcode, fields: &[u32]) -> Result<Option<u32>> {
        use Opcode::*;
        let types = &self.module.types;
        let type_of = |field: usize| self.type_of(fields[field]);
        let ty =
            match op {
                Ret | Br | Switch | Resume | Unreachable | Store | Fence => return Ok(None),
                Call | Invoke => match types.signature(fields[call::TYPE])?.0 {
                    result if types.get(result)?.kind == Kind::Void => return Ok(None),
                    result => result,
                },
                Phi | LandingPad => fields[0],
                Load => fields[1],
                _ if op.is_cast() => fields[1],
                VaArg => fields[2],
                Alloca => types.pointer(0)?,
                ICmp | FCmp => types.shaped_like(type_of(0)?, types.boolean()?)?,
                GetElementPtr => fields[2..].iter().try_fold(type_of(1)?, |so_far, &index| {
                    match types.scalar(so_far)? == so_far {
                        true => types.shaped_like(self.type_of(index)?, so_far),
                        false => Ok(so_far),
                    }
                })?,
                ExtractValue => fields[1..]
                    .iter()
                    .try_fold(type_of(0)?, |ty, &index| types.member(ty, index))?,
                ExtractElement => types.scalar(type_of(0)?)?,
                ShuffleVector => types.shaped_like(type_of(2)?, types.scalar(type_of(0)?)?)?,
                CmpXchg => types.pair(type_of(1)?, types.boolean()?)?,
                AtomicRmw => type_of(1)?,
                _ => type_of(0)?,
            };
        Ok(Some(ty))
    }

    #[inline(always)]
    fn type_of(&self, id: u32) -> Result<u32> {
        let known = self.body.code.value(self.module, id).map(|value| value.ty);
        known.or_else(|_| self.later_types.get(&id).copied().ok_or(MALFORMED))
    }

    #[inline(always)]
    fn next_value(&self) -> u32 {
        (self.module.values.len() + self.body.code.values.len()) as u32
    }

    #[inline(always)]
    fn define(&mut self, ty: u32) {
        let form = Form::Local(Name { number: self.number, is_kept: false });
        self.body.code.values.push(Value { ty, form });
        self.number += 1;
    }
}

impl Reading<'_, '_> {
    #[inline(always)]
    fn take(&mut self) -> Result<u64> {
        self.record.split_off_first().copied().ok_or(MALFORMED)
    }

    #[inline(always)]
    fn put(&mut self, field: u32) {
        self.decoder.body.code.fields.push(field);
    }

    /// LLVM takes distances modulo 2³².
    #[inline(always)]
    fn relative(&mut self) -> Result<u32> {
        let id = self.next.wrapping_sub(self.take()? as u32);
        self.put(id);
        Ok(id)
    }

    /// The fields before the function's type.
    fn call_head(&mut self, is_invoke: bool) -> Result<()> {
        use codes::call::{HAS_FLAGS, HAS_TYPE, INVOKE_HAS_TYPE};
        let mut head = [0; call::TYPE];
        head[call::ATTRIBUTES] = narrow(self.take()?)?;
        let word = narrow(self.take()?)?;
        if is_invoke {
            require(word & !(INVOKE_HAS_TYPE - 1) == INVOKE_HAS_TYPE)?;
            head[call::CONVENTION] = (word & !INVOKE_HAS_TYPE) << 1;
            head[call::NORMAL] = narrow(self.take()?)?;
            head[call::UNWIND] = narrow(self.take()?)?;
        } else {
            require(word & HAS_TYPE != 0)?;
            head[call::CONVENTION] = word & !(HAS_TYPE | HAS_FLAGS);
            if word & HAS_FLAGS != 0 {
                self.flags = self.take()?;
            }
        }
        self.decoder.body.code.fields.extend_from_slice(&head);
        Ok(())
    }
}

impl Transfer for Reading<'_, '_> {
    #[inline(always)]
    fn left(&self) -> usize {
        self.record.len()
    }

    #[inline(always)]
    fn plain(&mut self) -> Result<u32> {
        narrow(self.take()?).inspect(|&field| self.put(field))
    }

    #[inline(always)]
    fn value(&mut self) -> Result<()> {
        self.relative().map(drop)
    }

    #[inline(always)]
    fn typed(&mut self) -> Result<()> {
        let id = self.relative()?;
        if id >= self.next {
            let ty = narrow(self.take()?)?;
            self.decoder.later_types.insert(id, ty);
        }
        Ok(())
    }

    fn signed(&mut self) -> Result<()> {
        let distance = from_signed(self.take()?);
        self.put(self.next.wrapping_sub(distance as u32));
        Ok(())
    }

    fn absolute(&mut self) -> Result<()> {
        self.plain().map(drop)
    }

    fn node(&mut self) -> Result<()> {
        if self.relative()? >= self.decoder.body.first_wrapper(self.decoder.module) {
            return Err(Unsupported("a value that is passed as metadata"));
        }
        Ok(())
    }

    fn operation(&mut self) -> Result<()> {
        self.take().map(|operation| self.operation = operation)
    }

    fn flags(&mut self, is_optional: bool) -> Result<()> {
        if !(is_optional && self.record.is_empty()) {
            self.flags = self.take()?;
        }
        Ok(())
    }

    fn pair_count(&mut self) -> Result<()> {
        self.take().map(drop)
    }
}
