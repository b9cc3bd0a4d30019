//! What constants and copied instructions cost on each target.
//!
//! A constant that flows into a PHI has to be built in a register. The same
//! constant is often free as an operand, because the instruction has room for
//! it. The models here say which constants those are, and what the rest cost.
//!
//! An architecture describes one register's worth of a constant. This file
//! holds what they share: operand order, narrow types and multi-register types.

mod aarch64;
mod arm;
mod generic;
mod operation;
mod riscv;
mod triple;
mod wasm;
mod x86;

use std::fmt;

pub use operation::Operation;
pub use triple::BadTriple;

/// A price in basic instructions: 0 is free, 1 is one register-to-register `add`.
pub type Cost = u32;

/// An integer constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Immediate {
    /// The width of its type.
    pub bits: u32,
    /// Its value, sign-extended.
    pub value: i128,
}

/// A cost model.
#[derive(Clone, Copy)]
pub struct Target(&'static Model);

/// One row of [`Target::ALL`].
struct Model {
    name: &'static str,
    summary: &'static str,
    example_triple: &'static str,
    /// Whether it serves a triple with this first field. Byte order and pointer size change no
    /// encoding, so such variants share a model.
    serves: fn(&str) -> bool,
    register_bits: u32,
    /// What it takes to put a word in a register.
    build: fn(Word) -> Cost,
    /// Whether an instruction has room for a word.
    encodes: fn(Slot, Word) -> bool,
    /// An instruction on one register, where the architecture departs from the typical cost.
    instruction: fn(Operation) -> Option<Cost>,
}

/// As much of a constant as one register holds.
#[derive(Clone, Copy)]
struct Word {
    /// 32 or 64: narrower types are computed in 32 bits.
    bits: u32,
    /// Sign-extended from `bits`.
    value: i64,
}

/// The operands that some instruction set has an immediate form for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Addend,
    Subtrahend,
    Minuend,
    Factor,
    Divisor,
    And,
    Or,
    Xor,
    ShiftAmount,
    Comparand,
}

impl Target {
    /// Every model. The first that serves a triple is chosen, so the generic one comes last.
    pub const ALL: &[Target] = &[
        Target(&x86::X86_64),
        Target(&x86::I686),
        Target(&aarch64::AARCH64),
        Target(&arm::ARM),
        Target(&arm::THUMB2),
        Target(&riscv::RV32),
        Target(&riscv::RV64),
        Target(&wasm::WASM32),
        Target(&generic::GENERIC),
    ];

    /// The model for a module's own triple, which LLVM accepts whatever it says.
    pub fn for_module(triple: &str) -> Target {
        Self::from_triple(triple).unwrap_or(Target(&generic::GENERIC))
    }

    /// The model for the machine that this program was built for.
    pub fn host() -> Target {
        // Rust's names for 32-bit x86 and ARM leave out the version.
        Self::for_module(match std::env::consts::ARCH {
            "x86" => "i686",
            "arm" => "armv7",
            other => other,
        })
    }

    /// A name that no other model has.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The immediates that the model knows, in one line.
    pub fn summary(self) -> &'static str {
        self.0.summary
    }

    /// A triple that selects this model.
    pub fn example_triple(self) -> &'static str {
        self.0.example_triple
    }

    pub fn register_bits(self) -> u32 {
        self.0.register_bits
    }

    /// What it takes to put `immediate` in registers.
    pub fn build_cost(self, immediate: Immediate) -> Cost {
        self.words(immediate).map(self.0.build).sum()
    }

    /// What `immediate` costs as the `operand`th operand of `operation`: nothing when the
    /// instruction encodes it, and never more than [`Self::build_cost`].
    pub fn fold_cost(self, operation: Operation, operand: usize, immediate: Immediate) -> Cost {
        let Some(slot) = Slot::of(operation, operand) else {
            return self.build_cost(immediate);
        };
        let is_split = immediate.bits > self.0.register_bits;
        if is_split && matches!(slot, Slot::Factor | Slot::Divisor) {
            // These become long sequences or library calls, which take registers.
            return self.build_cost(immediate);
        }
        // The bits above a narrow type are ignored, so either extension of it will do.
        let zero_extended =
            |word: Word| Word { value: word.value & ((1 << immediate.bits) - 1), ..word };
        let encodes = |word| (self.0.encodes)(slot, word);
        self.words(immediate)
            .filter(|&word| !(encodes(word) || immediate.bits < 32 && encodes(zero_extended(word))))
            .map(self.0.build)
            .sum()
    }

    /// What one more copy of `operation` on `bits`-wide values costs.
    pub fn copy_cost(self, operation: Operation, bits: u32) -> Cost {
        let each = (self.0.instruction)(operation).unwrap_or_else(|| operation.typical_cost());
        let registers = self.registers(bits);
        match operation {
            Operation::Float | Operation::Vector | Operation::Address { .. } => each,
            // Every word of one operand meets every word of the other.
            Operation::Mul | Operation::MulWithOverflow | Operation::Divide | Operation::Shift => {
                each * registers * registers
            }
            _ => each * registers,
        }
    }

    /// How many registers a value fills. The cap keeps sums of costs far from overflow; nothing
    /// that wide is ever worth copying.
    fn registers(self, bits: u32) -> u32 {
        bits.div_ceil(self.0.register_bits).clamp(1, 64)
    }

    /// `immediate` as the registers hold it, least significant first.
    fn words(self, immediate: Immediate) -> impl Iterator<Item = Word> {
        let bits = if immediate.bits <= 32 { 32 } else { self.0.register_bits };
        (0..self.registers(immediate.bits)).map(move |index| {
            let low = (immediate.value >> (index * bits).min(127)) as i64;
            let value = if bits == 32 { i64::from(low as i32) } else { low };
            Word { bits, value }
        })
    }
}

impl Slot {
    fn of(operation: Operation, operand: usize) -> Option<Slot> {
        use Operation::*;
        Some(match (operation, operand) {
            // An index is scaled by a size that we are not told; the usual sizes are small.
            (Add | AddWithOverflow, _) | (Address { .. }, 1..) => Slot::Addend,
            (Sub | SubWithOverflow, 0) => Slot::Minuend,
            (Sub | SubWithOverflow, _) => Slot::Subtrahend,
            (Mul, _) => Slot::Factor,
            (Divide, 1) => Slot::Divisor,
            (And, _) => Slot::And,
            (Or, _) => Slot::Or,
            (Xor, _) => Slot::Xor,
            (Shift, 1) | (FunnelShift, 2) => Slot::ShiftAmount,
            // Swapping the operands only mirrors the predicate.
            (Compare, _) => Slot::Comparand,
            _ => return None,
        })
    }
}

impl Word {
    /// The bit pattern, zero-extended.
    fn unsigned(self) -> u64 {
        self.value as u64 & (u64::MAX >> (64 - self.bits))
    }

    /// Whether a signed field of `bits` bits holds the value.
    fn fits_signed(self, bits: u32) -> bool {
        matches!(self.value >> (bits - 1), 0 | -1)
    }

    fn negated(self) -> Word {
        let unused = 64 - self.bits;
        Word { value: (self.value << unused).wrapping_neg() >> unused, ..self }
    }

    fn inverted(self) -> Word {
        Word { value: !self.value, ..self }
    }

    /// Whether multiplying by this is a shift.
    fn is_power_of_two(self) -> bool {
        self.unsigned().is_power_of_two()
    }
}

/// Whether the set bits of `bits` are one unbroken run.
fn is_one_run(bits: u64) -> bool {
    bits != 0 && bits.leading_zeros() + bits.count_ones() + bits.trailing_zeros() == 64
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Target {}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
