//! The stored form of a function's result. Its key holds the engine's identity, so only the code
//! that wrote a value ever reads it, and the form can change freely.
//!
//! A function that stays as it is takes one byte of flags. A changed one goes on with its rewrites
//! by pass, its moved labels, and its body.

use bytes::{Buf, BufMut, Bytes};
use phid_passes::{Outcome, PASSES};

const OPTNONE: u8 = 1;
const CHANGED: u8 = 2;
const CALLS_DEBUG_VALUE: u8 = 4;

#[derive(Clone, Default)]
pub(super) struct Stored {
    pub is_optnone: bool,
    pub calls_debug_value: bool,
    pub rewrites: [u32; PASSES.len()],
    pub moved_labels: Vec<(u32, u32)>,
    pub body: Option<Bytes>,
}

pub(super) fn encode(outcome: &Outcome) -> Vec<u8> {
    let optnone = if outcome.is_optnone { OPTNONE } else { 0 };
    let Some(printed) = &outcome.printed else {
        return vec![optnone];
    };
    let numbers = PASSES.len() + 1 + 2 * printed.moved_labels.len();
    let mut bytes = Vec::with_capacity(1 + 4 * numbers + printed.body.len());
    bytes.put_u8(optnone | CHANGED | if printed.calls_debug_value { CALLS_DEBUG_VALUE } else { 0 });
    outcome.rewrites.iter().for_each(|&count| bytes.put_u32_le(count));
    bytes.put_u32_le(printed.moved_labels.len() as u32);
    printed
        .moved_labels
        .iter()
        .flat_map(|&(old, new)| [old, new])
        .for_each(|number| bytes.put_u32_le(number));
    bytes.extend_from_slice(&printed.body);
    bytes
}

pub(super) fn decode(mut bytes: Bytes) -> Stored {
    let flags = bytes.get_u8();
    let mut stored = Stored {
        is_optnone: flags & OPTNONE != 0,
        calls_debug_value: flags & CALLS_DEBUG_VALUE != 0,
        ..Stored::default()
    };
    if flags & CHANGED != 0 {
        stored.rewrites = stored.rewrites.map(|_| bytes.get_u32_le());
        stored.moved_labels =
            (0..bytes.get_u32_le()).map(|_| (bytes.get_u32_le(), bytes.get_u32_le())).collect();
        stored.body = Some(bytes);
    }
    stored
}
