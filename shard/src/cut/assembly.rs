//! Refuses modules in which the assembler, not the IR, connects one function with another.

use hashbrown::HashSet;

use super::Uncut;
use super::inventory::{Filling, Inventory};
use super::symbols::Symbols;

/// The directives that reach no further than the statement they are in.
const CONTAINED: &str = ".align .balign .p2align .byte .2byte .4byte .8byte .short .hword .word \
    .long .quad .inst .fill .skip .rept .endr .intel_syntax .att_syntax";
/// The code generator calls these by name, and a local one would take those calls.
const RUNTIME: &str = "memcpy memmove memset memcmp bcmp __stack_chk_fail __stack_chk_guard";

pub fn check(inventory: &Inventory, symbols: &Symbols) -> Result<(), Uncut> {
    let locals = symbols.all.iter().filter(|symbol| symbol.header.linkage.is_local());
    let locals: HashSet<&[u8]> = locals.map(|symbol| &*symbol.name).collect();
    // After a leading byte 1 comes a name as the assembler is to have it.
    let raw_names = symbols.all.iter().filter_map(|symbol| symbol.name.strip_prefix(b"\x01"));
    let mut assembler_names = raw_names.chain(RUNTIME.split(' ').map(str::as_bytes));
    if let Some(name) = assembler_names.find(|name| locals.contains(name)) {
        return Err(Uncut::new("assembly", name));
    }
    for line in &inventory.module_assembly {
        // libstdc++ asks for its stream initialiser in this way.
        let line = &inventory.text[line.clone()];
        let name = line.strip_prefix(b"module asm \".globl ").and_then(|l| l.strip_suffix(b"\""));
        let is_foreign = |name: &[u8]| symbols.all.iter().all(|symbol| *symbol.name != *name);
        if !name.is_some_and(|name| name.iter().copied().all(is_name_byte) && is_foreign(name)) {
            return Err(Uncut::new("assembly", line));
        }
    }
    let holes = symbols.all.iter().flat_map(|symbol| inventory.holes(symbol.entity));
    for hole in holes.filter(|hole| hole.filling == Filling::Assembly) {
        let quoted = &inventory.text[hole.place()];
        let code = phid_ir::unescape(&quoted[1..quoted.len() - 1]);
        let mut statements = code.split(|byte| b"\n\r;".contains(byte));
        if let Some(statement) = statements.find(|statement| !is_contained(statement, &locals)) {
            return Err(Uncut::new("assembly", statement.trim_ascii()));
        }
    }
    Ok(())
}

/// Whether a statement defines no name, changes no state, and names no local symbol.
fn is_contained(statement: &[u8], locals: &HashSet<&[u8]>) -> bool {
    let mut statement = statement.trim_ascii();
    loop {
        let first = &statement[..statement.iter().take_while(|&&byte| is_name_byte(byte)).count()];
        let rest = statement[first.len()..].trim_ascii_start();
        // `%=` makes a label unique to one copy of the statement.
        if let Some(rest) = rest.strip_prefix(b"${:uid}") {
            let end = rest.iter().position(|&byte| byte == b':').map_or(0, |colon| colon + 1);
            statement = rest[end..].trim_ascii_start();
        } else if let Some(rest) = rest.strip_prefix(b":") {
            if !first.iter().all(u8::is_ascii_digit) {
                return false;
            }
            statement = rest.trim_ascii_start();
        } else {
            let is_harmless = !first.starts_with(b".")
                || first.starts_with(b".cfi_")
                || CONTAINED.split(' ').any(|directive| directive.as_bytes() == first);
            let mut words = rest.split(|&byte| !is_name_byte(byte));
            let opaque = rest.starts_with(b"=") || rest.starts_with(b"$") && rest.ends_with(b":");
            // A comment could hide the start of a statement from this reading.
            let has_comment = super::inventory::contains(statement, "*/");
            return is_harmless
                && !opaque
                && !has_comment
                && !words.any(|word| locals.contains(word));
        }
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_statements_that_stand_alone_are_contained() {
        let locals = [&b"counter"[..], b"add"].into_iter().collect();
        let contained = |statement: &str| is_contained(statement.as_bytes(), &locals);
        for alone in ["", "add $1, $0", "1: .p2align 5", "mov %fs:0, $0", "top${:uid}: dec ${0:k}"]
        {
            assert!(contained(alone), "{alone}");
        }
        let reaching = [
            "entry: ret",
            "1: .globl f",
            "x${:uid}: .incbin \"a\"",
            "/* a */ .macro m",
            "incl counter(%rip)",
            "call add",
            "limit = 4",
        ];
        for statement in reaching {
            assert!(!contained(statement), "{statement}");
        }
    }
}
