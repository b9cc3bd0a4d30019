//! Finds the pieces that stay: the roots, and all that they reach.

use hashbrown::HashMap;
use object::elf;

use super::input::{Role, Section, Symbol};
use super::names::{self, Naming};
use super::pieces::PieceId;
use super::{Link, MergeError, Result, eh_frame, printable};
use crate::Linking;

pub struct Live {
    pub pieces: Vec<bool>,
    /// For each chosen symbol, whether a piece that stays refers to it. Debug information does not
    /// count.
    pub used: Vec<bool>,
}

impl Live {
    pub fn mark(link: &Link, linking: &Linking) -> Result<Self> {
        let Link { inputs, pieces, resolved } = link;
        let followers = followers(link)?;
        let mut live =
            Self { pieces: vec![false; pieces.all.len()], used: vec![false; inputs.symbols.len()] };
        let mut is_group_live = vec![false; inputs.groups.len()];
        let mut pending = Vec::new();

        let mut exports = vec![false; inputs.groups.len()];
        let symbols = (0..inputs.symbols.len()).filter(|&id| !inputs.symbols[id].is_local());
        for piece in symbols.filter_map(|id| link.piece_of(id, 0)) {
            if let Some(group) = inputs.sections[pieces.all[piece].section].group {
                exports[group] = true;
            }
        }

        for (id, section) in inputs.sections.iter().enumerate() {
            let has_exports = section.group.is_some_and(|group| exports[group]);
            if resolved.is_repeat(section) || !is_root(section, has_exports, linking) {
                continue;
            }
            if section.is_debug() && section.group.is_none() {
                // Most pieces are debug strings, which lead nowhere.
                live.pieces[pieces.of(id)].fill(true);
            } else {
                pending.extend(pieces.of(id));
            }
        }
        for (id, symbol) in inputs.symbols.iter().enumerate() {
            if resolved.chosen[id] == id && must_stay(symbol, linking) {
                pending.extend(link.piece_of(id, 0));
            }
        }

        while let Some(id) = pending.pop() {
            if std::mem::replace(&mut live.pieces[id], true) {
                continue;
            }
            let piece = pieces.all[id];
            let section = &inputs.sections[piece.section];
            if resolved.is_repeat(section) || section.role == Role::Table {
                return Err(MergeError::Undefined(printable(section.name)));
            }
            if let Some(group) = section.group
                && !std::mem::replace(&mut is_group_live[group], true)
            {
                pending.extend(inputs.groups[group].members.iter().flat_map(|&id| pieces.of(id)));
            }
            pending.extend(followers.get(&id).into_iter().flatten());
            pending.extend(section.follows.map(|target| pieces.of(target).start));
            pending.extend(eh_frame::cie_of(link, id));
            if !section.is_debug() {
                for raw in piece.relocations(section) {
                    let (relocation, symbol) = inputs.relocation(section, raw)?;
                    let symbol = resolved.chosen[symbol];
                    live.used[symbol] = true;
                    pending.extend(link.piece_of(symbol, relocation.r_addend));
                }
            }
        }
        Ok(live)
    }
}

/// For a piece, those that describe it: nothing refers to them, but they stay if it does.
fn followers(link: &Link) -> Result<HashMap<PieceId, Vec<PieceId>>> {
    let mut followers = HashMap::<_, Vec<_>>::new();
    for (id, section) in link.inputs.sections.iter().enumerate() {
        if let Some(target) = section.follows {
            followers.entry(link.pieces.of(target).start).or_default().extend(link.pieces.of(id));
        } else if section.role == Role::EhFrame {
            for fde in link.pieces.of(id).filter(|&piece| eh_frame::cie_of(link, piece).is_some()) {
                followers.entry(eh_frame::function_of(link, fde)?).or_default().push(fde);
            }
        }
    }
    Ok(followers)
}

/// `has_exports` says whether it is in a comdat that defines a global symbol.
fn is_root(section: &Section, has_exports: bool, linking: &Linking) -> bool {
    match (section.role, section.naming) {
        (Role::Table | Role::EhFrame, _) => false,
        _ if section.flags.contains(elf::SHF_GNU_RETAIN) => true,
        _ if section.follows.is_some() => false,
        _ if !section.flags.contains(elf::SHF_ALLOC) => true,
        (Role::Mergeable, _) => false,
        // A private symbol is not in the symbol table, but its section is named after it.
        (_, Naming::Compiler { owner, .. }) => {
            owner.strip_prefix(names::PRIVATE).is_some_and(|name| linking.kept.contains(name))
        }
        // In a comdat, the symbols decide.
        (_, Naming::Source) if section.kind == elf::SHT_PROGBITS => !has_exports,
        // Constructors, notes, and the tables that inline assembly makes.
        (_, Naming::Source | Naming::Other) => true,
    }
}

fn must_stay(symbol: &Symbol, linking: &Linking) -> bool {
    let is_optional = symbol.is_local()
        || names::is_promoted(symbol.name)
        || linking.discardable.contains(symbol.name);
    !is_optional || linking.kept.contains(symbol.name)
}
