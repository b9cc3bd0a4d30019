//! The output's symbol table.

use std::borrow::Cow;

use hashbrown::HashSet;
use object::elf::{self, SymbolInfo};

use super::input::{GroupId, Home, SymbolId};
use super::live::Live;
use super::place::{OutputId, Place, Placed};
use super::{Link, MergeError, Result, names, printable, unsupported};

pub struct SymbolTable<'a> {
    /// The null symbol, the locals, and then the rest.
    pub entries: Vec<Entry<'a>>,
    pub locals: u32,
    /// For each chosen symbol, its index if it stays.
    pub index: Vec<Option<u32>>,
    /// For each output section, the index of its own symbol, if any of its inputs had one.
    pub of_section: Vec<Option<u32>>,
    /// The groups that stay, with the indices of their signatures.
    pub groups: Vec<(GroupId, u32)>,
}

#[derive(Default)]
pub struct Entry<'a> {
    pub name: Cow<'a, [u8]>,
    pub info: SymbolInfo,
    pub other: elf::SymbolOther,
    pub location: Location,
    pub value: u64,
    pub size: u64,
}

#[derive(Clone, Copy)]
pub enum Location {
    Special(elf::SymbolSection),
    Section(OutputId),
    /// An index into [`SymbolTable::groups`].
    Group(usize),
}

impl Default for Location {
    fn default() -> Self {
        Self::Special(elf::SHN_UNDEF)
    }
}

impl<'a> SymbolTable<'a> {
    pub fn new(link: &Link<'a>, live: &Live, placed: &Placed) -> Result<Self> {
        let symbols = &link.inputs.symbols;
        let mut table = Self {
            entries: vec![Entry::default()],
            locals: 0,
            index: vec![None; symbols.len()],
            of_section: vec![None; placed.sections.len()],
            groups: Vec::new(),
        };
        let is_needed = needed_references(link, live)?;
        let mut globals = Vec::new();

        let file = symbols.iter().position(|symbol| symbol.kind == elf::STT_FILE);
        let others = (0..symbols.len()).filter(|&id| symbols[id].kind != elf::STT_FILE);
        for id in file.into_iter().chain(others).filter(|&id| link.resolved.chosen[id] == id) {
            let symbol = &symbols[id];
            if symbol.kind == elf::STT_SECTION {
                table.add_section_symbol(link, placed, id);
                continue;
            }
            let (location, value) = match symbol.home {
                Home::Section(section) => match placed.locate(link, section, symbol.value) {
                    Some(Place { section, offset }) => (Location::Section(section), offset),
                    None => continue,
                },
                Home::Absolute => (Location::Special(elf::SHN_ABS), symbol.value),
                Home::Common => (Location::Special(elf::SHN_COMMON), symbol.value),
                Home::Undefined if is_needed[id] => (Location::default(), 0),
                Home::Undefined | Home::Group => continue,
            };
            let mut entry = Entry {
                name: names::restore(symbol.name),
                info: SymbolInfo::new(symbol.bind, symbol.kind),
                other: link.resolved.other[id],
                location,
                value,
                size: symbol.size,
            };
            if names::is_promoted(symbol.name) {
                if !matches!(symbol.home, Home::Section(_) | Home::Absolute) {
                    return Err(MergeError::Undefined(printable(symbol.name)));
                }
                entry.info = SymbolInfo::new(elf::STB_LOCAL, symbol.kind);
                entry.other = entry.other.with_visibility(elf::STV_DEFAULT);
            }
            if entry.info.st_bind() == elf::STB_LOCAL {
                table.index[id] = Some(table.push(entry));
            } else {
                globals.push((id, entry));
            }
        }
        check_split_names(link, globals.iter().map(|&(id, _)| id))?;

        // A group that is named after no symbol of the output needs a local one.
        let defined: HashSet<_> = globals.iter().map(|&(id, _)| id).collect();
        let mut groups: Vec<_> = placed.sections.iter().filter_map(|s| s.identity.group).collect();
        groups.sort_unstable();
        groups.dedup();
        let signature = |group: GroupId| link.resolved.chosen[link.inputs.groups[group].signature];
        for (position, id) in groups.iter().map(|&group| signature(group)).enumerate() {
            if table.index[id].is_none() && !defined.contains(&id) {
                let (name, location) =
                    (names::restore(symbols[id].name), Location::Group(position));
                table.index[id] = Some(table.push(Entry { name, location, ..Entry::default() }));
            }
        }

        table.locals = table.entries.len() as u32;
        for (id, entry) in globals {
            table.index[id] = Some(table.push(entry));
        }
        let with_signature = |group| Some((group, table.index[signature(group)]?));
        table.groups = groups.into_iter().filter_map(with_signature).collect();
        Ok(table)
    }

    fn add_section_symbol(&mut self, link: &Link, placed: &Placed, id: SymbolId) {
        let pieces = link.inputs.symbols[id].section().map(|section| link.pieces.of(section));
        let place = pieces.into_iter().flatten().find_map(|piece| placed.pieces[piece]);
        let Some(Place { section, .. }) = place else { return };
        if self.of_section[section].is_none() {
            let info = SymbolInfo::new(elf::STB_LOCAL, elf::STT_SECTION);
            let entry = Entry { info, location: Location::Section(section), ..Entry::default() };
            self.of_section[section] = Some(self.push(entry));
        }
        self.index[id] = self.of_section[section];
    }

    fn push(&mut self, entry: Entry<'a>) -> u32 {
        self.entries.push(entry);
        self.entries.len() as u32 - 1
    }
}

/// For each chosen symbol, whether it belongs in the table if it is undefined: if something that
/// stays uses it, or if it was put there with no use at all, to make the linker look for it.
fn needed_references(link: &Link, live: &Live) -> Result<Vec<bool>> {
    let Link { inputs, resolved, .. } = link;
    let mut is_needed = live.used.clone();
    let mut is_unused: Vec<_> = (inputs.symbols.iter())
        .map(|symbol| symbol.bind == elf::STB_GLOBAL && symbol.other == elf::SymbolOther(0))
        .collect();
    for section in &inputs.sections {
        for raw in section.relocations {
            is_unused[resolved.chosen[inputs.relocation(section, raw)?.1]] = false;
        }
    }
    for (id, symbol) in inputs.symbols.iter().enumerate() {
        is_needed[id] = !symbol.is_local() && (is_needed[id] || is_unused[id]);
    }
    Ok(is_needed)
}

/// Inline assembly can name a local that is in another shard. Whole, the two would have met.
fn check_split_names(link: &Link, globals: impl Iterator<Item = SymbolId>) -> Result<()> {
    let symbols = &link.inputs.symbols;
    let undefined = globals.map(|id| &symbols[id]).filter(|symbol| symbol.home == Home::Undefined);
    let undefined: HashSet<_> = undefined.map(|symbol| symbol.name).collect();
    let defined = symbols.iter().filter(|s| s.home != Home::Undefined && s.kind != elf::STT_FILE);
    match defined.map(|s| names::restore(s.name)).find(|name| undefined.contains(&**name)) {
        Some(name) => Err(unsupported("a reference by name to the local", &name)),
        None => Ok(()),
    }
}
