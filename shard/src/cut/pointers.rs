//! What a function does with the address of a variable.

use hashbrown::{HashMap, HashSet};

/// An instruction, as far as its pointers go.
enum Step<'a> {
    /// Neither volatile nor atomic, since an atomic load may be compiled to an exchange.
    Load,
    /// A `getelementptr`, with its result.
    Offset(&'a [u8]),
    Other,
}

/// Answers for one function, whose body it reads at most once.
pub struct Pointers<'a> {
    body: &'a [u8],
    escaping: Option<HashSet<&'a [u8]>>,
}

impl<'a> Pointers<'a> {
    pub fn new(body: &'a [u8]) -> Self {
        Self { body, escaping: None }
    }

    /// Whether the address that follows `before` is only loaded from, there or at an offset.
    pub fn only_loads(&mut self, before: &[u8]) -> bool {
        // Neither instruction has more before its address, and a long line is not searched to its start.
        let near = &before[before.len().saturating_sub(256)..];
        match memchr::memrchr(b'\n', near).map(|start| step(&near[start..])) {
            Some(Step::Load) => true,
            Some(Step::Offset(result)) => {
                !self.escaping.get_or_insert_with(|| escaping(self.body)).contains(result)
            }
            _ => false,
        }
    }
}

/// The values that reach something other than a load, as they are or with an offset.
fn escaping(body: &[u8]) -> HashSet<&[u8]> {
    let (mut work, mut offsets) = (Vec::new(), HashMap::new());
    for line in body.split(|&byte| byte == b'\n') {
        match step(line) {
            Step::Load => {}
            Step::Offset(result) => drop(offsets.insert(result, line)),
            Step::Other if line.trim_ascii_start().starts_with(b"#dbg_") => {}
            Step::Other => work.extend(values(line)),
        }
    }
    let mut escaping = HashSet::new();
    while let Some(value) = work.pop() {
        escaping.insert(value);
        work.extend(offsets.remove(value).into_iter().flat_map(values));
    }
    escaping
}

fn step(line: &[u8]) -> Step<'_> {
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    // A quoted name could hold anything.
    let result = words.next().filter(|&word| values(word).next() == Some(word));
    match (result, words.nth(1), words.next()) {
        (_, _, Some(b"volatile" | b"atomic")) => Step::Other,
        (Some(_), Some(b"load"), _) => Step::Load,
        (Some(result), Some(b"getelementptr"), _) => Step::Offset(result),
        _ => Step::Other,
    }
}

/// All that looks like an unquoted local name.
fn values(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr_iter(b'%', line).map(|at| {
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-$._".contains(byte);
        &line[at..=at + line[at + 1..].iter().take_while(is_in_name).count()]
    })
}
