//! Finds every `blockaddress`, since it names a block from outside that block's function.

use std::ops::Range;

use super::Module;
use crate::error::{Error, Result};
use crate::lex::{self, Cursor};
use crate::scan;

const KEYWORD: &str = "blockaddress";

pub(crate) struct BlockAddress {
    /// The function that holds the block.
    pub function: usize,
    /// The block's name, without its sigil.
    pub label: Range<usize>,
}

/// Where `range` has the keyword, be it in a string, a comment or a longer name.
pub(super) fn mentions(text: &[u8], range: Range<usize>) -> Vec<usize> {
    memchr::memmem::find_iter(&text[range.clone()], KEYWORD).map(|at| range.start + at).collect()
}

impl Module<'_> {
    pub(super) fn find_block_addresses(&mut self, mentions: &[usize]) -> Result<()> {
        // A position that is known to be outside strings and comments.
        let mut clear = 0;
        for &mention in mentions {
            let before = self.definitions.partition_point(|function| function.start <= mention);
            clear = clear.max(before.checked_sub(1).map_or(0, |at| self.definitions[at].start));
            while clear < mention {
                clear = scan::find(&self.text[..mention], clear, |bytes, _| {
                    bytes.is(b'"') | bytes.is(b';') | bytes.is(b'/')
                });
                match self.text[clear] {
                    b'"' => clear = lex::string_end(self.text, clear)?,
                    b';' | b'/' => clear = lex::comment_end(self.text, clear).unwrap_or(clear + 1),
                    _ => {}
                }
            }
            let previous = self.text[..mention].last().copied().unwrap_or(b' ');
            let in_name = scan::is_name_byte(previous) || b"@%!".contains(&previous);
            let mut cursor = Cursor::new(self.text, mention);
            if clear == mention && !in_name && cursor.eat_word(KEYWORD) && cursor.eat(b'(') {
                let address = self.block_address(cursor)?;
                let into = self.addresses_into.entry(address.function).or_default();
                into.push(self.block_addresses.len());
                self.block_addresses.push(address);
            }
        }
        Ok(())
    }

    fn block_address(&self, mut cursor: Cursor) -> Result<BlockAddress> {
        let at = cursor.at;
        let function = self
            .symbols
            .get(&lex::name_key(cursor.name()?))
            .and_then(|(_, symbol)| {
                self.definitions
                    .binary_search_by_key(&symbol.name.at, |function| function.name)
                    .ok()
            })
            .ok_or_else(|| Error::invalid(at, "a `blockaddress` needs a function with a body"))?;
        cursor.expect(b',')?;
        if cursor.peek() != b'%' {
            return Err(cursor.expected("the name of a block"));
        }
        let start = cursor.at + 1;
        cursor.name()?;
        Ok(BlockAddress { function, label: start..cursor.end })
    }

    /// The functions that have a block whose address is taken, in text order. Their new block
    /// numbers must be known before any other text is written.
    pub fn address_taken_functions(&self) -> Vec<usize> {
        let mut functions: Vec<usize> = self.addresses_into.keys().copied().collect();
        functions.sort_unstable();
        functions
    }
}
