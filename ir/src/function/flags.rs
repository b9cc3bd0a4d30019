//! The flags that an instruction can carry.

use crate::lex::Cursor;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        const INBOUNDS = 1 << 6;
        const NUSW = 1 << 7;
        const REASSOC = 1 << 8;
        const NNAN = 1 << 9;
        const NINF = 1 << 10;
        const NSZ = 1 << 11;
        const ARCP = 1 << 12;
        const CONTRACT = 1 << 13;
        const AFN = 1 << 14;
        /// The flags above: written after the opcode, and always safe to drop.
        const OPTIONAL = (1 << 15) - 1;
        const FAST = Self::OPTIONAL.bits() & !0xff;

        /// A volatile or atomic access; a call that is `musttail` or has bundles or `byval`; an alloca
        /// with a count, `inalloca` or `swifterror`; a landing pad with clauses.
        const SPECIAL = 1 << 15;
        /// A call with an argument or result for which poison is undefined behaviour.
        const NEEDS_DEFINED = 1 << 16;
        /// It carries `!fpmath`.
        const INEXACT = 1 << 17;
        /// A call, other than of a debug intrinsic, that passes local values as metadata.
        const WRAPS_VALUES = 1 << 18;
    }
}

const FLAG_WORDS: [(&str, Flags); 16] = [
    ("inbounds", Flags::INBOUNDS),
    ("nusw", Flags::NUSW),
    ("nuw", Flags::NUW),
    ("nsw", Flags::NSW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("nneg", Flags::NNEG),
    ("samesign", Flags::SAMESIGN),
    ("fast", Flags::FAST),
    ("reassoc", Flags::REASSOC),
    ("nnan", Flags::NNAN),
    ("ninf", Flags::NINF),
    ("nsz", Flags::NSZ),
    ("arcp", Flags::ARCP),
    ("contract", Flags::CONTRACT),
    ("afn", Flags::AFN),
];

impl Flags {
    /// Reads the optional flags after an opcode.
    #[inline]
    pub(crate) fn read(cursor: &mut Cursor) -> Self {
        let mut flags = Self::empty();
        loop {
            flags |= match cursor.peek() {
                // Most instructions go straight on to one of these types.
                b'p' | b'l' | b'v' => break,
                b'i' if cursor.byte(1) != b'n' => break,
                b'i' if cursor.eat_word("inbounds") => Self::INBOUNDS,
                b'n' if cursor.eat_word("nuw") => Self::NUW,
                b'n' if cursor.eat_word("nsw") => Self::NSW,
                _ => {
                    let is_here = |(word, _): &&(&str, _)| {
                        word.as_bytes()[0] == cursor.peek() && cursor.at_word(word)
                    };
                    let Some(&(word, flag)) = FLAG_WORDS.iter().find(is_here) else { break };
                    cursor.skip(word.len());
                    flag
                }
            };
        }
        flags
    }

    /// Writes each optional flag with a space before it.
    pub(crate) fn write(mut self, out: &mut Vec<u8>) {
        if self.is_empty() {
            return;
        }
        for (word, flag) in FLAG_WORDS {
            if self.contains(flag) {
                out.push(b' ');
                out.extend_from_slice(word.as_bytes());
                self -= flag;
            }
        }
    }
}
