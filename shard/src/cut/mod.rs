//! Cuts the text IR that clang's front end writes into shards.
//!
//! ```text
//! inventory   the entities, and what each mentions
//! assertions  their line numbers, moved from code to data
//! symbols     who uses whom, and what must stay together
//! roles       which functions LLVM would inline, and so which travel with their callers
//! placement   a home shard for every other definition, by name
//! contents    what each shard needs beside its own
//! exports     the names by which shards know each other's symbols
//! write       each shard as a module, pruned and renumbered
//! ```
//!
//! Every step depends on the module alone, and on as little of it as it can, so that an edit
//! changes few shards and the object never depends on what was compiled before.

mod assembly;
mod assertions;
mod contents;
mod debug;
mod exports;
mod inventory;
mod lines;
mod names;
mod placement;
mod pointers;
mod roles;
mod size;
mod symbols;
mod write;

use rayon::prelude::*;

use self::contents::Contents;
use self::debug::DebugInfo;
use self::exports::Source;
use self::inventory::Inventory;
use self::placement::Limits;
use self::symbols::Symbols;
use crate::Linking;

pub struct Cut {
    /// A small module is one shard.
    pub shards: Vec<Shard>,
    pub linking: Linking,
}

/// A module that can be compiled alone. Its source positions are held apart from the rest.
pub struct Shard {
    /// The digest of the text without its line and column numbers.
    pub code: [u8; 32],
    /// The digest of those numbers. With `code`, it identifies the text.
    pub positions: [u8; 32],
    /// About how many instructions it has after inlining.
    pub weight: u64,
    /// The functions that are compiled here, save copies of those that are inlined everywhere.
    pub functions: Vec<String>,
    bare_text: Vec<u8>,
    /// Offsets into `bare_text`, each with the number that belongs there.
    numbers: Vec<[u32; 2]>,
}

impl Shard {
    pub fn text(&self) -> Vec<u8> {
        let mut text = Vec::with_capacity(self.bare_text.len() + 6 * self.numbers.len());
        let mut from = 0;
        for &[at, number] in &self.numbers {
            text.extend_from_slice(&self.bare_text[from..at as usize]);
            text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            from = at as usize;
        }
        text.extend_from_slice(&self.bare_text[from..]);
        text
    }
}

/// Why a module has to be compiled whole.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}: {detail}")]
pub struct Uncut {
    pub reason: &'static str,
    pub detail: String,
}

impl Uncut {
    fn new(reason: &'static str, detail: &[u8]) -> Self {
        let detail = String::from_utf8_lossy(&detail[..detail.len().min(120)]).into_owned();
        Self { reason, detail }
    }

    fn unusual(text: &[u8]) -> Self {
        Self::new("unusual-ir", text)
    }
}

impl From<phid_ir::Error> for Uncut {
    fn from(error: phid_ir::Error) -> Self {
        Self::unusual(error.message().as_bytes())
    }
}

/// Runs on the current rayon pool. `shard_size` overrides the most instructions that a shard
/// should have.
pub fn cut(text: &[u8], shard_size: Option<u32>) -> Result<Cut, Uncut> {
    let inventory = Inventory::take(text)?;
    let lifted = assertions::lift_lines(&inventory);
    let inventory = lifted.as_deref().map_or(Ok(inventory), Inventory::take)?;
    let symbols = Symbols::link(&inventory)?;
    let assembled_sections = assembly::check(&inventory, &symbols)?;
    let debug = DebugInfo::find(&inventory, &symbols)?;

    let names = names::stable(&inventory, &symbols)?;
    let limits = Limits::choose(&symbols, debug.is_some(), shard_size);
    let roles = roles::assign(&inventory, &symbols, &names, limits.cluster);
    let weight = roles::total_weight(&roles);
    let (contents, names) = if weight <= limits.whole {
        (vec![Contents::everything(&symbols, weight)], names::original(&symbols))
    } else {
        let homes = placement::place(&symbols, &roles, &names, &limits);
        (contents::gather(&symbols, &roles, &names, homes, debug.as_ref()), names)
    };
    let source = Source::new(&inventory, &symbols, debug.as_ref(), &names, &contents);
    let shards = contents.par_iter().map(|contents| source.write(contents)).collect();
    let mut linking = source.linking();
    linking.named_sections.extend(assembled_sections);
    Ok(Cut { shards, linking })
}
