//! How an explanation travels: as text that is safe to show, in messages of a bounded size.

use std::fmt::Write;
use std::mem;

use prost::Message;

use crate::CHUNK_BYTES;
use crate::v1::{Explanation, Outline};

/// Longer text is cut short, so that any one item fits in a message.
pub const MAX_TEXT_BYTES: usize = 64 << 10;

/// Writes as `\XX`, like LLVM, each byte that is not UTF-8 or that could steer a terminal.
pub fn printable(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    let escape = |text: &mut String, bytes: &[u8]| {
        bytes.iter().for_each(|byte| _ = write!(text, "\\{byte:02X}"));
    };
    for chunk in bytes.utf8_chunks() {
        // Nearly all text is plain, and a test without an early exit runs on vectors.
        if chunk.valid().bytes().fold(true, |so_far, byte| so_far & matches!(byte, b' '..=b'~')) {
            text.push_str(chunk.valid());
            escape(&mut text, chunk.invalid());
            continue;
        }
        for character in chunk.valid().chars() {
            let sets_direction =
                matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if character.is_control() || sets_direction {
                escape(&mut text, character.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                text.push(character);
            }
        }
        escape(&mut text, chunk.invalid());
    }
    if text.len() > MAX_TEXT_BYTES {
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        text.push('…');
    }
    text
}

impl Explanation {
    /// Cuts it into messages of about [`CHUNK_BYTES`], which [`Self::append`] joins again.
    pub fn split(mut self) -> Vec<Self> {
        if self.encoded_len() <= CHUNK_BYTES {
            return vec![self];
        }
        let remarks = runs(mem::take(&mut self.remarks));
        let mut rest: Vec<_> = remarks.map(|remarks| Self { remarks, ..Self::default() }).collect();
        let before = self.before.take().into_iter().flat_map(Outline::split);
        rest.extend(before.map(|part| Self { before: Some(part), ..Self::default() }));
        let after = self.after.take().into_iter().flat_map(Outline::split);
        rest.extend(after.map(|part| Self { after: Some(part), ..Self::default() }));
        let rest = rest.into_iter().map(|part| Self { is_continuation: true, ..part });
        [self].into_iter().chain(rest).collect()
    }

    /// Adds a message that is a continuation.
    pub fn append(&mut self, more: Self) {
        self.remarks.extend(more.remarks);
        for (outline, more) in [(&mut self.before, more.before), (&mut self.after, more.after)] {
            if let Some(more) = more {
                let outline = outline.get_or_insert_default();
                outline.lines.extend(more.lines);
                outline.edges.extend(more.edges);
                outline.dominators.extend(more.dominators);
            }
        }
    }
}

impl Outline {
    fn split(self) -> impl Iterator<Item = Self> {
        let lines = runs(self.lines).map(|lines| Self { lines, ..Self::default() });
        let edges = runs(self.edges).map(|edges| Self { edges, ..Self::default() });
        let tree = runs(self.dominators).map(|dominators| Self { dominators, ..Self::default() });
        lines.chain(edges).chain(tree)
    }
}

/// Each run ends with the item that takes it past [`CHUNK_BYTES`].
fn runs<T: Message>(items: Vec<T>) -> impl Iterator<Item = Vec<T>> {
    /// An item's tag and length.
    const FRAMING: usize = 4;
    let mut items = items.into_iter();
    std::iter::from_fn(move || {
        let (mut run, mut bytes) = (Vec::new(), 0);
        while bytes < CHUNK_BYTES
            && let Some(item) = items.next()
        {
            bytes += FRAMING + item.encoded_len();
            run.push(item);
        }
        (!run.is_empty()).then_some(run)
    })
}
