//! A cursor over tokens, for both module text and canonical text.

use std::borrow::Cow;

use crate::error::{Error, Result, quote};
use crate::{scan, slot};

/// Always rests on the first byte of a token, or at the end of the text.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub text: &'a [u8],
    pub at: usize,
    /// Where the previous token ended.
    pub end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], at: usize) -> Self {
        let mut cursor = Self { text, at, end: at };
        cursor.advance_to(at);
        cursor
    }

    /// The byte `ahead` of the cursor; zero past the end.
    #[inline(always)]
    pub fn byte(&self, ahead: usize) -> u8 {
        self.text.get(self.at + ahead).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.byte(0)
    }

    pub fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    pub fn starts_line(&self) -> bool {
        self.text.get(self.end) == Some(&b'\n') || self.text[self.end..self.at].contains(&b'\n')
    }

    /// Ends the current token at `end` and moves to the next.
    #[inline(always)]
    pub fn advance_to(&mut self, end: usize) {
        self.end = end;
        let is_token = |byte: u8| !matches!(byte, 0..=b' ' | b';' | b'/');
        // Branches, not arithmetic: each call site is predicted, and the next token need not wait.
        match self.text.get(end..end + 4) {
            Some(&[first, ..]) if is_token(first) => self.at = end,
            Some(&[b' ', second, ..]) if is_token(second) => self.at = end + 1,
            Some(&[b'\n', b' ', b' ', fourth]) if is_token(fourth) => self.at = end + 3,
            _ => {
                self.at = end;
                self.skip_blanks();
            }
        }
    }

    fn skip_blanks(&mut self) {
        loop {
            match self.peek() {
                b' ' | b'\n' | b'\t' | b'\r' => self.at += 1,
                b';' | b'/' => match comment_end(self.text, self.at) {
                    // An unclosed comment stays for the reader to refuse.
                    Some(end)
                        if self.peek() == b';' || self.text[self.at + 2..end].ends_with(b"*/") =>
                    {
                        self.at = end
                    }
                    _ => return,
                },
                _ => return,
            }
        }
    }

    #[inline(always)]
    pub fn skip(&mut self, bytes: usize) {
        self.advance_to(self.at + bytes);
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.skip(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(&quote(&[byte]))) }
    }

    /// The keyword, label or integer here; empty if there is none.
    #[inline(always)]
    pub fn peek_word(&self) -> &'a [u8] {
        &self.text[self.at..scan::name_end(self.text, self.at)]
    }

    #[inline(always)]
    pub fn word(&mut self) -> &'a [u8] {
        let word = self.peek_word();
        self.skip(word.len());
        word
    }

    #[inline(always)]
    pub fn at_word(&self, word: &str) -> bool {
        self.text.get(self.at..self.at + word.len()) == Some(word.as_bytes())
            && match self.byte(word.len()) {
                b' ' => true,
                after => !scan::is_name_byte(after) && after != b':',
            }
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        if found {
            self.skip(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&quote(word.as_bytes()))) }
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let (number, end) = decimal(self.text, self.at).ok_or_else(|| self.bad_number())?;
        self.advance_to(end);
        Ok(number)
    }

    #[cold]
    fn bad_number(&self) -> Error {
        match self.peek() {
            b'0'..=b'9' => Error::invalid(self.at, "this number is too large"),
            _ => self.expected("a number"),
        }
    }

    /// A string, without its quotes.
    pub fn string(&mut self) -> Result<&'a [u8]> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let (start, end) = (self.at, string_end(self.text, self.at)?);
        self.advance_to(end);
        Ok(&self.text[start + 1..end - 1])
    }

    /// The name after the sigil here, as it is spelled.
    #[inline(always)]
    pub fn name(&mut self) -> Result<&'a [u8]> {
        let (start, end) = (self.at + 1, name_end(self.text, self.at + 1)?);
        if start == end {
            return Err(Error::invalid(self.at, "expected a name after this sign"));
        }
        self.advance_to(end);
        Ok(&self.text[start..end])
    }

    /// The name after a `!`, which may hold escapes without being quoted.
    #[inline]
    pub fn metadata_name(&mut self) -> &'a [u8] {
        let start = self.at + 1;
        let mut end = scan::name_end(self.text, start);
        while self.text.get(end) == Some(&b'\\') {
            end = scan::name_end(self.text, end + 1);
        }
        self.advance_to(end);
        &self.text[start..end]
    }

    /// An integer or floating-point literal.
    pub fn numeral(&mut self) -> &'a [u8] {
        let start = self.at;
        let mut end = scan::name_end(self.text, start + 1);
        if self.text.get(end) == Some(&b'+') && matches!(self.text[end - 1], b'e' | b'E') {
            end = scan::name_end(self.text, end + 1);
        }
        self.advance_to(end);
        &self.text[start..end]
    }

    /// Skips from the opening bracket here to the one that closes it.
    pub fn skip_group(&mut self) -> Result<()> {
        self.skip_group_noting(|_| ())
    }

    /// Like [`Self::skip_group`], and passes on the position of each `@` and each numbered `!`.
    #[inline]
    pub fn skip_group_noting(&mut self, mut note: impl FnMut(usize)) -> Result<()> {
        let closer = match self.peek() {
            b'(' => b')',
            opener @ (b'[' | b'{' | b'<') => opener + 2,
            _ => return Err(self.expected("an opening bracket")),
        };
        if let Some((_, end)) = decimal(self.text, self.at + 1)
            && self.text.get(end) == Some(&closer)
        {
            self.advance_to(end + 1);
            return Ok(());
        }
        let mut depth = 1_usize;
        let mut at = self.at + 1;
        loop {
            at = scan::find(self.text, at, |bytes, next| {
                let brackets = bytes.is_either(b'(', b')')
                    | bytes.is_either(b'<', b'>')
                    | bytes.is_either(b'[', b'{')
                    | bytes.is_either(b']', b'}');
                let references = bytes.is(b'@') | (bytes.is(b'!') & next.within(b'0', b'9'));
                brackets | references | bytes.is(b'"') | bytes.is(b';') | bytes.is(b'/')
            });
            match self.text.get(at) {
                Some(b'"') => at = string_end(self.text, at)?,
                Some(b';' | b'/') => at = comment_end(self.text, at).unwrap_or(at + 1),
                Some(b'@' | b'!') => {
                    note(at);
                    at += 1;
                }
                Some(b'(' | b'[' | b'{' | b'<') => (depth, at) = (depth + 1, at + 1),
                Some(_) if depth > 1 => (depth, at) = (depth - 1, at + 1),
                Some(&byte) if byte == closer => break,
                _ => return Err(Error::invalid(self.at, "this bracket is never closed")),
            }
        }
        self.advance_to(at + 1);
        Ok(())
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let found = match self.peek_word() {
            _ if self.is_done() => "the end of the input; is it cut short?".to_owned(),
            [] => quote(&[self.peek()]),
            word => quote(word),
        };
        Error::invalid(self.at, format!("expected {what}, found {found}"))
    }
}

/// The decimal number at `at`, and where it ends.
#[inline(always)]
pub(crate) fn decimal(text: &[u8], at: usize) -> Option<(u64, usize)> {
    const ALWAYS_FITS: usize = 19;
    let mut number = 0_u64;
    let mut end = at;
    while let Some(digit @ b'0'..=b'9') = text.get(end) {
        number = number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        end += 1;
    }
    match end - at {
        0 => None,
        1..=ALWAYS_FITS => Some((number, end)),
        _ => Some((str::from_utf8(&text[at..end]).ok()?.parse().ok()?, end)),
    }
}

/// The end of the comment that starts at `at`, if one does. A line comment keeps its line break,
/// and one that is never closed takes the rest of the text.
#[inline]
pub(crate) fn comment_end(text: &[u8], at: usize) -> Option<usize> {
    match &text[at..] {
        [b';', ..] => Some(scan::find(text, at, |bytes, _| bytes.is(b'\n') | bytes.is(b'\r'))),
        [b'/', b'*', rest @ ..] => {
            Some(memchr::memmem::find(rest, b"*/").map_or(text.len(), |end| at + end + 4))
        }
        _ => None,
    }
}

/// The position after the string whose opening quote is at `at`. LLVM has no `\"` escape.
#[inline]
pub(crate) fn string_end(text: &[u8], at: usize) -> Result<usize> {
    match scan::find(text, at + 1, |bytes, _| bytes.is(b'"')) {
        close if close < text.len() => Ok(close + 1),
        _ => Err(Error::invalid(at, "this string is never closed")),
    }
}

/// The end of the plain name, quoted name or slot at `at`.
#[inline(always)]
pub(crate) fn name_end(text: &[u8], at: usize) -> Result<usize> {
    match text.get(at) {
        Some(b'"') => string_end(text, at),
        Some(&marker) if slot::is_marker(marker) && at + slot::len(marker) <= text.len() => {
            Ok(at + slot::len(marker))
        }
        _ => Ok(scan::name_end(text, at)),
    }
}

/// One key for all spellings of a name: `a`, `"a"` and `"\61"` are the same, but `"1"` is not `1`.
#[inline(always)]
pub(crate) fn name_key(spelled: &[u8]) -> Cow<'_, [u8]> {
    match spelled {
        [b'"', inner @ .., b'"'] => quoted_name_key(inner),
        [b'0', _, ..] if is_number(spelled) => {
            let zeros = spelled.iter().take_while(|&&byte| byte == b'0').count();
            Cow::Borrowed(&spelled[zeros.min(spelled.len() - 1)..])
        }
        _ => Cow::Borrowed(spelled),
    }
}

fn quoted_name_key(inner: &[u8]) -> Cow<'_, [u8]> {
    let name = unescape(inner);
    match name.first() {
        // No name holds a zero byte, so this sets it apart from numbers and slots.
        Some(&first) if is_number(&name) || slot::is_marker(first) => {
            [b"\0", &*name].concat().into()
        }
        _ => name,
    }
}

pub(crate) fn is_number(word: &[u8]) -> bool {
    !word.is_empty() && word.iter().all(u8::is_ascii_digit)
}

/// The bytes that the inside of a quoted string stands for.
pub fn unescape(string: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', string).is_none() {
        return Cow::Borrowed(string);
    }
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    let mut bytes = Vec::with_capacity(string.len());
    let mut rest = string;
    loop {
        let (byte, length) = match rest {
            [] => return Cow::Owned(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if let (Some(high), Some(low)) = (hex(high), hex(low)) => {
                ((high * 16 + low) as u8, 3)
            }
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// Whether `word` starts a type.
#[inline]
pub(crate) fn is_type_word(word: &[u8]) -> bool {
    matches!(word, [b'i', b'0'..=b'9', ..] | b"target") || crate::Type::keyword(word).is_some()
}

/// Whether `word` is a whole constant.
pub(crate) fn is_literal_word(word: &[u8]) -> bool {
    matches!(
        word,
        b"true"
            | b"false"
            | b"null"
            | b"none"
            | b"undef"
            | b"poison"
            | b"zeroinitializer"
            | [b'u' | b's', b'0', b'x', ..]
    )
}

/// Whether `word` starts a constant that goes on after it.
pub(crate) fn is_expression_word(word: &[u8]) -> bool {
    matches!(
        word,
        b"c" | b"asm"
            | b"blockaddress"
            | b"splat"
            | b"ptrauth"
            | b"dso_local_equivalent"
            | b"no_cfi"
    ) || crate::Opcode::named(word).is_some()
}

impl Cursor<'_> {
    pub fn skip_type(&mut self) -> Result<()> {
        match self.peek() {
            b'%' => drop(self.name()?),
            b'[' | b'{' | b'<' => self.skip_group()?,
            _ if is_type_word(self.peek_word()) => drop(self.word()),
            _ => return Err(self.expected("a type")),
        }
        loop {
            if self.eat_word("addrspace") || self.peek() == b'(' {
                self.skip_group()?;
            } else if !self.eat(b'*') {
                return Ok(());
            }
        }
    }

    /// Skips a constant of any form, passing on references as [`Self::skip_group_noting`] does.
    pub fn skip_constant(&mut self, mut note: impl FnMut(usize)) -> Result<()> {
        match self.peek() {
            b'[' | b'{' | b'<' => return self.skip_group_noting(note),
            b'0'..=b'9' | b'-' | b'+' => {
                self.numeral();
                return Ok(());
            }
            b'@' => {
                note(self.at);
                return self.name().map(drop);
            }
            _ => {}
        }
        let word = self.peek_word();
        if !is_literal_word(word) && !is_expression_word(word) {
            return Err(self.expected("a value"));
        }
        self.skip(word.len());
        match word {
            _ if is_literal_word(word) => Ok(()),
            b"c" => self.string().map(drop),
            b"dso_local_equivalent" | b"no_cfi" if self.peek() == b'@' => {
                note(self.at);
                self.name().map(drop)
            }
            b"asm" => {
                while !self.word().is_empty() {}
                self.string()?;
                self.expect(b',')?;
                self.string().map(drop)
            }
            _ => loop {
                match self.word() {
                    [] => break self.skip_group_noting(note),
                    b"inrange" => self.skip_group()?,
                    _ => {}
                }
            },
        }
    }

    /// Skips a metadata node: `!1`, `!{...}`, `!"text"` or `!DIKind(...)`.
    pub fn skip_metadata(&mut self, mut note: impl FnMut(usize)) -> Result<()> {
        if self.peek() != b'!' {
            return Err(self.expected("metadata"));
        }
        match self.byte(1) {
            slot::PLAIN => return self.name().map(drop),
            b'0'..=b'9' => note(self.at),
            _ => {}
        }
        self.skip(1);
        match self.peek() {
            b'"' => self.string().map(drop),
            b'0'..=b'9' => self.number().map(drop),
            _ => {
                self.word();
                self.skip_group_noting(note)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::name_key;

    #[test]
    fn spellings_of_one_name_share_a_key() {
        assert_eq!(name_key(b"abc"), name_key(b"\"a\\62c\""));
        assert_eq!(name_key(b"007"), name_key(b"7"));
        assert_ne!(name_key(b"7"), name_key(b"\"7\""));
    }
}
