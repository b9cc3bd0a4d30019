//! Splits sections into pieces, each of which stays or goes as a whole.
//!
//! Most sections are one piece. A string, a mergeable constant, a record of `.eh_frame` and an
//! exception table's pointer to a type are pieces of their own, as LLVM gives them no sections.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, Rela64};

use super::input::{Inputs, Role, Section, SectionId};
use super::{Result, eh_frame, unsupported};

pub type PieceId = usize;

const POINTER_BYTES: u64 = 8;

pub struct Pieces {
    pub all: Vec<Piece>,
    /// The first piece of each section, and then the number of pieces.
    first: Vec<PieceId>,
}

#[derive(Clone, Copy)]
pub struct Piece {
    pub section: SectionId,
    pub start: u64,
    pub end: u64,
}

impl Pieces {
    pub fn split(inputs: &Inputs) -> Result<Self> {
        let (mut all, mut first) = (Vec::new(), Vec::new());
        for (id, section) in inputs.sections.iter().enumerate() {
            first.push(all.len());
            let has_type_pointers = has_type_pointers(inputs, id)?;
            let mut start = 0;
            loop {
                let rest = section.data.get(start as usize..).unwrap_or_default();
                let length = match section.role {
                    _ if rest.is_empty() => Some(section.size),
                    Role::Mergeable => entry_length(section, rest),
                    Role::EhFrame => eh_frame::record_length(rest),
                    _ if has_type_pointers => Some(POINTER_BYTES),
                    _ => Some(section.size),
                };
                let end = start + length.ok_or_else(|| unsupported("an entry of", section.name))?;
                all.push(Piece { section: id, start, end });
                if end >= section.size {
                    break;
                }
                start = end;
            }
            if start > 0 && !section.relocations.is_sorted_by_key(|r| r.r_offset.get(LE)) {
                return Err(unsupported("the unordered relocations of", section.name));
            }
        }
        first.push(all.len());
        Ok(Self { all, first })
    }

    /// Never empty.
    pub fn of(&self, section: SectionId) -> Range<PieceId> {
        self.first[section]..self.first[section + 1]
    }

    /// The piece with this offset in it. An offset outside the section counts as the last piece's.
    pub fn at(&self, section: SectionId, offset: u64) -> PieceId {
        let ids = self.of(section);
        ids.start + self.all[ids.start + 1..ids.end].partition_point(|piece| piece.start <= offset)
    }
}

impl Piece {
    /// Empty if the section takes no room in the file.
    pub fn data<'a>(&self, section: &Section<'a>) -> &'a [u8] {
        section.data.get(self.start as usize..self.end as usize).unwrap_or_default()
    }

    pub fn relocations<'a>(&self, section: &Section<'a>) -> &'a [Rela64<LE>] {
        let all = section.relocations;
        if self.end - self.start == section.size {
            return all;
        }
        let before = |offset| all.partition_point(|r| r.r_offset.get(LE) < offset);
        &all[before(self.start)..before(self.end)]
    }
}

/// Of the first string or constant in `rest`.
fn entry_length(section: &Section, rest: &[u8]) -> Option<u64> {
    let width = section.entry_size;
    let characters = match width {
        _ if !section.flags.contains(elf::SHF_STRINGS) => 0,
        1 => memchr::memchr(0, rest)?,
        _ => rest.chunks(width as usize).position(|character| character.iter().all(|&b| b == 0))?,
    };
    Some((characters as u64 + 1) * width).filter(|&length| length <= rest.len() as u64)
}

/// Whether a section holds nothing but the pointers through which position-independent exception
/// tables name their types. Were they one piece, a dead `catch` would keep its type referenced.
fn has_type_pointers(inputs: &Inputs, id: SectionId) -> Result<bool> {
    let section = &inputs.sections[id];
    if section.name != b".data" || section.size != POINTER_BYTES * section.relocations.len() as u64
    {
        return Ok(false);
    }
    let object = &inputs.objects[section.object];
    for user in &inputs.sections[object.sections.clone()] {
        if !user.name.starts_with(b".gcc_except_table") {
            for raw in user.relocations {
                if inputs.symbols[inputs.relocation(user, raw)?.1].section() == Some(id) {
                    return Ok(false);
                }
            }
        }
    }
    let mut symbols = inputs.symbols[object.symbols.clone()].iter();
    Ok(!symbols.any(|symbol| symbol.section() == Some(id) && symbol.size > 0))
}
