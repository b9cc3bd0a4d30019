//! Whether assembly may read a file. The assembler reports none that it reads, so no key could
//! hold one.

use bstr::ByteSlice;

const READERS: [&str; 2] = [".incbin", ".include"];
/// These substitute text, and so can put any directive together. `.rep` is also `.rept`.
const MACROS: [&str; 3] = [".macro", ".irp", ".rep"];

/// Judges all of a module's assembly as one, since a macro outlives the statement that defines it.
pub fn module_reads_file(module: &[u8]) -> bool {
    let mut code = Vec::new();
    for at in module.find_iter(" asm ") {
        let rest = module[at..].trim_start_with(|c| c == ' ' || c.is_ascii_lowercase());
        let Some(quoted) = rest.strip_prefix(b"\"") else { continue };
        let end = quoted.find_byteset(b"\"\n").unwrap_or_default();
        code.extend(phid_ir::unescape(&quoted[..end]).to_ascii_lowercase());
        code.push(b'\n');
    }
    mentions_reader(&code) || (may_name_file(&code) && builds_directives(&code))
}

/// Whether an `.incbin` or `.include` directive may be in the text, which may be C.
pub fn mentions_reader(text: &[u8]) -> bool {
    let is_include = |at: usize| {
        let (directive, rest) = text[at..].split_at_checked(".include".len()).unwrap_or_default();
        // Members are called `include` too, but no string or operand comes straight after one.
        directive.eq_ignore_ascii_case(b".include")
            && matches!(super::scan::skip_blanks(rest), [b'"' | b'\\' | b'$', ..])
    };
    ["incbin", "INCBIN"].iter().any(|word| text.contains_str(word))
        || text.find_iter(".inc").chain(text.find_iter(".INC")).any(is_include)
}

/// The assembler takes a file's name only in quotes.
pub fn may_name_file(code: &[u8]) -> bool {
    code.contains(&b'"')
}

fn builds_directives(code: &[u8]) -> bool {
    // An operand, or a choice between dialects, could supply the rest of the name.
    let is_unfinished = |dollar: usize| {
        let letters = code[..dollar].iter().rev().take_while(|it| it.is_ascii_lowercase()).count();
        let start = &code[dollar.saturating_sub(letters + 1)..dollar];
        !start.is_empty()
            && READERS.iter().chain(&MACROS).any(|it| it.as_bytes().starts_with(start))
    };
    MACROS.iter().any(|word| code.contains_str(word)) || code.find_iter("$").any(is_unfinished)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_assembly_that_could_read_a_file_counts() {
        for (module, reads) in [
            (r#"module asm ".IncBin \22a\22""#, true),
            (r#"call void asm sideeffect ".include ${0:c}", "i"(ptr @"a/b")"#, true),
            (r#"call void asm inteldialect ".inc$(x$|bin$) \22a\22", ""()"#, true),
            ("module asm \".macro m a b\"\ncall void asm \"m .inc, \\22a\\22\", \"\"()", true),
            (r#"module asm ".rept 4; nop; .endr""#, false),
            (r#"call void asm ".L${:uid}: .ascii \22a\22; .long $0", "i"(i32 1)"#, false),
            (r#"@s = constant [19 x i8] c"no asm .macro \22 asm ", align 1"#, false),
        ] {
            assert_eq!(module_reads_file(module.as_bytes()), reads, "{module}");
        }
    }
}
