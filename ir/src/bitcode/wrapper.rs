//! The header that Apple's targets put before bitcode.

use std::borrow::Cow;

use super::{MALFORMED, Result, narrow};

pub const MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
/// Where its words stand that give the bitcode's offset and length.
const OFFSET: usize = 8;
const LENGTH: usize = 12;
/// The whole file is padded to a multiple of this.
const ALIGNMENT: usize = 16;

/// The header, which is empty if there is none, and the bitcode.
pub fn remove(file: &[u8]) -> Result<(&[u8], &[u8])> {
    if !file.starts_with(MAGIC) {
        return Ok((&[], file));
    }
    let word = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
    let parts = || {
        let offset = word(OFFSET).filter(|&offset| offset >= LENGTH + size_of::<u32>())?;
        let (header, rest) = file.split_at_checked(offset)?;
        Some((header, rest.get(..word(LENGTH)?)?))
    };
    parts().ok_or(MALFORMED)
}

pub fn restore<'a>(header: &[u8], mut pieces: Vec<Cow<'a, [u8]>>) -> Result<Vec<Cow<'a, [u8]>>> {
    if !header.is_empty() {
        let (mut header, length) =
            (header.to_vec(), pieces.iter().map(|piece| piece.len()).sum::<usize>());
        header[LENGTH..][..size_of::<u32>()].copy_from_slice(&narrow(length as u64)?.to_le_bytes());
        let total = header.len() + length;
        pieces.insert(0, header.into());
        pieces.push(vec![0; total.next_multiple_of(ALIGNMENT) - total].into());
    }
    Ok(pieces)
}
