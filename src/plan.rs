//! Which output, in which format, each input of `phid opt` goes to.

use std::collections::HashMap;
use std::fs;
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use phid_client::{Format, Location};

use crate::args::Opt;

pub struct Item {
    pub input: Location,
    pub output: Location,
    /// `None` keeps the input's.
    pub format: Option<Format>,
}

/// Also creates the output folder, if there is to be one.
pub fn plan(args: &Opt) -> Result<Vec<Item>> {
    let forced = (args.text.then_some(Format::Text)).or(args.bitcode.then_some(Format::Bitcode));
    let items = match (&args.inputs[..], &args.output) {
        ([input], Location::Standard) => {
            ensure!(
                !(args.bitcode && io::stdout().is_terminal()),
                "refusing to write bitcode to a terminal; name a file with -o"
            );
            vec![item(input, &args.output, forced.or(Some(Format::Text)))]
        }
        (_, Location::Standard) => bail!("with several inputs, -o must name a folder"),
        (inputs, Location::Path(path)) if path == "/dev/null" => {
            let discard = |input| item(input, &args.output, forced.or(Some(Format::Text)));
            inputs.iter().map(discard).collect()
        }
        ([input], Location::Path(path)) if !names_a_folder(path) => {
            vec![item(input, &args.output, forced.or(format_of(path)))]
        }
        (inputs, Location::Path(folder)) => into_folder(inputs, folder, forced)?,
    };
    if let Some(report) = &args.report {
        let clashes = |item: &Item| match report {
            Location::Standard => item.output == *report,
            Location::Path(path) if path == "/dev/null" => false,
            Location::Path(_) => same_file(report, &item.input) || same_file(report, &item.output),
        };
        let name = report.output_name();
        ensure!(
            !items.iter().any(clashes),
            "the report cannot go to {name}, which is also an input or output"
        );
    }
    Ok(items)
}

fn into_folder(inputs: &[Location], folder: &Path, forced: Option<Format>) -> Result<Vec<Item>> {
    let mut writers = HashMap::<PathBuf, &Path>::new();
    let mut items = Vec::new();
    let paths = inputs.iter().map(|input| match input {
        Location::Path(path) => Ok(path.as_path()),
        Location::Standard => bail!("standard input has no name to give its output in a folder"),
    });
    let paths = paths.collect::<Result<Vec<_>>>()?;
    let readers: HashMap<_, _> = paths.iter().filter_map(|&p| Some((identity(p)?, p))).collect();
    for path in paths {
        let name = path.file_name();
        let mut output = folder.join(name.with_context(|| format!("{path:?} is not a file"))?);
        match (forced, format_of(path)) {
            (Some(Format::Text), Some(Format::Bitcode)) => _ = output.set_extension("ll"),
            (Some(Format::Bitcode), Some(Format::Text)) => _ = output.set_extension("bc"),
            _ => {}
        }
        let (input, shown) = (path.display(), output.display());
        if let Some(other) = writers.insert(output.clone(), path) {
            bail!("{} and {input} would both be written to {shown}", other.display());
        }
        let replaced = identity(&output).filter(|&file| Some(file) != identity(path));
        if let Some(other) = replaced.and_then(|file| readers.get(&file)) {
            bail!("the output of {input} would overwrite the input {}", other.display());
        }
        items.push(item(&Location::Path(path.into()), &Location::Path(output), forced));
    }
    let created = fs::create_dir_all(folder);
    created.with_context(|| format!("cannot create the output folder {}", folder.display()))?;
    Ok(items)
}

fn item(input: &Location, output: &Location, format: Option<Format>) -> Item {
    Item { input: input.clone(), output: output.clone(), format }
}

fn names_a_folder(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b"/") || path.is_dir()
}

fn format_of(path: &Path) -> Option<Format> {
    match path.extension()?.to_str()? {
        "ll" => Some(Format::Text),
        "bc" => Some(Format::Bitcode),
        _ => None,
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

pub fn same_file(a: &Location, b: &Location) -> bool {
    let (Location::Path(a), Location::Path(b)) = (a, b) else {
        return false;
    };
    a == b || identity(a).is_some_and(|file| Some(file) == identity(b))
}
