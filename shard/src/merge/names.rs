//! What the names of sections and symbols say, and what they were before the cut.

use std::borrow::Cow;

use hashbrown::HashMap;
use object::elf::{self, SymbolType};

use crate::{Linking, PROMOTED, PROMOTED_PRIVATE};

/// Starts the name of a private symbol, which an object lists only if a relocation needs it.
pub const PRIVATE: &[u8] = b".L";

/// LLVM's sections for what has none of its own. A longer name comes before its prefixes.
const SHARED: [&str; 16] = [
    ".text.unlikely.",
    ".text.hot.",
    ".text.startup.",
    ".text.exit.",
    ".text",
    ".rodata",
    ".data.rel.ro",
    ".data",
    ".bss",
    ".tdata",
    ".tbss",
    ".gcc_except_table",
    ".ltext",
    ".lrodata",
    ".ldata",
    ".lbss",
];

/// Who chose a section's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming<'a> {
    /// LLVM: `shared`, followed by the name of the symbol that the section is for, if any.
    Compiler { shared: &'static str, owner: &'a [u8], is_for_function: bool },
    /// The source, with an attribute or a pragma.
    Source,
    /// Inline assembly, or LLVM for a section with a special meaning.
    Other,
}

impl<'a> Naming<'a> {
    /// `defined` has the symbols of the section's object. They tell `.data.x` for a variable `x`
    /// from a `.data.x` that inline assembly made.
    pub fn of(name: &'a [u8], defined: &HashMap<&[u8], SymbolType>, linking: &Linking) -> Self {
        if linking.named_sections.contains(name) {
            return Self::Source;
        }
        let with_prefix = |shared: &'static str| {
            let is_code = shared.contains("text") || shared == ".gcc_except_table";
            if name == shared.as_bytes() {
                return Some(Self::Compiler { shared, owner: b"", is_for_function: is_code });
            }
            let owner = name.strip_prefix(shared.trim_end_matches('.').as_bytes())?;
            let owner = owner.strip_prefix(b".")?;
            let kind = defined.get(owner);
            // A jump table is data, but named after its function.
            let is_for_function = is_code || kind == Some(&elf::STT_FUNC);
            (kind.is_some() || owner.starts_with(PRIVATE)).then_some(Self::Compiler {
                shared,
                owner,
                is_for_function,
            })
        };
        SHARED.into_iter().find_map(with_prefix).unwrap_or(Self::Other)
    }

    /// The name of the section, had its owner not been promoted.
    pub fn restore(self, name: &'a [u8]) -> Cow<'a, [u8]> {
        match self {
            Self::Compiler { owner, .. } if !owner.is_empty() => {
                [&name[..name.len() - owner.len()], &restore(owner)].concat().into()
            }
            _ => name.into(),
        }
    }
}

pub fn is_promoted(name: &[u8]) -> bool {
    name.ends_with(PROMOTED.as_bytes()) || name.ends_with(PROMOTED_PRIVATE.as_bytes())
}

/// The name of a symbol before it was promoted.
pub fn restore(name: &[u8]) -> Cow<'_, [u8]> {
    match name.strip_suffix(PROMOTED_PRIVATE.as_bytes()) {
        Some(bare) if bare.starts_with(PRIVATE) => bare.into(),
        Some(bare) => [PRIVATE, bare].concat().into(),
        None => name.strip_suffix(PROMOTED.as_bytes()).unwrap_or(name).into(),
    }
}
