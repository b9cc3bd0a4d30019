//! Every other architecture. Understating what a constant costs and what an instruction can
//! encode both err towards leaving the code alone.

use super::{Model, Slot, Word, arm};

/// The other architectures of LLVM 14 to 22 that have one spelling each.
const OTHERS: &str = "\
    amdgcn amdil amdil64 arc avr bpf bpf_be bpf_le bpfeb bpfel csky hexagon hsail hsail64 lanai \
    le32 le64 loongarch32 loongarch64 m68k mips mips64 mips64eb mips64el mips64r6 mips64r6el \
    mipsallegrex mipsallegrexel mipseb mipsel mipsisa32r6 mipsisa32r6el mipsisa64r6 \
    mipsisa64r6el mipsn32 mipsn32el mipsn32r6 mipsn32r6el mipsr6 mipsr6el msp430 nvptx nvptx64 \
    powerpc powerpc64 powerpc64le powerpcle powerpcspe ppc ppc32 ppc32le ppc64 ppc64le ppcle ppu \
    r600 renderscript32 renderscript64 s390x shave sparc sparc64 sparcel sparcv9 spir spir64 \
    systemz tce tcele ve xcore xtensa";

/// Those that may be followed by a version.
const FAMILIES: &[&str] = &["dxil", "kalimba", "spirv"];

pub(super) const GENERIC: Model = Model {
    name: "generic",
    summary: "shift amounts, and 3 bits for add and sub",
    example_triple: "powerpc64le-unknown-linux-gnu",
    serves: is_known,
    register_bits: 32,
    build: |word| (word.value != 0).into(),
    encodes,
    instruction: |_| None,
};

fn is_known(name: &str) -> bool {
    let is_version = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || "v.".contains(c));
    OTHERS.split(' ').any(|known| known == name)
        || FAMILIES.iter().any(|family| name.strip_prefix(family).is_some_and(is_version))
        || arm::encoding(name) == Some(arm::Encoding::Thumb1)
}

fn encodes(slot: Slot, word: Word) -> bool {
    match slot {
        // Even Thumb-1 has room for these.
        Slot::Addend | Slot::Subtrahend => (-7..=7).contains(&word.value),
        Slot::ShiftAmount => true,
        _ => false,
    }
}
