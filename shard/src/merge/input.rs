//! Reads the objects into one list of sections and one of symbols, checking every index.

use std::ops::Range;

use hashbrown::HashMap;
use object::elf::{self, FileHeader64, Rela64, SectionFlags, SectionHeader64, SectionType};
use object::read::elf::{FileHeader as _, SectionHeader as _, Sym as _};
use object::write::elf::{FileHeader, Rel};
use object::{Bytes, LittleEndian as LE};

use super::names::Naming;
use super::{Result, malformed, unsupported};
use crate::Linking;

pub type SectionId = usize;
pub type SymbolId = usize;
pub type GroupId = usize;

const SHT_LLVM_LINKER_OPTIONS: SectionType = SectionType(0x6fff_4c01);
pub const SHT_LLVM_ADDRSIG: SectionType = SectionType(0x6fff_4c03);
/// Padding is held in memory.
const MAX_ALIGNMENT: u64 = 1 << 24;

#[derive(Default)]
pub struct Inputs<'a> {
    pub header: FileHeader,
    pub objects: Vec<Object>,
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    pub groups: Vec<Group>,
}

pub struct Object {
    pub sections: Range<SectionId>,
    pub symbols: Range<SymbolId>,
    /// The symbols whose addresses matter, if the object says.
    pub significant: Option<Vec<SymbolId>>,
}

pub struct Section<'a> {
    pub name: &'a [u8],
    pub naming: Naming<'a>,
    pub role: Role,
    pub kind: SectionType,
    pub flags: SectionFlags,
    pub size: u64,
    pub alignment: u64,
    pub entry_size: u64,
    pub data: &'a [u8],
    pub relocations: &'a [Rela64<LE>],
    pub object: usize,
    pub group: Option<GroupId>,
    /// The section that this one describes, by `SHF_LINK_ORDER`.
    pub follows: Option<SectionId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Symbols, relocations and the like, which are written anew.
    Table,
    Plain,
    /// Strings or constants, of which equal ones may share an address.
    Mergeable,
    EhFrame,
    /// Says something about the whole object, and so must be the same in all.
    Property,
}

pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub bind: elf::SymbolBind,
    pub kind: elf::SymbolType,
    pub other: elf::SymbolOther,
    pub home: Home,
    pub value: u64,
    pub size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Undefined,
    Absolute,
    Common,
    Section(SectionId),
    /// The symbol only names a group.
    Group,
}

pub struct Group {
    pub signature: SymbolId,
    pub flags: elf::GroupFlags,
    pub members: Vec<SectionId>,
}

impl<'a> Inputs<'a> {
    pub fn read(objects: &[&'a [u8]], linking: &Linking) -> Result<Self> {
        if objects.is_empty() {
            return Err(malformed("there is none"));
        }
        let mut inputs = Self::default();
        for data in objects {
            inputs.add(data, linking)?;
        }
        Ok(inputs)
    }

    /// A relocation of `section`, and its symbol.
    pub fn relocation(&self, section: &Section, raw: &Rela64<LE>) -> Result<(Rel, SymbolId)> {
        let relocation = Rel::from_rela(LE, raw, false);
        let symbol = nth(&self.objects[section.object].symbols, relocation.r_sym.into())?;
        Ok((relocation, symbol))
    }

    fn add(&mut self, data: &'a [u8], linking: &Linking) -> Result<()> {
        let header = FileHeader64::<LE>::parse(data)?;
        self.add_header(FileHeader::from_raw(header.endian()?, header))?;
        let sections = header.sections(LE, data)?;
        let symbols = sections.symbols(LE, data, elf::SHT_SYMTAB)?;
        let mut object = Object {
            sections: self.sections.len()..self.sections.len() + sections.len(),
            symbols: self.symbols.len()..self.symbols.len() + symbols.len(),
            significant: None,
        };

        for header in sections.iter() {
            let section =
                self.section(sections.section_name(LE, header)?, header, data, &object)?;
            self.sections.push(section);
        }
        for (index, raw) in symbols.enumerate() {
            let name = symbols.symbol_name(LE, raw)?;
            let section = symbols.symbol_section(LE, raw, index)?;
            let section = section.map(|index| nth(&object.sections, index.0 as u64)).transpose()?;
            let symbol = self.symbol(name, raw, section)?;
            self.symbols.push(symbol);
        }
        for header in sections.iter() {
            self.add_table(header, data, &mut object)?;
        }

        let defined = self.symbols[object.symbols.clone()].iter().filter(|s| s.section().is_some());
        let defined: HashMap<_, _> = defined.map(|symbol| (symbol.name, symbol.kind)).collect();
        for section in &mut self.sections[object.sections.clone()] {
            if section.role != Role::Table {
                section.naming = Naming::of(section.name, &defined, linking);
            }
            let is_whole = section.group.is_some()
                || section.naming == Naming::Source
                || !section.relocations.is_empty();
            if section.role == Role::Mergeable && is_whole {
                section.role = Role::Plain;
            }
        }
        self.objects.push(object);
        Ok(())
    }

    fn add_header(&mut self, header: FileHeader) -> Result<()> {
        let is_known = [elf::EM_X86_64, elf::EM_AARCH64].contains(&header.e_machine);
        if header.e_type != elf::ET_REL || !is_known {
            return Err(unsupported("objects for", format!("{:?}", header.e_machine).as_bytes()));
        }
        if self.objects.is_empty() {
            self.header = header;
        } else if (header.e_machine, header.e_flags) != (self.header.e_machine, self.header.e_flags)
        {
            return Err(malformed("its target is not that of the others"));
        } else if header.os_abi != elf::ELFOSABI_NONE {
            // An ifunc or a retained section makes an object GNU's.
            self.header.os_abi = header.os_abi;
        }
        Ok(())
    }

    fn section(
        &self,
        name: &'a [u8],
        header: &SectionHeader64<LE>,
        data: &'a [u8],
        object: &Object,
    ) -> Result<Section<'a>> {
        let (kind, flags) = (header.sh_type(LE), header.sh_flags(LE));
        let (alignment, entry_size) = (header.sh_addralign(LE).max(1), header.sh_entsize(LE));
        let is_x86 = self.header.e_machine == elf::EM_X86_64;
        let role = match kind {
            _ if flags.contains(elf::SHF_COMPRESSED) => None,
            _ if !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT => None,
            elf::SHT_NULL | elf::SHT_SYMTAB | elf::SHT_SYMTAB_SHNDX | elf::SHT_STRTAB => {
                Some(Role::Table)
            }
            elf::SHT_RELA | elf::SHT_GROUP | SHT_LLVM_ADDRSIG => Some(Role::Table),
            elf::SHT_X86_64_UNWIND if is_x86 => Some(Role::EhFrame),
            elf::SHT_PROGBITS if name == b".eh_frame" => Some(Role::EhFrame),
            elf::SHT_AARCH64_ATTRIBUTES if !is_x86 => Some(Role::Property),
            elf::SHT_NOTE if name == b".note.gnu.property" => Some(Role::Property),
            elf::SHT_PROGBITS | elf::SHT_LLVM_DEPENDENT_LIBRARIES
                if flags.contains(elf::SHF_MERGE) && entry_size > 0 =>
            {
                Some(Role::Mergeable)
            }
            elf::SHT_PROGBITS | elf::SHT_NOBITS | elf::SHT_NOTE | SHT_LLVM_LINKER_OPTIONS => {
                Some(Role::Plain)
            }
            elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY => Some(Role::Plain),
            _ => None,
        };
        let role = role.ok_or_else(|| unsupported("the section", name))?;
        let link = header.sh_link(LE);
        let follows = flags.contains(elf::SHF_LINK_ORDER) && link != 0;
        Ok(Section {
            name,
            naming: Naming::Other,
            role,
            kind,
            flags,
            size: header.sh_size(LE),
            alignment,
            entry_size,
            data: if role == Role::Table { &[] } else { header.data(LE, data)? },
            relocations: &[],
            object: self.objects.len(),
            group: None,
            follows: follows.then(|| nth(&object.sections, link.into())).transpose()?,
        })
    }

    fn symbol(
        &self,
        name: &'a [u8],
        raw: &elf::Sym64<LE>,
        section: Option<SectionId>,
    ) -> Result<Symbol<'a>> {
        let home = match (section, raw.st_shndx(LE)) {
            (Some(id), _) if self.sections[id].role != Role::Table => Some(Home::Section(id)),
            (Some(id), _) => (self.sections[id].kind == elf::SHT_GROUP).then_some(Home::Group),
            (None, elf::SHN_UNDEF) => Some(Home::Undefined),
            (None, elf::SHN_ABS) => Some(Home::Absolute),
            (None, elf::SHN_COMMON) => Some(Home::Common),
            (None, _) => None,
        };
        let bind = raw.st_bind();
        let home =
            home.filter(|_| [elf::STB_LOCAL, elf::STB_GLOBAL, elf::STB_WEAK].contains(&bind));
        Ok(Symbol {
            name,
            bind,
            kind: raw.st_type(),
            other: raw.st_other,
            home: home.ok_or_else(|| unsupported("the symbol", name))?,
            value: raw.st_value(LE),
            size: raw.st_size(LE),
        })
    }

    /// Hands what a table of relocations, group members or significant addresses says to its owner.
    fn add_table(
        &mut self,
        header: &SectionHeader64<LE>,
        data: &'a [u8],
        object: &mut Object,
    ) -> Result<()> {
        let info = u64::from(header.sh_info(LE));
        if let Some((relocations, _)) = header.rela(LE, data)? {
            let section = &mut self.sections[nth(&object.sections, info)?];
            if matches!(section.role, Role::Table | Role::Property)
                || section.kind == elf::SHT_NOBITS
                || !section.relocations.is_empty()
            {
                return Err(unsupported("the relocations of", section.name));
            }
            section.relocations = relocations;
        } else if let Some((flags, indices)) = header.group(LE, data)? {
            let mut members = Vec::new();
            for index in indices {
                let id = nth(&object.sections, index.get(LE).into())?;
                if self.sections[id].role != Role::Table {
                    self.sections[id].group = Some(self.groups.len());
                    members.push(id);
                }
            }
            let signature = nth(&object.symbols, info)?;
            if self.symbols[signature].name.is_empty() {
                return Err(malformed("a group has no name"));
            }
            self.groups.push(Group { signature, flags, members });
        } else if header.sh_type(LE) == SHT_LLVM_ADDRSIG {
            let (mut bytes, mut significant) = (Bytes(header.data(LE, data)?), Vec::new());
            while !bytes.is_empty() {
                let index = bytes.read_uleb128().map_err(|()| malformed("bad .llvm_addrsig"))?;
                significant.push(nth(&object.symbols, index)?);
            }
            object.significant = Some(significant);
        }
        Ok(())
    }
}

impl Section<'_> {
    /// Debug information describes other sections, and is no reason to keep them.
    pub fn is_debug(&self) -> bool {
        !self.flags.contains(elf::SHF_ALLOC) && self.name.starts_with(b".debug_")
    }

    pub fn is_code(&self) -> bool {
        self.flags.contains(elf::SHF_EXECINSTR)
    }
}

impl Symbol<'_> {
    pub fn section(&self) -> Option<SectionId> {
        match self.home {
            Home::Section(section) => Some(section),
            _ => None,
        }
    }

    pub fn is_local(&self) -> bool {
        self.bind == elf::STB_LOCAL
    }

    /// Where in its section a relocation with this symbol points, as linkers see it.
    pub fn offset(&self, addend: i64) -> u64 {
        self.value.wrapping_add_signed(if self.kind == elf::STT_SECTION { addend } else { 0 })
    }
}

/// Turns an index within one object into an id.
fn nth(ids: &Range<usize>, index: u64) -> Result<usize> {
    ids.clone().nth(index as usize).ok_or_else(|| malformed("an index is out of range"))
}
