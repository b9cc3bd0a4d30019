//! `cargo xtask deb`: a Debian package of the binary, its manual, completions and systemd units.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use duct::cmd;
use phid_harness::daemon::Daemon;
use phid_harness::process;

use crate::tools;
use crate::workspace::{self, Binary};

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "usr/share/bash-completion/completions/phid"),
    ("zsh", "usr/share/zsh/vendor-completions/_phid"),
    ("fish", "usr/share/fish/vendor_completions.d/phid.fish"),
];
const UNITS: [(&str, &str); 2] = [
    ("phid.service", "usr/lib/systemd/user/phid.service"),
    ("phid-shared.service", "lib/systemd/system/phid-shared.service"),
];
const MANUAL: &str = "usr/share/man/man1";
const DOCS: &str = "usr/share/doc/phid";

#[derive(clap::Args)]
pub struct Options {
    /// For the package's `Maintainer` field, as `NAME <ADDRESS>`
    #[arg(long, default_value = "The phid project")]
    maintainer: String,
    #[command(flatten)]
    binary: Binary,
}

pub fn run(options: &Options) -> Result<()> {
    let package = build(&options.binary.path()?, &options.maintainer, &workspace::target())?;
    println!("{}", package.display());
    Ok(())
}

/// Packages the binary under test, unpacks it elsewhere, and gives it its main job.
pub fn check() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let package = build(&Binary::tested().path()?, "test", folder.path())?;
    let root = folder.path().join("root");
    cmd!("dpkg-deb", "--extract", package, &root).run()?;
    let manual = format!("{MANUAL}/phid-opt.1.gz");
    for file in COMPLETIONS.iter().chain(&UNITS).map(|(_, path)| *path).chain([&*manual]) {
        ensure!(fs::metadata(root.join(file))?.len() > 0, "{file} is empty");
    }
    for (_, unit) in UNITS {
        let text = fs::read_to_string(root.join(unit))?;
        ensure!(text.contains("\nExecStart=/usr/bin/phid serve"), "{unit} starts something else");
    }
    let daemon = Daemon::configured(&root.join("usr/bin/phid"), "shard_size = 1")?;
    fs::write(daemon.scratch("a.c"), "int f(int x) { return x; }")?;
    process::output(&daemon.phid(["clang-22", "-O2", "-c", "a.c"]).dir(daemon.scratch("")))?;
    daemon.shards(&daemon.scratch("a.o"))?;
    println!("The Debian package works.");
    Ok(())
}

fn build(binary: &Path, maintainer: &str, folder: &Path) -> Result<PathBuf> {
    tools::install(&[("dpkg-dev", "dpkg-shlibdeps")])?;
    let scratch = tempfile::tempdir()?;
    let root = scratch.path().join("debian/phid");
    stage(binary, &root)?;

    // It reads nothing from this file, but needs it.
    fs::write(scratch.path().join("debian/control"), "")?;
    let needs = process::output(
        &cmd!("dpkg-shlibdeps", "-O", root.join("usr/bin/phid")).dir(scratch.path()),
    )?;
    let needs =
        str::from_utf8(&needs)?.trim().strip_prefix("shlibs:Depends=").context("no libraries")?;
    let architecture = cmd!("dpkg", "--print-architecture").read()?;
    let version = env!("CARGO_PKG_VERSION");
    let control = format!(
        "Package: phid\nVersion: {version}\nArchitecture: {architecture}\nMaintainer: {maintainer}\n\
         Section: devel\nPriority: optional\nDepends: {needs}\nSuggests: clang\n\
         Description: compile server for LLVM IR\n \
         A compiler launcher for clang that recompiles only the functions near an edit,\n \
         and a cached, parallel optimiser of LLVM IR.\n"
    );
    put(&root.join("DEBIAN/control"), control)?;
    cmd!("chmod", "-R", "u=rwX,go=rX", &root).run()?;
    let package = folder.join(format!("phid_{version}_{architecture}.deb"));
    process::output(&cmd!("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", &root, &package))?;
    Ok(package)
}

fn stage(binary: &Path, root: &Path) -> Result<()> {
    let (project, installed) = (workspace::root(), root.join("usr/bin/phid"));
    put(&installed, "")?;
    cmd!("strip", "-o", &installed, binary).run()?;
    fs::set_permissions(&installed, fs::Permissions::from_mode(0o755))?;
    for (shell, path) in COMPLETIONS {
        put(&root.join(path), process::output(&cmd!(binary, "completions", shell))?)?;
    }
    cmd!(binary, "man", root.join(MANUAL)).run()?;
    cmd!("gzip", "-9", "--no-name", "--recursive", root.join(MANUAL)).run()?;
    for (name, path) in UNITS {
        let unit = fs::read_to_string(project.join("deploy").join(name))?;
        let unit =
            unit.replace("%h/.cargo/bin/", "/usr/bin/").replace("/usr/local/bin/", "/usr/bin/");
        put(&root.join(path), unit)?;
    }
    put(&root.join(DOCS).join("copyright"), fs::read(project.join("LICENSE"))?)?;
    let docs = ["README.md", "CHANGELOG.md", "docs", "deploy"].map(|name| project.join(name));
    cmd("cp", [&["-r".into()], &docs[..], &[root.join(DOCS)]].concat()).run()?;
    Ok(())
}

fn put(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.parent().context("it is in a folder")?)?;
    Ok(fs::write(path, contents)?)
}
