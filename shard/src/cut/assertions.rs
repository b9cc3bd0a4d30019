//! Moves the line numbers of assertions out of the code, so that a new line changes only data.
//!
//! ```text
//! call void @__assert_fail(ptr @a, ptr @b, i32 noundef 812, ptr @c)
//! ```
//! becomes
//! ```text
//! %.line.0 = load i32, ptr getelementptr (i32, ptr @.lines.HASH, i64 0)
//! call void @__assert_fail(ptr @a, ptr @b, i32 noundef %.line.0, ptr @c)
//! @.lines.HASH = private constant [1 x i32] [i32 812]
//! ```
//!
//! The argument keeps its value, so it does no harm if it is no line. The callee is defined
//! elsewhere and never returns, so LLVM could not have used the number, and the load hardly runs.
//! In a module that stays one shard, LLVM folds the loads again.

use std::io::Write;
use std::ops::Range;

use phid_ir::{Header, SymbolKind};

use super::inventory::{Entity, Filling, Inventory, contains};
use super::lines;

/// Starts the name of a function's table. It must not travel, or be named after its content.
pub const TABLE: &str = ".lines.";

/// The new module, if it differs.
pub fn lift_lines(inventory: &Inventory) -> Option<Vec<u8>> {
    let text = inventory.text;
    let never_returns = |(entity, header): &(Entity, Header)| {
        let mut groups = inventory.groups_within(entity, &header.signature);
        header.value.is_none()
            && !text[header.name.clone()].starts_with(b"@llvm.")
            && groups.any(|it| contains(inventory.text_of(&inventory.groups[it]), " noreturn "))
    };
    let is_handler: Vec<bool> = inventory.symbols.iter().map(never_returns).collect();
    // Debug information has the lines too.
    if !is_handler.contains(&true) || inventory.compile_units().next().is_some() {
        return None;
    }
    let (mut out, mut tables, mut from) = (Vec::new(), Vec::new(), 0);
    for (entity, header) in &inventory.symbols {
        // Those of templates are many, and mostly in headers that nobody edits.
        if header.kind != SymbolKind::Function || header.linkage.is_link_once() {
            continue;
        }
        let numbers = inventory.holes(entity).iter().filter_map(|hole| match hole.filling {
            Filling::Symbol(id) if is_handler[id as usize] => lines::argument(text, hole),
            _ => None,
        });
        let numbers: Vec<Range<usize>> = numbers.collect();
        if numbers.is_empty() {
            continue;
        }
        out.reserve(text.len() - from);
        let hash = blake3::hash(&text[header.name.clone()]).to_hex();
        let table = format!("@{TABLE}{}", &hash[..16]);
        write!(tables, "\n{table} = private constant [{} x i32] [", numbers.len()).ok()?;
        for (index, number) in numbers.into_iter().enumerate() {
            let line = from + memchr::memrchr(b'\n', &text[from..number.start])? + 1;
            out.extend_from_slice(&text[from..line]);
            let entry = format!("getelementptr (i32, ptr {table}, i64 {index})");
            writeln!(out, "  %.line.{index} = load i32, ptr {entry}, align 4").ok()?;
            out.extend_from_slice(&text[line..number.start]);
            write!(out, "%.line.{index}").ok()?;
            tables.extend_from_slice(if index == 0 { b"i32 " } else { b", i32 " });
            tables.extend_from_slice(&text[number.clone()]);
            from = number.end;
        }
        tables.extend_from_slice(b"], align 4\n");
    }
    (from > 0).then(|| {
        out.extend_from_slice(&text[from..]);
        out.append(&mut tables);
        out
    })
}
