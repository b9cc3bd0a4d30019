//! Foresees LLVM's inliner, so that a shard holds the bodies that it would inline and few others.
//!
//! Like the inliner, this works from callees to callers, and a function's size includes what was
//! inlined into it. A wrong guess costs speed, never correctness.

use phid_ir::{Linkage, SymbolKind};

use super::inventory::{Inventory, contains};
use super::names::Names;

use super::symbols::{Id, Symbol, Symbols, Use, Users};
use super::{lines, size};

/// LLVM inlines up to about 45, or 65 with the `inline` keyword, but measures after simplifying.
/// Twice these limits cost 17% more compile time in C++, and ran no faster.
const INLINED: u32 = 60;
const INLINED_WITH_KEYWORD: u32 = 90;
/// So small that no copy is likely to survive, which spares compiling one at a home.
const SURELY_INLINED: u32 = 30;
/// What even an empty function costs the compiler.
const FUNCTION_OVERHEAD: u32 = 10;
/// Larger constants are tables, which are seldom read at a constant index.
const IMPORTED_DATA: u32 = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Travel {
    /// Other shards see a declaration.
    #[default]
    Stays,
    /// Shards that use it also get its body, as `available_externally`.
    Imported,
    /// It has no home: each shard that uses it has a copy, which LLVM drops after inlining.
    Copied,
}

#[derive(Clone, Copy, Default)]
pub struct Role {
    pub travel: Travel,
    /// Its only user, if it lives wherever that does.
    pub owner: Option<Id>,
    /// The size of all that is compiled for it and for what it owns.
    pub weight: u32,
    /// Whether it, or something inlined into it, seems to use `__LINE__`.
    pub uses_lines: bool,
    /// After inlining.
    size: u32,
    is_inlined: bool,
    is_known: bool,
}

#[derive(Clone, Copy, Default)]
struct Hints {
    always: bool,
    never: bool,
    keyword: bool,
}

struct Foresight<'a> {
    symbols: &'a Symbols<'a>,
    hints: Vec<Hints>,
    is_tied: Vec<bool>,
    roles: Vec<Role>,
    cluster_limit: u32,
}

/// `cluster_limit` is the most weight that follows an only user.
pub fn assign(
    inventory: &Inventory,
    symbols: &Symbols,
    names: &Names,
    cluster_limit: u32,
) -> Vec<Role> {
    let count = symbols.all.len();
    let mut is_tied = vec![false; count];
    for &(first, second) in &symbols.ties {
        (is_tied[first], is_tied[second]) = (true, true);
    }
    let uses_lines = lines::find_users(inventory, symbols).into_iter();
    let mut foresight = Foresight {
        symbols,
        hints: hints(inventory, symbols),
        is_tied,
        roles: uses_lines.map(|uses_lines| Role { uses_lines, ..Role::default() }).collect(),
        cluster_limit,
    };
    // Only in a cycle does the order matter. This one does not shift at an edit.
    let mut starts: Vec<Id> = symbols.definitions().map(|(id, _)| id).collect();
    starts.sort_unstable_by_key(|&id| (foresight.only_user(id).is_some(), &names[id]));
    let mut is_seen = vec![false; count];
    let mut path = Vec::new();
    for start in starts {
        if !std::mem::replace(&mut is_seen[start], true) {
            path.push((start, symbols.all[start].uses.iter()));
        }
        while let Some((id, uses)) = path.last_mut() {
            match uses.find(|&&(used, _)| !is_seen[used] && foresight.may_follow(used, *id)) {
                Some(&(used, _)) => {
                    is_seen[used] = true;
                    path.push((used, symbols.all[used].uses.iter()));
                }
                None => {
                    foresight.settle(*id);
                    path.pop();
                }
            }
        }
    }
    foresight.roles
}

pub fn total_weight(roles: &[Role]) -> u64 {
    roles.iter().filter(|role| role.owner.is_none()).map(|role| u64::from(role.weight)).sum()
}

impl Foresight<'_> {
    /// The user that a symbol could live with, unseen by other shards.
    fn only_user(&self, id: Id) -> Option<Id> {
        let symbol = &self.symbols.all[id];
        let Users::One(user) = symbol.users else { return None };
        // A function in a table gains nothing from being near the table.
        let is_called = !symbol.is_function() || !symbol.is_address_taken;
        let is_free = !self.is_tied[id] && !symbol.is_ordered && !symbol.is_line_table();
        (symbol.header.linkage.is_discardable() && is_called && is_free).then_some(user)
    }

    fn may_follow(&self, id: Id, user: Id) -> bool {
        let symbol = &self.symbols.all[id];
        symbol.is_defined() && (self.only_user(id) == Some(user) || self.inlines(id, symbol.size))
    }

    /// Whether a function of this size would be inlined at any call.
    fn inlines(&self, id: Id, size: u32) -> bool {
        let hints = self.hints[id];
        let limit = if hints.keyword { INLINED_WITH_KEYWORD } else { INLINED };
        self.symbols.all[id].is_function() && !hints.never && (hints.always || size <= limit)
    }

    /// Decides a symbol's role, given those of the symbols that it may inline or own.
    fn settle(&mut self, id: Id) {
        let symbol = &self.symbols.all[id];
        let (mut size, mut owned) = (symbol.size, 0_u32);
        let mut uses_lines = self.roles[id].uses_lines;
        for &(used_id, kind) in &symbol.uses {
            let used = self.roles[used_id];
            if !used.is_known {
                continue;
            }
            let is_owned = self.only_user(used_id) == Some(id)
                && (used.weight <= self.cluster_limit || used.travel == Travel::Copied);
            if is_owned && used.owner.is_none() {
                self.roles[used_id].owner = Some(id);
                owned = owned.saturating_add(used.weight);
            }
            let is_last_call = is_owned && self.has_one_call(used_id);
            if kind == Use::Call && (used.is_inlined || is_last_call) {
                uses_lines |= used.uses_lines;
                // A large function that is forced into several callers is a template, and their
                // constant arguments remove much of it.
                let is_template = used.size > INLINED_WITH_KEYWORD && !self.has_one_call(used_id);
                let kept = if is_template { used.size / 3 * 2 } else { used.size };
                size = size.saturating_add(kept).saturating_sub(size::CALL + 1);
                if is_last_call && used.travel != Travel::Copied {
                    owned = owned.saturating_sub(used.size);
                }
            }
        }
        let is_inlined = self.inlines(id, size);
        let travel = self.travel(id, size, is_inlined);
        let overhead = if symbol.is_function() { FUNCTION_OVERHEAD } else { 0 };
        let own = if travel == Travel::Copied { 0 } else { size.saturating_add(overhead) };
        let weight = own.saturating_add(owned);
        self.roles[id] =
            Role { travel, owner: None, weight, uses_lines, size, is_inlined, is_known: true };
    }

    /// LLVM inlines a local function at its only call almost whatever its size.
    fn has_one_call(&self, id: Id) -> bool {
        let symbol = &self.symbols.all[id];
        symbol.header.linkage.is_local() && symbol.call_sites == 1 && !self.hints[id].never
    }

    fn travel(&self, id: Id, size: u32, is_inlined: bool) -> Travel {
        let symbol = &self.symbols.all[id];
        let linkage = symbol.header.linkage;
        match symbol.header.kind {
            _ if symbol.is_line_table() => Travel::Stays,
            // There may be no other definition anywhere, as for a C99 `inline` function.
            _ if linkage == Linkage::AvailableExternally => Travel::Copied,
            SymbolKind::Constant | SymbolKind::Variable
                if (symbol.header.kind == SymbolKind::Constant || symbol.is_never_written)
                    && size <= IMPORTED_DATA
                    && !symbol.is_fixed
                    && !symbol.is_ordered
                    && !linkage.is_interposable() =>
            {
                Travel::Imported
            }
            SymbolKind::Function if is_inlined => {
                let may_copy = (linkage.is_local() || linkage == Linkage::LinkOnceOdr)
                    && !symbol.is_address_taken
                    && !self.is_tied[id];
                let is_certain =
                    size <= SURELY_INLINED || self.hints[id].always || self.has_one_call(id);
                if may_copy && is_certain { Travel::Copied } else { Travel::Imported }
            }
            _ => Travel::Stays,
        }
    }
}

fn hints(inventory: &Inventory, symbols: &Symbols) -> Vec<Hints> {
    let groups = inventory.groups.iter().map(|group| {
        let has = |word| contains(inventory.text_of(group), word);
        let never = [" noinline ", " naked ", " returns_twice ", " presplitcoroutine "];
        Hints {
            always: has(" alwaysinline "),
            never: never.into_iter().any(has),
            keyword: has(" inlinehint "),
        }
    });
    let groups: Vec<Hints> = groups.collect();
    let groups_in = |symbol: &Symbol, part| {
        inventory.groups_within(symbol.entity, &part).map(|group| groups[group])
    };
    let honours_interposition = inventory.has_flag("SemanticInterposition");
    let own = |symbol: &Symbol| {
        let header = symbol.header;
        let mut hints = groups_in(symbol, header.signature.clone()).next().unwrap_or_default();
        let is_preemptible =
            !header.is_dso_local && !header.linkage.is_local() && header.visibility.is_empty();
        let is_interposable =
            header.linkage.is_interposable() || honours_interposition && is_preemptible;
        hints.never |= symbol.is_fixed || is_interposable && !hints.always;
        hints
    };
    let mut hints: Vec<Hints> = symbols.all.iter().map(own).collect();
    // `flatten` marks the calls, not the callees.
    for (_, caller) in symbols.definitions() {
        if groups_in(caller, caller.header.value.clone().unwrap_or_default())
            .any(|call| call.always)
        {
            for &(callee, _) in &caller.uses {
                hints[callee].always = true;
            }
        }
    }
    hints
}
