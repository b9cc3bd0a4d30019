//! Guesses which functions use `__LINE__`. A new line changes all of those below it, so they get
//! shards of their own.
//!
//! The IR does not say where a constant came from. But a function that takes a line number, as
//! `__assert_fail` does, gets another large constant at nearly every call.

use hashbrown::HashMap;

use super::inventory::{Filling, Inventory};
use super::symbols::{Id, Symbols};

/// Fewer calls than this differ by chance.
const FEWEST_CALLS: usize = 4;

/// By symbol.
pub fn find_users(inventory: &Inventory, symbols: &Symbols) -> Vec<bool> {
    let mut calls: HashMap<Id, Vec<(&[u8], Id)>> = HashMap::new();
    for (caller, symbol) in symbols.definitions() {
        for hole in inventory.holes(symbol.entity) {
            if let Filling::Symbol(callee) = hole.filling
                && let Some(number) = last_large_argument(&inventory.text[hole.place().end..])
            {
                calls.entry(callee as Id).or_default().push((number, caller));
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

/// The digits of the last `i32` of 100 or more, if `text` starts with a call's arguments.
fn last_large_argument(text: &[u8]) -> Option<&[u8]> {
    let arguments = text.strip_prefix(b"(")?;
    let arguments = &arguments[..memchr::memchr(b'\n', arguments)?];
    arguments.rsplit(|byte| b",)".contains(byte)).find_map(|argument| {
        let value = argument.trim_ascii_start().strip_prefix(b"i32 ")?;
        let digits = value.rsplit(|&byte| byte == b' ').next()?;
        (digits.len() >= 3 && digits.iter().all(u8::is_ascii_digit)).then_some(digits)
    })
}
