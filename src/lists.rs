//! The commands that need no daemon.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use clap::CommandFactory;
use phid_client::Config;
use phid_passes::PASSES;
use phid_passes::cost::Target;

use crate::args::Command;

pub fn passes() -> io::Result<()> {
    table(PASSES.iter().map(|pass| [pass.name, pass.summary]))
}

pub fn targets() -> io::Result<()> {
    let targets = Target::ALL.iter();
    table(targets.map(|target| [target.name(), target.example_triple(), target.summary()]))
}

/// Prints valid TOML.
pub fn config(config: &Config) -> io::Result<()> {
    if let Some(file) = &config.file {
        let absent = if file.exists() { "" } else { " (absent)" };
        writeln!(io::stdout(), "# {}{absent}", file.display())?;
    }
    table(config.settings().map(|(name, value, source)| match value {
        Some(value) => {
            let value = serde_json::Value::from(value.to_string_lossy());
            [format!("{name} = {value}"), format!("# {source}")]
        }
        None => [format!("# {name} is not set"), String::new()],
    }))
}

pub fn completions(shell: clap_complete::Shell) -> io::Result<()> {
    // `generate` panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "phid", &mut script);
    io::stdout().write_all(&script)
}

pub fn manual(folder: &Path) -> anyhow::Result<()> {
    let written = fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Command::command(), folder));
    written.with_context(|| format!("cannot write to {}", folder.display()))
}

/// Prints rows with their columns lined up.
pub fn table<Cell: AsRef<str>, const N: usize>(
    rows: impl IntoIterator<Item = [Cell; N]>,
) -> io::Result<()> {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let cells = rows.iter().map(|row| row[column].as_ref().chars().count());
        cells.max().unwrap_or(0)
    });
    let mut stdout = io::stdout().lock();
    for row in &rows {
        let cells = row.iter().map(Cell::as_ref).zip(widths);
        let line: String = cells.map(|(cell, width)| format!("{cell:width$}  ")).collect();
        writeln!(stdout, "{}", line.trim_end())?;
    }
    Ok(())
}
