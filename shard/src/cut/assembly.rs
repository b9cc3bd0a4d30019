//! Refuses modules in which the assembler, not the IR, connects one function with another.

use std::borrow::Cow;

use hashbrown::HashSet;

use super::Uncut;
use super::inventory::{Filling, Inventory};
use super::symbols::Symbols;

/// The directives that reach no further than the statement they are in.
const CONTAINED: &str = ".align .balign .p2align .byte .2byte .4byte .8byte .short .hword .word \
    .long .quad .inst .fill .skip .rept .endr .intel_syntax .att_syntax";
/// The code generator calls these by name, and a local one would take those calls.
const RUNTIME: &str = "memcpy memmove memset memcmp bcmp __stack_chk_fail __stack_chk_guard";

/// What else may stand in assembly outside functions, which goes to one shard as a whole.
const BETWEEN_FUNCTIONS: &str = ".globl .previous .popsection .ascii .asciz .string";

/// Returns the sections that assembly outside functions fills.
pub fn check(inventory: &Inventory, symbols: &Symbols) -> Result<Vec<Vec<u8>>, Uncut> {
    let locals = symbols.all.iter().filter(|symbol| symbol.header.linkage.is_local());
    let locals: HashSet<&[u8]> = locals.map(|symbol| &*symbol.name).collect();
    // After a leading byte 1 comes a name as the assembler is to have it.
    let raw_names = symbols.all.iter().filter_map(|symbol| symbol.name.strip_prefix(b"\x01"));
    let mut assembler_names = raw_names.chain(RUNTIME.split(' ').map(str::as_bytes));
    if let Some(name) = assembler_names.find(|name| locals.contains(name)) {
        return Err(Uncut::new("assembly", name));
    }
    let holes = symbols.all.iter().flat_map(|symbol| inventory.holes(symbol.entity));
    for hole in holes.filter(|hole| hole.filling == Filling::Assembly) {
        let code = unquote(&inventory.text[hole.place()]);
        if let Some(statement) = statements(&code).find(|it| !is_contained(it, &locals)) {
            return Err(Uncut::new("assembly", statement));
        }
    }
    check_module_assembly(inventory, symbols)
}

/// Libraries use it to add data that names none of the module's symbols: libstdc++ asks for its
/// stream initialiser, Qt notes its version, and Boost embeds scripts for gdb.
fn check_module_assembly(inventory: &Inventory, symbols: &Symbols) -> Result<Vec<Vec<u8>>, Uncut> {
    let mut sections = Vec::new();
    if inventory.module_assembly.is_empty() {
        return Ok(sections);
    }
    let names: HashSet<&[u8]> = symbols.all.iter().map(|symbol| &*symbol.name).collect();
    for line in &inventory.module_assembly {
        let code = unquote(&inventory.text[line.start + "module asm ".len()..line.end]);
        for statement in statements(&code) {
            let mut words = statement.split(|&byte| !is_name_byte(byte)).filter(|w| !w.is_empty());
            let is_harmless = match words.next().unwrap_or_default() {
                b".section" | b".pushsection" => {
                    let name = statement
                        .split(|byte| b" \t,\"".contains(byte))
                        .filter(|w| !w.is_empty())
                        .nth(1);
                    sections.extend(name.map(<[u8]>::to_vec));
                    // Those hold the module's own code and data, which the merge must be free to drop.
                    let ours = [".text", ".data", ".rodata", ".bss", ".tdata", ".tbss"];
                    name.is_some_and(|name| !ours.iter().any(|it| name.starts_with(it.as_bytes())))
                }
                first if is_among(BETWEEN_FUNCTIONS, first) => {
                    first != b".globl" || !words.any(|word| names.contains(word))
                }
                first => {
                    (first.is_empty() || first.starts_with(b".")) && is_contained(statement, &names)
                }
            };
            if !is_harmless {
                return Err(Uncut::new("assembly", statement));
            }
        }
    }
    Ok(sections)
}

fn unquote(quoted: &[u8]) -> Cow<'_, [u8]> {
    phid_ir::unescape(&quoted[1..quoted.len() - 1])
}

/// A `;` in a string ends no statement. A line does, so that a stray quote hides little.
fn statements(code: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let ends = move |&byte: &u8| {
        let is_break = matches!(byte, b'\n' | b'\r');
        is_quoted = !is_break && is_quoted != (byte == b'"' && !is_escaped);
        is_escaped = byte == b'\\' && !is_escaped;
        is_break || byte == b';' && !is_quoted
    };
    code.split(ends).map(<[u8]>::trim_ascii)
}

fn is_among(list: &str, word: &[u8]) -> bool {
    list.split(' ').any(|listed| listed.as_bytes() == word)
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
                || is_among(CONTAINED, first);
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
