//! Carries the relocations over to the output's sections and symbols.

use object::elf;
use object::write::elf::Rel;

use super::input::{Home, SymbolId};
use super::place::Placed;
use super::symbols::SymbolTable;
use super::{Link, MergeError, Result, debug, malformed, printable};

pub fn relocate(link: &Link, symbols: &SymbolTable, placed: &mut Placed) -> Result<()> {
    let Link { inputs, pieces, resolved } = link;
    let sections = inputs.sections.iter().enumerate();
    for (id, section) in sections.filter(|(_, section)| !section.relocations.is_empty()) {
        for id in pieces.of(id) {
            let (piece, Some(place)) = (pieces.all[id], placed.pieces[id]) else { continue };
            for raw in piece.relocations(section) {
                let (relocation, symbol) = inputs.relocation(section, raw)?;
                if relocation.r_offset > piece.end {
                    return Err(malformed("a relocation is outside its section"));
                }
                let r_offset = place.offset + (relocation.r_offset - piece.start);
                let symbol = resolved.chosen[symbol];
                let target = target(link, symbols, placed, symbol, relocation.r_addend);
                let (output, symbol) =
                    (&mut placed.sections[place.section], &inputs.symbols[symbol]);
                match target {
                    Some((r_sym, r_addend)) => {
                        output.relocations.push(Rel { r_offset, r_sym, r_addend, ..relocation });
                    }
                    None if section.is_debug() => {
                        let was_code =
                            symbol.section().is_some_and(|s| inputs.sections[s].is_code());
                        debug::write_tombstone(output, Rel { r_offset, ..relocation }, was_code)?;
                    }
                    None => return Err(MergeError::Undefined(printable(symbol.name))),
                }
            }
        }
    }
    Ok(())
}

/// The new symbol index and addend, unless the target was dropped.
fn target(
    link: &Link,
    symbols: &SymbolTable,
    placed: &Placed,
    id: SymbolId,
    addend: i64,
) -> Option<(u32, i64)> {
    let symbol = &link.inputs.symbols[id];
    match symbol.home {
        Home::Section(section) if symbol.kind == elf::STT_SECTION => {
            let place = placed.locate(link, section, symbol.offset(addend))?;
            Some((symbols.of_section[place.section]?, place.offset as i64))
        }
        Home::Undefined if symbol.is_local() && symbol.name.is_empty() => Some((0, addend)),
        _ => Some((symbols.index[id]?, addend)),
    }
}
