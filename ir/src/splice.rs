//! Joins new function bodies with the text that stays as it was.

use std::borrow::Cow;
use std::iter::Peekable;
use std::ops::Range;

use hashbrown::HashMap;

use crate::index::BYTE_ORDER_MARK;
use crate::{Module, lex};

/// New text for a range of the module.
pub struct Patch {
    pub(crate) range: Range<usize>,
    pub(crate) text: Vec<u8>,
}

/// The new numbers of numbered blocks whose address is taken.
#[derive(Default)]
pub struct MovedLabels(HashMap<(usize, u64), u32>);

impl MovedLabels {
    /// Records a function's [`Printed::moved_labels`](crate::Printed::moved_labels).
    pub fn add(&mut self, function: usize, moves: &[(u32, u32)]) {
        self.0.extend(moves.iter().map(|&(old, new)| ((function, u64::from(old)), new)));
    }

    /// The number that the module's `address`th `blockaddress` must now name, if it has changed.
    pub(crate) fn number(&self, module: &Module, address: usize) -> Option<u32> {
        let address = &module.block_addresses[address];
        let (old, _) = lex::decimal(module.text, address.label.start)?;
        self.0.get(&(address.function, old)).copied()
    }
}

/// Turns patches, given in text order, into the pieces of the output.
pub struct Splicer<'a> {
    text: &'a [u8],
    /// Text before this has been handed out or replaced.
    done: usize,
    /// Changes outside new bodies, in text order.
    repairs: Peekable<std::vec::IntoIter<Patch>>,
    declares_debug_value: bool,
}

impl<'a> Splicer<'a> {
    pub fn new(module: &Module<'a>, labels: &MovedLabels) -> Self {
        let addresses = module.block_addresses.iter().enumerate().filter_map(|(index, address)| {
            let text = labels.number(module, index)?.to_string().into_bytes();
            Some(Patch { range: address.label.clone(), text })
        });
        // These directives count uses, which passes change. They have no meaning of their own.
        let use_lists =
            module.use_lists.iter().map(|range| Patch { range: range.clone(), text: Vec::new() });
        let mut repairs: Vec<Patch> = addresses.chain(use_lists).collect();
        repairs.sort_by_key(|patch| patch.range.start);
        Self {
            text: module.text,
            done: if module.text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 },
            repairs: repairs.into_iter().peekable(),
            declares_debug_value: module.declares("llvm.dbg.value"),
        }
    }

    /// Hands out the text up to `end`, in which no new body may start.
    pub fn keep_until(&mut self, end: usize, out: &mut Vec<Cow<'a, [u8]>>) {
        while let Some(repair) = self.repairs.next_if(|repair| repair.range.start < end) {
            if repair.range.start >= self.done {
                self.replace(repair, out);
            }
        }
        if self.done < end {
            out.push(Cow::Borrowed(&self.text[self.done..end]));
            self.done = end;
        }
    }

    pub fn apply(&mut self, patch: Patch, out: &mut Vec<Cow<'a, [u8]>>) {
        self.keep_until(patch.range.start, out);
        self.replace(patch, out);
    }

    fn replace(&mut self, patch: Patch, out: &mut Vec<Cow<'a, [u8]>>) {
        if self.done < patch.range.start {
            out.push(Cow::Borrowed(&self.text[self.done..patch.range.start]));
        }
        out.push(Cow::Owned(patch.text));
        self.done = patch.range.end;
    }

    /// Hands out the rest. `calls_debug_value` says whether any new body does.
    pub fn finish(&mut self, calls_debug_value: bool, out: &mut Vec<Cow<'a, [u8]>>) {
        self.keep_until(self.text.len(), out);
        if calls_debug_value && !self.declares_debug_value {
            let newline: &[u8] = if self.text.ends_with(b"\r\n") { b"\r\n" } else { b"\n" };
            let declaration = b"declare void @llvm.dbg.value(metadata, metadata, metadata)";
            out.extend([newline, declaration, newline].map(Cow::Borrowed));
        }
    }
}
