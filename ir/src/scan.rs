//! Vectorised searches for classes of bytes.

use std::ops::Range;

use wide::u8x32;

const LANES: usize = 32;

/// Thirty-two bytes of text. Tests on it give a lane of ones for each match.
#[derive(Clone, Copy)]
pub(crate) struct Bytes(u8x32);

impl Bytes {
    #[inline(always)]
    fn load(bytes: &[u8]) -> Self {
        Self(u8x32::from_array(bytes[..LANES].try_into().expect("the slice has that length")))
    }

    #[inline(always)]
    pub fn is(self, byte: u8) -> u8x32 {
        self.0.simd_eq(u8x32::splat(byte))
    }

    /// Matches two bytes that differ in one bit, for the price of one.
    #[inline(always)]
    pub fn is_either(self, a: u8, b: u8) -> u8x32 {
        debug_assert!((a ^ b).is_power_of_two());
        Self(self.0 | u8x32::splat(a ^ b)).is(a | b)
    }

    #[inline(always)]
    pub fn within(self, low: u8, high: u8) -> u8x32 {
        let shifted = self.0 - u8x32::splat(low);
        shifted.min(u8x32::splat(high - low)).simd_eq(shifted)
    }
}

/// The first position from `from` on that `matches` accepts, or the length of the text.
/// `matches` is given the bytes and, lane for lane, the bytes that follow them.
#[inline(always)]
pub(crate) fn find(text: &[u8], from: usize, matches: impl Fn(Bytes, Bytes) -> u8x32) -> usize {
    let mut at = from;
    let mut padded;
    while at < text.len() {
        let window = match text.get(at..at + LANES + 1) {
            Some(window) => window,
            None => {
                padded = [0; LANES + 1];
                padded[..text.len() - at].copy_from_slice(&text[at..]);
                &padded
            }
        };
        let mask = matches(Bytes::load(window), Bytes::load(&window[1..])).to_bitmask();
        if mask != 0 {
            return (at + mask.trailing_zeros() as usize).min(text.len());
        }
        at += LANES;
    }
    text.len()
}

/// Appends a part of `text`. Most parts are short, and for those one copy of a fixed size is
/// cheaper than a call that must first tell sizes apart.
#[inline(always)]
pub(crate) fn append(out: &mut Vec<u8>, text: &[u8], part: Range<usize>) {
    const FIXED: usize = 64;
    let length = part.end - part.start;
    match text.get(part.start..part.start + FIXED) {
        Some(window) if length <= FIXED => {
            let end = out.len() + length;
            out.extend_from_slice(window);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&text[part]),
    }
}

pub(crate) const fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'$')
}

/// The end of the unquoted name, keyword or integer that starts at `from`.
#[inline(always)]
pub(crate) fn name_end(text: &[u8], from: usize) -> usize {
    find(text, from, |bytes, _| {
        let letter = Bytes(bytes.0 | u8x32::splat(0x20)).within(b'a', b'z');
        let punctuation = bytes.within(b'-', b'.') | bytes.is(b'_') | bytes.is(b'$');
        !(letter | bytes.within(b'0', b'9') | punctuation)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_end_at_the_first_other_byte_wherever_it_falls() {
        for byte in 0..=u8::MAX {
            for length in [0, 1, 31, 32, 33, 70] {
                let mut text = vec![b'a'; length];
                text.push(byte);
                let expected = length + usize::from(is_name_byte(byte));
                assert_eq!(name_end(&text, 0), expected, "byte {byte} after {length}");
            }
        }
    }
}
