//! Writes the contents of one block of a bitstream.

use super::stream::{
    Abbreviation, CHAR6, END_BLOCK, ENTER_BLOCK, Encoding, Extent, Tail, UNABBREVIATED,
};

pub struct Emitter<'a> {
    bytes: Vec<u8>,
    /// The bits after `bytes`: fewer than 32.
    pending: u64,
    pending_bits: u32,
    width: u32,
    abbreviations: &'a [Abbreviation],
}

impl<'a> Emitter<'a> {
    pub fn new(width: u32, abbreviations: &'a [Abbreviation]) -> Self {
        // Those that the width cannot number are of no use.
        let usable = abbreviations.len().min((1 << width) - UNABBREVIATED as usize - 1);
        let abbreviations = &abbreviations[..usable];
        Self { bytes: Vec::new(), pending: 0, pending_bits: 0, width, abbreviations }
    }

    /// Starts with the entries of `extent` that come before the bit `until`.
    pub fn continuing(
        file: &[u8],
        extent: &Extent,
        until: usize,
        abbreviations: &'a [Abbreviation],
    ) -> Self {
        let mut emitter = Self::new(extent.width, abbreviations);
        let (whole, rest) = (until / 32 * 4, until as u32 % 32);
        emitter.bytes.extend_from_slice(&file[extent.bytes.start..whole]);
        let word = file[whole..].first_chunk().copied().map_or(0, u32::from_le_bytes);
        emitter.fixed(u64::from(word) & ((1 << rest) - 1), rest);
        emitter
    }

    /// With the first abbreviation that fits.
    pub fn record(&mut self, code: u32, fields: &[u64]) {
        let mut numbered = (UNABBREVIATED + 1..).zip(self.abbreviations);
        let (id, head, array) = match numbered.find(|(_, it)| fits(it, code, fields)) {
            Some((id, it)) => (id, &it.fields[..], it.tail),
            None => (UNABBREVIATED, &[][..], Tail::Array(Encoding::Variable(6))),
        };
        self.fixed(id, self.width);
        if id == UNABBREVIATED {
            self.variable(code.into(), 6);
        }
        let (first, rest) = fields.split_at(head.len());
        head.iter().zip(first).for_each(|(&encoding, &field)| self.field(encoding, field));
        if let Tail::Array(encoding) = array {
            self.variable(rest.len() as u64, 6);
            rest.iter().for_each(|&field| self.field(encoding, field));
        }
    }

    pub fn block(&mut self, id: u32, inner: Emitter) {
        self.fixed(ENTER_BLOCK, self.width);
        self.variable(id.into(), 8);
        self.variable(inner.width.into(), 4);
        self.align();
        let contents = inner.finish();
        self.fixed(contents.len() as u64 / 4, 32);
        self.bytes.extend_from_slice(&contents);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.fixed(END_BLOCK, self.width);
        self.align();
        self.bytes
    }

    #[inline(always)]
    fn field(&mut self, encoding: Encoding, field: u64) {
        match encoding {
            Encoding::Literal(_) => {}
            Encoding::Fixed(width) => self.fixed(field, width),
            Encoding::Variable(width) => self.variable(field, width),
            Encoding::Char6 => self.fixed(char6(field).expect("it fits").into(), 6),
        }
    }

    #[inline(always)]
    fn fixed(&mut self, value: u64, width: u32) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += width;
        if self.pending_bits >= 32 {
            self.bytes.extend_from_slice(&(self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.pending_bits -= 32;
        }
    }

    #[inline(always)]
    fn variable(&mut self, mut value: u64, width: u32) {
        let goes_on = 1 << (width - 1);
        while value >= goes_on {
            self.fixed(value & (goes_on - 1) | goes_on, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    fn align(&mut self) {
        self.fixed(0, (32 - self.pending_bits) % 32);
    }
}

#[inline]
fn fits(abbreviation: &Abbreviation, code: u32, fields: &[u64]) -> bool {
    let holds = |encoding, field: u64| match encoding {
        Encoding::Literal(literal) => field == literal,
        Encoding::Fixed(width) => field >> width == 0,
        Encoding::Variable(_) => true,
        Encoding::Char6 => char6(field).is_some(),
    };
    matches!(abbreviation.code, Encoding::Literal(literal) if literal == u64::from(code))
        && fields.split_at_checked(abbreviation.fields.len()).is_some_and(|(head, rest)| {
            abbreviation.fields.iter().zip(head).all(|(&encoding, &field)| holds(encoding, field))
                && match abbreviation.tail {
                    Tail::None => rest.is_empty(),
                    Tail::Array(encoding) => rest.iter().all(|&field| holds(encoding, field)),
                    Tail::Blob => false,
                }
        })
}

#[inline]
fn char6(field: u64) -> Option<u8> {
    const CODES: [u8; 128] = {
        let (mut codes, mut code) = ([u8::MAX; 128], 0);
        while code < CHAR6.len() {
            codes[CHAR6[code] as usize] = code as u8;
            code += 1;
        }
        codes
    };
    CODES.get(field as usize).copied().filter(|&code| code != u8::MAX)
}
