//! From a target triple to a cost model.
//!
//! Only the architecture matters, and LLVM lets the other fields be anything. `target-lexicon`
//! would refuse vendors and systems that clang accepts, so the one field is read here.

use super::{Model, Target, aarch64, arm, generic, riscv, wasm, x86};

/// Why a triple names no target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadTriple {
    #[error("the target triple is empty; expected one such as `x86_64-unknown-linux-gnu`")]
    Empty,
    #[error("the target triple {triple:?} contains {character:?}, which no triple does")]
    Character { triple: String, character: char },
    #[error("`{name}` is the name of a cost model, not a target triple; try `{example}`")]
    ModelName { name: &'static str, example: &'static str },
    #[error("the target triple `{0}` does not begin with an architecture that LLVM knows")]
    Architecture(String),
}

/// The architectures of LLVM 14 to 22 that have one spelling each and no model.
const UNMODELLED: &str = "\
    amdgcn amdil amdil64 arc avr bpf bpf_be bpf_le bpfeb bpfel csky hexagon hsail hsail64 lanai \
    le32 le64 loongarch32 loongarch64 m68k mips mips64 mips64eb mips64el mips64r6 mips64r6el \
    mipsallegrex mipsallegrexel mipseb mipsel mipsisa32r6 mipsisa32r6el mipsisa64r6 \
    mipsisa64r6el mipsn32 mipsn32el mipsn32r6 mipsn32r6el mipsr6 mipsr6el msp430 nvptx nvptx64 \
    powerpc powerpc64 powerpc64le powerpcle powerpcspe ppc ppc32 ppc32le ppc64 ppc64le ppcle ppu \
    r600 renderscript32 renderscript64 s390x shave sparc sparc64 sparcel sparcv9 spir spir64 \
    systemz tce tcele ve xcore xtensa";

/// Those that may be followed by a version.
const UNMODELLED_FAMILIES: &[&str] = &["dxil", "kalimba", "spirv"];

pub(super) fn model(triple: &str) -> Result<&'static Model, BadTriple> {
    if triple.is_empty() {
        return Err(BadTriple::Empty);
    }
    let is_allowed = |c: &char| c.is_ascii_alphanumeric() || "-_.+".contains(*c);
    if let Some(character) = triple.chars().find(|c| !is_allowed(c)) {
        return Err(BadTriple::Character { triple: triple.into(), character });
    }
    let architecture = triple.split_once('-').map_or(triple, |(first, _)| first);
    architecture_model(architecture).ok_or_else(|| {
        match Target::ALL.iter().find(|target| target.name() == triple) {
            Some(target) => {
                BadTriple::ModelName { name: target.name(), example: target.example_triple() }
            }
            None => BadTriple::Architecture(triple.into()),
        }
    })
}

/// Byte order and pointer size do not change an encoding, so such variants share a model.
fn architecture_model(name: &str) -> Option<&'static Model> {
    Some(match name {
        "x86_64" | "x86_64h" | "amd64" => &x86::X86_64,
        "i386" | "i486" | "i586" | "i686" | "i786" | "i886" | "i986" => &x86::I686,
        "aarch64" | "aarch64_be" | "aarch64_32" | "aarch64_lfi" => &aarch64::AARCH64,
        "arm64" | "arm64e" | "arm64ec" | "arm64_32" => &aarch64::AARCH64,
        "xscale" | "xscaleeb" => &arm::ARM,
        "riscv32" | "riscv32be" => &riscv::RV32,
        "riscv64" | "riscv64be" => &riscv::RV64,
        "wasm32" | "wasm64" => &wasm::WASM32,
        _ if is_unmodelled(name) => &generic::GENERIC,
        _ => return arm_model(name),
    })
}

fn is_unmodelled(name: &str) -> bool {
    let is_version = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || "v.".contains(c));
    let in_family = |family: &&str| name.strip_prefix(family).is_some_and(is_version);
    UNMODELLED.split(' ').any(|known| known == name) || UNMODELLED_FAMILIES.iter().any(in_family)
}

/// Reads `arm` or `thumb`, a version such as `v8.1m.main`, and `eb` before or after it.
fn arm_model(name: &str) -> Option<&'static Model> {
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
        (false, _) => &arm::ARM,
        (true, true) => &arm::THUMB2,
        (true, false) => &generic::GENERIC,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_select_their_model() {
        for (name, triples) in [
            ("x86-64", "amd64-unknown-freebsd14.1 x86_64-linux-gnux32 x86_64h-apple-macosx x86_64"),
            ("i686", "i386-pc-windows-msvc19.33.0 i586--netbsd"),
            ("aarch64", "arm64-apple-ios arm64_32-apple-watchos arm64ec-pc-windows aarch64_be-elf"),
            ("arm", "arm-none-eabi armebv7r-none-eabi armv7eb-linux armv8.2a-linux armv6-linux"),
            ("thumb2", "thumbv6t2-none thumbv8.1m.main-none-eabi armv7m-none-eabi thumbebv7-none"),
            ("generic", "thumbv6m-none-eabi armv6m-none-eabi thumbv8m.base-none thumb-none-eabi"),
            ("generic", "s390x-ibm-linux spirv64v1.5-unknown dxilv1.3-pc-shadermodel6.3 avr"),
        ] {
            for triple in triples.split(' ') {
                assert_eq!(Target::from_triple(triple).map(Target::name), Ok(name), "{triple}");
            }
        }
    }

    #[test]
    fn every_example_selects_its_own_model() {
        for (index, &target) in Target::ALL.iter().enumerate() {
            assert_eq!(Target::from_triple(target.example_triple()), Ok(target));
            assert!(!Target::ALL[..index].contains(&target), "{target:?} is named twice");
        }
    }

    #[test]
    fn bad_triples_say_why_but_a_module_may_have_one() {
        for (triple, reason) in [
            ("", "is empty"),
            ("x86_64 linux", "contains ' '"),
            ("armv7é", "contains 'é'"),
            ("x86-64", "try `x86_64-unknown-linux-gnu`"),
            ("z80-unknown-none", "an architecture that LLVM knows"),
            ("army-linux", "an architecture that LLVM knows"),
            ("-linux", "an architecture that LLVM knows"),
        ] {
            let message = Target::from_triple(triple).unwrap_err().to_string();
            assert!(message.contains(reason), "{message}");
            assert_eq!(Target::for_module(triple).name(), "generic");
        }
    }
}
