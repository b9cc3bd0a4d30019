//! Shares the compile unit's lists out among the shards, each of which becomes a unit of its own.

use std::ops::Range;

use hashbrown::HashSet;

use super::Uncut;
use super::inventory::{Filling, Inventory, contains};
use super::symbols::{Id, Symbol, Symbols};

/// The most file-scope statics that every shard describes, since the cost is their number times
/// that of the shards. With more, a shard describes those that it uses.
const MOST_FILE_STATICS: usize = 512;

pub struct DebugInfo {
    /// The `DICompileUnit`.
    pub unit: u32,
    /// The unit's fields that are lists.
    pub lists: Vec<List>,
    /// A debugger looks for a name in the current unit first, and then takes any file's static.
    pub file_statics: Vec<Id>,
}

pub struct List {
    /// Where the unit names the list.
    pub place: Range<usize>,
    pub holds_variables: bool,
    pub for_all: Vec<u32>,
    pub remainder: Vec<u32>,
}

impl DebugInfo {
    pub fn find(inventory: &Inventory, symbols: &Symbols) -> Result<Option<Self>, Uncut> {
        let named = inventory.named_metadata.iter().filter(|(name, _)| *name == b"!llvm.dbg.cu");
        let unit = match named.flat_map(|(_, list)| inventory.nodes_in(list)).collect::<Vec<_>>()[..]
        {
            [] => return Ok(None),
            [unit] => unit,
            _ => return Err(Uncut::unusual(b"there are several compile units")),
        };
        let variables = || symbols.definitions().filter(|(_, symbol)| !symbol.is_function());
        let attached: HashSet<u32> =
            variables().flat_map(|(_, symbol)| descriptions(inventory, symbol)).collect();

        let mut lists = Vec::new();
        for hole in inventory.holes(&inventory.nodes[unit as usize]) {
            let Filling::Node(node) = hole.filling else { continue };
            let is_field =
                |field: &str| inventory.text[..hole.place().start].ends_with(field.as_bytes());
            if is_field(" file: ") {
                continue;
            }
            let items = inventory.nodes_in(&inventory.nodes[node as usize]);
            // A `using namespace` bears on how a debugger finds names from any function.
            let (for_all, remainder) =
                items.filter(|item| !attached.contains(item)).partition(|&item| {
                    text(inventory, item)
                        .starts_with(b"!DIImportedEntity(tag: DW_TAG_imported_module")
                        && !has_local_scope(inventory, item)
                });
            lists.push(List {
                place: hole.place(),
                holds_variables: is_field(" globals: "),
                for_all,
                remainder,
            });
        }

        let is_file_static = |symbol: &Symbol| {
            let mut variables =
                descriptions(inventory, symbol).filter_map(|d| first_node(inventory, d));
            is_named_static(inventory, symbol) && !variables.any(|v| has_local_scope(inventory, v))
        };
        let statics = variables().filter(|(_, symbol)| is_file_static(symbol));
        let mut file_statics: Vec<Id> = statics.map(|(id, _)| id).collect();
        if file_statics.len() > MOST_FILE_STATICS {
            file_statics.clear();
        }
        Ok(Some(Self { unit, lists, file_statics }))
    }
}

/// The `DIGlobalVariableExpression`s of a variable.
pub fn descriptions(inventory: &Inventory, symbol: &Symbol) -> impl Iterator<Item = u32> {
    let holes = inventory.holes_within(symbol.entity, &symbol.header.attachments).iter();
    holes.filter_map(|hole| match hole.filling {
        Filling::Node(node) if inventory.text[..hole.place().start].ends_with(b"!dbg ") => {
            Some(node)
        }
        _ => None,
    })
}

/// Whether it is a variable that a debugger knows by name, but cannot find from another unit.
pub fn is_named_static(inventory: &Inventory, symbol: &Symbol) -> bool {
    let mut variables = descriptions(inventory, symbol).filter_map(|d| first_node(inventory, d));
    symbol.header.linkage.is_local()
        // The linker may drop a comdat, and nothing outside it may name its locals.
        && symbol.header.comdat.is_none()
        && variables.any(|variable| contains(text(inventory, variable), "(name: "))
}

/// `scope:` is the first field of a variable or an import that names a node.
fn has_local_scope(inventory: &Inventory, node: u32) -> bool {
    first_node(inventory, node).is_some_and(|scope| {
        let kinds =
            [&b"distinct !DISubprogram"[..], b"distinct !DILexicalBlock", b"!DILexicalBlock"];
        kinds.iter().any(|kind| text(inventory, scope).starts_with(kind))
    })
}

fn first_node(inventory: &Inventory, node: u32) -> Option<u32> {
    inventory.nodes_in(&inventory.nodes[node as usize]).next()
}

fn text<'a>(inventory: &Inventory<'a>, node: u32) -> &'a [u8] {
    inventory.text_of(&inventory.nodes[node as usize])
}
