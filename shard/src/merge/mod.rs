//! Merges the shards' objects into the one that clang would have written: a relocatable link.
//!
//! Shards are compiled with a section for each function and variable. A shard cannot know which of
//! its promoted and `linkonce` definitions the others still use once they are optimised, so the
//! merge drops what nothing uses, and then joins the sections that the user did not ask for.
//!
//! `ld -r` would not do: it cannot make just the promoted symbols local, it invalidates
//! `.llvm_addrsig`, and it is not on every machine for every target.

mod debug;
mod eh_frame;
mod input;
mod live;
mod names;
mod pieces;
mod place;
mod relocate;
mod resolve;
mod symbols;
mod write;

use self::input::Inputs;
use self::live::Live;
use self::pieces::Pieces;
use self::place::Placed;
use self::resolve::Resolved;
use self::symbols::SymbolTable;
use crate::Linking;

/// Which of `-ffunction-sections` and `-fdata-sections` the user gave.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    pub function_sections: bool,
    pub data_sections: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("malformed object: {0}")]
    Malformed(String),
    #[error("cannot merge {0}")]
    Unsupported(String),
    #[error("`{0}` is defined twice")]
    DefinedTwice(String),
    #[error("`{0}` is used by one shard, and no other provides it")]
    Undefined(String),
}

type Result<T> = std::result::Result<T, MergeError>;

/// Takes 64-bit little-endian ELF for x86-64 or AArch64. Equal arguments give equal bytes.
pub fn merge(objects: &[&[u8]], linking: &Linking, layout: Layout) -> Result<Vec<u8>> {
    let inputs = Inputs::read(objects, linking)?;
    let pieces = Pieces::split(&inputs)?;
    let resolved = Resolved::new(&inputs)?;
    let link = Link { inputs, pieces, resolved };
    let live = Live::mark(&link, linking)?;
    let mut placed = Placed::new(&link, &live, layout)?;
    let symbols = SymbolTable::new(&link, &live, &placed)?;
    eh_frame::repair(&link, &mut placed);
    relocate::relocate(&link, &symbols, &mut placed)?;
    debug::empty_dead_ranges(&link, &mut placed)?;
    debug::restore_checksums(&linking.checksums, &mut placed);
    write::write(&link, &placed, &symbols)
}

/// What is known about the inputs before anything is dropped.
struct Link<'a> {
    inputs: Inputs<'a>,
    pieces: Pieces,
    resolved: Resolved,
}

impl Link<'_> {
    /// The piece that a resolved symbol is in. Only a section's symbol needs the addend to tell.
    fn piece_of(&self, symbol: input::SymbolId, addend: i64) -> Option<pieces::PieceId> {
        let symbol = &self.inputs.symbols[symbol];
        Some(self.pieces.at(symbol.section()?, symbol.offset(addend)))
    }
}

impl From<object::read::Error> for MergeError {
    fn from(error: object::read::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<object::write::Error> for MergeError {
    fn from(error: object::write::Error) -> Self {
        Self::Unsupported(error.to_string())
    }
}

fn malformed(what: &str) -> MergeError {
    MergeError::Malformed(what.to_owned())
}

fn unsupported(what: &str, name: &[u8]) -> MergeError {
    MergeError::Unsupported(format!("{what} `{}`", printable(name)))
}

fn printable(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}
