//! A block of metadata, of which only the few records that instructions name are decoded.

use super::codes::metadata as code;
use super::stream::Block;
use super::{MALFORMED, Result, Unsupported, entry, narrow, require};

pub struct Nodes<'a> {
    block: Block<'a>,
    /// The number of the first that is not a string.
    first: u32,
    /// The bit at which each starts.
    positions: Vec<usize>,
    /// How many of the last ones name a function's values, whose numbers a pass changes.
    wrappers: usize,
    /// Each global that has an attachment, with the attachment's kind.
    pub attached_to_globals: Vec<(u64, u64)>,
}

impl<'a> Nodes<'a> {
    /// Their numbers start at `first`. Values from `first_local` on are a function's.
    pub fn read(block: Block<'a>, first: u32, first_local: u64) -> Result<Self> {
        let (positions, attached_to_globals) = (Vec::new(), Vec::new());
        let mut nodes = Self { block, first, positions, wrappers: 0, attached_to_globals };
        let mut fields = Vec::new();
        while let Some(code) = nodes.block.record(&mut fields)? {
            let is_wrapper = code == code::ARGUMENT_LIST
                || code == code::VALUE
                    && (nodes.wrappers > 0 || *entry(&fields, 1)? >= first_local);
            if nodes.wrappers > 0 && !is_wrapper {
                return Err(Unsupported("metadata in an unusual order"));
            }
            nodes.wrappers += usize::from(is_wrapper);
            match (code, &fields[..]) {
                (code::STRINGS, &[count, ..]) if nodes.positions.is_empty() => {
                    nodes.first = narrow(count.saturating_add(nodes.first.into()))?;
                }
                (code::INDEX_OFFSET, &[low, high]) => nodes.read_index(low | high << 32)?,
                (code::GLOBAL_ATTACHMENT, [global, pairs @ ..]) => {
                    let kinds = pairs.iter().step_by(2);
                    nodes.attached_to_globals.extend(kinds.map(|&kind| (*global, kind)));
                }
                (code::NAME | code::NAMED_NODE, _) => {}
                (code::STRINGS | code::INDEX_OFFSET | code::INDEX, _) => return Err(MALFORMED),
                _ => nodes.positions.push(nodes.block.entry_start),
            }
        }
        narrow(u64::from(nodes.first) + nodes.positions.len() as u64).map(|_| nodes)
    }

    /// Skips to the list of where each record is. With `-g`, they are most of the file.
    fn read_index(&mut self, distance: u64) -> Result<()> {
        let (mut position, mut steps) = (self.block.position(), Vec::new());
        self.block.skip(distance)?;
        require(self.block.record(&mut steps)? == Some(code::INDEX) && self.positions.is_empty())?;
        self.positions.extend(steps.into_iter().map(|step| {
            position = position.saturating_add(step as usize);
            position
        }));
        Ok(())
    }

    /// The number after the last.
    pub fn end(&self) -> u32 {
        self.first + self.positions.len() as u32
    }

    /// The number of the first that names a function's values, and the bit at which it starts.
    pub fn first_wrapper(&self) -> (u32, usize) {
        let kept = self.positions.len() - self.wrappers;
        let position = self.positions.get(kept).copied();
        (self.first + kept as u32, position.unwrap_or(self.block.entry_start))
    }

    /// The code of the record that has this number, if it is in this block and is no string.
    pub fn record(&self, id: u32, fields: &mut Vec<u64>) -> Result<Option<u32>> {
        let position = id.checked_sub(self.first).and_then(|at| self.positions.get(at as usize));
        position.map(|&position| self.block.record_at(position, fields)).transpose()
    }
}
