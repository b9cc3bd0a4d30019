//! Recognising bitcode, and finding which LLVM wrote a module.

const MAGIC: &[u8] = b"BC\xc0\xde";
/// Darwin targets put a header before the bitcode.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

pub fn is_bitcode(module: &[u8]) -> bool {
    module.starts_with(MAGIC) || module.starts_with(WRAPPER_MAGIC)
}

/// The major version of the LLVM that wrote `module`, which is bitcode or text, if it says.
pub fn llvm_version(module: &[u8]) -> Option<u32> {
    if is_bitcode(module) {
        return leading_number(producer(module)?.strip_prefix(b"LLVM")?);
    }
    // `!llvm.ident` holds, for example, `!{!"Debian clang version 19.1.7"}`.
    const CLANG: &[u8] = b"clang version ";
    memchr::memmem::rfind_iter(module, b"= !{!\"").find_map(|start| {
        let line = module[start..].split(|&byte| byte == b'\n').next()?;
        leading_number(&line[memchr::memmem::find(line, CLANG)? + CLANG.len()..])
    })
}

pub fn leading_number(text: &[u8]) -> Option<u32> {
    let digits = text.split(|byte| !byte.is_ascii_digit()).next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

/// Reads the string that opens the identification block, such as `LLVM22.1.8`.
fn producer(mut module: &[u8]) -> Option<Vec<u8>> {
    if module.starts_with(WRAPPER_MAGIC) {
        let offset = u32::from_le_bytes(*module.get(8..)?.first_chunk()?);
        module = module.get(offset as usize..)?;
    }
    // ENTER_SUBBLOCK 13 with 5-bit abbreviation ids, the block's length, and the 27 bits that
    // define abbreviation 4 as an array of char6. Every release since 3.8 begins this way.
    let bytes = module.strip_prefix(MAGIC)?.strip_prefix(b"\x35\x14\0\0")?;
    let mut bits = Bits { bytes, at: 32 + 27 };
    match bits.fixed(5)? {
        4 => (0..bits.vbr6()?).map(|_| Some(CHAR6[bits.fixed(6)? as usize])).collect(),
        // Unabbreviated, as rustc's is for the hyphens in it: a record code, then the characters.
        3 => {
            bits.vbr6()?;
            (0..bits.vbr6()?).map(|_| Some(bits.vbr6()? as u8)).collect()
        }
        _ => None,
    }
}

struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Bits<'_> {
    fn fixed(&mut self, width: usize) -> Option<u32> {
        let mut value = 0;
        for place in 0..width {
            value |= u32::from(self.bytes.get(self.at / 8)? >> (self.at % 8) & 1) << place;
            self.at += 1;
        }
        Some(value)
    }

    /// Two groups are enough for a character, or for the length of a version string.
    fn vbr6(&mut self) -> Option<u32> {
        match self.fixed(6)? {
            low @ ..32 => Some(low),
            low => Some(low & 31 | self.fixed(6).filter(|&high| high < 32)? << 5),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLANG_14: &[u8] =
        b"BC\xc0\xde\x35\x14\0\0\x05\0\0\0\x62\x0c\x30\x24\x4a\x59\xbe\x66\x8d\xfb\xb4\xaf\x0b";

    #[test]
    fn finds_the_version_of_plain_and_wrapped_bitcode() {
        assert_eq!(llvm_version(CLANG_14), Some(14));
        let wrapper = b"\xde\xc0\x17\x0b\0\0\0\0\x14\0\0\0\0\0\0\0\0\0\0\0";
        assert_eq!(llvm_version(&[wrapper, CLANG_14].concat()), Some(14));
        for len in 0..CLANG_14.len() - 1 {
            assert_eq!(llvm_version(&CLANG_14[..len]), None);
        }
    }

    #[test]
    fn finds_the_version_of_text_only_in_metadata() {
        let string = "@s = constant [15 x i8] c\"clang version 3\"\n";
        assert_eq!(llvm_version(string.as_bytes()), None);
        let ident = "!0 = !{!\"Debian clang version 19.1.7\"}\n!1 = !{!\"int\"}\n";
        assert_eq!(llvm_version([ident, string].concat().as_bytes()), Some(19));
    }
}
