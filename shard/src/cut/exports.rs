//! The names by which shards know each other's symbols, and what the merge must know of them.

use phid_ir::Linkage;

use super::contents::{Contents, Form};
use super::debug::DebugInfo;
use super::inventory::Inventory;
use super::names::{self, Names};
use super::symbols::{Symbol, Symbols};
use crate::{Linking, PROMOTED, PROMOTED_PRIVATE};

/// What all shards are written from.
pub struct Source<'a> {
    pub inventory: &'a Inventory<'a>,
    pub symbols: &'a Symbols<'a>,
    pub debug: Option<&'a DebugInfo>,
    pub exports: Vec<Export>,
    pub is_whole: bool,
}

/// How a symbol is known outside its home.
pub struct Export {
    /// Whether another shard needs its definition.
    pub is_shared: bool,
    pub is_promoted: bool,
    name: Vec<u8>,
    pub spelled: Vec<u8>,
    /// Its spelling at home, if other shards reach it through an alias.
    pub spelled_at_home: Option<Vec<u8>>,
}

impl<'a> Source<'a> {
    pub fn new(
        inventory: &'a Inventory<'a>,
        symbols: &'a Symbols<'a>,
        debug: Option<&'a DebugInfo>,
        names: &Names,
        shards: &[Contents],
    ) -> Self {
        let is_whole = shards.len() == 1;
        let mut is_shared: Vec<bool> =
            symbols.all.iter().map(|symbol| symbol.is_in_metadata && !is_whole).collect();
        for &(id, form) in shards.iter().flat_map(|shard| &shard.symbols) {
            is_shared[id] |= matches!(form, Form::Import | Form::Declaration);
        }
        let is_for_library = inventory.has_flag("PIC Level") && !inventory.has_flag("PIE Level");
        let export = |((symbol, name), is_shared): ((&Symbol, &Vec<u8>), bool)| {
            let header = symbol.header;
            let is_shared = is_shared && symbol.is_defined();
            // Under -fno-semantic-interposition LLVM binds to a local alias, which only a
            // definition has. The linker would refuse the direct use of the exported name.
            let needs_alias = is_shared
                && is_for_library
                && header.is_dso_local
                && header.visibility.is_empty()
                && header.linkage == Linkage::External
                && symbol.is_function();
            let ending = match header.linkage {
                Linkage::Internal if is_shared => PROMOTED,
                Linkage::Private if is_shared => PROMOTED_PRIVATE,
                _ if needs_alias => PROMOTED_PRIVATE,
                _ => "",
            };
            let full_name = [name, ending.as_bytes()].concat();
            let is_unchanged = full_name == *symbol.name;
            Export {
                is_shared,
                is_promoted: !ending.is_empty(),
                spelled: match is_unchanged {
                    true => inventory.text[header.name.clone()].to_vec(),
                    false => names::spell(&full_name),
                },
                spelled_at_home: needs_alias.then(|| names::spell(name)),
                name: full_name,
            }
        };
        let exports = symbols.all.iter().zip(names).zip(is_shared).map(export).collect();
        Self { inventory, symbols, debug, exports, is_whole }
    }

    pub fn linking(&self) -> Linking {
        let mut linking =
            Linking { checksums: self.inventory.checksums.clone(), ..Linking::default() };
        for (symbol, export) in self.symbols.all.iter().zip(&self.exports) {
            let name = export.name.strip_prefix(b"\x01").unwrap_or(&export.name);
            if symbol.is_listed.contains(&true) {
                let is_hidden = symbol.header.linkage == Linkage::Private && !export.is_promoted;
                linking.kept.insert([if is_hidden { &b".L"[..] } else { b"" }, name].concat());
            } else if symbol.header.linkage.is_link_once() && !self.is_whole {
                linking.discardable.insert(name.to_vec());
            }
            linking
                .named_sections
                .extend(symbol.header.section.map(|s| phid_ir::unescape(s).into()));
        }
        linking
    }
}
