//! The self-contained page.
//!
//! Each function is rendered here and stored deflated, and the script unpacks only the one that is
//! chosen. So a module of thousands of functions opens as quickly as a small one. maud escapes all
//! text from the IR.

mod blocks;
mod function;
mod graph;
mod layout;

use std::io::{self, Write};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use phid_client::Explanation;
use phid_passes::PASSES;
use rayon::prelude::*;

use super::listing::{census, state_name, tally};

/// The page may load nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// Uses at most `threads` threads, or all if that is 0.
pub fn render(
    title: &str,
    functions: &[Explanation],
    target: &str,
    threads: usize,
) -> Result<String> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    let packed = functions.par_iter().with_max_len(1).map(|each| pack(&function::render(each)));
    let packed: Vec<String> = pool.install(|| packed.collect::<io::Result<_>>())?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · phid explain" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                (sidebar(title, functions, target))
                main #main { noscript { p.notice { "This page needs JavaScript." } } }
                (graph::definitions())
                @for (index, packed) in packed.iter().enumerate() {
                    script id={ "packed-" (index) } type="text/plain" { (PreEscaped(packed)) }
                }
                script type="module" { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    Ok(page.into_string())
}

fn pack(markup: &Markup) -> io::Result<String> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(markup.0.as_bytes())?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}

fn sidebar(title: &str, functions: &[Explanation], target: &str) -> Markup {
    html! {
        aside {
            h1 { (title) }
            p { (census(functions, target)) }
            input #search type="search" placeholder="Search functions" aria-label="Search functions";
            select #filter aria-label="Filter" {
                option value="" { "All functions" }
                option value="changed" { "Changed" }
                option value="refused" { "With refusals" }
                option value="skipped" { "Skipped" }
                @for pass in PASSES { option value=(pass.name) { "With remarks of " (pass.name) } }
            }
            nav #functions {
                @for (index, function) in functions.iter().enumerate() {
                    @let (fired, refused) = tally(&function.remarks);
                    a href={ "#" (index) } data-tags=(tags(function, refused > 0)) {
                        span { (function.name) }
                        @if fired > 0 { b.fired title="fired" { (fired) } }
                        @if refused > 0 { b.refused title="refused" { (refused) } }
                    }
                }
            }
            p #shown {}
        }
    }
}

/// The values of the filter that show `function`.
fn tags(function: &Explanation, has_refusals: bool) -> String {
    let has_remarks = |pass: &&str| function.remarks.iter().any(|remark| remark.pass == *pass);
    let mut tags = vec![state_name(function.state())];
    tags.extend(has_refusals.then_some("refused"));
    tags.extend(PASSES.iter().map(|pass| pass.name).filter(has_remarks));
    tags.join(" ")
}
