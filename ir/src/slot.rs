//! Slots: what stands in canonical text for a module-wide name or number.
//!
//! A slot follows its sigil. It is a marker byte, an index, and for globals and attribute groups
//! the facts about them. Every payload byte has its top bit set, so none can be mistaken for a
//! quote or a bracket.

use crate::Facts;

pub(crate) const PLAIN: u8 = 1;
pub(crate) const WITH_FACTS: u8 = 2;
/// How many different names and numbers one function can mention.
pub(crate) const MAX_SLOTS: usize = 1 << 21;

#[inline]
pub(crate) fn is_marker(byte: u8) -> bool {
    byte == PLAIN || byte == WITH_FACTS
}

#[inline]
pub(crate) fn len(marker: u8) -> usize {
    if marker == PLAIN { 4 } else { 8 }
}

#[inline]
fn spread(bits: u32) -> [u8; 4] {
    let byte = |shift: u32| (bits >> shift) as u8 | 0x80;
    [byte(0), byte(7), byte(14), byte(21)]
}

#[inline]
fn gather(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |bits, byte| bits << 7 | u32::from(byte & 0x7f))
}

#[inline]
pub(crate) fn write(out: &mut Vec<u8>, index: u32, facts: Option<Facts>) {
    let [low, middle, high, _] = spread(index);
    match facts {
        None => out.extend_from_slice(&[PLAIN, low, middle, high]),
        Some(facts) => {
            let [a, b, c, d] = spread(facts.bits());
            out.extend_from_slice(&[WITH_FACTS, low, middle, high, a, b, c, d]);
        }
    }
}

/// The index of the slot that `slot` starts with.
#[inline]
pub(crate) fn index(slot: &[u8]) -> u32 {
    gather(&slot[1..4])
}

/// The facts of the slot that `slot` starts with; none if it is an ordinary name.
#[inline]
pub(crate) fn facts(slot: &[u8]) -> Facts {
    match slot {
        [WITH_FACTS, _, _, _, a, b, c, d, ..] => Facts::from_bits_retain(gather(&[*a, *b, *c, *d])),
        _ => Facts::empty(),
    }
}

/// Appends `text` to `out`, letting `write_slot` write each slot, given its index.
#[inline]
pub(crate) fn replace(
    text: &[u8],
    out: &mut Vec<u8>,
    mut write_slot: impl FnMut(u32, &mut Vec<u8>),
) {
    let mut from = 0;
    loop {
        let at = crate::scan::find(text, from, |bytes, _| bytes.within(PLAIN, WITH_FACTS));
        crate::scan::append(out, text, from..at);
        let Some(slot) = text.get(at).and_then(|&marker| text.get(at..at + len(marker))) else {
            return;
        };
        write_slot(index(slot), out);
        from = at + slot.len();
    }
}

/// Those of the slots in `text`, which may have other binary data around it.
pub(crate) fn indices(text: &[u8]) -> impl Iterator<Item = u32> {
    let starts = memchr::memchr2_iter(PLAIN, WITH_FACTS, text);
    starts.filter_map(|at| text.get(at..at + len(PLAIN))).map(index)
}

/// Cuts `text` to at most `length` bytes, and not inside a slot.
pub(crate) fn truncate(text: &mut Vec<u8>, length: usize) {
    let last = text[..length].iter().rposition(|&byte| is_marker(byte));
    text.truncate(last.filter(|&at| at + len(text[at]) > length).unwrap_or(length));
}

/// For messages, which are made where the module's names are not known.
pub(crate) fn without_slots(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    replace(text, &mut out, |_, out| out.extend_from_slice(b"..."));
    out
}
