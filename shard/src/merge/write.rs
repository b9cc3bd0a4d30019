//! Writes the object: its groups, its sections with their relocations, and the tables.

use hashbrown::HashMap;
use object::write::StringTable;
use object::write::elf::{Encoder, FileHeaderLayout, SectionHeader, Sym};
use object::{LittleEndian as LE, elf};

use super::input::SHT_LLVM_ADDRSIG;
use super::place::{Output, Placed};
use super::symbols::{Location, SymbolTable};
use super::{Link, Result};

/// Only the tables need alignment within the file.
const MAX_FILE_ALIGNMENT: u64 = 16;
/// Clang's `.strtab` comes first too, and holds the names of sections as well as symbols.
const STRTAB: u32 = 1;
const FIRST_GROUP: u32 = 2;

struct Writer<'a> {
    encoder: Encoder<LE>,
    file: Vec<u8>,
    /// Without the null section and `.strtab`.
    headers: Vec<SectionHeader>,
    strings: StringTable<'a>,
    /// The index of each output section. Its relocations, if any, are next.
    indices: Vec<u32>,
    symtab: u32,
}

pub fn write(link: &Link, placed: &Placed, symbols: &SymbolTable) -> Result<Vec<u8>> {
    let rela_names: Vec<_> = placed
        .sections
        .iter()
        .map(|section| [b".rela", &*section.identity.name].concat())
        .collect();
    let mut writer = Writer::new(link, placed, symbols);
    writer.groups(link, placed, symbols);
    for (section, rela_name) in placed.sections.iter().zip(&rela_names) {
        writer.section(section, rela_name);
    }
    writer.symbols(symbols);
    writer.significant_addresses(link, symbols);
    writer.finish(link)
}

impl<'a> Writer<'a> {
    fn new(link: &Link, placed: &Placed, symbols: &SymbolTable) -> Self {
        let encoder = Encoder::new(LE, true, link.inputs.header.e_machine);
        let mut next = FIRST_GROUP + symbols.groups.len() as u32;
        let mut indices = Vec::new();
        let mut bytes = symbols.entries.len() * 64;
        for section in &placed.sections {
            indices.push(next);
            next += 1 + u32::from(!section.relocations.is_empty());
            bytes += section.data.len() + 24 * section.relocations.len() + 256;
        }
        let mut file = Vec::with_capacity(bytes);
        file.resize(encoder.file_header_size() as usize, 0);
        let strings = StringTable::new_in_order(1);
        Self { encoder, file, headers: Vec::new(), strings, indices, symtab: next }
    }

    fn groups(&mut self, link: &Link, placed: &Placed, symbols: &SymbolTable) {
        let mut members = HashMap::<_, Vec<u32>>::new();
        for (section, &index) in placed.sections.iter().zip(&self.indices) {
            if let Some(group) = section.identity.group {
                let last = index + u32::from(!section.relocations.is_empty());
                members.entry(group).or_default().extend(index..=last);
            }
        }
        for &(group, sh_info) in &symbols.groups {
            let header = self.encoder.comdat_section_header();
            self.add(
                b".group",
                SectionHeader { sh_link: self.symtab, sh_info, ..header },
                |file| {
                    file.extend(link.inputs.groups[group].flags.0.to_le_bytes());
                    file.extend(members[&group].iter().flat_map(|index| index.to_le_bytes()));
                },
            );
        }
    }

    fn section(&mut self, section: &'a Output, rela_name: &'a [u8]) {
        let (identity, encoder) = (&section.identity, self.encoder);
        let header = SectionHeader {
            sh_type: identity.kind,
            sh_flags: identity.flags,
            sh_size: section.size,
            sh_link: identity.follows.map_or(0, |target| self.indices[target]),
            sh_addralign: section.alignment,
            sh_entsize: identity.entry_size,
            ..SectionHeader::default()
        };
        let sh_info = self.add(&identity.name, header, |file| file.extend(&section.data));
        if !section.relocations.is_empty() {
            let header = encoder.relocation_section_header(true);
            let sh_flags = header.sh_flags | (identity.flags & elf::SHF_GROUP);
            let header = SectionHeader { sh_flags, sh_link: self.symtab, sh_info, ..header };
            self.add(rela_name, header, |file| {
                section.relocations.iter().for_each(|entry| encoder.relocation(file, true, entry));
            });
        }
    }

    fn symbols(&mut self, symbols: &'a SymbolTable) {
        let (encoder, mut table, mut large_indices) = (self.encoder, Vec::new(), Vec::new());
        for entry in &symbols.entries {
            let (section, st_shndx) = match entry.location {
                Location::Special(index) => (None, index),
                Location::Section(id) => (Some(self.indices[id]), elf::SHN_UNDEF),
                Location::Group(position) => (Some(FIRST_GROUP + position as u32), elf::SHN_UNDEF),
            };
            let symbol = Sym {
                section,
                st_name: self.string(&entry.name),
                st_info: entry.info,
                st_other: entry.other,
                st_shndx,
                st_value: entry.value,
                st_size: entry.size,
            };
            large_indices.push(encoder.symbol(&mut table, &symbol).unwrap_or(0));
        }
        let header = encoder.symtab_section_header(STRTAB, symbols.locals);
        self.add(b".symtab", header, |file| file.extend(table));
        if large_indices.iter().any(|&index| index != 0) {
            self.add(b".symtab_shndx", encoder.symtab_shndx_section_header(self.symtab), |file| {
                file.extend(large_indices.into_iter().flat_map(u32::to_le_bytes));
            });
        }
    }

    /// Writes `.llvm_addrsig`, if every shard has one. Without it, all addresses are significant.
    fn significant_addresses(&mut self, link: &Link, symbols: &SymbolTable) {
        let lists = link.inputs.objects.iter().map(|object| object.significant.as_deref());
        let Some(lists) = lists.collect::<Option<Vec<_>>>() else { return };
        let index = |&id: &usize| symbols.index[link.resolved.chosen[id]];
        let mut indices: Vec<_> = lists.into_iter().flatten().filter_map(index).collect();
        indices.sort_unstable();
        indices.dedup();
        let header = SectionHeader {
            sh_type: SHT_LLVM_ADDRSIG,
            sh_flags: elf::SHF_EXCLUDE,
            sh_link: self.symtab,
            sh_addralign: 1,
            ..SectionHeader::default()
        };
        self.add(b".llvm_addrsig", header, |file| {
            for mut index in indices {
                while index >= 0x80 {
                    file.push(index as u8 | 0x80);
                    index >>= 7;
                }
                file.push(index as u8);
            }
        });
    }

    fn finish(mut self, link: &Link) -> Result<Vec<u8>> {
        let encoder = self.encoder;
        let strtab = SectionHeader {
            sh_name: self.string(b".strtab"),
            sh_offset: self.file.len() as u64,
            sh_size: encoder.strtab(&mut self.file, &mut self.strings)?.into(),
            ..encoder.strtab_section_header()
        };
        let layout = FileHeaderLayout {
            e_shoff: self.align(encoder.address_size()),
            section_num: FIRST_GROUP + self.headers.len() as u32,
            shstrtab_index: STRTAB,
            ..FileHeaderLayout::default()
        };
        encoder.null_section_header(&mut self.file, &layout);
        for header in [&strtab].into_iter().chain(&self.headers) {
            encoder.section_header(&mut self.file, header);
        }
        encoder.file_header(&mut &mut self.file[..], &link.inputs.header, &layout)?;
        Ok(self.file)
    }

    /// Adds a section with what `fill` appends to the file, and returns its index.
    fn add(
        &mut self,
        name: &'a [u8],
        mut header: SectionHeader,
        fill: impl FnOnce(&mut Vec<u8>),
    ) -> u32 {
        header.sh_name = self.string(name);
        header.sh_offset = self.align(header.sh_addralign.min(MAX_FILE_ALIGNMENT));
        fill(&mut self.file);
        if header.sh_type != elf::SHT_NOBITS {
            header.sh_size = self.file.len() as u64 - header.sh_offset;
        }
        self.headers.push(header);
        FIRST_GROUP + self.headers.len() as u32 - 1
    }

    fn align(&mut self, alignment: u64) -> u64 {
        self.file.resize(self.file.len().next_multiple_of(alignment as usize), 0);
        self.file.len() as u64
    }

    fn string(&mut self, name: &'a [u8]) -> u32 {
        if name.is_empty() {
            return 0;
        }
        let id = self.strings.add(name);
        self.strings.get_offset(id)
    }
}
