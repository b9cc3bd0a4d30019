//! Reads a run of top-level entities, skipping function bodies and initialisers at vector speed.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashMap};
use smallvec::SmallVec;

use crate::attributes::has_telling_name;
use crate::error::{Error, Result};
use crate::lex::{self, Cursor};
use crate::{Facts, scan};

/// A name, hashed by the thread that found it.
pub(crate) struct Name<'a> {
    pub key: Cow<'a, [u8]>,
    pub hash: u64,
    /// Where its sigil stands.
    pub at: usize,
}

pub(crate) struct Symbol<'a> {
    pub name: Name<'a>,
    pub facts: Facts,
    groups: SmallVec<[u64; 1]>,
    has_telling_name: bool,
}

impl<'a> Symbol<'a> {
    fn new(name: Name<'a>, facts: Facts, groups: SmallVec<[u64; 1]>) -> Self {
        let has_telling_name = has_telling_name(&name.key);
        Self { name, facts, groups, has_telling_name }
    }

    /// Adds the facts that had to wait for the rest of the module.
    pub fn settle_facts(&mut self, groups: &HashMap<u64, Facts>, text: &[u8]) {
        self.facts.extend(self.groups.iter().filter_map(|group| groups.get(group)).copied());
        if self.has_telling_name {
            self.facts = self.facts.with_name(&self.name.key);
            // Under /EHa the C++ personality catches hardware faults too.
            if &*self.name.key == b"__CxxFrameHandler3"
                && memchr::memmem::find(text, b"eh-asynch").is_some()
            {
                self.facts |= Facts::ASYNCHRONOUS;
            }
        }
    }
}

pub(crate) struct NamedType<'a> {
    pub name: Name<'a>,
    pub body: Range<usize>,
    pub initials: (usize, u64),
    pub is_alias: bool,
}

pub(crate) struct Definition {
    /// Where `define` stands.
    pub start: usize,
    /// Where the `@` of its name stands.
    pub name: usize,
    /// Between the braces.
    pub body: Range<usize>,
}

/// Numbered metadata `!first` to `!last`, defined in that order from `at` on.
pub(crate) struct MetadataRun {
    pub first: u64,
    pub last: u64,
    pub at: usize,
}

#[derive(Default)]
pub(crate) struct Entities<'a> {
    pub symbols: Vec<Symbol<'a>>,
    pub types: Vec<NamedType<'a>>,
    pub definitions: Vec<Definition>,
    pub groups: Vec<(u64, Facts)>,
    pub metadata: Vec<MetadataRun>,
    /// Module-level `uselistorder` directives.
    pub use_lists: Vec<Range<usize>>,
    pub triple: Option<&'a [u8]>,
    pub source_path: Option<&'a [u8]>,
    pub references: References,
    /// Every entity, if a listing was asked for.
    pub listing: Vec<Range<usize>>,
    /// Where the entity after these starts.
    pub end: usize,
}

/// What entities other than functions refer to, kept to notice a module that was cut short.
#[derive(Default)]
pub(crate) struct References {
    pub globals: Vec<usize>,
    /// The highest metadata number, and where it stands.
    pub last_metadata: Option<(u64, usize)>,
}

impl References {
    #[inline]
    fn note(&mut self, text: &[u8], at: usize) {
        if text[at] == b'@' {
            self.globals.push(at);
        } else if let Some((number, _)) = lex::decimal(text, at + 1) {
            self.last_metadata = self.last_metadata.max(Some((number, at)));
        }
    }
}

/// Reads the entities that start in `range`, which must not start inside one.
pub(crate) fn read<'a>(
    text: &'a [u8],
    range: Range<usize>,
    hasher: &DefaultHashBuilder,
    lists: bool,
) -> Result<Entities<'a>> {
    let cursor = Cursor::new(text, range.start);
    let mut reader = Reader { cursor, hasher, found: Entities::default() };
    while reader.cursor.at < range.end {
        let start = reader.cursor.at;
        reader.entity()?;
        if lists {
            reader.found.listing.push(start..reader.cursor.end);
        }
    }
    reader.found.end = reader.cursor.at;
    Ok(reader.found)
}

struct Reader<'a, 'h> {
    cursor: Cursor<'a>,
    hasher: &'h DefaultHashBuilder,
    found: Entities<'a>,
}

impl<'a> Reader<'a, '_> {
    fn entity(&mut self) -> Result<()> {
        match self.cursor.peek() {
            b'!' => return self.metadata(),
            b'@' => return self.global(),
            b'%' => return self.named_type(),
            b'$' | b'^' => return self.comdat_or_summary(),
            _ => {}
        }
        let first = self.cursor;
        match self.cursor.word() {
            b"define" => self.definition(first.at),
            b"declare" => {
                let is_absolute = self.attachments()?;
                self.function_header(is_absolute).map(drop)
            }
            b"attributes" => self.attribute_group(),
            b"target" => {
                let is_triple = self.cursor.eat_word("triple");
                if !is_triple {
                    self.cursor.expect_word("datalayout")?;
                }
                self.cursor.expect(b'=')?;
                let value = self.cursor.string()?;
                if is_triple {
                    self.found.triple = Some(value);
                }
                Ok(())
            }
            b"source_filename" => {
                self.cursor.expect(b'=')?;
                self.found.source_path = Some(self.cursor.string()?);
                Ok(())
            }
            b"module" => {
                self.cursor.expect_word("asm")?;
                self.cursor.string().map(drop)
            }
            b"uselistorder" => {
                self.typed_constant()?;
                self.use_list(first.at)
            }
            b"uselistorder_bb" => {
                self.cursor.name()?;
                self.cursor.expect(b',')?;
                self.cursor.name()?;
                self.use_list(first.at)
            }
            _ => Err(first.expected("a definition, declaration or other top-level entity")),
        }
    }

    fn name(&mut self) -> Result<Name<'a>> {
        let at = self.cursor.at;
        let key = lex::name_key(self.cursor.name()?);
        Ok(Name { hash: self.hasher.hash_one(&*key), key, at })
    }

    fn metadata(&mut self) -> Result<()> {
        let at = self.cursor.at;
        if let Some((number, end)) = lex::decimal(self.cursor.text, at + 1) {
            self.cursor.advance_to(end);
            match self.found.metadata.last_mut() {
                Some(run) if run.last.checked_add(1) == Some(number) => run.last = number,
                _ => self.found.metadata.push(MetadataRun { first: number, last: number, at }),
            }
        } else {
            self.cursor.metadata_name();
        }
        self.cursor.expect(b'=')?;
        self.cursor.eat_word("distinct");
        self.metadata_node()
    }

    fn metadata_node(&mut self) -> Result<()> {
        let text = self.cursor.text;
        self.cursor.skip_metadata(|at| self.found.references.note(text, at))
    }

    /// Returns whether one [gives an absolute range](Self::attachment).
    fn attachments(&mut self) -> Result<bool> {
        let mut is_absolute = false;
        while self.cursor.peek() == b'!' {
            is_absolute |= self.attachment()?;
        }
        Ok(is_absolute)
    }

    /// Returns whether it is the range of an absolute symbol, which may include zero.
    fn attachment(&mut self) -> Result<bool> {
        let is_absolute = self.cursor.metadata_name() == b"absolute_symbol";
        self.metadata_node().map(|()| is_absolute)
    }

    fn named_type(&mut self) -> Result<()> {
        let name = self.name()?;
        self.cursor.expect(b'=')?;
        self.cursor.expect_word("type")?;
        let start = self.cursor.at;
        if !self.cursor.eat_word("opaque") {
            self.cursor.skip_type()?;
        }
        let body = start..self.cursor.end;
        let is_alias = !super::shapes::is_struct(&self.cursor.text[body.clone()]);
        self.found.types.push(NamedType {
            initials: super::initials(&name.key),
            name,
            body,
            is_alias,
        });
        Ok(())
    }

    fn comdat_or_summary(&mut self) -> Result<()> {
        let is_comdat = self.cursor.peek() == b'$';
        self.cursor.name()?;
        self.cursor.expect(b'=')?;
        if is_comdat {
            self.cursor.expect_word("comdat")?;
            let kinds = ["any", "exactmatch", "largest", "nodeduplicate", "samesize"];
            let known = kinds.iter().any(|kind| self.cursor.eat_word(kind));
            return if known { Ok(()) } else { Err(self.cursor.expected("a comdat kind")) };
        }
        self.cursor.word();
        self.cursor.expect(b':')?;
        match self.cursor.peek() {
            b'(' => self.cursor.skip_group(),
            _ => self.cursor.number().map(drop),
        }
    }

    fn global(&mut self) -> Result<()> {
        let name = self.name()?;
        self.cursor.expect(b'=')?;
        let mut facts = Facts::NOT_NULL;
        let mut has_initialiser = true;
        loop {
            match self.cursor.peek_word() {
                b"global" | b"constant" => break,
                b"alias" | b"ifunc" => {
                    facts = Facts::INDIRECT | Facts::ASYNCHRONOUS;
                    break;
                }
                b"external" => has_initialiser = false,
                b"extern_weak" => (has_initialiser, facts) = (false, Facts::empty()),
                word if word.is_empty() || lex::is_type_word(word) => {
                    return Err(self.cursor.expected("`global`, `constant`, `alias` or `ifunc`"));
                }
                _ => {}
            }
            self.cursor.attribute(self.cursor.peek_word())?;
        }
        self.cursor.word();
        self.cursor.skip_type()?;
        if facts.contains(Facts::INDIRECT) {
            self.cursor.expect(b',')?;
            if !lex::is_expression_word(self.cursor.peek_word()) {
                self.cursor.skip_type()?;
            }
            self.constant()?;
        } else if has_initialiser {
            self.constant()?;
        }
        while self.cursor.eat(b',') {
            match self.cursor.peek_word() {
                [] if self.cursor.peek() == b'!' => {
                    if self.attachment()? {
                        facts -= Facts::NOT_NULL;
                    }
                }
                [] => return Err(self.cursor.expected("a property of the global")),
                b"align" => {
                    self.cursor.word();
                    self.cursor.number()?;
                }
                word => {
                    self.cursor.attribute(word)?;
                    if self.cursor.peek() == b'"' {
                        self.cursor.string()?;
                    }
                }
            }
        }
        self.cursor.function_attributes(|_| ())?;
        self.found.symbols.push(Symbol::new(name, facts, SmallVec::new()));
        Ok(())
    }

    /// Reads what a declaration and a definition share, and returns where the name stands.
    fn function_header(&mut self, is_absolute: bool) -> Result<usize> {
        let is_weak = self.cursor.eat_word("extern_weak");
        let mut facts = self.cursor.value_attributes(lex::is_type_word)?;
        facts.set(Facts::NOT_NULL, !is_weak && !is_absolute);
        self.cursor.skip_type()?;
        if self.cursor.peek() != b'@' {
            return Err(self.cursor.expected("the function's name"));
        }
        let name = self.name()?;
        if self.cursor.peek() != b'(' {
            return Err(self.cursor.expected("`(`"));
        }
        self.cursor.skip_group()?;
        let mut groups = SmallVec::new();
        loop {
            facts |= self.cursor.function_attributes(|group| groups.push(group))?;
            if !["personality", "prefix", "prologue"].iter().any(|key| self.cursor.eat_word(key)) {
                break;
            }
            self.typed_constant()?;
        }
        let at = name.at;
        self.found.symbols.push(Symbol::new(name, facts, groups));
        Ok(at)
    }

    fn definition(&mut self, start: usize) -> Result<()> {
        let name = self.function_header(false)?;
        self.attachments()?;
        if self.cursor.peek() != b'{' {
            return Err(self.cursor.expected("`{` and the function's body"));
        }
        let body = self.cursor.at + 1..body_end(self.cursor.text, self.cursor.at)?;
        self.cursor.advance_to(body.end + 1);
        self.found.definitions.push(Definition { start, name, body });
        Ok(())
    }

    fn attribute_group(&mut self) -> Result<()> {
        self.cursor.expect(b'#')?;
        let number = self.cursor.number()?;
        self.cursor.expect(b'=')?;
        self.cursor.expect(b'{')?;
        let mut facts = Facts::empty();
        loop {
            facts |= self.cursor.function_attributes(|_| ())?;
            match self.cursor.peek_word() {
                [] => break,
                word => facts |= self.cursor.attribute(word)? - Facts::NOUNDEF,
            }
        }
        self.found.groups.push((number, facts));
        self.cursor.expect(b'}')
    }

    fn use_list(&mut self, start: usize) -> Result<()> {
        self.cursor.expect(b',')?;
        self.cursor.skip_group()?;
        self.found.use_lists.push(start..self.cursor.end);
        Ok(())
    }

    fn constant(&mut self) -> Result<()> {
        let text = self.cursor.text;
        self.cursor.skip_constant(|at| self.found.references.note(text, at))
    }

    fn typed_constant(&mut self) -> Result<()> {
        self.cursor.skip_type()?;
        self.constant()
    }
}

/// The position of the brace that closes the one at `open`.
fn body_end(text: &[u8], open: usize) -> Result<usize> {
    let mut depth = 1_usize;
    let mut at = open + 1;
    loop {
        at = scan::find(text, at, |bytes, _| {
            bytes.is(b'{') | bytes.is(b'}') | bytes.is(b'"') | bytes.is(b';') | bytes.is(b'/')
        });
        match text.get(at) {
            Some(b'"') => at = lex::string_end(text, at)?,
            Some(b'{') => (depth, at) = (depth + 1, at + 1),
            Some(b'}') if depth == 1 => return Ok(at),
            Some(b'}') => (depth, at) = (depth - 1, at + 1),
            Some(_) => at = lex::comment_end(text, at).unwrap_or(at + 1),
            None => {
                let message = "this function's body is never closed; is the input cut short?";
                return Err(Error::invalid(open, message));
            }
        }
    }
}
