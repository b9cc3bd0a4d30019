//! The shapes of named types: how their fields nest, with every name taken out.

use super::Module;
use crate::lex::Cursor;

/// Types that are passed around as values are small, and a longer shape is treated as unknown.
/// Each is kept, and a type of a few bytes can have a shape of any length.
const LONGEST_SHAPE: usize = 1 << 10;
const DEEPEST_NAMES: usize = 32;

pub(super) fn is_struct(body: &[u8]) -> bool {
    match body {
        [b'{', .., b'}'] | b"opaque" => true,
        [b'<', inside @ .., b'>'] => inside.trim_ascii_start().starts_with(b"{"),
        _ => false,
    }
}

impl Module<'_> {
    /// A literal type whose fields nest as those of the named type do.
    pub(crate) fn shape(&self, named: u32) -> Option<&[u8]> {
        let write = || {
            let mut shape = Vec::new();
            self.write_shape(named, 0, &mut shape).map(|()| shape)
        };
        self.shapes[named as usize].get_or_init(write).as_deref()
    }

    fn write_shape(&self, named: u32, depth: usize, shape: &mut Vec<u8>) -> Option<()> {
        let body = &self.text[self.types.entries[named as usize].body.clone()];
        if depth > DEEPEST_NAMES || body == b"opaque" || !is_struct(body) {
            return None;
        }
        let mut cursor = Cursor::new(body, 0);
        while !cursor.is_done() {
            match cursor.peek() {
                _ if shape.len() > LONGEST_SHAPE => return None,
                b'%' => {
                    let field = self.named_type(cursor.name().ok()?)?;
                    if matches!(cursor.peek(), b'*' | b'(') || cursor.at_word("addrspace") {
                        shape.extend_from_slice(b"i8");
                    } else {
                        self.write_shape(field, depth + 1, shape)?;
                    }
                }
                // Arguments, parameters and address spaces say nothing about fields.
                b'(' => cursor.skip_group().ok()?,
                byte => match cursor.word() {
                    [] => {
                        shape.push(byte);
                        cursor.skip(1);
                    }
                    b"addrspace" => {}
                    b"target" | b"void" => shape.extend_from_slice(b"i8"),
                    word => shape.extend_from_slice(word),
                },
            }
            shape.push(b' ');
        }
        Some(())
    }
}
