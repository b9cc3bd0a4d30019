//! The commands that inspect and manage the daemon.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use phid_client::{
    CacheChange, CacheUsage, Client, Config, FarmStatistics, LauncherStatistics, LayerCounts,
};
use serde_json::json;

use crate::args::{CacheAction, Stats};
use crate::lists::table;
use crate::messages;

pub async fn start(client: Client) -> Result<()> {
    let status = client.start().await?;
    Ok(writeln!(io::stdout(), "running, pid {}", status.pid)?)
}

/// The launcher uses the local daemon whatever `server` says, and a CI job must wait for that one.
pub async fn stop(server: bool, mut config: Config) -> Result<()> {
    ensure!(!server || config.server.is_some(), "`--server` needs the `server` setting");
    config.server.take_if(|_| !server);
    let client = Client::new(config);
    let lost =
        || client.saved_statistics().and_then(|saved| saved.farm).unwrap_or_default().lost_uploads;
    let lost_before = lost();
    let was_running = client.stop().await?;
    if let lost @ 1.. = lost().saturating_sub(lost_before) {
        messages::warning(format_args!(
            "{lost} of the uploads did not reach the farm; the daemon's log says why"
        ));
    }
    let outcome = if was_running { "stopped" } else { "not running" };
    Ok(writeln!(io::stdout(), "{outcome}")?)
}

pub async fn status(client: Client) -> Result<ExitCode> {
    let Some(status) = client.status().await? else {
        writeln!(io::stdout(), "not running")?;
        return Ok(ExitCode::FAILURE);
    };
    let config = client.config();
    let uptime = humantime::format_duration(Duration::from_secs(status.uptime_seconds));
    let mut rows = vec![
        row("status", if status.stopping { "stopping" } else { "running" }),
        match &config.server {
            Some(server) => row("server", server),
            None => row("folder", config.dir.display()),
        },
        row("version", status.version),
        row("pid", status.pid),
        row("uptime", uptime),
        row("threads", status.threads),
        row("active requests", status.active_requests),
    ];
    rows.extend(status.listen.map(|address| row("listening on", address)));
    rows.extend(usage_rows(status.cache.unwrap_or_default()));
    for farm in status.farms {
        rows.extend([row("farm", farm.url), row("  uploads waiting", farm.pending_uploads)]);
        rows.extend(farm.problem.map(|problem| row("  problem", problem)));
    }
    table(rows)?;
    Ok(ExitCode::SUCCESS)
}

pub async fn stats(args: Stats, client: Client) -> Result<()> {
    let statistics = client.statistics(args.zero).await?;
    let counts = statistics.counts.unwrap_or_default();
    let launcher = statistics.launcher.unwrap_or_default();
    let status = client.status().await?;
    let usage = status.and_then(|status| status.cache).unwrap_or_default();
    if args.json {
        let mut json = json!(counts);
        json["requests"] = json!(statistics.requests);
        json["failures"] = json!(statistics.failures);
        json["launcher"] = json!(launcher);
        json["farm"] = json!(statistics.farm.unwrap_or_default());
        json["cache"] = json!(usage);
        return Ok(writeln!(io::stdout(), "{json:#}")?);
    }
    let mut rows = launcher_rows(&launcher);
    rows.extend([
        row("requests", statistics.requests),
        row("  failed", statistics.failures),
        row("input", ByteSize(counts.input_bytes)),
        row("functions", counts.functions),
        row("  cached", counts.cached),
        row("  optimized", counts.optimized),
        row("  skipped", counts.skipped),
    ]);
    rows.extend(usage_rows(usage));
    rows.extend(counts.layers.iter().map(|(layer, counts)| layer_row(layer, *counts)));
    rows.extend(statistics.farm.iter().flat_map(farm_rows));
    rows.push(row("rewrites", counts.passes.values().sum::<u64>()));
    rows.extend((counts.passes.iter()).map(|(pass, count)| row(&format!("  {pass}"), count)));
    Ok(table(rows)?)
}

pub async fn cache(action: CacheAction, client: Client) -> Result<ExitCode> {
    let change = match action {
        CacheAction::Clear => client.clear_cache().await?,
        CacheAction::Gc => client.compact_cache().await?,
        CacheAction::Verify => {
            let found = client.verify_cache().await?;
            table([
                row("sound entries", found.sound_entries),
                row("damaged entries removed", found.damaged_entries),
                row("damaged databases set aside", found.damaged_databases),
            ])?;
            let damaged = found.damaged_entries + found.damaged_databases > 0;
            return Ok(ExitCode::from(u8::from(damaged)));
        }
    };
    let CacheChange { before, after } = change;
    table([("before", before), ("after", after)].map(|(when, usage)| {
        let usage = usage.unwrap_or_default();
        let (entries, size) = (usage.disk_entries, ByteSize(usage.disk_bytes));
        row(when, format_args!("{entries} entries on disk, {size}"))
    }))?;
    Ok(ExitCode::SUCCESS)
}

fn launcher_rows(launcher: &LauncherStatistics) -> Vec<[String; 2]> {
    let layer = |name: &str| launcher.layers.get(name).copied().unwrap_or_default();
    let (compiles, bypassed) = (layer("compiles"), launcher.bypassed.values().sum::<u64>());
    let mut rows = vec![row("compiler calls", compiles.hits + compiles.misses + bypassed)];
    rows.extend(["compiles", "shards", "functions"].map(|name| layer_row(name, layer(name))));
    rows.push(row("  with errors", launcher.failed));
    for (title, reasons) in [
        ("compiled whole", &launcher.compiled_whole),
        ("not stored", &launcher.unstored),
        ("bypassed", &launcher.bypassed),
    ] {
        rows.push(row(&format!("  {title}"), reasons.values().sum::<u64>()));
        rows.extend(reasons.iter().map(|(reason, count)| row(&format!("    {reason}"), count)));
    }
    let saved = Duration::from_millis(launcher.saved_milliseconds);
    rows.push(row("  time saved", humantime::format_duration(saved)));
    rows
}

fn farm_rows(farm: &FarmStatistics) -> [[String; 2]; 10] {
    let counts = |hits, misses| LayerCounts { hits, misses };
    [
        row("farm calls", farm.calls),
        row("  errors", farm.errors),
        layer_row("compiles", counts(farm.compile_hits, farm.compile_misses)),
        layer_row("shards", counts(farm.shard_hits, farm.shard_misses)),
        layer_row("functions", counts(farm.function_hits, farm.function_misses)),
        row("  compiled remotely", farm.remote_compiles),
        row("  entries uploaded", farm.uploaded_entries),
        row("  uploads lost", farm.lost_uploads),
        row("  received", ByteSize(farm.bytes_received)),
        row("  sent", ByteSize(farm.bytes_sent)),
    ]
}

fn layer_row(layer: &str, LayerCounts { hits, misses }: LayerCounts) -> [String; 2] {
    let rate = 100.0 * hits as f64 / (hits + misses).max(1) as f64;
    row(&format!("  {layer}"), format_args!("{hits} hits, {misses} misses ({rate:.0}% hit)"))
}

fn usage_rows(usage: CacheUsage) -> [[String; 2]; 2] {
    let describe = |entries, bytes, limit| {
        let (bytes, limit) = (ByteSize(bytes), ByteSize(limit));
        format!("{entries} entries, {bytes} of {limit}")
    };
    let memory = describe(usage.memory_entries, usage.memory_bytes, usage.memory_limit);
    let disk = describe(usage.disk_entries, usage.disk_bytes, usage.disk_limit);
    [row("cache in memory", memory), row("cache on disk", usage.disk_problem.unwrap_or(disk))]
}

fn row(name: &str, value: impl ToString) -> [String; 2] {
    [name.to_owned(), value.to_string()]
}
