//! Makes the corpus's IR, once, under `target/corpus`.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duct::cmd;
use phid_harness::llvm::{FRONT_END_ONLY, Llvm};
use phid_harness::process;
use rayon::prelude::*;
use serde_json::Value;

use super::projects::{Language, Project};
use crate::workspace;

/// How far LLVM has taken the IR.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    FrontEnd,
    Ssa,
    Optimized,
}

/// One way of turning a project into IR.
#[derive(Clone, Copy)]
pub struct Variant {
    pub project: &'static Project,
    pub llvm: Llvm,
    pub form: Form,
    pub debug: bool,
    /// Whether the project's [`super::projects::Edit`] is applied.
    pub edited: bool,
}

impl Variant {
    pub fn ssa(project: &'static Project) -> Variant {
        Variant { project, llvm: Llvm::NEWEST, form: Form::Ssa, debug: false, edited: false }
    }

    /// One `.ll` file for each source file.
    pub fn modules(self) -> Result<Vec<PathBuf>> {
        let folder =
            once(self.project.folder().join(self.to_string().replace(' ', "_")), |folder| {
                fs::create_dir(folder)?;
                match self.form {
                    Form::FrontEnd => self.run_front_end(folder),
                    Form::Ssa => self.run_opt("-passes=sroa", folder),
                    Form::Optimized => self.run_opt("-passes=default<O2>", folder),
                }
            })?;
        files(&folder, "ll")
    }

    fn run_front_end(self, folder: &Path) -> Result<()> {
        let Project { language, flags, .. } = *self.project;
        let package =
            if self.edited { self.project.edited_source()? } else { self.project.source()? };
        eprintln!("Making {self}");
        self.project.source_files(&package)?.par_iter().try_for_each(|source| {
            let output = folder.join(source.file_name().unwrap_or_default()).with_extension("ll");
            let output = output.display();
            let command = if language == Language::Rust {
                let debug = if self.debug { "-Cdebuginfo=2" } else { "-Cdebuginfo=0" };
                // A build folder of its own, or cargo would find the crate fresh and emit nothing.
                let build = format!("--target-dir={}", folder.join("build").display());
                let manifest = format!("--manifest-path={}", package.join("Cargo.toml").display());
                let emit = format!("--emit=llvm-ir={output}");
                workspace::cargo(
                    [
                        &["rustc", "--release", "--lib", &manifest, &build, "--", debug, &emit],
                        flags,
                    ]
                    .concat(),
                )
            } else {
                // Relative paths keep `__FILE__` the same in the edited copy.
                let (source, output) =
                    (source.strip_prefix(&package)?.display().to_string(), format!("-o{output}"));
                let debug = if self.debug { "-g" } else { "-g0" };
                let args = [
                    FRONT_END_ONLY,
                    flags,
                    &[debug, "-fdebug-compilation-dir=.", &source, &output],
                ]
                .concat();
                self.llvm
                    .tool(if language == Language::C { "clang" } else { "clang++" }, args)
                    .dir(&package)
            };
            process::output(&command).map(drop)
        })
    }

    fn run_opt(self, passes: &str, folder: &Path) -> Result<()> {
        let inputs = Variant { form: Form::FrontEnd, ..self }.modules()?;
        eprintln!("Making {self}");
        inputs.par_iter().try_for_each(|input| {
            let output = self.llvm.opt(&fs::read(input)?, &[passes])?;
            Ok(fs::write(folder.join(input.file_name().unwrap_or_default()), output)?)
        })
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let form = match self.form {
            Form::FrontEnd => "front-end",
            Form::Ssa => "SSA",
            Form::Optimized => "-O2",
        };
        let debug = if self.debug { " -g" } else { "" };
        let edited = if self.edited { " edited" } else { "" };
        write!(f, "{} llvm-{} {form}{debug}{edited}", self.project.name, self.llvm.0)
    }
}

impl Project {
    fn folder(&self) -> PathBuf {
        workspace::target().join("corpus").join(format!("{}-{}", self.name, self.version))
    }

    /// A copy of the package, which cargo downloads and checks.
    pub fn source(&self) -> Result<PathBuf> {
        once(self.folder().join("source"), |copy| {
            let Project { package, version, .. } = self;
            eprintln!("Fetching {package} {version}");
            let user = tempfile::tempdir()?;
            let manifest = user.path().join("Cargo.toml");
            let text = format!(
                "package = {{ name = 'corpus', edition = '2024' }}\n\
                 lib.path = 'none.rs'\n\
                 dependencies.{package} = {{ version = '={version}', default-features = false }}\n"
            );
            fs::write(&manifest, text)?;
            let metadata = [
                "metadata".as_ref(),
                "--format-version=1".as_ref(),
                "--manifest-path".as_ref(),
                &*manifest,
            ];
            let metadata: Value =
                serde_json::from_slice(&process::output(&workspace::cargo::<&Path>(metadata))?)?;
            let mut packages = metadata["packages"].as_array().into_iter().flatten();
            let found = packages
                .find(|found| found["name"] == *package)
                .and_then(|found| found["manifest_path"].as_str());
            let manifest = Path::new(found.context("cargo did not fetch the package")?);
            cmd!("cp", "-R", manifest.with_file_name(""), copy).run()?;
            // Or cargo would take the copy for a stray member of phid's workspace.
            Ok(fs::write(
                copy.join("Cargo.toml"),
                fs::read_to_string(manifest)? + "\n[workspace]\n",
            )?)
        })
    }

    fn edited_source(&self) -> Result<PathBuf> {
        let edit = self.edit.as_ref().context("the project has no edit")?;
        once(self.folder().join("source-edited"), |copy| {
            cmd!("cp", "-R", self.source()?, copy).run()?;
            let text = fs::read_to_string(copy.join(edit.file))?;
            ensure!(text.contains(edit.after), "{} has no `{}`", edit.file, edit.after);
            let edited = text.replacen(edit.after, &[edit.after, edit.insert].concat(), 1);
            Ok(fs::write(copy.join(edit.file), edited)?)
        })
    }

    pub fn source_files(&self, package: &Path) -> Result<Vec<PathBuf>> {
        let mut sources = Vec::new();
        for path in self.sources.iter().map(|source| package.join(source)) {
            sources.extend(if path.is_dir() { files(&path, "c")? } else { vec![path] });
        }
        Ok(sources)
    }
}

/// Has `make` create `path` unless it exists. An interrupted attempt leaves nothing under that name.
fn once(path: PathBuf, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    if !path.exists() {
        let parent = path.parent().context("the path has no folder")?;
        fs::create_dir_all(parent)?;
        let staging = tempfile::tempdir_in(parent)?;
        let made = staging.path().join("made");
        make(&made).with_context(|| format!("cannot make {}", path.display()))?;
        fs::rename(made, &path)?;
    }
    Ok(path)
}

fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    ensure!(!paths.is_empty(), "{} holds no .{extension} file", folder.display());
    Ok(paths)
}
