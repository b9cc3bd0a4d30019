//! What an object file offers to a linker.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};

pub struct Elf {
    /// In the file's order, with the null section.
    pub sections: Vec<Section>,
    /// In the file's order, with the null symbol.
    pub symbols: Vec<Symbol>,
}

pub struct Section {
    pub name: String,
    pub is_code: bool,
    pub is_in_group: bool,
    pub link: usize,
    pub data: Vec<u8>,
}

pub struct Symbol {
    pub name: String,
    /// Its binding, type and visibility, as in `GLOBAL FUNC HIDDEN`.
    pub traits: String,
    pub is_defined: bool,
    pub section: Option<usize>,
    pub size: u64,
}

impl Elf {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&fs::read(path)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn parse(data: &[u8]) -> Result<Self> {
        let text = |name| String::from_utf8_lossy(name).into_owned();
        let table = FileHeader64::<LE>::parse(data)?.sections(LE, data)?;
        let sections = table.iter().map(|header| {
            Ok(Section {
                name: text(table.section_name(LE, header)?),
                is_code: header.sh_flags(LE).contains(elf::SHF_EXECINSTR),
                is_in_group: header.sh_flags(LE).contains(elf::SHF_GROUP),
                link: header.sh_link(LE) as usize,
                data: header.data(LE, data)?.to_vec(),
            })
        });
        let sections = sections.collect::<Result<_>>()?;
        let table = table.symbols(LE, data, elf::SHT_SYMTAB)?;
        let symbols = table.enumerate().map(|(index, symbol)| {
            let word = |words: &'static str, number: u8| {
                words.split(' ').nth(number.into()).with_context(|| format!("{words}: {number}"))
            };
            let traits = [
                word("LOCAL GLOBAL WEAK", symbol.st_bind().0)?,
                word("NOTYPE OBJECT FUNC SECTION FILE COMMON TLS 7 8 9 IFUNC", symbol.st_type().0)?,
                word("DEFAULT INTERNAL HIDDEN PROTECTED", symbol.st_visibility().0)?,
            ];
            Ok(Symbol {
                name: text(table.symbol_name(LE, symbol)?),
                traits: traits.join(" "),
                is_defined: !symbol.is_undefined(LE),
                section: table.symbol_section(LE, symbol, index)?.map(|section| section.0),
                size: symbol.st_size(LE),
            })
        });
        Ok(Self { sections, symbols: symbols.collect::<Result<_>>()? })
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.symbols.iter().find(|symbol| symbol.name == name)
    }

    /// The strong definitions, and the weak ones outside comdats. Which comdats an object has
    /// depends on what was inlined.
    fn exports(&self) -> BTreeSet<String> {
        let is_export = |symbol: &&Symbol| {
            let is_in_group = symbol.section.is_some_and(|index| self.sections[index].is_in_group);
            let is_weak = symbol.traits.starts_with("WEAK");
            symbol.is_defined && (symbol.traits.starts_with("GLOBAL") || is_weak && !is_in_group)
        };
        let describe = |Symbol { name, traits, size, .. }: &Symbol| {
            let size = if traits.contains("FUNC") { 0 } else { *size };
            format!("{name} {traits} {size}")
        };
        self.symbols.iter().filter(is_export).map(describe).collect()
    }
}

/// Fails unless two objects export the same symbols, alike in binding, type, visibility and, for
/// data, size.
pub fn ensure_same_exports(expected: &Path, actual: &Path) -> Result<()> {
    let (wanted, found) = (Elf::read(expected)?.exports(), Elf::read(actual)?.exports());
    ensure!(
        wanted == found,
        "{} lacks {:?}, and has {:?} too many",
        actual.display(),
        wanted.difference(&found),
        found.difference(&wanted)
    );
    Ok(())
}
