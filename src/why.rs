//! `phid why`.

use std::io::{self, Write};
use std::path;

use anyhow::Result;
use phid_client::{Client, CompileOutcome, CompiledShard, Config};

use crate::args::Why;

/// A shard of a large module has hundreds of functions.
const NAMES_SHOWN: usize = 8;

pub async fn run(args: Why, mut config: Config) -> Result<()> {
    // The launcher uses no other daemon than the local one.
    config.server = None;
    let record = Client::new(config).why(&path::absolute(&args.file)?).await?;
    let mut out = io::stdout().lock();
    writeln!(out, "{} -> {}", record.source, record.output)?;
    for cause in &record.causes {
        writeln!(out, "missed: {cause}")?;
    }
    match record.outcome() {
        CompileOutcome::Hit => writeln!(out, "hit: nothing was compiled")?,
        CompileOutcome::Whole => writeln!(out, "compiled whole: {}", record.reason)?,
        CompileOutcome::Failed => writeln!(out, "failed: the source has errors")?,
        CompileOutcome::Sharded => {
            let compiled = record.compiled_shards.len();
            let all = compiled + record.cached_shards as usize;
            writeln!(out, "compiled {compiled} of {all} shards")?;
        }
        _ => writeln!(out, "passed to the real compiler: {}", record.reason)?,
    }
    for shard in &record.compiled_shards {
        writeln!(out, "  {}", describe(shard, if args.all { usize::MAX } else { NAMES_SHOWN }))?;
    }
    if !record.unstored.is_empty() {
        writeln!(out, "not stored: {}", record.unstored)?;
    }
    Ok(())
}

fn describe(shard: &CompiledShard, most_names: usize) -> String {
    let moved = if shard.only_lines_moved { ", only lines moved" } else { "" };
    let (shown, hidden) = shard.functions.split_at(shard.functions.len().min(most_names));
    let names = match (shown, hidden.len()) {
        ([], _) => "data".to_owned(),
        (_, 0) => shown.join(" "),
        (_, more) => format!("{} and {more} more (--all lists them)", shown.join(" ")),
    };
    format!("{} ms{moved}: {names}", shard.milliseconds)
}
