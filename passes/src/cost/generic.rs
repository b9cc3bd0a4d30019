//! Every other architecture. Understating what a constant costs and what an instruction can
//! encode both err towards leaving the code alone.

use super::{Model, Slot, Word};

pub(super) const GENERIC: Model = Model {
    name: "generic",
    summary: "shift amounts, and 3 bits for add and sub",
    example_triple: "powerpc64le-unknown-linux-gnu",
    register_bits: 32,
    build: |word| (word.value != 0).into(),
    encodes,
    instruction: |_| None,
};

fn encodes(slot: Slot, word: Word) -> bool {
    match slot {
        // Even Thumb-1 has room for these.
        Slot::Addend | Slot::Subtrahend => (-7..=7).contains(&word.value),
        Slot::ShiftAmount => true,
        _ => false,
    }
}
