//! What can be wrong with IR, and where.

use std::fmt;
use std::ops::Range;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is not LLVM IR.
    Invalid,
    /// The text is past one of the stated limits.
    Limit,
    /// We cannot read the function, or print what it became. It can pass through unchanged.
    Unsupported,
}

/// Boxed, so that the parser's results stay in registers.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    offset: usize,
    message: String,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, offset: usize, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind, offset, message }))
    }

    #[cold]
    pub(crate) fn invalid(offset: usize, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, offset, message)
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The byte offset in the text that was being read.
    pub fn offset(&self) -> usize {
        self.0.offset
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// A place in a text, ready to be shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub line: u64,
    /// Counted in bytes from 1, as LLVM does.
    pub column: u64,
    /// The line, clipped around the place, without control characters.
    pub snippet: String,
    /// The token at the place, within `snippet`.
    pub span: Range<usize>,
}

impl Location {
    const CONTEXT: usize = 100;

    pub fn of(text: &[u8], offset: usize) -> Self {
        // The end of the text is shown as the end of its last line.
        let offset = offset.min(text.trim_ascii_end().len());
        let (before, after) = text.split_at(offset);
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        let after = &after[..after.len().min(Self::CONTEXT)];
        let after = &after[..memchr::memchr2(b'\r', b'\n', after).unwrap_or(after.len())];
        let token_len = match after {
            [] => 0,
            [_, rest @ ..] => crate::scan::name_end(rest, 0) + 1,
        };

        let mut snippet = String::new();
        let mut show = |bytes: &[u8]| {
            snippet.extend(String::from_utf8_lossy(bytes).chars().map(|c| match c {
                '\t' => ' ',
                c if c.is_control() => char::REPLACEMENT_CHARACTER,
                c => c,
            }));
            snippet.len()
        };
        let start = show(&before[line_start.max(offset.saturating_sub(Self::CONTEXT))..]);
        let end = show(&after[..token_len]);
        show(&after[token_len..]);
        Self {
            line: memchr::memchr_iter(b'\n', before).count() as u64 + 1,
            column: (offset - line_start) as u64 + 1,
            snippet,
            span: start..end,
        }
    }
}

/// Input text for use in a message: short, and safe for a terminal.
pub(crate) fn quote(text: &[u8]) -> String {
    const LONGEST: usize = 80;
    let mut quoted = String::from("`");
    for &byte in crate::slot::without_slots(text).iter().take(LONGEST) {
        match byte {
            b' '..=b'~' => quoted.push(char::from(byte)),
            _ => quoted.push_str(&format!("\\{byte:02X}")),
        }
    }
    quoted + if text.len() > LONGEST { "...`" } else { "`" }
}
