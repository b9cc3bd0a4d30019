//! From a target triple to a cost model.
//!
//! Only the architecture matters, and LLVM lets the other fields be anything. `target-lexicon`
//! would refuse vendors and systems that clang accepts, so the one field is read here.

use super::Target;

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

impl Target {
    /// The model for a triple that the user typed.
    pub fn from_triple(triple: &str) -> Result<Target, BadTriple> {
        if triple.is_empty() {
            return Err(BadTriple::Empty);
        }
        let is_allowed = |c: &char| c.is_ascii_alphanumeric() || "-_.+".contains(*c);
        if let Some(character) = triple.chars().find(|c| !is_allowed(c)) {
            return Err(BadTriple::Character { triple: triple.into(), character });
        }
        let architecture = triple.split_once('-').map_or(triple, |(first, _)| first);
        let mut targets = Self::ALL.iter().copied();
        targets.clone().find(|target| (target.0.serves)(architecture)).ok_or_else(|| match targets
            .find(|target| target.name() == triple)
        {
            Some(target) => {
                BadTriple::ModelName { name: target.name(), example: target.example_triple() }
            }
            None => BadTriple::Architecture(triple.into()),
        })
    }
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
