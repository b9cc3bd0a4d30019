//! Guesses which functions use `__LINE__`. A new line changes all of those below it, so they get
//! shards of their own.
//!
//! The IR does not say where a constant came from. But a function that takes a line number, as
//! a logger does, gets another large constant at nearly every call.

use std::ops::Range;

use hashbrown::HashMap;

use super::inventory::{Filling, Hole, Inventory};
use super::symbols::{Id, Symbols};

/// Fewer calls than this differ by chance.
const FEWEST_CALLS: usize = 4;

/// By symbol.
pub fn find_users(inventory: &Inventory, symbols: &Symbols) -> Vec<bool> {
    let mut calls: HashMap<Id, Vec<(&[u8], Id)>> = HashMap::new();
    for (caller, symbol) in symbols.definitions() {
        for hole in inventory.holes(symbol.entity) {
            if let Filling::Symbol(callee) = hole.filling
                && let Some(number) = argument(inventory.text, hole)
            {
                calls.entry(callee as Id).or_default().push((&inventory.text[number], caller));
            }
        }
    }
    let mut uses_lines = vec![false; symbols.all.len()];
    for (callee, mut calls) in calls {
        calls.sort_unstable();
        let different = calls.chunk_by(|a, b| a.0 == b.0).count();
        if different >= FEWEST_CALLS && 4 * different >= 3 * symbols.all[callee].call_sites as usize
        {
            calls.iter().for_each(|&(_, caller)| uses_lines[caller] = true);
        }
    }
    uses_lines
}

/// The digits of the last `i32` argument of 100 or more, if `callee` is called there.
pub fn argument(text: &[u8], callee: &Hole) -> Option<Range<usize>> {
    // No operand within a constant has the attribute.
    const BEFORE: &[u8] = b"i32 noundef ";
    let start = callee.place().end + 1;
    let arguments = text[start - 1..].strip_prefix(b"(")?;
    let arguments = &arguments[..memchr::memchr2(b'\n', b'"', arguments)?];
    memchr::memrchr_iter(b'i', arguments).find_map(|at| {
        let value = arguments[at..].strip_prefix(BEFORE)?;
        let digits = value.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let first = start + at + BEFORE.len();
        (digits >= 3).then_some(first..first + digits)
    })
}
