//! The tables of a module, and where its functions are.

use std::iter;

use hashbrown::HashMap;

use super::attributes::Attributes;
use super::codes::{block, module as code};
use super::metadata::Nodes;
use super::stream::{Block, BlockInfo, Entry, Extent, characters};
use super::types::Types;
use super::values::{self, Form, Value};
use super::{MALFORMED, Result, Unsupported, entry, narrow, require, wrapper};
use crate::lex;

const MAGIC: &[u8] = b"BC\xc0\xde";
/// Before 19, debug information is calls. After 22, a field may have a meaning that we do not know.
const VERSIONS: std::ops::RangeInclusive<u32> = 19..=22;
const EXTERN_WEAK: u64 = 7;

/// A module of bitcode, whose functions have not been decoded.
pub struct Bitcode<'a> {
    pub(super) wrapper: &'a [u8],
    pub(super) file: &'a [u8],
    pub(super) info: BlockInfo,
    pub(super) triple: Vec<u8>,
    pub(super) source_path: Vec<u8>,
    pub(super) types: Types,
    pub(super) attributes: Attributes,
    /// The globals, and then the constants.
    pub(super) values: Vec<Value>,
    pub(super) globals: Vec<Global<'a>>,
    /// Each function that has a body, by its number among the globals.
    pub(super) defined: Vec<u32>,
    pub(super) metadata: Option<Nodes<'a>>,
    pub(super) kind_names: HashMap<u32, Vec<u8>>,
    pub(super) kinds: HashMap<Vec<u8>, u32>,
    pub(super) places: Places,
}

pub(super) struct Global<'a> {
    pub name: &'a [u8],
    pub may_be_null: bool,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    Variable,
    /// An alias or ifunc.
    Indirect,
    Declaration(Signature),
    Definition(Signature),
}

#[derive(Clone, Copy)]
pub(super) struct Signature {
    pub ty: u32,
    pub attributes: u32,
    pub personality: Option<u32>,
}

/// What moves, or holds an offset that does, when a function's length changes.
pub(super) struct Places {
    pub module: Extent,
    pub bodies: Vec<Extent>,
    /// The block that gives each body's offset, and the bit at which its own entry starts.
    pub offsets: Option<(Extent, usize)>,
    /// The bit after the field that gives that block's offset.
    pub pointer_end: Option<usize>,
    /// ThinLTO's name for the module's contents.
    pub hash: Option<Vec<u64>>,
}

pub fn is_bitcode(file: &[u8]) -> bool {
    file.starts_with(MAGIC) || file.starts_with(wrapper::MAGIC)
}

/// The major version of the LLVM that wrote the bitcode, if it says.
pub fn llvm_version(file: &[u8]) -> Option<u32> {
    let (file, mut fields) = (wrapper::remove(file).ok()?.1, Vec::new());
    let first = top_level(file).next()?.ok().filter(|first| first.id == block::IDENTIFICATION)?;
    Block::open(file, &first, &[]).record(&mut fields).ok()??;
    lex::decimal(characters(&fields).strip_prefix(b"LLVM")?, 0)?.0.try_into().ok()
}

/// In bitcode of any version, as far as it is undamaged.
pub fn module_count(file: &[u8]) -> usize {
    let blocks = wrapper::remove(file).into_iter().flat_map(|(_, file)| top_level(file));
    blocks.flatten().filter(|extent| extent.id == block::MODULE).count()
}

/// Ends after the first error.
fn top_level(file: &[u8]) -> impl Iterator<Item = Result<Extent>> {
    let mut top =
        Block::open(file, &Extent { id: 0, width: 2, bytes: MAGIC.len()..file.len() }, &[]);
    let mut is_sound = file.starts_with(MAGIC);
    iter::from_fn(move || {
        // What is too short for a block is padding.
        (is_sound && top.position() / 8 + 8 < file.len()).then(|| match top.next(&mut Vec::new()) {
            Ok(Entry::Block(extent)) => Ok(extent),
            _ => {
                is_sound = false;
                Err(MALFORMED)
            }
        })
    })
}

impl<'a> Bitcode<'a> {
    pub fn read(file: &'a [u8]) -> Result<Self> {
        if !llvm_version(file).is_some_and(|version| VERSIONS.contains(&version)) {
            return Err(Unsupported("another version of LLVM"));
        }
        let (wrapper, file) = wrapper::remove(file)?;
        let (mut module, mut strings) = (None, None);
        for extent in top_level(file) {
            let extent = extent?;
            let is_another = match extent.id {
                block::MODULE => module.replace(extent).is_some(),
                block::STRINGS => strings.replace(extent).is_some(),
                _ => false,
            };
            if is_another {
                return Err(Unsupported("several modules"));
            }
        }
        let mut strings = Block::open(file, &strings.ok_or(MALFORMED)?, &[]);
        strings.record(&mut Vec::new())?;
        let (module, bodies) = (module.ok_or(MALFORMED)?, Vec::new());
        let mut bitcode = Self {
            wrapper,
            file,
            info: BlockInfo::default(),
            triple: Vec::new(),
            source_path: Vec::new(),
            types: Types::default(),
            attributes: Attributes::default(),
            values: Vec::new(),
            globals: Vec::new(),
            defined: Vec::new(),
            metadata: None,
            kind_names: HashMap::new(),
            kinds: HashMap::new(),
            places: Places { module, bodies, offsets: None, pointer_end: None, hash: None },
        };
        bitcode.read_module(strings.blob)?;
        require(bitcode.defined.len() == bitcode.places.bodies.len())?;
        bitcode.find_absolute_symbols();
        Ok(bitcode)
    }

    /// The most text that a sketch may take. Real ones are under three times the bitcode.
    pub(super) fn text_budget(&self) -> usize {
        32 * self.file.len()
    }

    fn read_module(&mut self, strings: &'a [u8]) -> Result<()> {
        let (mut module, mut fields) =
            (Block::open(self.file, &self.places.module, &[]), Vec::new());
        loop {
            let next = module.next(&mut fields)?;
            // The splice writes afresh what follows the offsets.
            let is_last = matches!(next, Entry::End | Entry::Record(code::HASH));
            require(is_last || self.places.offsets.is_none())?;
            match next {
                Entry::End => return Ok(()),
                Entry::Block(extent) => self.read_block(extent, module.entry_start)?,
                Entry::Record(code::VERSION) => require(fields == [2])?,
                Entry::Record(code::TRIPLE) => self.triple = characters(&fields),
                Entry::Record(code::SOURCE_PATH) => self.source_path = characters(&fields),
                Entry::Record(code::DATA_LAYOUT) => {
                    let layout = characters(&fields);
                    let mut parts = layout.split(|&byte| byte == b'-');
                    if parts.any(|part| part.starts_with(b"A") && part != b"A0") {
                        return Err(Unsupported("another address space"));
                    }
                }
                Entry::Record(code::NAMES_OFFSET) => {
                    self.places.pointer_end = Some(module.position());
                }
                Entry::Record(code::HASH) => self.places.hash = Some(fields.clone()),
                Entry::Record(code) => self.read_global(code, &fields, strings)?,
            }
        }
    }

    fn read_block(&mut self, extent: Extent, start: usize) -> Result<()> {
        let mut block = self.info.open(self.file, &extent);
        // Each body's numbers follow those of the tables, which must be complete by then.
        let is_table = matches!(extent.id, block::CONSTANTS | block::METADATA | block::INFO);
        require(!is_table || self.places.bodies.is_empty())?;
        match extent.id {
            block::INFO => self.info = BlockInfo::read(self.file, &extent)?,
            block::TYPES => self.types = Types::read(block, self.text_budget())?,
            block::ATTRIBUTE_GROUPS => self.attributes.read_groups(block)?,
            block::ATTRIBUTE_LISTS => self.attributes.read_lists(block)?,
            block::CONSTANTS => {
                values::read_constants(&mut block, &self.types, &[], &mut self.values)?;
            }
            block::METADATA => {
                require(self.metadata.is_none() && self.info.of(extent.id).is_empty())?;
                let block = Block::open(self.file, &extent, &[]);
                self.metadata = Some(Nodes::read(block, 0, u64::MAX)?);
            }
            block::METADATA_KINDS => {
                let mut fields = Vec::new();
                while block.record(&mut fields)?.is_some() {
                    let (&kind, name) = fields.split_first().ok_or(MALFORMED)?;
                    self.kind_names.insert(narrow(kind)?, characters(name));
                    self.kinds.insert(characters(name), narrow(kind)?);
                }
            }
            block::FUNCTION => self.places.bodies.push(extent),
            block::NAMES => self.places.offsets = Some((extent, start)),
            _ => {}
        }
        Ok(())
    }

    /// Passes over a record of any other kind.
    fn read_global(&mut self, code: u32, fields: &[u64], strings: &'a [u8]) -> Result<()> {
        let field = |at: usize| entry(fields, at).copied();
        let (role, space) = match code {
            code::VARIABLE => (Role::Variable, field(3)? >> 2),
            code::ALIAS | code::IFUNC => (Role::Indirect, field(3)?),
            code::FUNCTION => {
                let signature = Signature {
                    ty: narrow(field(2)?)?,
                    attributes: narrow(field(6)?)?,
                    personality: narrow(field(16)?)?.checked_sub(1),
                };
                let role = if field(4)? == 0 { Role::Definition } else { Role::Declaration };
                (role(signature), field(18)?)
            }
            _ => return Ok(()),
        };
        require(self.values.len() == self.globals.len() && self.places.bodies.is_empty())?;
        let (start, length) = (narrow(field(0)?)? as usize, narrow(field(1)?)? as usize);
        let name = strings.get(start..start + length).ok_or(MALFORMED)?;
        if matches!(role, Role::Definition(_)) {
            self.defined.push(self.globals.len() as u32);
        }
        self.globals.push(Global { name, may_be_null: field(5)? == EXTERN_WEAK, role });
        self.values.push(Value { ty: self.types.pointer(space)?, form: Form::Global });
        Ok(())
    }

    /// The range of an absolute symbol may include zero.
    fn find_absolute_symbols(&mut self) {
        let absolute = self.kinds.get(&b"absolute_symbol"[..]).map(|&kind| u64::from(kind));
        for &(global, kind) in self.metadata.iter().flat_map(|nodes| &nodes.attached_to_globals) {
            if let Some(global) = self.globals.get_mut(global as usize) {
                global.may_be_null |= Some(kind) == absolute;
            }
        }
    }
}
