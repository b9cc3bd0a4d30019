//! RISC-V without the bit-manipulation extensions: signed 12-bit immediates.

use super::{Cost, Model, Operation, Slot, Word};

pub(super) const RV64: Model = Model {
    name: "riscv64",
    summary: "signed 12-bit immediates",
    example_triple: "riscv64-unknown-linux-gnu",
    serves: |name| matches!(name, "riscv64" | "riscv64be"),
    register_bits: 64,
    build,
    encodes,
    instruction,
};

pub(super) const RV32: Model = Model {
    name: "riscv32",
    summary: "signed 12-bit immediates; 64-bit values in register pairs",
    example_triple: "riscv32-unknown-elf",
    serves: |name| matches!(name, "riscv32" | "riscv32be"),
    register_bits: 32,
    ..RV64
};

fn build(word: Word) -> Cost {
    // `x0` always reads as zero, so zero takes no instruction.
    let low = word.value << 52 >> 52;
    let addi = Cost::from(low != 0);
    let rest = word.value.wrapping_sub(low);
    if word.fits_signed(32) {
        let lui = Cost::from(rest != 0);
        return lui + addi;
    }
    // Build the upper part without its trailing zeros, and `slli` it into place.
    let upper = Word { value: rest >> rest.trailing_zeros(), ..word };
    // `lui` brings twelve zeros of its own, which saves an `addi` on up to 20 bits.
    let upper_cost = if upper.fits_signed(20) { 1 } else { build(upper) };
    upper_cost + 1 + addi
}

fn encodes(slot: Slot, word: Word) -> bool {
    match slot {
        Slot::Addend | Slot::And | Slot::Or | Slot::Xor | Slot::Comparand => word.fits_signed(12),
        // There is no `subi`.
        Slot::Subtrahend => word.negated().fits_signed(12),
        Slot::Minuend => word.value == 0,
        Slot::Factor => word.is_power_of_two(),
        Slot::Divisor | Slot::ShiftAmount => true,
    }
}

fn instruction(operation: Operation) -> Option<Cost> {
    match operation {
        // There are no flags: `slt` writes a register.
        Operation::Compare => Some(1),
        // The base set has no conditional move, rotation or scaled index.
        Operation::Select | Operation::Address { constant_offset: false } => Some(2),
        Operation::MinMax | Operation::FunnelShift => Some(3),
        _ => None,
    }
}
