//! Holds what phid makes of bitcode against what it makes of the same module as text.

use anyhow::{Result, anyhow, bail, ensure};
use phid_ir::Module;
use phid_ir::bitcode::{Bitcode, Unsupported};

use crate::llvm::Llvm;
use crate::{DEFAULT, optimize, process};

/// What `docs/input.md` says is left to LLVM's tools. Anything else is a fault.
const LEFT_TO_TOOLS: [&str; 8] = [
    "a name that needs escapes",
    "the address of a block",
    "an unusual instruction",
    "Windows' exceptions",
    "a personality that is an expression",
    "a value that is passed as metadata",
    "metadata in a bundle",
    "another address space",
];

/// Fails unless both formats give the same module. Returns whether phid reads the bitcode itself.
pub fn agrees_with_text(llvm: Llvm, module: &[u8]) -> Result<bool> {
    let bitcode = process::output(&llvm.tool("opt", ["-"]).stdin_bytes(module))?;
    // LLVM upgrades some of what it reads from bitcode, such as the data layout.
    let text = llvm.opt(&bitcode, &[])?;
    let ours = match rewrite(&bitcode)? {
        Ok(ours) => llvm.opt(&ours, &[])?,
        Err(Unsupported(what)) if LEFT_TO_TOOLS.contains(&what) => return Ok(false),
        Err(Unsupported(what)) => bail!("its bitcode is refused for {what}"),
    };
    let expected = llvm.opt(&optimize(&text, DEFAULT)?.text, &[])?;
    // Reading text can merge nodes that bitcode keeps apart.
    let again = |_| same_module(&llvm.opt(&ours, &[])?, &expected);
    same_module(&ours, &expected).or_else(again).map(|()| true)
}

/// For a module that must need no tools.
pub fn require_agreement(llvm: Llvm, module: &[u8]) -> Result<()> {
    ensure!(agrees_with_text(llvm, module)?, "its bitcode is left to LLVM's tools");
    Ok(())
}

/// Encodes every function afresh, changed or not.
pub fn rewrite(file: &[u8]) -> Result<Result<Vec<u8>, Unsupported>> {
    let read = Bitcode::read(file).and_then(|bitcode| Ok((bitcode.sketch()?, bitcode)));
    let (sketch, bitcode) = match read {
        Ok(read) => read,
        Err(unsupported) => return Ok(Err(unsupported)),
    };
    let text = optimize(&sketch, DEFAULT)?.text;
    let module = Module::index(&text).map_err(|error| anyhow!("{error}"))?;
    let encode = |function| {
        let whole = &text[module.function_range(function)];
        let header = whole.iter().position(|&byte| byte == b'\n').unwrap_or(0);
        bitcode.encode(function, &whole[header..whole.len() - "}".len()]).map(Some)
    };
    let blocks = (0..module.function_count()).map(encode).collect::<Result<_, _>>();
    Ok(blocks.and_then(|blocks| bitcode.splice(blocks)).map(|pieces| pieces.concat()))
}

/// Compares what `opt` printed, but for the comments that give the order of use lists.
pub fn same_module(actual: &[u8], expected: &[u8]) -> Result<()> {
    let [actual, expected] = [actual, expected].map(String::from_utf8_lossy);
    let lines = |text: &str| -> Vec<String> {
        let code = text.lines().map(|line| line.split("; preds = ").next().unwrap_or(line));
        code.chain(["the end"]).map(str::to_owned).collect()
    };
    match lines(&actual).into_iter().zip(lines(&expected)).find(|(ours, theirs)| ours != theirs) {
        Some((ours, theirs)) => bail!("bitcode gives\n{ours}\nwhere text gives\n{theirs}"),
        None => Ok(()),
    }
}
