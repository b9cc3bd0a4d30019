//! `phid opt`.

use std::num::NonZero;
use std::process::ExitCode;
use std::thread;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use phid_client::{Client, Counts, Error, Location, Report};
use serde_json::json;

use crate::args::Opt;
use crate::plan::{Item, plan};
use crate::{messages, request};

pub async fn run(args: Opt, client: Client) -> Result<ExitCode> {
    let mut options = request::options(&args.work, args.cache_layers.as_deref())?;
    let items = plan(&args)?;
    args.report.iter().try_for_each(phid_client::check_writable)?;
    let jobs = args.jobs.unwrap_or(client.config().jobs);
    let at_once = match (items.len() as u32, jobs) {
        (1, _) => 1,
        // Twice the cores, so that one file's I/O overlaps another's work.
        (_, 0) => 2 * thread::available_parallelism().map_or(1, NonZero::get) as u32,
        (files, jobs) => files.min(jobs),
    };
    options.jobs = jobs / at_once;
    request::connect(&client).await?;

    let progress = progress_bar(items.len());
    let (client, options) = (&client, &options);
    let mut outcomes = stream::iter(items.iter().enumerate())
        .map(|(index, item)| async move {
            let outcome = client.optimize_file(&item.input, &item.output, item.format, options);
            (index, outcome.await)
        })
        .buffer_unordered(at_once as usize);
    let mut reports = vec![None; items.len()];
    while let Some((index, outcome)) = outcomes.next().await {
        let input = &items[index].input;
        match outcome {
            Ok(report) => {
                if !report.warnings.is_empty() {
                    progress.suspend(|| messages::warnings(input, &report.warnings));
                }
                if report.counts.as_ref().is_some_and(|counts| {
                    counts.functions > 0 && counts.optnone == counts.functions
                }) {
                    progress.suspend(|| messages::all_optnone(input));
                }
                reports[index] = Some(report);
            }
            // Every other file would meet the same.
            Err(error @ (Error::Unreachable { .. } | Error::Start(..))) => return Err(error.into()),
            Err(error @ Error::Write(Location::Standard, _)) => return Err(error.into()),
            Err(error) => progress.suspend(|| messages::failure(input, error)),
        }
        progress.inc(1);
    }
    progress.finish_and_clear();

    let failed = reports.iter().filter(|report| report.is_none()).count();
    if let Some(location) = args.report.filter(|_| failed < items.len()) {
        phid_client::write(&location, report_json(&items, &reports).as_bytes())?;
    }
    if failed > 0 && items.len() > 1 {
        anyhow::bail!("{failed} of {} inputs failed", items.len());
    }
    Ok(ExitCode::from(u8::from(failed > 0)))
}

/// indicatif draws nothing unless standard error is a terminal.
fn progress_bar(files: usize) -> ProgressBar {
    if files == 1 {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} files, {eta} left");
    let bar = ProgressBar::new(files as u64).with_style(style.expect("a valid template"));
    bar.tick();
    bar
}

/// The totals, and then each file that succeeded.
fn report_json(items: &[Item], reports: &[Option<Report>]) -> String {
    let mut totals = Counts::default();
    let mut files = Vec::new();
    for (item, report) in items.iter().zip(reports) {
        let Some(report) = report else { continue };
        let counts = report.counts.clone().unwrap_or_default();
        totals += &counts;
        files.push(json!({
            "input": item.input.input_name(),
            "output": item.output.output_name(),
            "target": report.target,
            "warnings": report.warnings.len(),
            "counts": counts,
        }));
    }
    let mut report = json!(totals);
    report["failed"] = json!(items.len() - files.len());
    report["files"] = json!(files);
    format!("{report:#}\n")
}
