//! The wording and arrangement that the terminal and the page share.

use std::borrow::Cow;
use std::collections::HashMap;

use phid_client::{Explanation, Kind, Line, Remark, State};

/// Unchanged lines on each side of a change.
const CONTEXT: usize = 2;
/// A remark need only identify its instruction, which may be a switch with hundreds of cases.
pub const REMARK_CHARACTERS: usize = 160;

pub fn state_name(state: State) -> &'static str {
    match state {
        State::Changed => "changed",
        State::Unchanged | State::Unspecified => "unchanged",
        State::Optnone => "optnone",
        State::Skipped => "skipped",
    }
}

/// How many of the remarks fired, and how many were refusals.
pub fn tally<'a>(remarks: impl IntoIterator<Item = &'a Remark>) -> (usize, usize) {
    remarks.into_iter().fold((0, 0), |(fired, refused), remark| {
        (fired + usize::from(remark.fired), refused + usize::from(!remark.fired))
    })
}

/// What became of one function, in a few words.
pub fn verdict(function: &Explanation) -> String {
    match (function.state(), tally(&function.remarks)) {
        (State::Skipped, _) => format!("skipped: {}", function.reason),
        (State::Optnone, _) => {
            "left alone: it is optnone or naked, or has a rare construct that no pass may move"
                .to_owned()
        }
        (_, (0, 0)) => "no pass found anything to do".to_owned(),
        (_, (fired, refused)) => format!("{fired} fired, {refused} refused"),
    }
}

/// What became of all the functions, in one line.
pub fn census(functions: &[Explanation], target: &str) -> String {
    let mut text = format!("{} for {target}", plural(functions.len(), "function"));
    let mut separator = ':';
    for state in [State::Changed, State::Unchanged, State::Optnone, State::Skipped] {
        let count = functions.iter().filter(|function| function.state() == state).count();
        if count > 0 {
            text += &format!("{separator} {count} {}", state_name(state));
            separator = ',';
        }
    }
    text
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Remarks that say the same, in order of their first; those that fired come before the rest.
pub fn groups(remarks: &[Remark]) -> Vec<Vec<&Remark>> {
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for remark in remarks {
        let key = (remark.fired, &remark.pass, &remark.message);
        let place = *places.entry(key).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(remark);
    }
    groups.sort_by_key(|group| !group[0].fired);
    groups
}

/// The word for a remark, and the words that lead to its related value.
pub fn words(remark: &Remark) -> (&'static str, &'static str) {
    if remark.fired { ("fired", "→") } else { ("refused", "because of") }
}

pub fn clip(text: &str, characters: usize) -> Cow<'_, str> {
    match text.char_indices().nth(characters - 1) {
        Some((end, last)) if end + last.len_utf8() < text.len() => {
            format!("{}…", &text[..end]).into()
        }
        _ => text.into(),
    }
}

/// A line as it stands in a function.
pub fn source(line: &Line) -> String {
    match line.kind() {
        Kind::Label => format!("{}:", line.text.strip_prefix('%').unwrap_or(&line.text)),
        _ => format!("  {}", line.text),
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// `-`, `+` or a space.
    pub sign: char,
    pub line: &'a Line,
    /// The block that it is in.
    pub block: &'a str,
}

/// The changed lines with their context, in runs.
pub fn hunks(function: &Explanation) -> Vec<Vec<Row<'_>>> {
    let (Some(before), Some(after)) = (&function.before, &function.after) else {
        return Vec::new();
    };
    let mut before = rows(&before.lines, '-').peekable();
    let mut after = rows(&after.lines, '+').peekable();
    let merged = std::iter::from_fn(|| {
        let differs = |row: &Row| row.line.differs;
        before.next_if(differs).or_else(|| after.next_if(differs)).or_else(|| {
            after.next();
            before.next()
        })
    });
    let merged: Vec<Row> = merged.collect();
    let is_shown = |index: &usize| {
        let near = index.saturating_sub(CONTEXT)..merged.len().min(index + CONTEXT + 1);
        merged[near].iter().any(|row| row.line.differs)
    };
    let shown: Vec<usize> = (0..merged.len()).filter(is_shown).collect();
    let runs = shown.chunk_by(|a, b| a + 1 == *b);
    runs.map(|run| run.iter().map(|&index| merged[index]).collect()).collect()
}

fn rows(lines: &[Line], sign: char) -> impl Iterator<Item = Row<'_>> {
    lines.iter().scan("", move |block, line| {
        if line.kind() == Kind::Label {
            *block = &line.text;
        }
        Some(Row { sign: if line.differs { sign } else { ' ' }, line, block })
    })
}
