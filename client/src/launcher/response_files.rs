//! `@file` arguments, read as LLVM's `TokenizeGNUCommandLine` reads them.

use std::ffi::OsString;
use std::{fs, mem};

use bytes::Bytes;
use phid_proto::{bytes_of, path_of};

use super::Bypass;

/// Deeper than this, a file is taken to include itself.
const MAX_DEPTH: usize = 16;

pub fn expand(arguments: &[OsString]) -> Result<Vec<Bytes>, Bypass> {
    let mut expanded = Vec::with_capacity(arguments.len());
    let mut arguments = arguments.iter().map(bytes_of);
    arguments.try_for_each(|argument| push(argument, 0, &mut expanded)).ok_or("response-file")?;
    Ok(expanded)
}

fn push(argument: Bytes, depth: usize, expanded: &mut Vec<Bytes>) -> Option<()> {
    // Even in a nested file, a name is relative to the working folder.
    let Some(path) = argument.strip_prefix(b"@").map(path_of) else {
        expanded.push(argument);
        return Some(());
    };
    // Reading a pipe would leave nothing for the real compiler.
    if depth == MAX_DEPTH || !path.is_file() {
        return None;
    }
    let words = split(&fs::read(path).ok()?)?;
    words.into_iter().try_for_each(|word| push(word.into(), depth + 1, expanded))
}

/// Gives up on UTF-16, and on an empty word, which only some versions of clang keep.
fn split(text: &[u8]) -> Option<Vec<Vec<u8>>> {
    if text.contains(&0) {
        return None;
    }
    let mut bytes = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text).iter().copied();
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.get_or_insert_default().push(bytes.next().unwrap_or(byte)),
            (b'"' | b'\'', None) => (word, quote) = (word.or(Some(Vec::new())), Some(byte)),
            _ if quote == Some(byte) => quote = None,
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.extend(mem::take(&mut word)),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    words.iter().all(|word| !word.is_empty()).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backslash_escapes_even_in_single_quotes() {
        let words = split(b"-DA='x \\' y'\r\n\t\"b c\"d e\\ f\\").unwrap();
        assert_eq!(words, [&b"-DA=x ' y"[..], b"b cd", b"e f\\"]);
        assert_eq!(split(b"a '' b"), None);
    }
}
