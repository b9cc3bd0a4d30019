//! Names for symbols that do not shift at an edit.
//!
//! LLVM tells equal names apart by a module-wide counter, so one new string renames every later
//! `.str.7` and `f.count.8`.

use hashbrown::{HashMap, HashSet};
use phid_ir::Linkage;

use super::Uncut;
use super::inventory::Inventory;
use super::symbols::{Symbol, Symbols};
use crate::{PROMOTED, PROMOTED_PRIVATE};

/// By symbol.
pub type Names = Vec<Vec<u8>>;

pub fn original(symbols: &Symbols) -> Names {
    symbols.all.iter().map(|symbol| symbol.name.to_vec()).collect()
}

/// Private data is named after its content, and other locals are counted among their namesakes.
pub fn stable(inventory: &Inventory, symbols: &Symbols) -> Result<Names, Uncut> {
    let mut namesakes: HashMap<Vec<u8>, u32> = HashMap::new();
    let rename = |symbol: &Symbol| {
        let stem = without_counter(&symbol.name);
        let mut name = match symbol.header.linkage {
            _ if symbol.is_line_table() => return symbol.name.to_vec(),
            Linkage::Private if !symbol.is_function() => {
                [stem, b".", hex::encode(fingerprint(inventory, symbol)).as_bytes()].concat()
            }
            linkage if linkage.is_local() && stem != &*symbol.name => stem.to_vec(),
            _ => return symbol.name.to_vec(),
        };
        let count = namesakes.entry_ref(&name[..]).or_default();
        *count += 1;
        name.extend(format!(".{count}").bytes());
        name
    };
    let names: Names = symbols.all.iter().map(rename).collect();
    let mut taken = HashSet::with_capacity(names.len());
    let clash = names.iter().find(|&name| !taken.insert(name)).map(|name| Uncut::unusual(name));
    drop(taken);
    clash.map_or(Ok(names), Err)
}

/// The merge would take such a symbol for one that the cut promoted.
pub fn looks_promoted(name: &[u8]) -> bool {
    [PROMOTED, PROMOTED_PRIVATE].iter().any(|ending| name.ends_with(ending.as_bytes()))
}

/// `@` and the name, quoted if need be.
pub fn spell(name: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
    if name.iter().all(is_plain) && !name.first().is_some_and(u8::is_ascii_digit) {
        return [b"@", name].concat();
    }
    let mut spelled = b"@\"".to_vec();
    for byte in name {
        if is_plain(byte) {
            spelled.push(*byte);
        } else {
            spelled.extend(format!("\\{byte:02X}").bytes());
        }
    }
    spelled.push(b'"');
    spelled
}

fn without_counter(name: &[u8]) -> &[u8] {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    match &name[..name.len() - digits] {
        [stem @ .., b'.'] if digits > 0 => stem,
        [] => b"",
        _ => name,
    }
}

/// A hash of the initialiser, less the names and numbers in it.
fn fingerprint(inventory: &Inventory, symbol: &Symbol) -> [u8; 6] {
    let value = symbol.header.value.clone().unwrap_or_default();
    let mut hasher = blake3::Hasher::new();
    let mut from = value.start;
    for hole in inventory.holes_within(symbol.entity, &value) {
        hasher.update(&inventory.text[from..hole.place().start]);
        from = hole.place().end;
    }
    hasher.update(&inventory.text[from..value.end]);
    hasher.finalize().as_bytes()[..6].try_into().expect("that is its length")
}
