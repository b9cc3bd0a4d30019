//! Puts debug information right: marks what describes dropped code, and restores checksums.
//!
//! Linkers write 0 for the address of dropped code. In an object 0 is the address of real code, and
//! `llvm-dwarfdump --verify` finds overlapping functions. It knows -1, as gdb does, except that gdb
//! gives up a whole range list on meeting a range that wraps around. So those are emptied too.

use hashbrown::HashMap;
use object::write::elf::Rel;
use object::{Bytes, elf};

use super::input::Object;
use super::place::{Output, Placed};
use super::{Link, Result, unsupported};

const DEAD: u64 = u64::MAX;
/// For the lists of DWARF 4, in which -1 announces a new base address and 0 ends the list.
const DEAD_IN_LIST: u64 = u64::MAX - 1;

/// The headers of 32-bit DWARF 5. LLVM writes one unit of each to an object.
const ADDR_HEADER_BYTES: usize = 8;
const RNGLISTS_HEADER_BYTES: usize = 12;

const DW_RLE_END_OF_LIST: u8 = 0;
const DW_RLE_BASE_ADDRESSX: u8 = 1;
const DW_RLE_STARTX_LENGTH: u8 = 3;
const DW_RLE_OFFSET_PAIR: u8 = 4;

/// Fills in for a relocation whose target was dropped.
pub fn write_tombstone(section: &mut Output, relocation: Rel, was_code: bool) -> Result<()> {
    let name = &*section.identity.name;
    let tombstone = match name {
        b".debug_info" | b".debug_addr" | b".debug_line" if was_code => DEAD,
        b".debug_ranges" | b".debug_loc" if was_code => DEAD_IN_LIST,
        // The zero that is there already is what tells gdb that a variable is gone.
        _ => return Ok(()),
    };
    let is_address = [elf::R_X86_64_64, elf::R_AARCH64_ABS64].contains(&relocation.r_type);
    let field = section.data[relocation.r_offset as usize..].first_chunk_mut();
    let field = field.filter(|_| is_address).ok_or_else(|| unsupported("a relocation in", name))?;
    *field = tombstone.to_le_bytes();
    Ok(())
}

/// Empties the address ranges that start from a tombstone.
pub fn empty_dead_ranges(link: &Link, placed: &mut Placed) -> Result<()> {
    for object in &link.inputs.objects {
        let code = object.sections.clone().filter(|&id| {
            let section = &link.inputs.sections[id];
            section.is_code() && section.size > 0
        });
        let stays: Vec<_> = code.map(|id| placed.locate(link, id, 0).is_some()).collect();
        if !stays.contains(&false) {
            continue;
        }
        // A unit whose code is in one section counts its ranges from there.
        let is_unit_dead = !stays.contains(&true);
        if let Some(ranges) = part(link, object, placed, b".debug_ranges") {
            empty_dead_pairs(ranges, is_unit_dead);
        }
        let addresses = part(link, object, placed, b".debug_addr").map(|part| part.to_vec());
        if let Some(lists) = part(link, object, placed, b".debug_rnglists") {
            empty_dead_entries(lists, &addresses.unwrap_or_default(), is_unit_dead)
                .ok_or_else(|| unsupported("an entry of", b".debug_rnglists"))?;
        }
    }
    Ok(())
}

/// What an object's section of this name has become.
fn part<'a>(
    link: &Link,
    object: &Object,
    placed: &'a mut Placed,
    name: &[u8],
) -> Option<&'a mut [u8]> {
    let id = object.sections.clone().find(|&id| link.inputs.sections[id].name == name)?;
    let place = placed.locate(link, id, 0)?;
    let rest = placed.sections[place.section].data.get_mut(place.offset as usize..)?;
    rest.get_mut(..link.inputs.sections[id].data.len())
}

/// DWARF 4: pairs of offsets from a base address.
fn empty_dead_pairs(ranges: &mut [u8], is_unit_dead: bool) {
    let mut is_base_dead = is_unit_dead;
    for pair in ranges.as_chunks_mut::<8>().0.as_chunks_mut::<2>().0 {
        match pair.map(u64::from_le_bytes) {
            [0, 0] => is_base_dead = is_unit_dead,
            [u64::MAX, base] => is_base_dead = base == DEAD_IN_LIST,
            _ if is_base_dead => *pair = [DEAD_IN_LIST.to_le_bytes(); 2],
            _ => {}
        }
    }
}

/// DWARF 5: entries with LEB128 operands, which name addresses by their index in `addresses`.
fn empty_dead_entries(lists: &mut [u8], addresses: &[u8], is_unit_dead: bool) -> Option<()> {
    let (header, rest) = lists.split_first_chunk_mut::<RNGLISTS_HEADER_BYTES>()?;
    let [length, _, offsets] = [0, 1, 2].map(|i| u32::from_le_bytes(header.as_chunks().0[i]));
    if length as usize != rest.len() + RNGLISTS_HEADER_BYTES - 4 {
        return None;
    }
    let addresses = addresses.get(ADDR_HEADER_BYTES..)?.as_chunks::<8>().0;
    let is_dead = |index: u64| Some(*addresses.get(index as usize)? == DEAD.to_le_bytes());

    let mut entries = rest.get_mut(4 * offsets as usize..)?;
    let mut is_base_dead = is_unit_dead;
    while let Some(&mut kind) = entries.split_off_first_mut() {
        match kind {
            DW_RLE_END_OF_LIST => is_base_dead = is_unit_dead,
            DW_RLE_BASE_ADDRESSX => is_base_dead = is_dead(take_number(&mut entries, false)?)?,
            DW_RLE_STARTX_LENGTH => {
                let is_start_dead = is_dead(take_number(&mut entries, false)?)?;
                take_number(&mut entries, is_start_dead)?;
            }
            DW_RLE_OFFSET_PAIR => {
                take_number(&mut entries, is_base_dead)?;
                take_number(&mut entries, is_base_dead)?;
            }
            _ => return None,
        }
    }
    Some(())
}

/// Reads a LEB128 number. To erase it is to leave a zero of the same length.
fn take_number(bytes: &mut &mut [u8], erase: bool) -> Option<u64> {
    let mut rest = Bytes(bytes);
    let number = rest.read_uleb128().ok()?;
    let length = bytes.len() - rest.len();
    let encoded = bytes.split_off_mut(..length)?;
    if erase {
        encoded.iter_mut().for_each(|byte| *byte &= 0x80);
    }
    Some(number)
}

/// Replaces each stand-in for a source file's MD5 by the real one.
pub fn restore_checksums(checksums: &[([u8; 16], [u8; 16])], placed: &mut Placed) {
    let real: HashMap<_, _> = checksums.iter().copied().collect();
    // Spares nearly every position a look-up.
    let prefix = |bytes: &[u8; 16]| usize::from(u16::from_le_bytes([bytes[0], bytes[1]]));
    let mut may_start = vec![false; 1 << 16];
    checksums.iter().for_each(|(stand_in, _)| may_start[prefix(stand_in)] = true);

    for section in placed.sections.iter_mut().filter(|s| *s.identity.name == *b".debug_line") {
        let mut at = 0;
        while let Some(window) = section.data[at..].first_chunk_mut() {
            at += 1;
            if may_start[prefix(window)]
                && let Some(real) = real.get(window)
            {
                *window = *real;
                at += real.len() - 1;
            }
        }
    }
}
