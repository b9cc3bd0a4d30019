//! What `clang -###` says that it would run.
//!
//! Asking takes as long as compiling a small file, so the answer is remembered for all commands
//! of one shape, for as long as the files that the driver consults stay as they are.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::ByteSlice;
use bytes::Bytes;
use phid_cache::{Key, Layer};
use phid_proto::v1::Invocation;
use phid_proto::{bytes_of, path_of};

use super::Reason;
use super::flags::Role;
use super::job::{self, Job};
use super::stamp::{Moment, Stamp};
use super::store::{KeyBuilder, Store, Watchlist, children};

/// The lines that describe the driver, rather than the command.
const BANNER: [&str; 5] =
    ["Target: ", "Thread model: ", "InstalledDir: ", "Build config: ", " (in-process)"];

#[derive(Clone, PartialEq, prost::Message)]
pub struct Answer {
    /// The binary that takes `-cc1`.
    #[prost(bytes = "bytes", tag = 1)]
    pub program: Bytes,
    /// See [`job::template`].
    #[prost(bytes = "bytes", repeated, tag = 2)]
    pub template: Vec<Bytes>,
    /// The driver's own warnings.
    #[prost(bytes = "bytes", tag = 3)]
    pub warnings: Bytes,
    /// The command's compiler is not `program`, but something that runs it.
    #[prost(bool, tag = 4)]
    pub is_wrapped: bool,
    #[prost(message, required, tag = 5)]
    watchlist: Watchlist,
}

pub fn question(invocation: &Invocation) -> Vec<Bytes> {
    ["-###".into()].into_iter().chain(invocation.arguments.iter().cloned()).collect()
}

pub fn recall(invocation: &Invocation, store: Store) -> Option<Answer> {
    store.get::<Answer>(Layer::Notes, key(invocation)).filter(|answer| answer.watchlist.holds())
}

/// Reads what the driver printed after `asked`, and remembers it if it holds for other sources.
pub fn learn(
    printed: &[u8],
    asked: Moment,
    invocation: &Invocation,
    store: Store,
) -> Result<Answer, Reason> {
    let (mut commands, mut warnings, mut configs) = (Vec::new(), Vec::new(), Vec::new());
    for line in printed.lines_with_terminator() {
        // A warning in colour leaves its last escape on the next line.
        let plain = line.strip_prefix(b"\x1b[0m").unwrap_or(line);
        warnings.extend(&line[..line.len() - plain.len()]);
        if plain.starts_with(b" \"") {
            commands.push(split_command(plain));
        } else if let Some(path) = plain.strip_prefix(b"Configuration file: ") {
            configs.push(path_of(&invocation.folder).join(path_of(path.trim_ascii_end())));
        } else if !is_banner(plain) {
            warnings.extend(plain);
        }
    }
    if warnings.contains_str("error: ") {
        return Err(Reason::new("bad-arguments"));
    }
    let (program, arguments) = match &commands[..] {
        [command] if command.get(1).is_some_and(|mode| mode == "-cc1") => {
            (&command[0], &command[2..])
        }
        _ if printed.contains_str("\"-cc1") => return Err(Reason::new("several-steps")),
        _ => return Err(Reason::new("other-compiler")),
    };
    // If a flag rules the command out, that is the better reason.
    let misread = || Job::parse(arguments).err().filter(|r| r.name != "unsupported-flag");
    let template = job::template(arguments, invocation);
    let template = template.ok_or_else(|| misread().unwrap_or(Reason::new("unsupported-flag")))?;

    let program = path_of(&invocation.folder).join(path_of(program));
    let is_wrapped = Stamp::of(&program) != Stamp::of(path_of(&invocation.compiler));
    let job = Job::parse(&template).ok();
    let answer = Answer {
        watchlist: Watchlist::of(consulted(invocation, &program, job.as_ref(), &configs)),
        program: bytes_of(program),
        template,
        warnings: warnings.into(),
        is_wrapped,
    };

    // Such as "argument unused during compilation: '-MF a.d'".
    let names_file = [&invocation.source[..], &invocation.output, b"'-M"]
        .iter()
        .any(|name| answer.warnings.contains_str(name));
    // A wrapper can consult anything, and a configuration file can name others.
    let has_hidden_inputs = is_wrapped
        || invocation.arguments.iter().any(|argument| argument.starts_with(b"--config-"))
        || configs.iter().any(|path| {
            fs::read(path)
                .map_or(true, |text| text.contains(&b'@') || text.contains_str("--config"))
        });
    let is_general = !names_file && !job.is_some_and(|job| job.records_command());
    if is_general && !has_hidden_inputs && answer.watchlist.is_settled_at(asked) {
        store.put(Layer::Notes, key(invocation), &answer);
    }
    Ok(answer)
}

fn key(invocation: &Invocation) -> Key {
    // `-march=native` can mean another processor after a restart, or on another machine.
    static BOOT: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let own_start = || format!("{:?}", std::time::SystemTime::now()).into();
        fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| own_start())
    });
    let key = KeyBuilder::new("driver").field(&*BOOT).field(&invocation.compiler);
    let key = key.field(&invocation.folder).list(&invocation.shape).list(&invocation.environment);
    key.list(invocation.terminal_columns.iter().map(|width| width.to_le_bytes())).finish()
}

fn is_banner(line: &[u8]) -> bool {
    BANNER.iter().any(|start| line.starts_with_str(start))
        || (line.contains_str(" version ")
            && !line.contains_str("warning: ")
            && !line.contains_str("error: "))
}

/// Each argument is in quotes, with a backslash before `"`, `\` and `$`.
fn split_command(line: &[u8]) -> Vec<Bytes> {
    let (mut arguments, mut open) = (Vec::new(), None::<Vec<u8>>);
    let mut bytes = line.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, &mut open) {
            (b'"', None) => open = Some(Vec::new()),
            (b'"', Some(_)) => arguments.extend(open.take().map(Bytes::from)),
            (b'\\', Some(argument)) => argument.extend(bytes.next()),
            (_, Some(argument)) => argument.push(byte),
            (_, None) => {}
        }
    }
    arguments
}

/// Where the driver looks for configuration files, a GCC installation, a C++ library, sanitizer
/// lists and precompiled headers.
fn consulted(
    invocation: &Invocation,
    program: &Path,
    job: Option<&Job>,
    configs: &[PathBuf],
) -> Vec<PathBuf> {
    let locate = |path: &[u8]| path_of(&invocation.folder).join(path_of(path));
    let compiler = path_of(&invocation.compiler);
    let mut paths =
        [configs, &[compiler.into(), program.into(), program.with_file_name("")]].concat();
    paths.extend(["/etc/clang", "/etc/os-release"].map(PathBuf::from));
    let home = invocation.environment.iter().find_map(|entry| entry.strip_prefix(b"HOME="));
    paths.extend(home.map(|home| locate(home).join(".config/clang")));
    let Some(job) = job else { return paths };

    let sysroot = locate(job.sysroot());
    paths.extend(["opt/rh", "etc/env.d/gcc"].map(|folder| sysroot.join(folder)));
    let toolchains =
        invocation.arguments.iter().filter_map(|a| a.strip_prefix(b"--gcc-toolchain="));
    let mut prefixes = vec![sysroot.join("usr"), program.with_file_name("..")];
    prefixes.extend(toolchains.map(locate).chain((sysroot != Path::new("/")).then_some(sysroot)));
    for prefix in prefixes {
        for targets in ["lib/gcc", "lib64/gcc", "lib/gcc-cross"].map(|folder| prefix.join(folder)) {
            for versions in children(&targets) {
                paths.extend(children(&versions).chain([versions]));
            }
            paths.push(targets);
        }
        paths.extend(["include", "include/c++"].map(|folder| prefix.join(folder)));
    }
    paths.extend(job.value("-resource-dir").map(|folder| locate(folder).join("share")));
    for header in job.values(Role::ForcedInclude) {
        paths.extend([b".pch", b".gch"].map(|ending| locate(&[header, ending].concat())));
    }
    // The driver fails without these, or looks inside them.
    paths.extend(job.named_files().map(locate));
    let profiles = invocation.arguments.iter().filter_map(|a| a.strip_prefix(b"-fprofile-use="));
    paths.extend(profiles.map(locate));
    paths
}
