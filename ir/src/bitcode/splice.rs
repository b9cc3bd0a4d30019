//! Joins new function blocks with the rest of the file, and mends the offsets that they move.

use std::borrow::Cow;

use super::codes::{block, module, name};
use super::emit::Emitter;
use super::module::{Bitcode, Places};
use super::stream::Block;
use super::{MALFORMED, Result, narrow, require, wrapper};

/// A block's offset is that of its header, which is two words before its contents.
const HEADER_WORDS: usize = 2;

impl<'a> Bitcode<'a> {
    /// The pieces of the new file, given each function's [new block](Self::encode), if it has one.
    pub fn splice(&self, blocks: Vec<Option<Vec<u8>>>) -> Result<Vec<Cow<'a, [u8]>>> {
        let Places { module, bodies, offsets, pointer_end, .. } = &self.places;
        if blocks.iter().all(Option::is_none) {
            return wrapper::restore(self.wrapper, vec![self.file.into()]);
        }
        let ((_, tail_start), pointer_end) = offsets.as_ref().zip(*pointer_end).ok_or(MALFORMED)?;
        require(tail_start % 32 == 0)?;
        // By how many words each function moves, and at last what follows them.
        let mut moves = vec![0];
        for (old, new) in bodies.iter().zip(&blocks) {
            let growth = new.as_ref().map_or(0, |new| new.len() as i64 - old.bytes.len() as i64);
            moves.push(moves[moves.len() - 1] + growth / 4);
        }
        let tail = self.tail(&moves, &blocks)?;
        let tail_word = narrow((*tail_start as i64 / 32 + moves[bodies.len()]) as u64)?;

        let mut head = self.file[..bodies[0].bytes.start - 4].to_vec();
        let module_words = tail_word as usize + tail.len() / 4 - module.bytes.start / 4;
        overwrite(&mut head, 8 * module.bytes.start, module.bytes.len() / 4, module_words)?;
        overwrite(&mut head, pointer_end, tail_start / 32, tail_word as usize)?;

        let mut done = head.len();
        let mut pieces = vec![Cow::Owned(head)];
        for (old, new) in bodies.iter().zip(blocks) {
            let Some(new) = new else { continue };
            let length = narrow(new.len() as u64 / 4)?.to_le_bytes();
            pieces.push(self.file[done..old.bytes.start - 4].into());
            pieces.extend([length.to_vec().into(), new.into()]);
            done = old.bytes.end;
        }
        pieces.push(self.file[done..tail_start / 8].into());
        pieces.extend([tail.into(), self.file[module.bytes.end..].into()]);
        wrapper::restore(self.wrapper, pieces)
    }

    /// The end of the module's block: the functions' offsets, and the hash if there was one.
    fn tail(&self, moves: &[i64], blocks: &[Option<Vec<u8>>]) -> Result<Vec<u8>> {
        let Places { module, bodies, offsets, hash, .. } = &self.places;
        let (extent, _) = offsets.as_ref().ok_or(MALFORMED)?;
        let mut old: Block = self.info.open(self.file, extent);
        let (mut new, mut fields) = (Emitter::new(extent.width, &[]), Vec::new());
        while let Some(code) = old.record(&mut fields)? {
            let (name::FUNCTION_OFFSET, &[global, offset]) = (code, &fields[..]) else {
                return Err(MALFORMED);
            };
            let word = narrow(offset)? as usize + HEADER_WORDS;
            let function = bodies.binary_search_by_key(&word, |body| body.bytes.start / 4);
            let moved = offset.wrapping_add_signed(moves[function.map_err(|_| MALFORMED)?]);
            new.record(code, &[global, moved]);
        }
        let mut tail = Emitter::new(module.width, &[]);
        tail.block(block::NAMES, new);
        if let Some(old_hash) = hash {
            // ThinLTO keys its cache by this, and names promoted statics after it.
            let mut hasher = blake3::Hasher::new();
            old_hash.iter().for_each(|word| _ = hasher.update(&word.to_le_bytes()));
            for (function, block) in blocks.iter().enumerate() {
                hasher.update(&function.to_le_bytes()).update(block.as_deref().unwrap_or_default());
            }
            let digest = hasher.finalize();
            let words = digest.as_bytes().as_chunks().0.iter().take(old_hash.len());
            let words: Vec<u64> = words.map(|&word| u32::from_le_bytes(word).into()).collect();
            tail.record(module::HASH, &words);
        }
        Ok(tail.finish())
    }
}

/// Changes the 32 bits before the bit `end`, which must hold `old`.
fn overwrite(bytes: &mut [u8], end: usize, old: usize, new: usize) -> Result<()> {
    let start = end.checked_sub(32).ok_or(MALFORMED)?;
    let window = bytes.get_mut(start / 8..).and_then(<[u8]>::first_chunk_mut).ok_or(MALFORMED)?;
    let word = u64::from_le_bytes(*window);
    require((word >> (start % 8)) as u32 as usize == old)?;
    let difference = u64::from(narrow((old ^ new) as u64)?);
    *window = (word ^ difference << (start % 8)).to_le_bytes();
    Ok(())
}
