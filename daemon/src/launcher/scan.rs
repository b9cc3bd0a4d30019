//! What a source file may ask of the world besides the files that it was seen to include.
//!
//! This searches the text, comments and skipped branches included, rather than lexing it. So it
//! may find too much, which costs a miss, but no quirk of a dialect can hide code from it.

use std::borrow::Cow;
use std::hash::BuildHasher;

use bstr::ByteSlice;

use super::assembly;

#[derive(Debug, Default, PartialEq)]
pub struct Scan {
    /// The literal operands of `#include` and its kin.
    pub included: Vec<Vec<u8>>,
    /// Those of `__has_include`. In a macro, they are looked for beside whichever file uses it.
    pub probed: Vec<Vec<u8>>,
    /// The words of `<names>` that reach the operator through a macro, which expands them.
    pub expanded_words: Vec<Word>,
    /// The macros without parameters that it defines.
    pub macros: Vec<Word>,
    /// It may probe for a file that it does not name.
    pub probes_unknown: bool,
    pub tells_time: bool,
    /// Its assembly may read a file.
    pub assembles_file: bool,
    /// Only the IR can show what its assembly does: it is more than plain strings, or has a
    /// string for the assembler's own macros to use.
    pub computes_assembly: bool,
    /// It may use the path of a source file.
    pub tells_path: bool,
    /// As a header, it holds a library, not just declarations and helpers.
    pub has_much_code: bool,
}

/// The hash of an identifier.
pub type Word = u64;

pub const TIME_MACROS: [&str; 3] = ["__TIME__", "__DATE__", "__TIMESTAMP__"];
/// A lambda's name has its path in it.
const PATH_WORDS: [&str; 6] = [
    "__FILE__",
    "__BASE_FILE__",
    "__builtin_FILE",
    "source_location",
    "__PRETTY_FUNCTION__",
    "__FUNCSIG__",
];
/// Branches and loops. zstd's headers of inline functions have up to 113, and `dr_mp3.h`, a
/// library of 170 KiB, has 290.
const MUCH_CODE: usize = 200;

impl Scan {
    pub fn of(text: &[u8]) -> Self {
        let text = &*join_lines(text);
        let mut scan = Self {
            tells_time: tells_time(text),
            assembles_file: assembles_file(text),
            tells_path: PATH_WORDS.iter().any(|word| text.contains_str(word)),
            // The first also asks if the file is empty, and the others how old it is.
            probes_unknown: ["__has_embed(", "__has_embed (", "GCC dependency", "clang dependency"]
                .iter()
                .any(|words| text.contains_str(words)),
            has_much_code: text.lines().filter(|line| branches(line)).nth(MUCH_CODE).is_some(),
            ..Self::default()
        };
        for at in text.find_iter("#") {
            let (directive, rest) = split_word(skip_blanks(&text[at + 1..]));
            if matches!(directive, b"include" | b"include_next" | b"import" | b"embed") {
                scan.included.extend(header_name(rest));
            } else if directive == b"define" {
                let (name, after) = split_word(skip_blanks(rest));
                scan.macros.extend((!after.starts_with(b"(")).then(|| hash(name)));
            }
        }
        for at in text.find_iter("has_include").chain(text.find_iter("HAS_INCLUDE")) {
            scan.read_probe(text, at);
        }
        for at in text.find_iter("asm") {
            scan.read_assembly(text, at);
        }
        scan
    }

    fn read_assembly(&mut self, text: &[u8], within: usize) {
        let (word, mut rest) = split_word(&text[word_start(text, within)..]);
        if !matches!(word, b"asm" | b"__asm" | b"__asm__") {
            return;
        }
        let mut is_qualified = true;
        // Bounded, so that a line of nothing but keywords does not take quadratic time.
        for _ in 0..32 {
            let (word @ [_, ..], after) = split_word(skip_blanks(rest)) else { break };
            let word = word.trim_with(|c| c == '_');
            is_qualified &= matches!(word, b"volatile" | b"inline" | b"goto");
            rest = after;
        }
        match skip_blanks(rest) {
            [b'(', rest @ ..] if is_qualified => match plain_strings(rest) {
                Some(code) => {
                    self.assembles_file |= assembles_file(&code.to_ascii_lowercase());
                    self.computes_assembly |= assembly::may_name_file(&code);
                }
                None => self.computes_assembly = true,
            },
            // Prose, or a path.
            [b'-' | b'.' | b':' | b'\'' | b'"' | b'`' | b'*', ..] => {}
            [b'/', next, ..] if *next != b'/' => {}
            _ => self.computes_assembly |= !is_in_comment(text, within),
        }
    }

    /// Libraries wrap the operator as `#define FMT_HAS_INCLUDE(x) __has_include(x)`, so every
    /// macro with such a name is taken for it.
    fn read_probe(&mut self, text: &[u8], within: usize) {
        let at = word_start(text, within);
        let (word, rest) = split_word(&text[at..]);
        if !is_probe(word) {
            return;
        }
        let (above, before) = text[..at].rsplit_once_str("\n").unwrap_or((b"", &text[..at]));
        // The operator works only in a directive, which a comment or a sloppy splice can continue.
        let may_be_directive =
            ["#", "%:", "??=", "*/"].iter().any(|sign| before.contains_str(sign))
                || above.trim_ascii_end().ends_with(b"\\");
        if !may_be_directive {
            return;
        }
        let definition = defined_macro(before);
        let Some(operand) = skip_blanks(rest).strip_prefix(b"(") else {
            let is_tested = before.trim_end_with(|c| c == '(' || c == ' ').ends_with(b"defined");
            // `#define HAS __has_include`
            self.probes_unknown |= !is_tested
                && word.starts_with(b"__has")
                && definition.is_some_and(|(name, _)| !name.is_empty() && !is_probe(name));
            return;
        };
        if let Some(name) = header_name(operand) {
            if skip_blanks(operand).starts_with(b"<")
                && (definition.is_some() || !word.starts_with(b"__has"))
            {
                let head = before.split_once_str(")").unwrap_or_default().0;
                let parameters = head.split_once_str("(").filter(|_| definition.is_some());
                let is_parameter =
                    |word| words(parameters.unwrap_or_default().1).any(|it| it == word);
                self.probes_unknown |=
                    words(&name).any(|word| word == b"__VA_ARGS__" || is_parameter(word));
                self.expanded_words.extend(words(&name).map(hash));
            }
            return self.probed.push(name);
        }
        let (operand, after) = split_word(skip_blanks(operand));
        let is_whole = skip_blanks(after).starts_with(b")");
        self.probes_unknown |= match definition {
            // This is the name being defined.
            Some((b"", _)) => false,
            Some((name, parameter)) if is_probe(name) && is_whole => operand != parameter,
            // `__has_include()` is prose.
            _ => !(operand.is_empty() && is_whole),
        };
    }
}

/// Whether an `.incbin` or `.include` directive may be in the text.
fn assembles_file(text: &[u8]) -> bool {
    let is_include = |at: usize| {
        let (directive, rest) = split_word(&text[at + 1..]);
        // Members are called `include` too, but no string comes straight after one.
        directive.eq_ignore_ascii_case(b"include")
            && matches!(skip_blanks(rest).first(), Some(b'"' | b'\\'))
    };
    ["incbin", "INCBIN"].iter().any(|word| text.contains_str(word))
        || text.find_iter(".inc").chain(text.find_iter(".INC")).any(is_include)
}

pub fn tells_time(text: &[u8]) -> bool {
    let is_whole = |at, name: &str| split_word(&text[word_start(text, at)..]).0 == name.as_bytes();
    TIME_MACROS.iter().any(|name| text.find_iter(name).any(|at| is_whole(at, name)))
}

fn branches(line: &[u8]) -> bool {
    let (word, rest) = split_word(line.trim_ascii_start());
    matches!(word, b"if" | b"for" | b"while" | b"switch") && skip_blanks(rest).starts_with(b"(")
}

fn is_probe(word: &[u8]) -> bool {
    let word = word.to_ascii_lowercase();
    let word = word.trim_end_with(|c| c == '_');
    word.ends_with(b"has_include") || word.ends_with(b"has_include_next")
}

/// The name and first parameter of the macro that a line, or the start of one, defines.
fn defined_macro(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let rest = skip_blanks(skip_blanks(line).strip_prefix(b"#")?).strip_prefix(b"define")?;
    let (name, rest) = split_word(skip_blanks(rest));
    Some((name, split_word(skip_blanks(rest.strip_prefix(b"(").unwrap_or_default())).0))
}

fn header_name(text: &[u8]) -> Option<Vec<u8>> {
    let (close, rest) = match skip_blanks(text) {
        [b'<', rest @ ..] => (b'>', rest),
        [b'"', rest @ ..] => (b'"', rest),
        _ => return None,
    };
    let end = rest.find_byteset([close, b'\n', 0]).filter(|&end| rest[end] == close)?;
    Some(rest[..end].to_vec())
}

fn join_lines(text: &[u8]) -> Cow<'_, [u8]> {
    ["\\\n", "\\\r\n"].into_iter().fold(text.into(), |text: Cow<[u8]>, splice| {
        if text.contains_str(splice) { text.replace(splice, "").into() } else { text }
    })
}

/// By the nearest marks on both sides. It is not sure enough to excuse a plain `asm(`.
fn is_in_comment(text: &[u8], at: usize) -> bool {
    const REACH: usize = 4 << 10;
    let before = &text[at.saturating_sub(REACH)..at];
    let after = &text[at..text.len().min(at + REACH)];
    let before = before.rsplit_str("*/").next().unwrap_or_default();
    let line = before.rsplit_str("\n").next().unwrap_or_default();
    line.split_once_str("//").is_some_and(|(code, _)| !code.contains(&b'"'))
        || (before.contains_str("/*")
            && after.split_once_str("*/").is_some_and(|(rest, _)| !rest.contains_str("/*")))
}

/// The template that starts an `asm` statement, joined, if it is all strings that spell their text.
fn plain_strings(mut text: &[u8]) -> Option<Vec<u8>> {
    let mut joined = Vec::new();
    loop {
        text = match skip_blanks(text) {
            [b':' | b')', ..] => return Some(joined),
            [b'\r' | b'\n', rest @ ..] => rest,
            [b'/', b'/', rest @ ..] => rest.split_once_str("\n")?.1,
            [b'"', rest @ ..] => {
                let mut bytes = rest.iter();
                loop {
                    joined.push(match *bytes.next()? {
                        b'"' => break bytes.as_slice(),
                        b'\\' => match *bytes.next()? {
                            b'n' | b't' => b' ',
                            byte @ (b'"' | b'\\') => byte,
                            _ => return None,
                        },
                        byte => byte,
                    });
                }
            }
            _ => return None,
        }
    }
}

fn skip_blanks(mut text: &[u8]) -> &[u8] {
    loop {
        text = match text {
            [b' ' | b'\t' | b'\x0b' | b'\x0c', rest @ ..] => rest,
            [b'/', b'*', rest @ ..] => rest.split_once_str("*/").unwrap_or_default().1,
            _ => return text,
        }
    }
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !is_in_word(byte)).filter(|word| !word.is_empty())
}

fn hash(word: &[u8]) -> Word {
    foldhash::fast::FixedState::default().hash_one(word)
}

fn word_start(text: &[u8], within: usize) -> usize {
    within - text[..within].iter().rev().take_while(|byte| is_in_word(byte)).count()
}

fn split_word(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| is_in_word(byte)).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(text: &str) -> Scan {
        Scan::of(text.as_bytes())
    }

    #[test]
    fn names_are_found_through_comments_splices_and_wrappers() {
        let found = scan(
            "# /**/ inc\\\nlude_next<a/b.h>\n#if defined(__has_include) && __has_include ( \"c.h\")
            #define OK defined __has_include\n#define __has_include(x) 0
            #define FMT_HAS_INCLUDE(x) __has_include(x)\n#if FMT_HAS_INCLUDE(<d>)
            // not MY_HAS_INCLUDE(x)
            #endif // as __has_include() does, options.include = x.include_all; __DATA, __TIME*_T",
        );
        let [included, c, d] = [&b"a/b.h"[..], b"c.h", b"d"].map(<[u8]>::to_vec);
        let (macros, expanded_words) = (vec![hash(b"OK")], vec![hash(b"d")]);
        let (included, probed) = (vec![included], vec![c, d]);
        assert_eq!(found, Scan { included, probed, macros, expanded_words, ..Scan::default() });
    }

    #[test]
    fn what_cannot_be_bounded_is_noticed() {
        for text in [
            "#if __has_include(NAME)",
            "#define HAS(x) __has_include(x)",
            "#define HAS __has_include",
            "#define HAVE(a, x) __has_include(<x.h>)",
            "#define MY_HAS_INCLUDE(x) __has_include(STR(x))",
            "#define MY_HAS_INCLUDE(x) __has_include(OTHER)",
            "#if MY_HAS_INCLUDE(NAME)",
            "#if /*\n*/ __has_include(NAME)",
        ] {
            assert!(scan(text).probes_unknown, "{text}");
        }
        for text in ["__TIME__", "__DA\\\nTE__"] {
            assert!(scan(text).tells_time, "{text}");
        }
        for text in [
            r#"asm(".incbin " NAME)"#,
            r#"asm("\t.include \"a.s\"")"#,
            r".INCLUDE \22a",
            r#"asm("." "inc" "bin a")"#,
        ] {
            assert!(scan(text).assembles_file, "{text}");
        }
    }

    #[test]
    fn assembly_is_computed_unless_it_is_plain_strings() {
        for text in [
            "asm(CODE)",
            r#"__asm__ volatile("." NAME : "=r"(x))"#,
            r#"asm(".\151ncbin")"#,
            r#"asm WITH("a")"#,
            "asm CODE;",
            "#define A __asm // comment\n",
            "CALL(asm, CODE)",
            "/* a */ asm CODE; /* b */",
            r#"f("//", "/*"); asm CODE; /* b */"#,
        ] {
            assert!(scan(text).computes_assembly, "{text}");
        }
        let plain = "#include <asm/errno.h>\n/* No asm here,\n * or asm\n */ int wasm(x); // asm
            __asm__ __volatile__ (\"nop\\n\\t\" // one\n /* two */ \"nop\" ::: MEMORY);";
        assert!(!scan(plain).computes_assembly);
    }
}
