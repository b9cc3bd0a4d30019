//! The graph of a module's symbols: who uses whom, what is alive, and what must stay together.

use std::borrow::Cow;

use hashbrown::HashMap;
use phid_ir::{Header, Linkage, SymbolKind};
use rayon::prelude::*;

use super::Uncut;
use super::inventory::{Entity, Filling, Inventory, contains};
use super::pointers::Pointers;
use super::{assertions, names, size};

pub type Id = usize;

pub struct Symbols<'a> {
    /// In text order.
    pub all: Vec<Symbol<'a>>,
    /// Pairs that need one home.
    pub ties: Vec<(Id, Id)>,
}

pub struct Symbol<'a> {
    pub entity: &'a Entity,
    pub header: &'a Header<'a>,
    /// Without sigil, quotes or escapes.
    pub name: Cow<'a, [u8]>,
    /// One for each mention, in text order.
    pub uses: Vec<(Id, Use)>,
    pub size: u32,
    pub is_live: bool,
    /// Among the live symbols, itself aside.
    pub users: Users,
    pub call_sites: u32,
    pub is_address_taken: bool,
    pub is_in_metadata: bool,
    /// Whether it is a local variable that is only ever loaded. LLVM folds those to constants, and
    /// programs count on that to lose calls to functions that do not exist.
    pub is_never_written: bool,
    /// Whether it is tied to another, or means something else in another place.
    pub is_fixed: bool,
    /// Whether its order among others matters: it is in a named section, or a list of constructors.
    pub is_ordered: bool,
    /// Whether each of [`USED_LISTS`] holds it.
    pub is_listed: [bool; 2],
}

pub const USED_LISTS: [&str; 2] = ["llvm.used", "llvm.compiler.used"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Call,
    /// Of a local variable, and [nothing else](Pointers::only_loads).
    Load,
    /// Of a call to a function that the module defines.
    Argument,
    Address,
    BlockAddress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Users {
    None,
    One(Id),
    Many,
}

impl Symbol<'_> {
    pub fn is_defined(&self) -> bool {
        self.header.value.is_some()
    }

    pub fn is_function(&self) -> bool {
        self.header.kind == SymbolKind::Function
    }

    pub fn is_line_table(&self) -> bool {
        self.name.starts_with(assertions::TABLE.as_bytes())
    }

    /// Which of [`USED_LISTS`] it is. Each shard gets its own.
    pub fn used_list(&self) -> Option<usize> {
        USED_LISTS.iter().position(|list| list.as_bytes() == &*self.name)
    }
}

impl<'a> Symbols<'a> {
    pub fn link(inventory: &'a Inventory<'a>) -> Result<Self, Uncut> {
        let all = inventory.symbols.par_iter().enumerate();
        let all = all.map(|(id, (entity, header))| read(inventory, id, entity, header));
        let mut symbols = Self { all: all.collect::<Result<_, _>>()?, ties: Vec::new() };
        for hole in inventory.nodes.iter().flat_map(|node| inventory.holes(node)) {
            if let Filling::Symbol(id) = hole.filling {
                let symbol = &mut symbols.all[id as usize];
                (symbol.is_in_metadata, symbol.is_address_taken) = (true, true);
            }
        }
        let siblings = symbols.tie_comdats();
        symbols.mark_live(&siblings);
        symbols.count_users();
        symbols.tie_users();
        symbols.tie_forced_callers(inventory);
        Ok(symbols)
    }

    /// The live definitions that a shard may hold.
    pub fn definitions(&self) -> impl Iterator<Item = (Id, &Symbol<'a>)> {
        let all = self.all.iter().enumerate();
        all.filter(|(_, symbol)| {
            symbol.is_live && symbol.is_defined() && symbol.used_list().is_none()
        })
    }

    /// Links the members of each comdat in a ring, and returns each one's next.
    fn tie_comdats(&mut self) -> Vec<Id> {
        let mut siblings: Vec<Id> = (0..self.all.len()).collect();
        let mut firsts = HashMap::new();
        for (id, symbol) in self.all.iter().enumerate() {
            if let Some((_, comdat)) = symbol.header.comdat {
                let first = *firsts.entry(comdat).or_insert(id);
                if first != id {
                    siblings.swap(first, id);
                    self.ties.push((first, id));
                }
            }
        }
        siblings
    }

    fn mark_live(&mut self, siblings: &[Id]) {
        let is_root = |symbol: &Symbol| {
            symbol.is_in_metadata || symbol.is_defined() && !symbol.header.linkage.is_discardable()
        };
        let mut work: Vec<Id> = (0..self.all.len()).filter(|&id| is_root(&self.all[id])).collect();
        while let Some(id) = work.pop() {
            if !std::mem::replace(&mut self.all[id].is_live, true) {
                let next = self.all[id].uses.iter().map(|&(used, _)| used).chain([siblings[id]]);
                work.extend(next.filter(|&next| !self.all[next].is_live));
            }
        }
    }

    fn count_users(&mut self) {
        for user in 0..self.all.len() {
            if !self.all[user].is_live {
                continue;
            }
            let list = self.all[user].used_list();
            for index in 0..self.all[user].uses.len() {
                let (id, kind) = self.all[user].uses[index];
                let used = &mut self.all[id];
                used.call_sites += u32::from(kind == Use::Call);
                used.is_address_taken |= kind != Use::Call;
                used.is_never_written &= kind == Use::Load;
                used.users = match used.users {
                    users if id == user || users == Users::One(user) => users,
                    Users::None if list.is_none() => Users::One(user),
                    _ => Users::Many,
                };
                if let Some(list) = list {
                    used.is_listed[list] = true;
                }
            }
        }
    }

    fn tie_users(&mut self) {
        let mut ties = std::mem::take(&mut self.ties);
        let mut fixed = Vec::new();
        for (id, user) in self.definitions() {
            for &(used_id, kind) in &user.uses {
                let used = self.all[used_id].header;
                // Seen as a mere declaration, an alias would be taken for an object of its own.
                let sees_alias = used.kind == SymbolKind::Alias
                    && kind != Use::Call
                    && !used.has_unnamed_address;
                // The linker may drop a comdat, and with it what its locals stand for.
                let sees_comdat_local = used.linkage.is_local() && used.comdat.is_some();
                if kind == Use::BlockAddress || sees_alias || sees_comdat_local {
                    fixed.extend([id, used_id]);
                    ties.push((id, used_id));
                } else if self.all[used_id].is_defined()
                    && (user.header.kind == SymbolKind::Alias
                        || user.header.linkage == Linkage::Appending
                        || initialises(user.header, used))
                {
                    ties.push((id, used_id));
                }
            }
        }
        for id in fixed {
            self.all[id].is_fixed = true;
        }
        ties.retain(|&(first, _)| self.all[first].is_live);
        self.ties = ties;
    }

    /// An `always_inline` function that cannot travel to its callers has them come to it.
    fn tie_forced_callers(&mut self, inventory: &Inventory) {
        let is_forced = |symbol: &Symbol| {
            let mut groups = inventory.groups_within(symbol.entity, &symbol.header.signature);
            groups.any(|group| {
                contains(inventory.text_of(&inventory.groups[group]), " alwaysinline ")
            })
        };
        let stuck = self.definitions().filter(|(_, symbol)| symbol.is_fixed && is_forced(symbol));
        let mut stuck: Vec<Id> = stuck.map(|(id, _)| id).collect();
        if stuck.is_empty() {
            return;
        }
        let mut callers = vec![Vec::new(); self.all.len()];
        for (caller, symbol) in self.definitions() {
            let calls = symbol.uses.iter().filter(|(_, kind)| *kind == Use::Call);
            calls.for_each(|&(callee, _)| callers[callee].push(caller));
        }
        while let Some(callee) = stuck.pop() {
            for &caller in &callers[callee] {
                self.ties.push((caller, callee));
                let symbol = &mut self.all[caller];
                if !std::mem::replace(&mut symbol.is_fixed, true) && is_forced(symbol) {
                    stuck.push(caller);
                }
            }
        }
    }
}

fn read<'a>(
    inventory: &Inventory<'a>,
    id: Id,
    entity: &'a Entity,
    header: &'a Header<'a>,
) -> Result<Symbol<'a>, Uncut> {
    let text = inventory.text;
    let spelled = &text[header.name.start + 1..header.name.end];
    let leads_comdat = header.comdat.as_ref().is_some_and(|&(_, comdat)| comdat == spelled);
    let name = match spelled {
        [b'"', inner @ .., b'"'] => phid_ir::unescape(inner),
        _ => spelled.into(),
    };
    if header.is_unusual
        || names::looks_promoted(&name)
        || header.linkage.is_local() && leads_comdat
    {
        return Err(Uncut::unusual(inventory.text_of(entity)));
    }
    let body = header.value.clone().filter(|_| header.kind == SymbolKind::Function);
    let mut pointers = body.map(|body| Pointers::new(&text[body]));
    let mut only_loads = |used: u32, at: usize| {
        may_be_constant(&inventory.symbols[used as usize].1)
            && pointers.as_mut().is_some_and(|pointers| pointers.only_loads(&text[..at]))
    };
    let mut arguments_end = 0;
    let uses = inventory.holes(entity).iter().filter_map(|hole| {
        let (Filling::Symbol(used), place) = (hole.filling, hole.place()) else { return None };
        let kind = match text.get(place.end) {
            _ if used as Id == id && place == header.name => return None,
            Some(b'(') => {
                if inventory.symbols[used as usize].1.value.is_some() {
                    let rest = &text[place.end..];
                    arguments_end = place.end + memchr::memchr(b'\n', rest).unwrap_or(0);
                }
                Use::Call
            }
            _ if text[..place.start].ends_with(b"blockaddress(") => Use::BlockAddress,
            _ if only_loads(used, place.start) => Use::Load,
            _ if place.start < arguments_end => Use::Argument,
            _ => Use::Address,
        };
        Some((used as Id, kind))
    });
    let size = match &header.value {
        Some(body) if header.kind == SymbolKind::Function => size::of_body(&text[body.clone()]),
        Some(value) => size::of_data(&text[value.clone()]),
        None => 0,
    };
    let is_in_named_section = header.section.is_some_and(|name| !name.starts_with(b".text."));
    Ok(Symbol {
        entity,
        header,
        name,
        uses: uses.collect(),
        size,
        is_live: false,
        users: Users::None,
        call_sites: 0,
        is_address_taken: false,
        is_in_metadata: false,
        is_never_written: may_be_constant(header),
        is_fixed: is_in_named_section,
        is_ordered: is_in_named_section || header.linkage == Linkage::Appending,
        is_listed: [false; 2],
    })
}

fn may_be_constant(header: &Header) -> bool {
    header.kind == SymbolKind::Variable
        && header.linkage.is_local()
        && header.section.is_none()
        && header.comdat.is_none()
}

/// LLVM runs a static initialiser at compile time if it sees the list of constructors, the
/// initialiser and the variable together. Programs that read the variable too early depend on it.
fn initialises(user: &Header, used: &Header) -> bool {
    let is_initialiser = |header: &Header| header.section == Some(b".text.startup");
    is_initialiser(user) && (used.kind == SymbolKind::Variable || is_initialiser(used))
}
