//! Just enough of clang's command line to find the source and the outputs.
//!
//! The daemon checks what is found here against the driver's own answer, so a misreading costs
//! only a bypass. What each flag means is decided there too.

use std::path::Path;

use bytes::Bytes;
use phid_proto::v1::Invocation;
use phid_proto::{bytes_of, path_of};

use super::Bypass;

/// Flags whose value is the next argument.
const SEPARATE: &str = "-D -U -I -F -L -B -l -x -z -T -u -e -include -imacros -include-pch \
    -isystem -iquote -idirafter -iprefix -iwithprefix -iwithprefixbefore -isysroot -iwithsysroot \
    -iframework -cxx-isystem -isystem-after -ivfsoverlay --sysroot -target -arch -mllvm -Xclang \
    -Xassembler -Xlinker -Xpreprocessor -Xanalyzer --param --config -resource-dir -MJ -rpath \
    -framework -gcc-toolchain --serialize-diagnostics -fdebug-compilation-dir --include --std";

/// Fills in the fields of an invocation that come from its arguments.
pub fn parse(arguments: Vec<Bytes>) -> Result<Invocation, Bypass> {
    let mut shape: Vec<Bytes> = Vec::with_capacity(arguments.len());
    let (mut sources, mut targets) = (Vec::new(), Vec::new());
    let (mut output, mut depfile) = (None, None);
    let (mut compiles, mut wants_depfile) = (false, false);
    let mut rest = arguments.iter();
    while let Some(argument) = rest.next() {
        if let Some(reason) = other_purpose(argument) {
            return Err(reason.into());
        }
        if let Some(flag) = per_file_flag(argument) {
            let value = match argument.slice(flag.len()..) {
                joined if joined.is_empty() => rest.next().ok_or("bad-arguments")?.clone(),
                joined => joined,
            };
            wants_depfile |= flag.starts_with("-Wp");
            match flag {
                "-o" => output = Some(value),
                "-MT" => targets.push(value),
                "-MQ" => targets.push(quote_for_make(&value)),
                _ => depfile = Some(value),
            }
            shape.push(flag.into());
        } else if argument.starts_with(b"-") {
            compiles |= argument == "-c";
            wants_depfile |= argument == "-MD" || argument == "-MMD";
            shape.push(argument.clone());
            if SEPARATE.split(' ').any(|flag| flag == argument) {
                shape.extend(rest.next().cloned());
            }
        } else {
            shape.push(bytes_of(path_of(argument).extension().unwrap_or_default()));
            sources.push(argument.clone());
        }
    }

    let source = match (&sources[..], compiles) {
        ([], _) => return Err("no-input".into()),
        (_, false) => return Err("link".into()),
        ([source], true) => source.clone(),
        _ => return Err("several-inputs".into()),
    };
    if [&b".s"[..], b".S", b".asm"].iter().any(|ending| source.ends_with(ending)) {
        return Err("other-language".into());
    }
    let name = Path::new(path_of(&source).file_name().unwrap_or_default());
    let output = output.unwrap_or_else(|| bytes_of(name.with_extension("o")));
    let beside_output = || bytes_of(path_of(&output).with_extension("d"));
    let depfile = wants_depfile.then(|| depfile.unwrap_or_else(beside_output));
    if !wants_depfile {
        targets.clear();
    } else if targets.is_empty() {
        targets.push(quote_for_make(&output));
    }
    Ok(Invocation { arguments, shape, source, output, depfile, targets, ..Invocation::default() })
}

fn other_purpose(argument: &[u8]) -> Option<&'static str> {
    Some(match argument {
        b"-E" | b"-M" | b"-MM" => "preprocess",
        b"-S" | b"-fsyntax-only" | b"--analyze" | b"--precompile" => "no-object",
        b"-" => "standard-input",
        b"-v" | b"-###" | b"--version" | b"--help" | b"-help" | b"--verbose" => "query",
        _ if argument.starts_with(b"-print-") || argument.starts_with(b"--print-") => "query",
        // The driver acts on these itself, and its answer does not show them.
        b"--" | b"-time" => "unsupported-flag",
        _ => {
            let flags =
                ["-MJ", "-gen-", "-fproc-stat-report", "--rsp-quoting", "-save-", "--save-"];
            return (flags.iter().any(|flag| argument.starts_with(flag.as_bytes())))
                .then_some("unsupported-flag");
        }
    })
}

/// The flags whose values differ from one file of a project to the next.
fn per_file_flag(argument: &[u8]) -> Option<&'static str> {
    let flags = ["-o", "-MF", "-MT", "-MQ", "-Wp,-MD,", "-Wp,-MMD,"];
    let flag = flags.into_iter().find(|flag| argument.starts_with(flag.as_bytes()))?;
    // After another comma come more flags.
    let has_more = flag.ends_with(',') && argument[flag.len()..].contains(&b',');
    (!has_more && !argument.starts_with(b"-obj")).then_some(flag)
}

/// As clang's `quoteMakeTarget`.
fn quote_for_make(target: &[u8]) -> Bytes {
    let mut quoted = Vec::with_capacity(target.len());
    for (at, &byte) in target.iter().enumerate() {
        match byte {
            b' ' | b'\t' => {
                quoted.extend(target[..at].iter().rev().take_while(|&&before| before == b'\\'));
                quoted.push(b'\\');
            }
            b'$' => quoted.push(b'$'),
            b'#' => quoted.push(b'\\'),
            _ => {}
        }
        quoted.push(byte);
    }
    quoted.into()
}
