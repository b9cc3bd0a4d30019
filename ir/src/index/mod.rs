//! The index of a module: its entities as byte ranges, and the facts about its symbols.

mod addresses;
mod entities;
mod names;
mod shapes;

use std::ops::Range;
use std::sync::OnceLock;

use hashbrown::{DefaultHashBuilder, HashMap};
use rayon::prelude::*;

pub(crate) use self::addresses::BlockAddress;
pub(crate) use self::entities::Definition;
use self::entities::{Entities, MetadataRun, NamedType, Symbol};
use self::names::NameTable;
use crate::error::{Error, Result, quote};
use crate::{Facts, lex, scan};

/// Large enough that handing a chunk to another thread costs next to nothing.
const CHUNK_BYTES: usize = 256 << 10;
pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub struct Module<'a> {
    pub(crate) text: &'a [u8],
    pub(crate) definitions: Vec<Definition>,
    /// In text order.
    pub(crate) block_addresses: Vec<BlockAddress>,
    /// Indices into `block_addresses`, by the function that holds the block.
    pub(crate) addresses_into: HashMap<usize, Vec<usize>>,
    pub(crate) use_lists: Vec<Range<usize>>,
    /// Whether a named type is something other than a struct, so that one type has two spellings.
    pub(crate) has_type_aliases: bool,
    triple: Option<&'a [u8]>,
    source_path: &'a [u8],
    symbols: NameTable<Symbol<'a>>,
    types: NameTable<NamedType<'a>>,
    /// For each first byte, the second bytes that some type's name starts with, modulo 64.
    type_initials: [u64; 256],
    shapes: Vec<OnceLock<Option<Vec<u8>>>>,
    groups: HashMap<u64, Facts>,
    metadata: Vec<MetadataRun>,
}

impl<'a> Module<'a> {
    /// Indexes `text`, on the current rayon pool if it is large.
    pub fn index(text: &'a [u8]) -> Result<Self> {
        Self::index_in_chunks(text, CHUNK_BYTES).map_err(|error| explain_encoding(text, error))
    }

    fn index_in_chunks(text: &'a [u8], chunk_bytes: usize) -> Result<Self> {
        let hasher = DefaultHashBuilder::default();
        // What follows runs on one thread, so it avoids going back to the text.
        let (mut parts, mentions): (Vec<Entities>, Vec<Vec<usize>>) =
            read_chunks(text, chunk_bytes, &hasher, false)?.into_iter().unzip();

        let groups: HashMap<u64, Facts> =
            parts.iter().flat_map(|part| &part.groups).fold(HashMap::new(), |mut all, group| {
                *all.entry(group.0).or_default() |= group.1;
                all
            });
        let mut symbols = join(&mut parts, |part| &mut part.symbols);
        symbols.iter_mut().for_each(|symbol| symbol.settle_facts(&groups, text));
        let types = join(&mut parts, |part| &mut part.types);
        let mut type_initials = [0; 256];
        for &NamedType { initials: (row, bit), .. } in &types {
            type_initials[row] |= bit;
        }
        let mut metadata = join(&mut parts, |part| &mut part.metadata);
        merge_runs(&mut metadata)?;

        let mut module = Self {
            text,
            definitions: join(&mut parts, |part| &mut part.definitions),
            block_addresses: Vec::new(),
            addresses_into: HashMap::new(),
            use_lists: join(&mut parts, |part| &mut part.use_lists),
            has_type_aliases: types.iter().any(|named| named.is_alias),
            triple: parts.iter().rev().find_map(|part| part.triple),
            source_path: parts.iter().find_map(|part| part.source_path).unwrap_or_default(),
            shapes: types.iter().map(|_| OnceLock::new()).collect(),
            symbols: NameTable::new(symbols, &hasher, "global")?,
            types: NameTable::new(types, &hasher, "type")?,
            type_initials,
            groups,
            metadata,
        };
        for part in &parts {
            module.check_references(&part.references)?;
        }
        module.find_block_addresses(&mentions.concat())?;
        Ok(module)
    }

    fn check_references(&self, references: &entities::References) -> Result<()> {
        for &at in &references.globals {
            self.symbol(at, lex::name_end(self.text, at + 1)?)?;
        }
        references.last_metadata.map_or(Ok(()), |(number, at)| self.check_metadata(number, at))
    }

    pub fn text(&self) -> &'a [u8] {
        self.text
    }

    pub fn triple(&self) -> Option<&'a str> {
        self.triple.and_then(|triple| str::from_utf8(triple).ok()).filter(|name| !name.is_empty())
    }

    /// The last part of its `source_filename`, as spelled.
    pub fn source_name(&self) -> &'a [u8] {
        base_name(self.source_path)
    }

    /// How many functions have a body. They are numbered in text order.
    pub fn function_count(&self) -> usize {
        self.definitions.len()
    }

    /// The function's name, without its sigil, quotes or escapes.
    pub fn function_name(&self, function: usize) -> String {
        String::from_utf8_lossy(&self.function_name_bytes(function)).into_owned()
    }

    /// Like [`Self::function_name`], but exact for a name that is not UTF-8.
    pub fn function_name_bytes(&self, function: usize) -> std::borrow::Cow<'a, [u8]> {
        let at = self.definitions[function].name + 1;
        let spelled = &self.text[at..lex::name_end(self.text, at).unwrap_or(at)];
        match spelled {
            [b'"', inner @ .., b'"'] => lex::unescape(inner),
            _ => spelled.into(),
        }
    }

    /// From `define` to the closing brace.
    pub fn function_range(&self, function: usize) -> Range<usize> {
        let definition = &self.definitions[function];
        definition.start..definition.body.end + 1
    }

    /// The number and facts of the global whose `@` is at `at` and whose name ends at `end`.
    /// An intrinsic needs no declaration, and then has no number.
    #[inline]
    pub(crate) fn symbol(&self, at: usize, end: usize) -> Result<(Option<u32>, Facts)> {
        let key = lex::name_key(&self.text[at + 1..end]);
        match self.symbols.get(&key) {
            Some((number, symbol)) => Ok((Some(number), symbol.facts)),
            None if key.starts_with(b"llvm.") => Ok((None, Facts::empty().with_name(&key))),
            // `@""` is numbered without saying so.
            None if lex::is_number(&key) && self.symbols.get(b"").is_some() => {
                Ok((None, Facts::INDIRECT | Facts::ASYNCHRONOUS))
            }
            None => Err(undefined(at, &self.text[at..end])),
        }
    }

    pub(crate) fn declares(&self, name: &str) -> bool {
        self.symbols.get(name.as_bytes()).is_some()
    }

    /// LLVM takes an undefined group for an empty one.
    pub(crate) fn group(&self, number: u64) -> Facts {
        self.groups.get(&number).copied().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn check_metadata(&self, number: u64, at: usize) -> Result<()> {
        let run = self.metadata.get(self.metadata.partition_point(|run| run.last < number));
        match run {
            Some(run) if run.first <= number => Ok(()),
            _ => Err(undefined(at, format!("!{number}").as_bytes())),
        }
    }

    /// Whether the name that `text` starts with is worth looking up: most are names of values.
    #[inline(always)]
    pub(crate) fn may_name_type(&self, text: &[u8]) -> bool {
        match *text {
            [first, second, ..] if first != b'"' && scan::is_name_byte(second) => {
                let (row, bit) = initials(&[first, second]);
                self.type_initials[row] & bit != 0
            }
            _ => true,
        }
    }

    /// The number of the type that is spelled so.
    #[inline]
    pub(crate) fn named_type(&self, spelled: &[u8]) -> Option<u32> {
        if !self.may_name_type(spelled) {
            return None;
        }
        self.types.get(&lex::name_key(spelled)).map(|(number, _)| number)
    }
}

#[inline]
fn initials(name: &[u8]) -> (usize, u64) {
    let byte = |at| name.get(at).copied().unwrap_or(0);
    (usize::from(byte(0)), 1 << (byte(1) % 64))
}

#[cold]
fn undefined(at: usize, name: &[u8]) -> Error {
    Error::invalid(at, format!("{} is never defined; is the input cut short?", quote(name)))
}

/// The last part of a path.
pub fn base_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

/// Where each top-level entity of `text` stands, in order. Runs on the current rayon pool.
pub fn list_entities(text: &[u8]) -> Result<Vec<Range<usize>>> {
    let chunks = read_chunks(text, CHUNK_BYTES, &DefaultHashBuilder::default(), true)?;
    Ok(chunks.into_iter().flat_map(|(entities, _)| entities.listing).collect())
}

/// Cuts the text at lines that look like the start of an entity and reads the chunks in parallel.
/// A cut that fell inside an entity shows as the previous chunk running past it; the rest of that
/// chunk is then read again. With each chunk come the places where it says `blockaddress`.
fn read_chunks<'a>(
    text: &'a [u8],
    chunk_bytes: usize,
    hasher: &DefaultHashBuilder,
    lists: bool,
) -> Result<Vec<(Entities<'a>, Vec<usize>)>> {
    let start = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let mut cuts = vec![start];
    while let Some(cut) = next_cut(text, cuts[cuts.len() - 1] + chunk_bytes) {
        cuts.push(cut);
    }
    cuts.push(text.len());
    let read = |cut: &[usize]| {
        (
            entities::read(text, cut[0]..cut[1], hasher, lists),
            addresses::mentions(text, cut[0]..cut[1]),
        )
    };
    let guesses: Vec<_> = match cuts.len() {
        2 => vec![read(&cuts)],
        _ => cuts.par_windows(2).map(read).collect(),
    };
    let mut next = start;
    let chunks = cuts.windows(2).zip(guesses).map(|(cut, (guess, mentions))| {
        let found =
            if next == cut[0] { guess } else { entities::read(text, next..cut[1], hasher, lists) }?;
        next = found.end;
        Ok((found, mentions))
    });
    chunks.collect()
}

fn next_cut(text: &[u8], mut from: usize) -> Option<usize> {
    loop {
        from = 1 + scan::find(text, from, |bytes, next| {
            bytes.is(b'\n') & (next.is(b'd') | next.is(b'!') | next.is(b'@') | next.is(b'$'))
        });
        match text.get(from..)? {
            [b'd', rest @ ..] if !rest.starts_with(b"efine ") && !rest.starts_with(b"eclare ") => {}
            _ => return Some(from),
        }
    }
}

fn join<'a, T>(
    parts: &mut [Entities<'a>],
    field: impl for<'p> Fn(&'p mut Entities<'a>) -> &'p mut Vec<T>,
) -> Vec<T> {
    let mut all = Vec::with_capacity(parts.iter_mut().map(|part| field(part).len()).sum());
    parts.iter_mut().for_each(|part| all.append(field(part)));
    all
}

fn merge_runs(runs: &mut Vec<MetadataRun>) -> Result<()> {
    runs.sort_by_key(|run| run.first);
    if let Some([_, run]) = runs.array_windows().find(|[before, run]| run.first <= before.last) {
        return Err(Error::invalid(run.at, format!("`!{}` is defined twice", run.first)));
    }
    runs.dedup_by(|run, before| {
        let adjoins = run.first - 1 == before.last;
        if adjoins {
            before.last = run.last;
        }
        adjoins
    });
    Ok(())
}

/// Names the real cause when text that failed to parse is not text of our kind at all.
fn explain_encoding(text: &[u8], error: Error) -> Error {
    let cause = match text {
        [0xFF, 0xFE, ..]
        | [0xFE, 0xFF, ..]
        | [1..=255, 0, 1..=255, 0, ..]
        | [0, 1..=255, 0, 1..=255, ..] => "the input is UTF-16; save it as UTF-8",
        _ if text.iter().take(1024).any(|&byte| byte == 0) => {
            "the input is binary data, not LLVM IR"
        }
        _ => return error,
    };
    Error::invalid(0, cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_inside_entities_do_not_change_the_index() {
        let text = b"@a = constant [18 x i8] c\"\ndefine void @no()\"\n\
            define void @f() {\ncall void\n@g(), !k\n!0\nret void }\n\
            declare void @g()\ndefine void @h() { ret void }\n!0 = !{\n!1\n}\n!1 = !{}\n";
        for chunk_bytes in 1..text.len() {
            let module = Module::index_in_chunks(text, chunk_bytes).unwrap();
            let names: Vec<_> = (0..module.function_count())
                .map(|function| module.function_name(function))
                .collect();
            assert_eq!(names, ["f", "h"], "with chunks of {chunk_bytes}");
        }
    }
}
