//! WebAssembly: operands come from the stack, so every constant is a `const` instruction.

use super::{Model, Operation};

pub(super) const WASM32: Model = Model {
    name: "wasm32",
    summary: "no immediates: each constant is one instruction",
    example_triple: "wasm32-unknown-unknown",
    serves: |name| matches!(name, "wasm32" | "wasm64"),
    // `i64` is native, whatever the size of an address.
    register_bits: 64,
    build: |_| 1,
    encodes: |_, _| false,
    // A comparison yields a value, not flags, and `i32.wrap_i64` is a real instruction.
    instruction: |operation| {
        matches!(operation, Operation::Compare | Operation::Truncate).then_some(1)
    },
};
