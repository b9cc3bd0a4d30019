//! Makes the output's sections, and copies each piece that stays into one of them.

use std::borrow::Cow;

use hashbrown::HashMap;
use object::elf::{self, SectionFlags, SectionType};
use object::write::elf::Rel;

use super::input::{GroupId, Role, Section, SectionId};
use super::live::Live;
use super::names::Naming;
use super::{Layout, Link, Result, malformed, unsupported};

pub type OutputId = usize;

const STACK_NOTE: &[u8] = b".note.GNU-stack";
const X86_TRAP: u8 = 0xcc;

pub struct Placed<'a> {
    pub sections: Vec<Output<'a>>,
    /// For each piece, where it went, if it stays.
    pub pieces: Vec<Option<Place>>,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub section: OutputId,
    pub offset: u64,
}

pub struct Output<'a> {
    pub identity: Identity<'a>,
    pub alignment: u64,
    pub size: u64,
    pub data: Vec<u8>,
    pub relocations: Vec<Rel>,
}

/// Sections that agree in all of this are joined.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Identity<'a> {
    pub name: Cow<'a, [u8]>,
    pub kind: SectionType,
    pub flags: SectionFlags,
    pub entry_size: u64,
    pub group: Option<GroupId>,
    pub follows: Option<OutputId>,
    /// Set to keep a section apart from all others.
    alone: Option<SectionId>,
    /// Linkers align each entry of a mergeable section as the section is aligned.
    entry_alignment: u64,
}

struct Placer<'a, 'b> {
    link: &'b Link<'a>,
    live: &'b Live,
    layout: Layout,
    placed: Placed<'a>,
    outputs: HashMap<Identity<'a>, OutputId>,
    /// The offset of each mergeable entry and property that has been copied.
    copied: HashMap<(OutputId, &'a [u8]), u64>,
    stack_flags: SectionFlags,
}

impl<'a> Placed<'a> {
    pub fn new(link: &Link<'a>, live: &Live, layout: Layout) -> Result<Self> {
        let sections = &link.inputs.sections;
        check_properties(link)?;
        let stack_notes = sections.iter().filter(|section| section.name == STACK_NOTE);
        let mut placer = Placer {
            link,
            live,
            layout,
            placed: Self { sections: Vec::new(), pieces: vec![None; link.pieces.all.len()] },
            outputs: HashMap::new(),
            copied: HashMap::new(),
            stack_flags: stack_notes.fold(SectionFlags(0), |flags, note| flags | note.flags),
        };
        // Every object of clang's starts with a `.text`, if only an empty one.
        let (kind, flags) = (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR);
        placer.output(Identity { name: b".text".into(), kind, flags, ..Identity::default() }, 4);
        for followers in [false, true] {
            for id in (0..sections.len()).filter(|&id| sections[id].follows.is_some() == followers)
            {
                placer.place(id)?;
            }
        }
        Ok(placer.placed)
    }

    /// Where the byte at `offset` of an input section went.
    pub fn locate(&self, link: &Link, section: SectionId, offset: u64) -> Option<Place> {
        let piece = link.pieces.at(section, offset);
        let within = offset.wrapping_sub(link.pieces.all[piece].start);
        self.pieces[piece].map(|place| Place { offset: place.offset.wrapping_add(within), ..place })
    }
}

impl<'a> Placer<'a, '_> {
    fn place(&mut self, id: SectionId) -> Result<()> {
        let (link, live) = (self.link, self.live);
        let section = &link.inputs.sections[id];
        let mut pieces = link.pieces.of(id).filter(|&piece| live.pieces[piece]).peekable();
        if pieces.peek().is_none() {
            return Ok(());
        }
        let output = self.output(self.identity(id, section)?, section.alignment);
        // Zeros between the records of `.eh_frame` would end it.
        let alignment = if section.role == Role::EhFrame { 1 } else { section.alignment };
        let is_x86_code = section.is_code() && link.inputs.header.e_machine == elf::EM_X86_64;
        let padding = if is_x86_code { X86_TRAP } else { 0 };
        let is_shared = matches!(section.role, Role::Mergeable | Role::Property);

        for id in pieces {
            let piece = link.pieces.all[id];
            let data = piece.data(section);
            let out = &mut self.placed.sections[output];
            let too_large = || malformed("a section is too large");
            let end = out.size.checked_next_multiple_of(alignment).ok_or_else(too_large)?;
            let offset =
                if is_shared { *self.copied.entry((output, data)).or_insert(end) } else { end };
            if offset == end {
                out.size = end.checked_add(piece.end - piece.start).ok_or_else(too_large)?;
                if section.kind != elf::SHT_NOBITS {
                    out.data.resize(end as usize, padding);
                    out.data.extend_from_slice(data);
                }
            }
            self.placed.pieces[id] = Some(Place { section: output, offset });
        }
        Ok(())
    }

    fn identity(&self, id: SectionId, section: &Section<'a>) -> Result<Identity<'a>> {
        let is_retained = section.flags.contains(elf::SHF_GNU_RETAIN);
        let (name, is_alone) = match section.naming {
            Naming::Compiler { shared, is_for_function, .. } => {
                let Layout { function_sections, data_sections } = self.layout;
                let is_asked = if is_for_function { function_sections } else { data_sections };
                if is_asked || is_retained || section.group.is_some() {
                    (section.naming.restore(section.name), true)
                } else {
                    (shared.as_bytes().into(), false)
                }
            }
            _ => (section.name.into(), is_retained),
        };
        let follows = section.follows.map(|target| {
            let place = self.placed.locate(self.link, target, 0);
            place.map(|place| place.section).ok_or_else(|| unsupported("the link of", section.name))
        });
        Ok(Identity {
            name,
            kind: section.kind,
            flags: if section.name == STACK_NOTE { self.stack_flags } else { section.flags },
            entry_size: section.entry_size,
            group: section.group,
            follows: follows.transpose()?,
            alone: is_alone.then_some(id),
            entry_alignment: if section.flags.contains(elf::SHF_MERGE) {
                section.alignment
            } else {
                0
            },
        })
    }

    fn output(&mut self, identity: Identity<'a>, alignment: u64) -> OutputId {
        let sections = &mut self.placed.sections;
        let id = *self.outputs.entry(identity).or_insert_with_key(|identity| {
            let (identity, data, relocations) = (identity.clone(), Vec::new(), Vec::new());
            sections.push(Output { identity, alignment, size: 0, data, relocations });
            sections.len() - 1
        });
        sections[id].alignment = sections[id].alignment.max(alignment);
        id
    }
}

/// A property such as "all code here marks its branch targets" must hold for every shard.
fn check_properties(link: &Link) -> Result<()> {
    let mut properties = link.inputs.objects.iter().map(|object| {
        let sections = link.inputs.sections[object.sections.clone()].iter();
        let properties = sections.filter(|section| section.role == Role::Property);
        properties.map(|section| section.data).collect::<Vec<_>>()
    });
    let first = properties.next().unwrap_or_default();
    if properties.all(|others| others == first) {
        Ok(())
    } else {
        Err(unsupported("shards that differ in", b".note.gnu.property"))
    }
}
