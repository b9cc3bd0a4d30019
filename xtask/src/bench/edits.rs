//! Edits to randomly chosen functions of a source file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use phid_harness::elf::Elf;
use phid_harness::llvm::{FRONT_END_ONLY, Llvm};
use phid_harness::process;

use crate::corpus::projects::Project;

/// Every edit tests and sets a variable of this name, which is defined elsewhere.
const VARIABLE: &str = "benchmark_edit";

pub struct Edits {
    project: &'static Project,
    file: &'static str,
    pub original: String,
    /// The end of each line that opens a function, in random order.
    places: Vec<usize>,
}

impl Edits {
    /// Of the file that the project's [edit](Project::edit) names. Only functions that the front
    /// end emits are candidates.
    pub fn new(project: &'static Project, seed: u64) -> Result<Self> {
        let file = project.edit.as_ref().context("the project has no edit")?.file;
        let (package, source) = (project.source()?, project.sources[0]);
        let flags = [FRONT_END_ONLY, project.flags, &["-gline-tables-only", source, "-o", "-"]];
        let module = process::output(&Llvm::NEWEST.tool("clang", flags.concat()).dir(&package))?;
        let module = String::from_utf8_lossy(&module);

        let files = module.lines().filter_map(|line| line.split_once(" = !DIFile(filename: \""));
        let is_the_file = |rest: &str| rest.split('"').next().is_some_and(|it| it.ends_with(file));
        let files: Vec<_> = files.filter(|(_, rest)| is_the_file(rest)).map(|it| it.0).collect();
        let functions = module.lines().filter(|line| line.contains("distinct !DISubprogram("));
        let functions =
            functions.filter(|line| field(line, "file").is_some_and(|f| files.contains(&f)));
        let first_lines =
            functions.filter_map(|line| field(line, "scopeLine")?.parse::<usize>().ok());

        let original = fs::read_to_string(package.join(file))?;
        let line_ends: Vec<_> = original.match_indices('\n').map(|(end, _)| end).collect();
        let ends = first_lines.filter_map(|line| line_ends.get(line.checked_sub(1)?).copied());
        let mut places: Vec<_> = ends.filter(|&end| original[..end].ends_with('{')).collect();
        places.sort_unstable();
        places.dedup();
        fastrand::Rng::with_seed(seed).shuffle(&mut places);
        Ok(Self { project, file, original, places })
    }

    /// Gives the file this text in a copy of the project within `folder`, and returns the copy.
    pub fn apply(&self, text: &str, folder: &Path) -> Result<PathBuf> {
        let copy = folder.join(self.project.name);
        if !copy.exists() {
            duct::cmd!("cp", "-R", self.project.source()?, &copy).run()?;
        }
        fs::write(copy.join(self.file), text)?;
        Ok(copy)
    }

    /// The file with a statement at the start of one function.
    ///
    /// If it is to move lines, each edit moves them by another distance, or one edit's shards would
    /// be hits for the next.
    pub fn edited(&self, number: usize, moves_lines: bool) -> Result<String> {
        let place = *self.places.get(number).context("the file has too few functions")?;
        let (before, after) = self.original.split_at(place);
        let space = if moves_lines { "\n".repeat(number + 1) } else { " ".to_owned() };
        let statement = format!("{{ extern int {VARIABLE}; if ({VARIABLE} > 1) {VARIABLE} = 1; }}");
        Ok([before, &space, &statement, after].concat())
    }
}

/// Whether an edit changed an object's code. One in a function that is optimised away does not.
pub fn is_in(object: &Path) -> Result<bool> {
    Ok(Elf::read(object)?.symbols.iter().any(|symbol| symbol.name.contains(VARIABLE)))
}

fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    node.split(", ").find_map(|field| field.strip_prefix(name)?.strip_prefix(": "))
}
