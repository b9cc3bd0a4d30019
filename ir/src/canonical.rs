//! The canonical form of a function: all that a pass may know, and nothing that shifts at an edit.
//!
//! Globals, named types, attribute groups and metadata become [slots](crate::slot), numbered by
//! first mention. Comments and carriage returns go. Further facts frame the function:
//!
//! ```text
//! aliases                    if the module has type aliases
//! define ... { ... }
//! pin %label                 for each block whose address is taken
//! shape %type { i32, ptr }   for each named type, if the function builds aggregates
//! ```

use std::ops::Range;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use crate::error::{Error, ErrorKind, Result};
use crate::splice::{MovedLabels, Patch};
use crate::{Facts, MAX_FUNCTION_BYTES, Module, lex, print, scan, slot};

/// Holds one function at a time; reusing it saves its allocations.
#[derive(Default)]
pub struct Canonical {
    bytes: Vec<u8>,
    function: usize,
    slots: Vec<Slot>,
    indices: HashMap<u64, u32>,
}

struct Slot {
    meaning: Meaning,
    /// The first mention, without its sigil.
    spelling: Range<usize>,
}

#[derive(Clone, Copy)]
enum Meaning {
    Global(u32),
    Type(u32),
    Group(u64),
    Metadata(u64),
    /// The numbered label of a `blockaddress`, by its index in the module.
    Label(usize),
    /// An intrinsic that is not declared, by where it stands.
    Undeclared(usize),
}

impl Meaning {
    /// LLVM's numbers have 32 bits, so the tag takes none that matter.
    #[inline]
    fn key(self) -> u64 {
        match self {
            Self::Global(number) => u64::from(number) << 3,
            Self::Type(number) => u64::from(number) << 3 | 1,
            Self::Group(number) => number << 3 | 2,
            Self::Metadata(number) => number << 3 | 3,
            Self::Label(index) => (index as u64) << 3 | 4,
            Self::Undeclared(at) => (at as u64) << 3 | 5,
        }
    }
}

impl Canonical {
    /// The input of [`Function::parse`](crate::Function::parse), and so what a cache key hashes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Lends the bytes with zeros after them, up to `length`. They hold no zero themselves, so
    /// different functions stay different.
    pub fn with_padding<T>(&mut self, length: usize, read: impl FnOnce(&[u8]) -> T) -> T {
        let own = self.bytes.len();
        self.bytes.resize(length.max(own), 0);
        let result = read(&self.bytes);
        self.bytes.truncate(own);
        result
    }

    pub fn load(&mut self, module: &Module, function: usize) -> Result<()> {
        self.load_noting(module, function, |_, _| ())
    }

    /// `note` hears of each pair of a canonical and a module offset from which the texts agree.
    fn load_noting(
        &mut self,
        module: &Module,
        function: usize,
        mut note: impl FnMut(usize, usize),
    ) -> Result<()> {
        let range = module.function_range(function);
        if range.len() > MAX_FUNCTION_BYTES {
            let message = format!("a function may be at most {} MiB", MAX_FUNCTION_BYTES >> 20);
            return Err(Error::new(ErrorKind::Limit, range.start, message));
        }
        // Clearing costs as much as the table is large, so one huge function must not tax the rest.
        if self.indices.capacity() > range.len().max(1024) {
            self.indices = HashMap::new();
        }
        self.indices.clear();
        self.slots.clear();
        self.bytes.clear();
        self.bytes.reserve(range.len() + 128);
        self.function = function;

        if module.has_type_aliases {
            self.bytes.extend_from_slice(b"aliases\n");
        }
        let mut from = range.start;
        let addresses = &module.block_addresses;
        let first = addresses.partition_point(|address| address.label.start < range.start);
        for (index, address) in addresses.iter().enumerate().skip(first) {
            if address.label.start >= range.end {
                break;
            }
            if lex::is_number(&module.text[address.label.clone()]) {
                self.copy(module, from..address.label.start, &mut note)?;
                self.write_slot(Meaning::Label(index), address.label.clone(), None)?;
                from = address.label.end;
            }
        }
        self.copy(module, from..range.end, &mut note)?;

        for &index in module.addresses_into.get(&function).into_iter().flatten() {
            self.bytes.extend_from_slice(b"\npin ");
            let label = &addresses[index].label;
            self.copy(module, label.start - 1..label.end, &mut note)?;
        }
        self.write_shapes(module);
        Ok(())
    }

    fn write_shapes(&mut self, module: &Module) {
        let is_type = |slot: &Slot| matches!(slot.meaning, Meaning::Type(_));
        if !self.slots.iter().any(is_type) || !builds_aggregates(&self.bytes) {
            return;
        }
        for (index, slot) in (0..).zip(&self.slots) {
            if let Meaning::Type(named) = slot.meaning
                && let Some(shape) = module.shape(named)
            {
                self.bytes.extend_from_slice(b"\nshape %");
                slot::write(&mut self.bytes, index, None);
                self.bytes.extend_from_slice(shape);
            }
        }
    }

    fn copy(
        &mut self,
        module: &Module,
        range: Range<usize>,
        note: &mut impl FnMut(usize, usize),
    ) -> Result<()> {
        // With enough after the range that the vectors near its end need no padding.
        let text = &module.text[..module.text.len().min(range.end + 64)];
        // Text from `copied` on is still to be appended; from `at` on it is still to be searched.
        let (mut copied, mut at) = (range.start, range.start);
        loop {
            note(self.bytes.len(), copied);
            at = scan::find(text, at, |bytes, next| {
                let digit = next.within(b'0', b'9');
                let numbered = bytes.is_either(b'!', b'#') & digit;
                let named = bytes.is(b'@') | (bytes.is(b'%') & !digit) | bytes.is(b'"');
                let dropped = bytes.is(b'/') | bytes.is(b'\r') | bytes.within(0, slot::WITH_FACTS);
                numbered | named | dropped | bytes.is_either(b':', b';')
            });
            if at >= range.end {
                self.bytes.extend_from_slice(&text[copied..range.end]);
                return Ok(());
            }
            let (meaning, spelling, facts) = match text[at] {
                b'@' => {
                    let end = lex::name_end(text, at + 1)?;
                    let (number, facts) = module.symbol(at, end)?;
                    (
                        number.map_or(Meaning::Undeclared(at), Meaning::Global),
                        at + 1..end,
                        Some(facts),
                    )
                }
                sigil @ (b'!' | b'#') => {
                    let (number, end) = lex::decimal(text, at + 1)
                        .filter(|&(number, _)| number <= u64::from(u32::MAX))
                        .ok_or_else(|| Error::invalid(at, "this number is too large"))?;
                    if sigil == b'#' {
                        (Meaning::Group(number), at + 1..end, Some(module.group(number)))
                    } else {
                        module.check_metadata(number, at)?;
                        (Meaning::Metadata(number), at + 1..end, None)
                    }
                }
                // A value or label may share a type's name. It then shares its slot too.
                b'%' if text.get(at + 1).is_some_and(|&next| slot::is_marker(next))
                    || !module.may_name_type(&text[at + 1..]) =>
                {
                    at += 1;
                    continue;
                }
                b'%' | b':' | b'"' => {
                    let name = match text[at] {
                        b'%' => at + 1..lex::name_end(text, at + 1)?,
                        b'"' => at..lex::string_end(text, at)?,
                        _ => label_before(text, copied, at),
                    };
                    let may_be_type = match text[at] {
                        b'%' => true,
                        b'"' => text.get(name.end) == Some(&b':'),
                        _ => !name.is_empty() && !lex::is_number(&text[name.clone()]),
                    };
                    match may_be_type.then(|| module.named_type(&text[name.clone()])).flatten() {
                        Some(named) => (Meaning::Type(named), name, None),
                        None => {
                            if text.get(name.start) == Some(&b'"') {
                                copied = self.escape_string(text, copied, name.clone());
                            }
                            at = name.end.max(at + 1);
                            continue;
                        }
                    }
                }
                b'\r' => {
                    self.bytes.extend_from_slice(&text[copied..at]);
                    if text.get(at + 1) != Some(&b'\n') {
                        self.bytes.push(b'\n');
                    }
                    at += 1;
                    copied = at;
                    continue;
                }
                b';' | b'/' if let Some(end) = lex::comment_end(text, at) => {
                    scan::append(
                        &mut self.bytes,
                        text,
                        copied..copied + without_padding(&text[copied..at]),
                    );
                    self.bytes.push(b' ');
                    (copied, at) = (end, end);
                    continue;
                }
                b'/' => {
                    at += 1;
                    continue;
                }
                _ => return Err(Error::invalid(at, "binary data inside a function")),
            };
            scan::append(&mut self.bytes, text, copied..spelling.start);
            copied = spelling.end;
            at = copied + usize::from(text[at] == b':');
            self.write_slot(meaning, spelling, facts)?;
        }
    }

    /// Escapes the bytes of a string that would pass for slots or line breaks. Returns the new
    /// start of the text that is still to be appended.
    #[inline]
    fn escape_string(&mut self, text: &[u8], mut copied: usize, string: Range<usize>) -> usize {
        let mut at = string.start + 1;
        loop {
            at = scan::find(text, at, |bytes, _| bytes.within(0, b'\r') | bytes.is(b'"'));
            if at >= string.end - 1 {
                return copied;
            }
            self.bytes.extend_from_slice(&text[copied..at]);
            // A lone backslash stands for itself, and must not join the escape.
            let backslashes = text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
            self.bytes.extend(std::iter::repeat_n(b'\\', backslashes % 2));
            self.bytes.extend_from_slice(format!("\\{:02X}", text[at]).as_bytes());
            at += 1;
            copied = at;
        }
    }

    #[inline(always)]
    fn write_slot(
        &mut self,
        meaning: Meaning,
        spelling: Range<usize>,
        facts: Option<Facts>,
    ) -> Result<()> {
        let index = match self.indices.entry(meaning.key()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(_) if self.slots.len() == slot::MAX_SLOTS => {
                return Err(too_many_slots(spelling.start));
            }
            Entry::Vacant(place) => {
                self.slots.push(Slot { meaning, spelling });
                *place.insert(self.slots.len() as u32 - 1)
            }
        };
        slot::write(&mut self.bytes, index, facts);
        Ok(())
    }

    /// Moves an error about [`Self::bytes`] to its place in the module.
    pub fn locate(&self, module: &Module, error: &Error) -> Error {
        let mut offset = module.function_range(self.function).start;
        let loaded = Self::default().load_noting(module, self.function, |canonical, source| {
            if canonical <= error.offset() {
                offset = source + (error.offset() - canonical);
            }
        });
        loaded.err().unwrap_or_else(|| Error::new(error.kind(), offset, error.message()))
    }

    /// Fails if the names that [`Self::fill`] would put in the slots of `result` are too long in all.
    pub fn check_growth(&self, module: &Module, result: &[u8]) -> Result<()> {
        let input_bytes = module.function_range(self.function).len();
        let limit = print::growth_limit(input_bytes);
        // No name is longer than the function.
        if result.len().saturating_mul(input_bytes) <= limit {
            return Ok(());
        }
        let longest = self.slots.iter().map(|slot| slot.spelling.len()).max().unwrap_or(0);
        let names = || slot::indices(result).filter_map(|index| self.slots.get(index as usize));
        let fits = result.len() / slot::len(slot::PLAIN) * longest <= limit
            || names().map(|slot| slot.spelling.len()).sum::<usize>() <= limit;
        if fits { Ok(()) } else { Err(print::outgrown()) }
    }

    /// Gives canonical text of this function the names and numbers of the module.
    pub fn fill(&self, module: &Module, text: &[u8], labels: &MovedLabels) -> Vec<u8> {
        let mut out = Vec::with_capacity(
            (module.function_range(self.function).len() + 128).min(8 * text.len()),
        );
        slot::replace(text, &mut out, |index, out| {
            let slot = &self.slots[index as usize];
            match slot.meaning {
                Meaning::Label(address) if let Some(number) = labels.number(module, address) => {
                    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
                }
                _ => scan::append(out, module.text, slot.spelling.clone()),
            }
        });
        out
    }

    /// The patch that gives this function a printed body.
    pub fn patch(&self, module: &Module, body: &[u8], labels: &MovedLabels) -> Patch {
        let range = module.definitions[self.function].body.clone();
        let text = if module.text[range.clone()].ends_with(b"\r\n") {
            self.fill(
                module,
                &body.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]),
                labels,
            )
        } else {
            self.fill(module, body, labels)
        };
        Patch { range, text }
    }
}

fn builds_aggregates(canonical: &[u8]) -> bool {
    static FINDER: std::sync::LazyLock<memchr::memmem::Finder> =
        std::sync::LazyLock::new(|| memchr::memmem::Finder::new("insertvalue"));
    FINDER.find(canonical).is_some()
}

/// The length of `text` without the spaces at its end. LLVM pads each label out to a comment.
#[inline]
fn without_padding(mut text: &[u8]) -> usize {
    while let Some((rest, last)) = text.split_last_chunk() {
        let spaces =
            (u128::from_be_bytes(*last) ^ u128::from_be_bytes([b' '; 16])).trailing_zeros() / 8;
        if spaces < 16 {
            return text.len() - spaces as usize;
        }
        text = rest;
    }
    text.trim_ascii_end().len()
}

/// The unquoted name that ends at `colon` and starts no earlier than `limit`.
#[inline]
fn label_before(text: &[u8], limit: usize, colon: usize) -> Range<usize> {
    let length =
        text[limit..colon].iter().rev().take_while(|&&byte| scan::is_name_byte(byte)).count();
    colon - length..colon
}

#[cold]
fn too_many_slots(at: usize) -> Error {
    let message = format!(
        "a function may mention at most {} different globals, types and metadata nodes",
        slot::MAX_SLOTS
    );
    Error::new(ErrorKind::Limit, at, message)
}
