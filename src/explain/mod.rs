//! `phid explain`.

mod listing;
mod page;
mod text;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anstream::AutoStream;
use anyhow::{Result, ensure};
use phid_client::{Client, ExplainOptions, Explanation, Location, Report, State, printable};
use serde_json::json;

use crate::args::Explain;
use crate::plan::same_file;
use crate::{messages, request};

pub async fn run(args: Explain, client: Client) -> Result<ExitCode> {
    let mut options = request::options(&args.work, None)?;
    options.jobs = client.config().jobs;
    let page_is_output = args.html == Some(Location::Standard);
    ensure!(
        !(page_is_output && (args.json || args.brief)),
        "with --json or --brief, --html must name a file"
    );
    ensure!(
        !args.html.as_ref().is_some_and(|page| same_file(page, &args.input)),
        "the page would overwrite the input"
    );
    let explain = ExplainOptions {
        functions: args.function.iter().map(|name| printable(name.as_encoded_bytes())).collect(),
        outlines: args.html.is_some() || !(args.json || args.brief),
    };
    request::connect(&client).await?;
    let (functions, report) = match client.explain_file(&args.input, &options, &explain).await {
        Ok(answer) => answer,
        Err(error) => {
            messages::failure(&args.input, error);
            return Ok(ExitCode::FAILURE);
        }
    };

    if let Some(location) = &args.html {
        let title = printable(args.input.input_name().as_bytes());
        let page = page::render(&title, &functions, &report.target, options.jobs as usize)?;
        phid_client::write(location, page.as_bytes())?;
    }
    if args.json {
        phid_client::write(&Location::Standard, to_json(&functions, &report).as_bytes())?;
    } else if !page_is_output {
        // Buffered below the stream that strips colours, which writes many small pieces.
        let buffered: Box<dyn Write> = Box::new(BufWriter::with_capacity(64 << 10, io::stdout()));
        let mut out = AutoStream::new(buffered, AutoStream::choice(&io::stdout()));
        let is_chosen = !args.function.is_empty();
        for function in functions.iter().filter(|function| is_chosen || has_news(function)) {
            if args.brief {
                text::heading(&mut out, function)?;
            } else if args.html.is_none() {
                text::function(&mut out, function, is_chosen)?;
            }
        }
        text::totals(&mut out, &functions, &report.target)?;
        out.flush()?;
    }
    Ok(ExitCode::SUCCESS)
}

fn has_news(function: &Explanation) -> bool {
    !function.remarks.is_empty() || matches!(function.state(), State::Changed | State::Skipped)
}

/// Holds nothing that depends on the cache, so that it can be compared between runs.
fn to_json(functions: &[Explanation], report: &Report) -> String {
    let entry = |function: &Explanation| {
        let mut entry = json!({
            "name": function.name,
            "state": listing::state_name(function.state()),
            "remarks": function.remarks,
        });
        if function.state() == State::Skipped {
            entry["reason"] = json!(function.reason);
        }
        entry
    };
    let functions: Vec<_> = functions.iter().map(entry).collect();
    let mut all = json!({ "target": report.target });
    all["functions"] = functions.into();
    format!("{all:#}\n")
}
