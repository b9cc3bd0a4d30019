//! Explanations for a terminal.

use std::io::{Result, Write};

use anstyle::{AnsiColor, Style};
use phid_client::{Explanation, Remark};
use phid_passes::PASSES;

use super::listing::{
    REMARK_CHARACTERS, census, clip, groups, hunks, source, tally, verdict, words,
};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GREEN: Style = AnsiColor::Green.on_default();
const RED: Style = AnsiColor::Red.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

/// How many remarks that say the same are listed, unless the function was asked for by name.
const MOST_ALIKE: usize = 5;

pub fn heading(out: &mut impl Write, function: &Explanation) -> Result<()> {
    writeln!(out, "{BOLD}@{}{BOLD:#}: {}", function.name, verdict(function))
}

pub fn function(out: &mut impl Write, function: &Explanation, in_full: bool) -> Result<()> {
    heading(out, function)?;
    for group in groups(&function.remarks) {
        alike(out, &group, if in_full { usize::MAX } else { MOST_ALIKE })?;
    }
    for (index, hunk) in hunks(function).iter().enumerate() {
        let gap = if index == 0 { "\n" } else { "" };
        writeln!(out, "{gap}{CYAN}@@ in {} @@{CYAN:#}", hunk[0].block)?;
        for row in hunk {
            let style = match row.sign {
                '-' => RED,
                '+' => GREEN,
                _ => Style::new(),
            };
            writeln!(out, "{style}{}{}{style:#}", row.sign, source(row.line))?;
        }
    }
    writeln!(out)
}

fn alike(out: &mut impl Write, group: &[&Remark], most: usize) -> Result<()> {
    let Remark { pass, message, fired, .. } = group[0];
    let (word, link) = words(group[0]);
    let style = if *fired { GREEN } else { YELLOW };
    writeln!(out, "  {style}{word:7}{style:#} {BOLD}{pass}{BOLD:#}: {message}")?;
    for remark in group.iter().take(most) {
        let subject = clip(&remark.subject, REMARK_CHARACTERS);
        writeln!(out, "{:10}{subject}  {DIM}; in {}{DIM:#}", "", remark.block)?;
        if !remark.related.is_empty() {
            let related = clip(&remark.related, REMARK_CHARACTERS);
            writeln!(out, "{:12}{style}{link}{style:#} {related}", "")?;
        }
    }
    match group.len().saturating_sub(most) {
        0 => Ok(()),
        more => writeln!(out, "{:10}{DIM}and {more} more, which --function lists{DIM:#}", ""),
    }
}

pub fn totals(out: &mut impl Write, functions: &[Explanation], target: &str) -> Result<()> {
    writeln!(out, "{BOLD}{}{BOLD:#}", census(functions, target))?;
    for pass in PASSES.iter().map(|pass| pass.name) {
        let remarks = functions.iter().flat_map(|function| &function.remarks);
        let (fired, refused) = tally(remarks.filter(|remark| remark.pass == pass));
        if fired + refused > 0 {
            writeln!(out, "  {pass:16}{fired:7} fired {refused:7} refused")?;
        }
    }
    Ok(())
}
