//! Reads LLVM's bitstream: nested blocks of records, packed by abbreviations.

use std::ops::Range;

use super::{MALFORMED, Result, entry, narrow, require};

pub const END_BLOCK: u64 = 0;
pub const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
pub const UNABBREVIATED: u64 = 3;
pub const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// Literals take no bits, so without a bound a small file could hold any number of fields.
const LONGEST_ABBREVIATION: u64 = 64;
/// Of the blocks whose abbreviations may be given in advance.
const BLOCK_IDS: usize = 64;

#[derive(Clone, Copy)]
pub enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Char6,
}

/// How a record's code and fields are packed.
#[derive(Clone)]
pub struct Abbreviation {
    pub code: Encoding,
    pub fields: Vec<Encoding>,
    pub tail: Tail,
}

#[derive(Clone, Copy)]
pub enum Tail {
    None,
    Array(Encoding),
    Blob,
}

/// The abbreviations that each kind of block starts with.
#[derive(Default)]
pub struct BlockInfo(Vec<Vec<Abbreviation>>);

/// A block that has not been opened.
#[derive(Clone)]
pub struct Extent {
    pub id: u32,
    /// Of the number that starts each entry.
    pub width: u32,
    /// Its contents, which follow a word that holds their length.
    pub bytes: Range<usize>,
}

pub enum Entry {
    /// With its code. Its fields are in the caller's buffer.
    Record(u32),
    Block(Extent),
    End,
}

pub struct Block<'a> {
    bits: Bits<'a>,
    end: usize,
    width: u32,
    abbreviations: Abbreviations<'a>,
    /// The bit at which the last entry starts.
    pub entry_start: usize,
    /// That of the last record that had one.
    pub blob: &'a [u8],
}

struct Abbreviations<'a> {
    inherited: &'a [Abbreviation],
    own: Vec<Abbreviation>,
}

impl BlockInfo {
    pub fn read(file: &[u8], extent: &Extent) -> Result<Self> {
        let mut all = vec![Vec::new(); BLOCK_IDS];
        let (mut block, mut fields) = (Block::open(file, extent, &[]), Vec::new());
        let mut subject = None;
        loop {
            let next = block.next(&mut fields)?;
            if let Some(list) = subject.and_then(|id: u64| all.get_mut(id as usize)) {
                list.append(&mut block.abbreviations.own);
            }
            require(block.abbreviations.own.is_empty())?;
            match next {
                Entry::Record(1) => subject = fields.first().copied(),
                Entry::Record(_) | Entry::Block(_) => {}
                Entry::End => return Ok(Self(all)),
            }
        }
    }

    pub fn of(&self, id: u32) -> &[Abbreviation] {
        self.0.get(id as usize).map_or(&[], Vec::as_slice)
    }

    pub fn open<'a>(&'a self, file: &'a [u8], extent: &Extent) -> Block<'a> {
        Block::open(file, extent, self.of(extent.id))
    }
}

impl<'a> Block<'a> {
    pub fn open(file: &'a [u8], extent: &Extent, inherited: &'a [Abbreviation]) -> Self {
        Self {
            bits: Bits { file, at: 8 * extent.bytes.start },
            end: 8 * extent.bytes.end,
            width: extent.width,
            abbreviations: Abbreviations { inherited, own: Vec::new() },
            entry_start: 0,
            blob: &[],
        }
    }

    pub fn position(&self) -> usize {
        self.bits.at
    }

    pub fn skip(&mut self, bits: u64) -> Result<()> {
        require(bits <= (self.end - self.bits.at) as u64)?;
        self.bits.at += bits as usize;
        Ok(())
    }

    #[inline]
    pub fn next(&mut self, fields: &mut Vec<u64>) -> Result<Entry> {
        loop {
            self.entry_start = self.bits.at;
            let entry = match self.bits.fixed(self.width) {
                END_BLOCK => Some(Entry::End),
                ENTER_BLOCK => Some(Entry::Block(self.pass_block()?)),
                DEFINE_ABBREVIATION => self.define_abbreviation().map(|()| None)?,
                id => {
                    let layout = self.abbreviations.get(id)?;
                    let code = self.bits.record(layout, self.end, fields, &mut self.blob)?;
                    Some(Entry::Record(code))
                }
            };
            require(self.bits.at <= self.end)?;
            if let Some(entry) = entry {
                return Ok(entry);
            }
        }
    }

    /// The code of the next record, in a block that holds no others.
    #[inline]
    pub fn record(&mut self, fields: &mut Vec<u64>) -> Result<Option<u32>> {
        match self.next(fields)? {
            Entry::Record(code) => Ok(Some(code)),
            Entry::End => Ok(None),
            Entry::Block(_) => Err(MALFORMED),
        }
    }

    /// The code of a record that has been passed.
    pub fn record_at(&self, at: usize, fields: &mut Vec<u64>) -> Result<u32> {
        require(at < self.end)?;
        let mut bits = Bits { at, ..self.bits };
        let layout = self.abbreviations.get(bits.fixed(self.width))?;
        let code = bits.record(layout, self.end, fields, &mut &[][..])?;
        require(bits.at <= self.end).map(|()| code)
    }

    fn pass_block(&mut self) -> Result<Extent> {
        let (id, width) = (narrow(self.bits.variable(8))?, narrow(self.bits.variable(4))?);
        self.bits.align();
        let words = self.bits.fixed(32) as usize;
        let start = self.bits.at / 8;
        self.bits.at += 32 * words;
        require((2..=32).contains(&width))?;
        Ok(Extent { id, width, bytes: start..start + 4 * words })
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        let bits = &mut self.bits;
        let mut left = bits.variable(5);
        require(left <= LONGEST_ABBREVIATION)?;
        let (mut fields, mut tail, mut is_array) = (Vec::new(), Tail::None, false);
        while left > 0 {
            left -= 1;
            let kind = if bits.fixed(1) == 1 { None } else { Some(bits.fixed(3)) };
            fields.push(match kind {
                None => Encoding::Literal(bits.variable(8)),
                Some(kind @ (1 | 2)) => match (kind, bits.variable(5)) {
                    (_, 0) => Encoding::Literal(0),
                    (1, width @ ..=32) => Encoding::Fixed(width as u32),
                    (2, width @ 2..=32) => Encoding::Variable(width as u32),
                    _ => return Err(MALFORMED),
                },
                Some(4) => Encoding::Char6,
                Some(3) if left == 1 => {
                    is_array = true;
                    continue;
                }
                Some(5) if left == 0 && !is_array => {
                    tail = Tail::Blob;
                    continue;
                }
                _ => return Err(MALFORMED),
            });
        }
        if is_array {
            tail = Tail::Array(fields.pop().ok_or(MALFORMED)?);
        }
        require(!fields.is_empty() && !matches!(tail, Tail::Array(Encoding::Literal(_))))?;
        self.abbreviations.own.push(Abbreviation { code: fields.remove(0), fields, tail });
        Ok(())
    }
}

impl Abbreviations<'_> {
    /// `None` for a record that has no abbreviation.
    #[inline(always)]
    fn get(&self, id: u64) -> Result<Option<&Abbreviation>> {
        if id == UNABBREVIATED {
            return Ok(None);
        }
        let index = id.wrapping_sub(UNABBREVIATED + 1);
        let own = || entry(&self.own, index.wrapping_sub(self.inherited.len() as u64));
        entry(self.inherited, index).or_else(|_| own()).map(Some)
    }
}

/// Past the end of the file it reads zeros. Callers check the position after each entry.
#[derive(Clone, Copy)]
struct Bits<'a> {
    file: &'a [u8],
    at: usize,
}

impl<'a> Bits<'a> {
    #[inline(always)]
    fn record(
        &mut self,
        abbreviation: Option<&Abbreviation>,
        end: usize,
        fields: &mut Vec<u64>,
        blob: &mut &'a [u8],
    ) -> Result<u32> {
        fields.clear();
        // A copy, so that the position stays in a register.
        let mut bits = *self;
        let (code, tail) = match abbreviation {
            None => (bits.variable6(), Tail::Array(Encoding::Variable(6))),
            Some(abbreviation) => {
                let code = bits.field(abbreviation.code);
                for &encoding in &abbreviation.fields {
                    fields.push(bits.field(encoding));
                }
                (code, abbreviation.tail)
            }
        };
        let length = if matches!(tail, Tail::None) { 0 } else { bits.variable6() };
        require(length <= end.saturating_sub(bits.at) as u64)?;
        match tail {
            Tail::None => {}
            Tail::Array(encoding) => {
                let head = fields.len();
                fields.resize(head + length as usize, 0);
                for field in &mut fields[head..] {
                    *field = bits.field(encoding);
                }
            }
            Tail::Blob => {
                bits.align();
                let start = bits.at / 8;
                *blob = bits.file.get(start..start + length as usize).ok_or(MALFORMED)?;
                bits.at += 8 * blob.len();
                bits.align();
            }
        }
        *self = bits;
        narrow(code)
    }

    #[inline(always)]
    fn field(&mut self, encoding: Encoding) -> u64 {
        match encoding {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(6) => self.variable6(),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Char6 => CHAR6[self.fixed(6) as usize].into(),
        }
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn window(&self) -> u64 {
        let word = match self.file.get(self.at / 8..self.at / 8 + 8) {
            Some(bytes) => u64::from_le_bytes(bytes.try_into().expect("that is its length")),
            None => last_word(self.file, self.at / 8),
        };
        word >> (self.at % 8)
    }

    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let value = self.window() & ((1 << width) - 1);
        self.at += width as usize;
        value
    }

    /// Chunks of `width` bits, the highest of which says that another follows.
    #[inline(always)]
    fn variable(&mut self, width: u32) -> u64 {
        let goes_on = 1 << (width - 1);
        let (mut value, mut shift) = (0, 0);
        while shift < u64::BITS {
            let chunk = self.fixed(width);
            value |= (chunk & (goes_on - 1)) << shift;
            if chunk & goes_on == 0 {
                break;
            }
            shift += width - 1;
        }
        value
    }

    /// [`Self::variable`] for the commonest width, without a branch on each chunk.
    #[inline(always)]
    fn variable6(&mut self) -> u64 {
        let window = self.window();
        let ends = !window & 0o4040_4040;
        if ends == 0 {
            return self.variable(6);
        }
        let length = ends.trailing_zeros() + 1;
        self.at += length as usize;
        let chunks = window & ((1 << length) - 1);
        (0..4).map(|chunk| (chunks >> (6 * chunk) & 31) << (5 * chunk)).sum()
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }
}

#[cold]
fn last_word(file: &[u8], from: usize) -> u64 {
    let rest = file.get(from..).unwrap_or_default();
    rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Signed fields keep their sign in the lowest bit.
#[inline]
pub fn from_signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 == 0 => (field >> 1) as i64,
        _ => -((field >> 1) as i64),
    }
}

#[inline]
pub fn to_signed(number: i64) -> u64 {
    number.unsigned_abs() << 1 | u64::from(number < 0)
}

/// A string that is stored a character to a field.
pub fn characters(fields: &[u64]) -> Vec<u8> {
    fields.iter().map(|&field| field as u8).collect()
}
