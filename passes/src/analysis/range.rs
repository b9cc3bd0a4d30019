//! The integers that satisfy a comparison with a constant, as a range that may wrap round.

use std::cmp::Ordering;

use phid_ir::IntPredicate;

/// `first` and the `extent` numbers after it, modulo `mask + 1`. Never empty.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    first: u128,
    extent: u128,
    mask: u128,
}

impl Range {
    pub fn full(bits: u32) -> Self {
        let mask = u128::MAX >> (128 - bits);
        Self { first: 0, extent: mask, mask }
    }

    /// Every `x` of this width with `x predicate bound`, if there is one.
    pub fn satisfying(predicate: IntPredicate, bound: u128, bits: u32) -> Option<Self> {
        let mask = Self::full(bits).mask;
        let least = if predicate.is_signed() { 1 << (bits - 1) } else { 0 };
        let below = bound.wrapping_sub(least) & mask;
        let after = bound.wrapping_add(1) & mask;
        let (first, extent) = match [Ordering::Less, Ordering::Equal, Ordering::Greater]
            .map(|outcome| predicate.holds(outcome))
        {
            [true, false, false] => (least, below.checked_sub(1)?),
            [true, true, _] => (least, below),
            [false, true, false] => (bound, 0),
            [false, true, true] => (bound, mask - below),
            [false, false, _] => (after, (mask - below).checked_sub(1)?),
            [true, false, true] => (after, mask - 1),
        };
        Some(Self { first, extent, mask })
    }

    /// The outcome of `x predicate bound`, if it is the same for every `x` in the range.
    pub fn decides(self, predicate: IntPredicate, bound: u128) -> Option<bool> {
        let always = |predicate| {
            Self::satisfying(predicate, bound, self.mask.count_ones())
                .is_some_and(|wider| wider.contains(self))
        };
        if always(predicate) { Some(true) } else { always(predicate.negated()).then_some(false) }
    }

    fn contains(self, inner: Self) -> bool {
        let offset = inner.first.wrapping_sub(self.first) & self.mask;
        self.extent == self.mask
            || offset.checked_add(inner.extent).is_some_and(|end| end <= self.extent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn implications_agree_with_enumeration_at_three_bits() {
        let predicates = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]
            .map(|name| IntPredicate::named(name.as_bytes()).unwrap());
        let tests = || {
            predicates.into_iter().flat_map(|predicate| (0..8).map(move |bound| (predicate, bound)))
        };
        let holds = |x: u128, (predicate, bound): (IntPredicate, u128)| {
            let sign = if predicate.is_signed() { 4 } else { 0 };
            predicate.holds((x ^ sign).cmp(&(bound ^ sign)))
        };
        for known in tests() {
            let members: Vec<u128> = (0..8).filter(|&x| holds(x, known)).collect();
            let Some(range) = Range::satisfying(known.0, known.1, 3) else {
                assert_eq!(members, [] as [u128; 0]);
                continue;
            };
            for asked in tests() {
                let first = holds(members[0], asked);
                let expected = members.iter().all(|&x| holds(x, asked) == first).then_some(first);
                assert_eq!(range.decides(asked.0, asked.1), expected, "{known:?} then {asked:?}");
            }
        }
    }
}
