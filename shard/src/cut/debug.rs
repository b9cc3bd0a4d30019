//! Shares the compile unit's lists out among the shards, each of which becomes a unit of its own.

use std::ops::Range;

use hashbrown::HashSet;

use super::Uncut;
use super::inventory::{Filling, Hole, Inventory, contains};
use super::symbols::{Id, Symbol, Symbols};

/// The most file-scope statics that every shard describes, since the cost is their number times
/// that of the shards. With more, a shard describes those that it uses.
const MOST_FILE_STATICS: usize = 512;

pub struct DebugInfo {
    /// The `DICompileUnit`.
    pub unit: u32,
    /// The unit's fields that are lists.
    pub lists: Vec<List>,
    /// In order, the variables that every shard describes: those that a `using` names, and the
    /// file's statics. For a name that is not in the current unit, gdb takes any file's static.
    pub everywhere: Vec<Id>,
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
        let unit = match inventory.compile_units().collect::<Vec<_>>()[..] {
            [] => return Ok(None),
            [unit] => unit,
            _ => return Err(Uncut::unusual(b"there are several compile units")),
        };
        let variables = || symbols.definitions().filter(|(_, symbol)| !symbol.is_function());
        let attached: HashSet<u32> =
            variables().flat_map(|(_, symbol)| descriptions(inventory, symbol)).collect();

        let (mut lists, mut imported) = (Vec::new(), HashSet::new());
        for hole in inventory.holes(&inventory.nodes[unit as usize]) {
            let Filling::Node(node) = hole.filling else { continue };
            let is_field =
                |field: &str| inventory.text[..hole.place().start].ends_with(field.as_bytes());
            if is_field(" file: ") {
                continue;
            }
            let items = inventory.nodes_in(&inventory.nodes[node as usize]);
            let items = items.filter(|item| !attached.contains(item));
            let (for_all, remainder): (Vec<_>, _) =
                items.partition(|&item| is_wide_import(inventory, item));
            imported
                .extend(for_all.iter().filter_map(|&import| field(inventory, import, "entity: ")));
            lists.push(List {
                place: hole.place(),
                holds_variables: is_field(" globals: "),
                for_all,
                remainder,
            });
        }

        let is_wanted = |symbol: &Symbol| {
            variables_of(inventory, symbol).any(|variable| {
                let is_static = is_named_static(inventory, symbol);
                imported.contains(&variable) || is_static && !has_local_scope(inventory, variable)
            })
        };
        let wanted = variables().filter(|(_, symbol)| is_wanted(symbol));
        let mut everywhere: Vec<Id> = wanted.map(|(id, _)| id).collect();
        if everywhere.len() > MOST_FILE_STATICS {
            everywhere.retain(|&id| !is_named_static(inventory, &symbols.all[id]));
        }
        Ok(Some(Self { unit, lists, everywhere }))
    }
}

/// Whether it is a `using` that bears on how a debugger finds names from any function. The
/// standard library's are many, and name only functions and types.
fn is_wide_import(inventory: &Inventory, node: u32) -> bool {
    let Some(import) = text(inventory, node).strip_prefix(b"!DIImportedEntity(tag: ") else {
        return false;
    };
    let file = field(inventory, node, "file: ");
    let is_standard = file.is_some_and(|file| contains(text(inventory, file), "/c++/"));
    !has_local_scope(inventory, node)
        && (import.starts_with(b"DW_TAG_imported_module") || !is_standard)
}

fn variables_of(inventory: &Inventory, symbol: &Symbol) -> impl Iterator<Item = u32> {
    descriptions(inventory, symbol).filter_map(|description| field(inventory, description, "var: "))
}

/// The `DIGlobalVariableExpression`s of a variable.
pub fn descriptions(inventory: &Inventory, symbol: &Symbol) -> impl Iterator<Item = u32> {
    after_word(
        inventory,
        inventory.holes_within(symbol.entity, &symbol.header.attachments),
        "!dbg ",
    )
}

/// Whether it is a variable that a debugger knows by name, but cannot find from another unit.
pub fn is_named_static(inventory: &Inventory, symbol: &Symbol) -> bool {
    let mut variables = variables_of(inventory, symbol);
    symbol.header.linkage.is_local()
        // The linker may drop a comdat, and nothing outside it may name its locals.
        && symbol.header.comdat.is_none()
        && variables.any(|variable| contains(text(inventory, variable), "(name: "))
}

fn has_local_scope(inventory: &Inventory, node: u32) -> bool {
    field(inventory, node, "scope: ").is_some_and(|scope| {
        let kinds =
            [&b"distinct !DISubprogram"[..], b"distinct !DILexicalBlock", b"!DILexicalBlock"];
        kinds.iter().any(|kind| text(inventory, scope).starts_with(kind))
    })
}

/// The node that a field of a node names.
fn field(inventory: &Inventory, node: u32, name: &str) -> Option<u32> {
    after_word(inventory, inventory.holes(&inventory.nodes[node as usize]), name).next()
}

/// The nodes among `holes` that have `word` before them.
fn after_word(inventory: &Inventory, holes: &[Hole], word: &str) -> impl Iterator<Item = u32> {
    holes.iter().filter_map(|hole| match hole.filling {
        Filling::Node(node) => {
            inventory.text[..hole.place().start].ends_with(word.as_bytes()).then_some(node)
        }
        _ => None,
    })
}

fn text<'a>(inventory: &Inventory<'a>, node: u32) -> &'a [u8] {
    inventory.text_of(&inventory.nodes[node as usize])
}
