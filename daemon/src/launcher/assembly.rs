//! Whether assembly may read a file. The assembler reports none that it reads, so no key could
//! hold one.

use bstr::ByteSlice;

const READERS: [&str; 2] = [".incbin", ".include"];
/// The directives under which `\name` is replaced by other text.
const MACROS: [&str; 5] = [".macro", ".irp", ".irpc", ".rep", ".rept"];
/// Longer than all the keywords that can follow `asm` in IR.
const KEYWORD_BYTES: usize = 64;
/// Stands for `\()`, which ends a parameter's name and leaves nothing.
const SEPARATOR: &str = "\0";

/// The first word of a module's assembly that is, or may become, a directive that reads a file.
///
/// All of the assembly is judged as one, since a macro outlives the statement that defines it.
pub fn find_reader(module: &[u8]) -> Option<String> {
    let code = assembly_of(module);
    let has_string = may_name_file(&code);
    // A macro's argument loses its quotes. `${:uid}` is only ever a number.
    let code = code.replace("\"", "").replace("\\()", SEPARATOR).replace("${:uid}", "0");
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_.\\$&\0".contains(c);
    let words = || code.fields_with(move |c| !is_in_word(c));
    let has_macros = words().any(|word| MACROS.iter().any(|name| word == name.as_bytes()));
    // Then a parameter needs no backslash, and `&` joins it to its neighbour.
    let joins_names = has_macros && code.contains_str(".altmacro");
    let may_become_one = |word: &[u8]| {
        is_begun(word, b'$')
            || (has_macros && (is_begun(word, b'\\') || starts_with_parameter(word)))
            || (joins_names && word.trim_with(|c| c == '&').contains(&b'&'))
    };
    // Without its quotes, the file's name may have joined the word.
    let is_one = |word: &[u8]| word.contains_str("incbin") || word.contains_str(".include");
    let found = words().find(|word| is_one(word) || (has_string && may_become_one(word)))?;
    Some(format!("{:.80}", found.replace(SEPARATOR, "\\()").as_bstr().to_string()))
}

/// The assembler takes a file's name only in quotes.
pub fn may_name_file(code: &[u8]) -> bool {
    code.contains(&b'"')
}

/// In lower case, since directives may be in either.
fn assembly_of(module: &[u8]) -> Vec<u8> {
    let mut code = Vec::new();
    for at in module.find_iter(" asm ") {
        let is_keyword = |byte: &&u8| **byte == b' ' || byte.is_ascii_lowercase();
        let keywords = module[at..].iter().take(KEYWORD_BYTES).take_while(is_keyword).count();
        let Some(quoted) = module[at + keywords..].strip_prefix(b"\"") else { continue };
        let end = quoted.find_byteset(b"\"\n").unwrap_or_default();
        code.extend(phid_ir::unescape(&quoted[..end]).to_ascii_lowercase());
        code.push(b'\n');
    }
    code
}

/// Whether the word starts as a reader does, up to a `sign` at which other text is put in.
fn is_begun(word: &[u8], sign: u8) -> bool {
    let start = word.split(|&byte| byte == sign || byte == 0).next().unwrap_or_default();
    (1..word.len()).contains(&start.len())
        && READERS.iter().any(|name| name.as_bytes().starts_with(start))
}

/// Whether a parameter comes first, and all that follows it could be the rest of a reader.
fn starts_with_parameter(word: &[u8]) -> bool {
    let Some(rest) = word.strip_prefix(b"\\") else { return false };
    let rest = rest.trim_end_with(|c| c == '\0');
    let mut literals = rest.split_str(SEPARATOR).skip(1).filter_map(|it| it.split_str("\\").next());
    rest.find_byteset(b"\\\0").is_some()
        && literals.all(|literal| READERS.iter().any(|name| name.as_bytes().contains_str(literal)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reader(statements: &[&str]) -> Option<String> {
        let call = |code: &&str| {
            let code = code.replace('\\', "\\\\").replace('"', "\\22");
            format!("call void asm sideeffect \"{code}\", \"\"()\n")
        };
        find_reader(statements.iter().map(call).collect::<String>().as_bytes())
    }

    #[test]
    fn a_reader_is_found_however_it_is_put_together() {
        for (code, word) in [
            (&[r#".IncBin "a""#][..], ".incbin"),
            (&[r#".incbin"a""#], ".incbina"),
            (&[r#".include"a""#], ".includea"),
            (&[".include ${0:c}"], ".include"),
            (&[r#".inc$(x$|bin$) "a""#], ".inc$"),
            (&[r".macro m a b c; \a\b \c; .endm", r#"m .inc, bin, "a""#], r"\a\b"),
            (&[r#".irp a, .inc; \a\()bin "a"; .endr"#], r"\a\()bin"),
            (&[r#".rept 1; .inc\()bin "a"; .endr"#], r".inc\()bin"),
            (&[r#".irp a, .inc"bin"; \a "a"; .endr"#], ".incbin"),
            (&[r#".altmacro; .macro m a b; a&b "a"; .endm"#], "a&b"),
        ] {
            assert_eq!(reader(code).as_deref(), Some(word), "{code:?}");
        }
    }

    #[test]
    fn ordinary_assembly_has_none() {
        for code in [
            r#".rept 4; nop; .endr; .pushsection .report, "a""#,
            r#"loop.${:uid}: .ascii ".\n"; .long $0; mov$(l$|$) $1, $0"#,
            r#".macro m name; \name\()_end: .L\name: \name\(): .ascii "\name"; .endm"#,
        ] {
            assert_eq!(reader(&[code]), None, "{code}");
        }
        let string = format!("@s = constant c\"{}.incbin asm \", align 1", " asm".repeat(1 << 20));
        assert_eq!(find_reader(string.as_bytes()), None);
    }
}
