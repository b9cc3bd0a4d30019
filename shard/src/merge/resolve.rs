//! Chooses one copy of each comdat, and one symbol to stand for all global ones of its name.

use hashbrown::{HashMap, HashSet};
use object::elf::{self, SymbolOther};

use super::input::{Home, Inputs, Section, Symbol, SymbolId};
use super::{MergeError, Result, printable};

pub struct Resolved {
    /// For each symbol, the one that stands for it. A local stands for itself.
    pub chosen: Vec<SymbolId>,
    /// For each chosen symbol, its visibility and flags, given all that it stands for.
    pub other: Vec<SymbolOther>,
    /// For each group, whether an earlier one takes its place.
    is_repeat: Vec<bool>,
}

/// The strongest symbol of a name is chosen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    WeakReference,
    Reference,
    /// Chosen only if the comdat's first copy lacks the symbol, and then an error to use.
    InRepeatedComdat,
    Weak,
    Common {
        size: u64,
    },
    Strong,
}

impl Resolved {
    pub fn new(inputs: &Inputs) -> Result<Self> {
        let mut signatures = HashSet::new();
        let is_repeat = inputs.groups.iter().map(|group| {
            group.flags.contains(elf::GRP_COMDAT)
                && !signatures.insert(inputs.symbols[group.signature].name)
        });
        let mut resolved = Self {
            chosen: (0..inputs.symbols.len()).collect(),
            other: inputs.symbols.iter().map(|symbol| symbol.other).collect(),
            is_repeat: is_repeat.collect(),
        };

        let globals = || inputs.symbols.iter().enumerate().filter(|(_, symbol)| !symbol.is_local());
        let mut strongest = HashMap::new();
        for (id, symbol) in globals() {
            let strength = resolved.strength(inputs, symbol);
            let best = strongest.entry(symbol.name).or_insert((id, strength));
            if strength > best.1 {
                *best = (id, strength);
            } else if strength == Strength::Strong && best.0 != id {
                return Err(MergeError::DefinedTwice(printable(symbol.name)));
            }
        }
        for (id, symbol) in globals() {
            let (chosen, _) = strongest[symbol.name];
            resolved.chosen[id] = chosen;
            resolved.other[chosen] = combine(resolved.other[chosen], symbol.other);
        }
        Ok(resolved)
    }

    /// Whether a section is in a comdat of which an earlier copy stays.
    pub fn is_repeat(&self, section: &Section) -> bool {
        section.group.is_some_and(|group| self.is_repeat[group])
    }

    fn strength(&self, inputs: &Inputs, symbol: &Symbol) -> Strength {
        let is_weak = symbol.bind == elf::STB_WEAK;
        match symbol.home {
            Home::Undefined | Home::Group if is_weak => Strength::WeakReference,
            Home::Undefined | Home::Group => Strength::Reference,
            Home::Section(id) if self.is_repeat(&inputs.sections[id]) => Strength::InRepeatedComdat,
            Home::Common => Strength::Common { size: symbol.size },
            _ if is_weak => Strength::Weak,
            _ => Strength::Strong,
        }
    }
}

/// The more constraining visibility, and the flags of both.
fn combine(a: SymbolOther, b: SymbolOther) -> SymbolOther {
    let both = [a.visibility(), b.visibility()];
    // Internal, hidden and protected are numbered in that order.
    let strictest = both.into_iter().filter(|&visibility| visibility != elf::STV_DEFAULT).min();
    SymbolOther(a.0 | b.0).with_visibility(strictest.unwrap_or(elf::STV_DEFAULT))
}
