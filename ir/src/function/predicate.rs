//! The predicates of comparisons.

use std::cmp::Ordering;

/// An integer comparison, as the set of outcomes for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntPredicate(pub(crate) u32);

impl IntPredicate {
    const LESS: u32 = 4;
    const GREATER: u32 = 2;
    const EQUAL: u32 = 1;
    const SIGNED: u32 = 8;
    pub const EQ: Self = Self(Self::EQUAL);
    pub const NE: Self = Self(Self::LESS | Self::GREATER);

    pub fn named(word: &[u8]) -> Option<Self> {
        let (sign, relation) = match word {
            b"eq" => return Some(Self::EQ),
            b"ne" => return Some(Self::NE),
            [b's', relation @ ..] => (Self::SIGNED, relation),
            [b'u', relation @ ..] => (0, relation),
            _ => return None,
        };
        Some(Self(sign | outcomes(relation)?))
    }

    pub fn is_signed(self) -> bool {
        self.0 & Self::SIGNED != 0
    }

    pub fn is_equality(self) -> bool {
        self == Self::EQ || self == Self::NE
    }

    pub fn holds(self, outcome: Ordering) -> bool {
        self.0 & outcome_bit(outcome) != 0
    }

    #[must_use]
    pub fn negated(self) -> Self {
        Self(self.0 ^ (Self::LESS | Self::GREATER | Self::EQUAL))
    }

    /// The same test with its operands exchanged.
    #[must_use]
    pub fn swapped(self) -> Self {
        if self.is_equality() { self } else { Self(self.0 ^ (Self::LESS | Self::GREATER)) }
    }
}

const UNORDERED: u32 = 8;

fn outcome_bit(outcome: Ordering) -> u32 {
    match outcome {
        Ordering::Less => IntPredicate::LESS,
        Ordering::Equal => IntPredicate::EQUAL,
        Ordering::Greater => IntPredicate::GREATER,
    }
}

fn outcomes(relation: &[u8]) -> Option<u32> {
    Some(match relation {
        b"lt" => IntPredicate::LESS,
        b"le" => IntPredicate::LESS | IntPredicate::EQUAL,
        b"gt" => IntPredicate::GREATER,
        b"ge" => IntPredicate::GREATER | IntPredicate::EQUAL,
        _ => return None,
    })
}

/// A floating-point comparison, as the set of outcomes for which it holds.
pub(crate) fn float_predicate(word: &[u8]) -> Option<u32> {
    let ordered = IntPredicate::NE.0 | IntPredicate::EQUAL;
    let (unordered, relation) = match word {
        b"false" => return Some(0),
        b"true" => return Some(ordered | UNORDERED),
        b"ord" => return Some(ordered),
        b"uno" => return Some(UNORDERED),
        [b'o', relation @ ..] => (0, relation),
        [b'u', relation @ ..] => (UNORDERED, relation),
        _ => return None,
    };
    let holds = match relation {
        b"eq" => IntPredicate::EQ.0,
        b"ne" => IntPredicate::NE.0,
        _ => outcomes(relation)?,
    };
    Some(unordered | holds)
}

pub(crate) fn float_predicate_holds(predicate: u32, outcome: Option<Ordering>) -> bool {
    predicate & outcome.map_or(UNORDERED, outcome_bit) != 0
}
