//! AArch64: shifted 12-bit immediates for arithmetic, bitmasks for logic.

use super::{Cost, Model, Operation, Slot, Word};

pub(super) const AARCH64: Model = Model {
    name: "aarch64",
    summary: "shifted 12-bit and bitmask immediates",
    example_triple: "aarch64-unknown-linux-gnu",
    serves: |name| {
        matches!(name, "aarch64" | "aarch64_be" | "aarch64_32" | "aarch64_lfi")
            || matches!(name, "arm64" | "arm64e" | "arm64ec" | "arm64_32")
    },
    register_bits: 64,
    build,
    encodes,
    instruction,
};

fn build(word: Word) -> Cost {
    if word.bits == 64 && word.unsigned() >> 32 == 0 {
        // Writing the 32-bit register clears the upper half.
        return build(Word { bits: 32, value: i64::from(word.value as i32) });
    }
    if is_bitmask(word) {
        return 1;
    }
    // `movz` or `movn` sets one 16-bit field and fills the others; `movk` patches one more.
    let fields_other_than = |fill: u16| {
        let fields = (0..word.bits / 16).map(|index| (word.value >> (16 * index)) as u16);
        fields.filter(|&field| field != fill).count() as Cost
    };
    fields_other_than(0).min(fields_other_than(u16::MAX)).max(1)
}

fn encodes(slot: Slot, word: Word) -> bool {
    match slot {
        // `add` and `sub` stand in for each other, as do `cmp` and `cmn`.
        Slot::Addend | Slot::Subtrahend | Slot::Comparand => {
            is_shifted_12_bit(word) || is_shifted_12_bit(word.negated())
        }
        // The zero register, plain or inverted, covers the two patterns that are no bitmask.
        Slot::And | Slot::Or | Slot::Xor => is_bitmask(word) || matches!(word.value, 0 | -1),
        Slot::Minuend => word.value == 0,
        Slot::Factor => word.is_power_of_two(),
        Slot::Divisor | Slot::ShiftAmount => true,
    }
}

fn is_shifted_12_bit(word: Word) -> bool {
    word.unsigned() & !0xfff == 0 || word.unsigned() & !0xff_f000 == 0
}

/// Whether `word` repeats an element of 2, 4, … 64 bits that is one rotated run of ones.
fn is_bitmask(word: Word) -> bool {
    let bits = word.unsigned();
    let pattern = if word.bits == 32 { bits << 32 | bits } else { bits };
    // Going once round the register, each run of ones begins once and ends once.
    let runs = (pattern ^ pattern.rotate_left(1)).count_ones() / 2;
    runs.is_power_of_two() && pattern.rotate_left(64 / runs) == pattern
}

fn instruction(operation: Operation) -> Option<Cost> {
    // `extr`, or a rotation.
    (operation == Operation::FunnelShift).then_some(1)
}
