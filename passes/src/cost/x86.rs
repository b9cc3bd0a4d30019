//! x86: nearly every instruction takes a 32-bit immediate, sign-extended in 64-bit mode.

use super::{Cost, Model, Operation, Slot, Word};

pub(super) const X86_64: Model = Model {
    name: "x86-64",
    summary: "sign-extended 32-bit immediates",
    example_triple: "x86_64-unknown-linux-gnu",
    serves: |name| matches!(name, "x86_64" | "x86_64h" | "amd64"),
    register_bits: 64,
    build,
    encodes,
    instruction,
};

pub(super) const I686: Model = Model {
    name: "i686",
    summary: "32-bit immediates; 64-bit values in register pairs",
    example_triple: "i686-unknown-linux-gnu",
    serves: |name| matches!(name, "i386" | "i486" | "i586" | "i686" | "i786" | "i886" | "i986"),
    register_bits: 32,
    ..X86_64
};

fn build(word: Word) -> Cost {
    if word.value == 0 {
        // `xor r, r` is resolved when registers are renamed, and never executes.
        0
    } else if word.fits_signed(32) || is_zero_extended(word) {
        1
    } else {
        // `movabs` is one instruction, but as long as two.
        2
    }
}

fn encodes(slot: Slot, word: Word) -> bool {
    let fits = word.fits_signed(32);
    match slot {
        // Adding 2^31 is subtracting -2^31.
        Slot::Addend | Slot::Subtrahend => fits || word.negated().fits_signed(32),
        Slot::Minuend => word.value == 0,
        Slot::Factor => fits || word.is_power_of_two(),
        Slot::And => fits || is_zero_extended(word),
        Slot::Or | Slot::Xor | Slot::Comparand => fits,
        // A known divisor turns the division into a far cheaper multiplication.
        Slot::Divisor | Slot::ShiftAmount => true,
    }
}

/// Whether the 32-bit form of an instruction will do, since it clears the upper half.
fn is_zero_extended(word: Word) -> bool {
    u32::try_from(word.value).is_ok()
}

fn instruction(operation: Operation) -> Option<Cost> {
    // `shld`, `shrd`, or a rotation.
    (operation == Operation::FunnelShift).then_some(1)
}
