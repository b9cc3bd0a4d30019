//! The records of `.eh_frame`: an FDE for each function, and the CIEs that FDEs share.
//!
//! A record starts with the length of its rest. Next is zero in a CIE, and in an FDE the distance
//! back to its CIE. An FDE goes on with its function's address.

use super::input::Role;
use super::pieces::PieceId;
use super::place::Placed;
use super::{Link, Result, malformed};

const CIE_POINTER: u64 = 4;
const FUNCTION: u64 = 8;

/// Of the first record. LLVM writes neither terminators nor 64-bit lengths, so they are refused.
pub fn record_length(records: &[u8]) -> Option<u64> {
    let length = u64::from(word(records, 0)?) + 4;
    (FUNCTION..=records.len() as u64).contains(&length).then_some(length)
}

/// The CIE of `piece`, if that is an FDE.
pub fn cie_of(link: &Link, piece: PieceId) -> Option<PieceId> {
    let piece = link.pieces.all[piece];
    let section = &link.inputs.sections[piece.section];
    if section.role != Role::EhFrame {
        return None;
    }
    let distance = word(piece.data(section), CIE_POINTER).filter(|&distance| distance != 0)?;
    let offset = (piece.start + CIE_POINTER).saturating_sub(distance.into());
    Some(link.pieces.at(piece.section, offset))
}

/// The code that an FDE describes: that of its own object, even if another's takes its place.
pub fn function_of(link: &Link, fde: PieceId) -> Result<PieceId> {
    let fde = link.pieces.all[fde];
    let section = &link.inputs.sections[fde.section];
    let first = fde.relocations(section).first();
    let first = first.map(|raw| link.inputs.relocation(section, raw)).transpose()?;
    let first = first.filter(|(relocation, _)| relocation.r_offset == fde.start + FUNCTION);
    let function = first.and_then(|(first, symbol)| link.piece_of(symbol, first.r_addend));
    function.ok_or_else(|| malformed("an FDE has no function"))
}

/// Points each FDE at its CIE's new place. Then lengthens the last record to the section's
/// alignment, as LLVM does, since a linker's padding would read as the end of the table.
pub fn repair(link: &Link, placed: &mut Placed) {
    let mut last = None;
    let sections = link.inputs.sections.iter().enumerate();
    let tables = sections.filter(|(_, section)| section.role == Role::EhFrame && section.size > 0);
    for record in tables.flat_map(|(id, _)| link.pieces.of(id)) {
        let Some(place) = placed.pieces[record] else { continue };
        if let Some(cie) = cie_of(link, record).and_then(|cie| placed.pieces[cie]) {
            let pointer = place.offset + CIE_POINTER;
            set_word(&mut placed.sections[place.section].data, pointer, pointer - cie.offset);
        }
        last = Some(place);
    }
    if let Some(last) = last {
        let section = &mut placed.sections[last.section];
        section.size = section.size.next_multiple_of(section.alignment);
        // Zero is `DW_CFA_nop`.
        section.data.resize(section.size as usize, 0);
        set_word(&mut section.data, last.offset, section.size - last.offset - 4);
    }
}

fn word(bytes: &[u8], at: u64) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at as usize..)?.first_chunk()?))
}

fn set_word(bytes: &mut [u8], at: u64, value: u64) {
    bytes[at as usize..][..4].copy_from_slice(&(value as u32).to_le_bytes());
}
