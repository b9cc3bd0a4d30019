//! Converting between bitcode and text with the user's LLVM tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use bytes::Bytes;
use phid_ir::bitcode;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::launch::{find, search_path};
use crate::{Config, Error};

pub async fn disassemble(config: &Config, bitcode: Bytes) -> Result<Bytes, Error> {
    // `llvm-dis` would put each in a file of its own, and print nothing.
    if let count @ 2.. = bitcode::module_count(&bitcode) {
        return Err(Error::Tool(format!(
            "it holds {count} modules, as `-fsplit-lto-unit` makes; `llvm-modextract` takes one out"
        )));
    }
    let version = version_that_wrote(&bitcode);
    convert("llvm-dis", config.llvm_dis.as_deref(), None, bitcode, version).await
}

/// `version` is that of the LLVM that made the input, if known.
pub async fn assemble(config: &Config, text: Bytes, version: Option<u32>) -> Result<Bytes, Error> {
    // ThinLTO names each module's promoted statics after its hash.
    let hash = memchr::memmem::find(&text, b"\n^0 = module:").map(|_| "-module-hash");
    convert("llvm-as", config.llvm_as.as_deref(), hash, text, version).await
}

async fn convert(
    name: &str,
    configured: Option<&Path>,
    flag: Option<&str>,
    input: Bytes,
    version: Option<u32>,
) -> Result<Bytes, Error> {
    let tool = match configured {
        Some(tool) => tool.to_owned(),
        None => choose(name, version).await.ok_or_else(|| {
            let variable = name.to_uppercase().replace('-', "_");
            Error::Tool(format!(
                "bitcode needs `{name}`, which is not on PATH; install LLVM or set PHID_{variable}"
            ))
        })?,
    };
    let cannot_run = |error| Error::Tool(format!("cannot run {}: {error}", tool.display()));
    let mut child = Command::new(&tool)
        .args(flag)
        .args(["-", "-o", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(cannot_run)?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    // If the tool stops reading, its exit status tells why.
    let feed = async move { _ = stdin.write_all(&input).await };
    let ((), output) = tokio::join!(feed, child.wait_with_output());
    let output = output.map_err(cannot_run)?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let (tool, status) = (tool.display(), output.status);
        let message = format!("{tool} failed ({status})\n{said}");
        return Err(Error::Tool(message.trim_end().to_owned()));
    }
    // Even an empty module is not written as nothing.
    if output.stdout.is_empty() {
        return Err(Error::Tool(format!("{} wrote nothing", tool.display())));
    }
    Ok(output.stdout.into())
}

/// LLVM reads older bitcode but not newer, so the best tool is the input's own version, then the
/// nearest above it. Failing that, or with no version to go by, it is the newest.
async fn choose(name: &str, wanted: Option<u32>) -> Option<PathBuf> {
    let exact = wanted.and_then(|version| find(format!("{name}-{version}").as_ref()));
    if exact.is_some() {
        return exact;
    }
    let mut tools = Vec::new();
    if let Some(plain) = find(name.as_ref()) {
        tools.push((ask_version(&plain).await.unwrap_or(0), plain));
    }
    for entry in search_path().flat_map(fs::read_dir).flatten().flatten() {
        let file = entry.file_name();
        let version = (file.to_str()).and_then(|f| f.strip_prefix(name)?.strip_prefix('-'));
        if let Some(Ok(version)) = version.map(str::parse) {
            tools.push((version, entry.path()));
        }
    }
    let able = |version| wanted.is_some_and(|wanted| version >= wanted);
    let best = tools.into_iter().min_by_key(|&(version, _)| match able(version) {
        true => (0, version),
        false => (1, u32::MAX - version),
    });
    best.map(|(_, tool)| tool)
}

async fn ask_version(tool: &Path) -> Option<u32> {
    let mut command = Command::new(tool);
    let output = command.arg("--version").stdin(Stdio::null()).output().await;
    let banner = String::from_utf8(output.ok()?.stdout).ok()?;
    leading_number(banner.split_once("LLVM version ")?.1.as_bytes())
}

/// The major version of the LLVM that wrote `module`, which is bitcode or text, if it says.
pub fn version_that_wrote(module: &[u8]) -> Option<u32> {
    if bitcode::is_bitcode(module) {
        return bitcode::llvm_version(module);
    }
    // `!llvm.ident` holds, for example, `!{!"Debian clang version 19.1.7"}`.
    const CLANG: &[u8] = b"clang version ";
    memchr::memmem::rfind_iter(module, b"= !{!\"").find_map(|start| {
        let line = module[start..].split(|&byte| byte == b'\n').next()?;
        leading_number(&line[memchr::memmem::find(line, CLANG)? + CLANG.len()..])
    })
}

fn leading_number(text: &[u8]) -> Option<u32> {
    let digits = text.split(|byte| !byte.is_ascii_digit()).next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_version_of_text_only_in_metadata() {
        let string = "@s = constant [15 x i8] c\"clang version 3\"\n";
        assert_eq!(version_that_wrote(string.as_bytes()), None);
        let ident = "!0 = !{!\"Debian clang version 19.1.7\"}\n!1 = !{!\"int\"}\n";
        assert_eq!(version_that_wrote([ident, string].concat().as_bytes()), Some(19));
    }
}
