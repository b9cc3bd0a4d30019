//! Make dependency files, laid out as clang's `DependencyFileGenerator` does.
//!
//! Where the lines break depends on the lengths of the names, so a hit for another object or
//! checkout has to write the file afresh.

use bstr::ByteSlice;
use bytes::Bytes;

const MAX_COLUMNS: usize = 75;

#[derive(Clone, PartialEq, prost::Message)]
pub struct Depfile {
    #[prost(bytes = "bytes", repeated, tag = 1)]
    pub files: Vec<Bytes>,
    /// With `-MP`, the one file that gets no rule of its own: the source.
    #[prost(uint32, optional, tag = 2)]
    phony_except: Option<u32>,
    /// Older versions put an empty line before each of those rules.
    #[prost(bool, tag = 3)]
    is_spaced: bool,
}

impl Depfile {
    /// Fails unless the result renders as these very bytes.
    pub fn parse(text: &[u8], targets: &[Bytes]) -> Option<Self> {
        let head = Self::default().render(targets);
        let (files, phony) = split_names(text.strip_prefix(head.strip_suffix(b"\n")?)?)?;
        let mut rules = phony.lines().filter(|line| !line.is_empty());
        let mut has_rule = |file: &Bytes| rules.next() == Some(&[&escape(file)[..], b":"].concat());
        let source = files.iter().position(|file| !has_rule(file)).map(|index| index as u32);
        let depfile = Self {
            phony_except: source.filter(|_| !phony.is_empty()),
            is_spaced: phony.starts_with(b"\n"),
            files,
        };
        (depfile.render(targets) == text).then_some(depfile)
    }

    pub fn render(&self, targets: &[Bytes]) -> Vec<u8> {
        let (mut text, mut column) = (Vec::new(), 0);
        for target in targets {
            if column > 0 && column + target.len() + 2 > MAX_COLUMNS {
                text.extend(b" \\\n  ");
                column = 2;
            } else if column > 0 {
                text.push(b' ');
                column += 1;
            }
            text.extend_from_slice(target);
            column += target.len();
        }
        text.push(b':');
        column += 1;
        for file in &self.files {
            if column + file.len() + 3 > MAX_COLUMNS {
                text.extend(b" \\\n ");
                column = 2;
            }
            text.push(b' ');
            text.extend_from_slice(&escape(file));
            column += file.len() + 1;
        }
        text.push(b'\n');
        if let Some(source) = self.phony_except {
            for (_, file) in (0..).zip(&self.files).filter(|&(index, _)| index != source) {
                text.extend(self.is_spaced.then_some(b'\n'));
                text.extend_from_slice(&escape(file));
                text.extend(b":\n");
            }
        }
        text
    }

    pub fn map_files(&self, change: impl Fn(&Bytes) -> Bytes) -> Self {
        Self { files: self.files.iter().map(change).collect(), ..*self }
    }
}

/// The names up to the end of the rule, and the text after it.
fn split_names(mut text: &[u8]) -> Option<(Vec<Bytes>, &[u8])> {
    let mut names = vec![Vec::new()];
    loop {
        text = match text {
            [b'\\', b'\n', rest @ ..] => rest,
            [b'\n', rest @ ..] => {
                let names = names.into_iter().filter(|name| !name.is_empty());
                return Some((names.map(Bytes::from).collect(), rest));
            }
            [b' ', rest @ ..] => {
                names.push(Vec::new());
                rest
            }
            [b'\\' | b'$', byte, rest @ ..] | [byte, rest @ ..] => {
                names.last_mut()?.push(*byte);
                rest
            }
            [] => return None,
        }
    }
}

fn escape(name: &Bytes) -> Bytes {
    match name.find_byteset(" #$") {
        Some(_) => name.replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$").into(),
        None => name.clone(),
    }
}
