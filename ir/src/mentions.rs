//! Finds what a piece of module text refers to.

use std::ops::Range;

use crate::error::Result;
use crate::{lex, scan};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mention {
    Global,
    /// A type, value or label that has a name, not a number.
    Named,
    Group(u64),
    Metadata(u64),
    /// The value of a `line:`, `scopeLine:` or `column:` field.
    Position(u64),
    String,
}

/// Gives `note` each mention in `range`, in order, with its place. That includes any sigil.
pub fn find_mentions(
    text: &[u8],
    range: Range<usize>,
    mut note: impl FnMut(Mention, Range<usize>),
) -> Result<()> {
    // With enough after the range that the vectors near its end need no padding.
    let text = &text[..text.len().min(range.end + 64)];
    let mut at = range.start;
    loop {
        at = scan::find(text, at, |bytes, next| {
            let digit = next.within(b'0', b'9');
            let numbered = bytes.is_either(b'!', b'#') & digit;
            let named = bytes.is(b'@') | (bytes.is(b'%') & !digit) | bytes.is(b'"');
            let field = (bytes.is(b'e') | bytes.is(b'n')) & next.is(b':');
            numbered | named | field | bytes.is(b';')
        });
        if at >= range.end {
            return Ok(());
        }
        let number = |at| lex::decimal(text, at).unwrap_or((u64::MAX, at));
        let (mention, place) = match text[at] {
            b'@' => (Mention::Global, at..lex::name_end(text, at + 1)?),
            b'%' => (Mention::Named, at..lex::name_end(text, at + 1)?),
            b'"' => (Mention::String, at..lex::string_end(text, at)?),
            sigil @ (b'!' | b'#') => {
                let (number, end) = number(at + 1);
                let kind = if sigil == b'!' { Mention::Metadata } else { Mention::Group };
                (kind(number), at..end)
            }
            b';' => {
                at = lex::comment_end(text, at).unwrap_or(at + 1);
                continue;
            }
            _ => {
                let fields = [&b"line"[..], b"Line", b"column"];
                let is_position = fields.iter().any(|field| text[..=at].ends_with(field));
                match lex::decimal(text, at + 3) {
                    Some((value, end)) if is_position && text[at + 2] == b' ' => {
                        (Mention::Position(value), at + 3..end)
                    }
                    _ => {
                        at += 2;
                        continue;
                    }
                }
            }
        };
        at = place.end;
        note(mention, place);
    }
}
