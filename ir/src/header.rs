//! The parts of a global symbol's text, for those who move symbols between modules.

use std::ops::Range;

use crate::error::Result;
use crate::lex::{self, Cursor};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Function,
    Variable,
    Constant,
    /// An alias or an ifunc.
    Alias,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External,
    Private,
    Internal,
    AvailableExternally,
    LinkOnce,
    LinkOnceOdr,
    Weak,
    WeakOdr,
    Common,
    Appending,
    ExternWeak,
}

const LINKAGES: [(Linkage, &str); 11] = [
    (Linkage::External, "external"),
    (Linkage::Private, "private"),
    (Linkage::Internal, "internal"),
    (Linkage::AvailableExternally, "available_externally"),
    (Linkage::LinkOnce, "linkonce"),
    (Linkage::LinkOnceOdr, "linkonce_odr"),
    (Linkage::Weak, "weak"),
    (Linkage::WeakOdr, "weak_odr"),
    (Linkage::Common, "common"),
    (Linkage::Appending, "appending"),
    (Linkage::ExternWeak, "extern_weak"),
];

impl Linkage {
    pub fn keyword(self) -> &'static str {
        LINKAGES[self as usize].1
    }

    pub fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }

    pub fn is_link_once(self) -> bool {
        matches!(self, Self::LinkOnce | Self::LinkOnceOdr)
    }

    /// Whether a definition that nothing uses may be dropped.
    pub fn is_discardable(self) -> bool {
        self.is_local() || self.is_link_once() || self == Self::AvailableExternally
    }

    /// Whether the linker may choose a definition that does something else.
    pub fn is_interposable(self) -> bool {
        matches!(self, Self::LinkOnce | Self::Weak | Self::Common | Self::ExternWeak)
    }
}

/// Positions are offsets in the module.
#[derive(Clone, Debug)]
pub struct Header<'a> {
    pub kind: SymbolKind,
    /// With its `@`.
    pub name: Range<usize>,
    pub linkage: Linkage,
    pub is_dso_local: bool,
    /// Empty for the default.
    pub visibility: &'a [u8],
    pub has_unnamed_address: bool,
    /// What a declaration repeats after its visibility: a function up to the end of its
    /// attributes, and anything else up to the end of its type.
    pub signature: Range<usize>,
    /// Of a symbol that is not a function: from `global`, `constant`, `alias` or `ifunc` on.
    pub keyword_and_type: Range<usize>,
    /// The initialiser, the aliasee, or the body with its braces. A declaration has none.
    pub value: Option<Range<usize>>,
    /// As spelled, without its quotes.
    pub section: Option<&'a [u8]>,
    /// The clause with the separator before it, and the comdat's name as spelled, without sigil.
    pub comdat: Option<(Range<usize>, &'a [u8])>,
    /// A variable's metadata attachments, each with the comma before it.
    pub attachments: Range<usize>,
    /// Whether it has what ties it to its place: prefix data, a partition, or the like.
    pub is_unusual: bool,
}

impl<'a> Header<'a> {
    /// Reads the function, variable, alias or ifunc that [`list_entities`](crate::list_entities)
    /// found at `entity`.
    pub fn parse(text: &'a [u8], entity: Range<usize>) -> Result<Self> {
        let mut cursor = Cursor::new(&text[..entity.end], entity.start);
        let mut name = entity.start..entity.start;
        let is_function = cursor.peek() != b'@';
        if is_function {
            cursor.word();
            while cursor.peek() == b'!' {
                cursor.metadata_name();
                cursor.skip_metadata(|_| ())?;
            }
        } else {
            cursor.name()?;
            name.end = cursor.end;
            cursor.expect(b'=')?;
        }
        let linkage = LINKAGES.iter().find(|(_, keyword)| cursor.eat_word(keyword));
        let is_dso_local = cursor.eat_word("dso_local");
        let visibility = ["hidden", "protected"].into_iter().find(|word| cursor.eat_word(word));
        let mut header = Self {
            kind: SymbolKind::Function,
            name,
            linkage: linkage.map_or(Linkage::External, |&(linkage, _)| linkage),
            is_dso_local,
            visibility: visibility.unwrap_or_default().as_bytes(),
            has_unnamed_address: false,
            signature: cursor.at..cursor.at,
            keyword_and_type: 0..0,
            value: None,
            section: None,
            comdat: None,
            attachments: entity.end..entity.end,
            is_unusual: false,
        };
        if is_function {
            header.read_function(cursor)?;
        } else {
            let is_declaration =
                matches!(linkage, Some((Linkage::External | Linkage::ExternWeak, _)));
            header.read_global(cursor, is_declaration)?;
        }
        Ok(header)
    }

    fn read_function(&mut self, mut cursor: Cursor<'a>) -> Result<()> {
        cursor.value_attributes(lex::is_type_word)?;
        cursor.skip_type()?;
        let at = cursor.at;
        cursor.name()?;
        self.name = at..cursor.end;
        cursor.skip_group()?;
        self.has_unnamed_address = cursor.eat_word("unnamed_addr");
        cursor.eat_word("local_unnamed_addr");
        if cursor.eat(b'#') {
            cursor.number()?;
        }
        self.signature.end = cursor.end;
        while !cursor.is_done() {
            match cursor.peek() {
                b'{' => {
                    self.value = Some(cursor.at..cursor.text.len());
                    break;
                }
                b'!' => {
                    cursor.metadata_name();
                    cursor.skip_metadata(|_| ())?;
                }
                _ => {
                    let start = cursor.end;
                    self.read_property(&mut cursor, start)?;
                }
            }
        }
        Ok(())
    }

    fn read_global(&mut self, mut cursor: Cursor<'a>, is_declaration: bool) -> Result<()> {
        self.kind = loop {
            match cursor.peek_word() {
                b"global" => break SymbolKind::Variable,
                b"constant" => break SymbolKind::Constant,
                b"alias" | b"ifunc" => break SymbolKind::Alias,
                b"unnamed_addr" => self.has_unnamed_address = true,
                b"local_unnamed_addr" | b"thread_local" => {}
                [] => return Err(cursor.expected("`global`, `constant`, `alias` or `ifunc`")),
                _ => self.is_unusual = true,
            }
            cursor.attribute(cursor.peek_word())?;
        };
        let keyword = cursor.at;
        cursor.word();
        cursor.skip_type()?;
        self.keyword_and_type = keyword..cursor.end;
        self.signature.end = cursor.end;
        if self.kind == SymbolKind::Alias {
            self.value = Some(cursor.at..cursor.text.len());
            return Ok(());
        }
        if !is_declaration {
            let start = cursor.at;
            cursor.skip_constant(|_| ())?;
            self.value = Some(start..cursor.end);
        }
        while cursor.eat(b',') {
            let start = cursor.end - 1;
            if cursor.peek() == b'!' {
                self.attachments.start = start;
                break;
            }
            self.read_property(&mut cursor, start)?;
        }
        // Only a `#pragma clang section` gives a variable attributes.
        self.is_unusual |= cursor.text[cursor.at..].contains(&b'#');
        Ok(())
    }

    /// Reads a clause whose separator stands at `start`.
    fn read_property(&mut self, cursor: &mut Cursor<'a>, start: usize) -> Result<()> {
        match cursor.word() {
            b"align" => drop(cursor.number()?),
            b"section" => self.section = Some(cursor.string()?),
            b"code_model" => drop(cursor.string()?),
            b"comdat" => {
                let mut name = &cursor.text[self.name.start + 1..self.name.end];
                if cursor.eat(b'(') {
                    name = cursor.name()?;
                    cursor.expect(b')')?;
                }
                self.comdat = Some((start..cursor.end, name));
            }
            word @ (b"personality" | b"prefix" | b"prologue") => {
                self.is_unusual |= word != b"personality";
                cursor.skip_type()?;
                cursor.skip_constant(|_| ())?;
            }
            [] => return Err(cursor.expected("a property of the symbol")),
            _ => {
                self.is_unusual = true;
                match cursor.peek() {
                    b'"' => drop(cursor.string()?),
                    b'(' => cursor.skip_group()?,
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
