//! 32-bit ARM from v6T2 on, in its two encodings. Both expand a 12-bit field into a "modified
//! immediate", by different rules.

use super::{Cost, Model, Operation, Slot, Word, is_one_run};

pub(super) const ARM: Model = Model {
    name: "arm",
    summary: "8-bit immediates rotated by an even amount",
    example_triple: "armv7-unknown-linux-gnueabihf",
    serves: |name| matches!(name, "xscale" | "xscaleeb") || encoding(name) == Some(Encoding::Arm),
    register_bits: 32,
    build: |word| build(is_arm_modified, word),
    encodes: |slot, word| encodes(is_arm_modified, slot, word) || only_arm_encodes(slot, word),
    instruction,
};

pub(super) const THUMB2: Model = Model {
    name: "thumb2",
    summary: "8-bit immediates shifted or repeated; 12 bits for add and sub",
    example_triple: "thumbv7em-none-eabihf",
    serves: |name| encoding(name) == Some(Encoding::Thumb2),
    build: |word| build(is_thumb_modified, word),
    encodes: |slot, word| encodes(is_thumb_modified, slot, word) || only_thumb_encodes(slot, word),
    ..ARM
};

#[derive(PartialEq)]
pub(super) enum Encoding {
    Arm,
    Thumb1,
    Thumb2,
}

/// Reads `arm` or `thumb`, a version such as `v8.1m.main`, and `eb` before or after it.
pub(super) fn encoding(name: &str) -> Option<Encoding> {
    let rest = name.strip_prefix("arm").or_else(|| name.strip_prefix("thumb"))?;
    let version = rest.strip_prefix("eb").or_else(|| rest.strip_suffix("eb")).unwrap_or(rest);
    let (major, profile) = match version.as_bytes() {
        [] => (b'4', ""),
        [b'v', major @ b'2'..=b'9', ..] => (*major, &version[2..]),
        _ => return None,
    };
    let profile = profile.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
    // Microcontrollers run nothing but Thumb, however the triple spells them.
    let is_microcontroller =
        major >= b'6' && matches!(profile, "m" | "sm" | "em" | "m.base" | "m.main");
    let has_thumb2 = profile == "t2" || major >= b'7' && profile != "m.base";
    Some(match (name.starts_with("thumb") || is_microcontroller, has_thumb2) {
        (false, _) => Encoding::Arm,
        (true, false) => Encoding::Thumb1,
        (true, true) => Encoding::Thumb2,
    })
}

fn is_arm_modified(word: Word) -> bool {
    (0..16).any(|half| (word.value as u32).rotate_left(2 * half) <= 0xff)
}

fn is_thumb_modified(word: Word) -> bool {
    let bits = word.value as u32;
    let [low, high, ..] = bits.to_le_bytes().map(u32::from);
    let is_repeated = [low * 0x0001_0001, high * 0x0100_0100, low * 0x0101_0101].contains(&bits);
    is_repeated || bits.leading_zeros() + bits.trailing_zeros() >= 24
}

fn build(is_modified: fn(Word) -> bool, word: Word) -> Cost {
    // `mov`, `mvn` or `movw`; anything else is `movw` and `movt`.
    let is_single = is_modified(word) || is_modified(word.inverted()) || word.unsigned() <= 0xffff;
    if is_single { 1 } else { 2 }
}

fn encodes(is_modified: fn(Word) -> bool, slot: Slot, word: Word) -> bool {
    match slot {
        // `add` and `sub` stand in for each other, as do `cmp` and `cmn`.
        Slot::Addend | Slot::Subtrahend | Slot::Comparand => {
            is_modified(word) || is_modified(word.negated())
        }
        // `and`, `bic`, `uxtb16`, or `bfc` to clear one field. LLVM passes over `bfc` in Thumb
        // when one `movw` builds the field.
        Slot::And => {
            let cleared = word.inverted();
            let is_field = is_one_run(cleared.unsigned()) && cleared.unsigned() > 0xffff;
            is_modified(word) || is_modified(cleared) || word.value == 0x00ff_00ff || is_field
        }
        // `orr`, or `movt` to fill the upper half.
        Slot::Or => is_modified(word) || matches!(word.unsigned(), 0xffff_0000 | 0xffff_ffff),
        // `rsb` and `eor`; with all ones, each is an `mvn`.
        Slot::Minuend | Slot::Xor => is_modified(word) || word.value == -1,
        Slot::Factor => word.is_power_of_two(),
        Slot::Divisor | Slot::ShiftAmount => true,
    }
}

fn only_arm_encodes(slot: Slot, word: Word) -> bool {
    // `bfc`, on any field.
    slot == Slot::And && is_one_run(word.inverted().unsigned())
}

fn only_thumb_encodes(slot: Slot, word: Word) -> bool {
    match slot {
        // `addw` and `subw`.
        Slot::Addend | Slot::Subtrahend => word.value.unsigned_abs() <= 0xfff,
        // `orn`.
        Slot::Or => is_thumb_modified(word.inverted()),
        _ => false,
    }
}

fn instruction(operation: Operation) -> Option<Cost> {
    use Operation::*;
    // A flag reaches a register through two moves, one of them conditional.
    matches!(operation, Compare | AddWithOverflow | SubWithOverflow | MulWithOverflow).then_some(3)
}
