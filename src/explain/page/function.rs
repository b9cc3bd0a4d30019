//! The part of the page that shows one function.

use maud::{Markup, html};
use phid_client::{Explanation, Kind};

use super::blocks::Side;
use super::graph;
use crate::explain::listing::{
    REMARK_CHARACTERS, clip, groups, hunks, plural, source, verdict, words,
};

const VIEWS: [(&str, &str); 4] = [
    ("flow", "Control flow"),
    ("dominators", "Dominator tree"),
    ("blocks", "Blocks"),
    ("diff", "Diff"),
];

pub fn render(function: &Explanation) -> Markup {
    let sides = match (&function.before, &function.after) {
        (Some(before), Some(after)) => vec![
            Side::new("Before", "removed", before, Some(after)),
            Side::new("After", "added", after, Some(before)),
        ],
        (Some(only), None) => vec![Side::new("Unchanged", "", only, None)],
        (None, _) => Vec::new(),
    };
    html! {
        header { h2 title=(function.name) { "@" (function.name) } p { (verdict(function)) } }
        @if !sides.is_empty() {
            (toolbar())
            section data-view="flow" { (panes(&sides, graph::control_flow)) }
            section data-view="dominators" { (panes(&sides, graph::dominator_tree)) }
            section data-view="blocks" { (panes(&sides, Side::listing)) }
            section data-view="diff" { (diff(function)) }
            div.details {
                div { h3 { "Remarks" } div.scroll { (remarks(function)) } }
                div {
                    h3 { "Selected block" }
                    div.scroll #selected { p.hint { "Click a block or a remark." } }
                }
            }
        }
    }
}

fn toolbar() -> Markup {
    html! {
        div.toolbar {
            @for (view, title) in VIEWS { button data-tab=(view) { (title) } }
            span.legend {
                span.phi { "PHI" }
                span.unsafe title="Cannot be copied into the block's predecessors" { "unsafe set" }
                span.removed { "removed" }
                span.added { "added" }
                span.back { "⇢ back edge" }
            }
            button data-zoom="0.8" title="Zoom out" { "−" }
            button data-zoom="1.25" title="Zoom in" { "+" }
            button data-zoom="fit" title="Show the whole graph" { "Fit" }
        }
    }
}

fn panes<'a>(sides: &[Side<'a>], content: impl Fn(&Side<'a>) -> Markup) -> Markup {
    html! {
        @for side in sides {
            div data-side=(side.title) {
                h3 {
                    (side.title)
                    small { (plural(side.blocks.len(), "block")) ", " (plural(side.count(Kind::Phi), "PHI")) }
                }
                div.scroll { (content(side)) }
            }
        }
    }
}

fn diff(function: &Explanation) -> Markup {
    let hunks = hunks(function);
    html! {
        div { div.scroll {
            @if hunks.is_empty() { p.hint { "No instruction changes." } }
            @for hunk in hunks {
                article.hunk data-block=(hunk[0].block) {
                    h4 { "in " (hunk[0].block) }
                    @for row in hunk {
                        div.removed[row.sign == '-'].added[row.sign == '+'] { (row.sign) (source(row.line)) }
                    }
                }
            }
        } }
    }
}

fn remarks(function: &Explanation) -> Markup {
    html! {
        @if function.remarks.is_empty() { p.hint { "None." } }
        @for group in groups(&function.remarks) {
            @let (word, link) = words(group[0]);
            // Long runs of one remark, such as mem2reg's, would hide the others.
            details open[group.len() <= 3] {
                summary {
                    b.(word) { (word) } " " strong { (group[0].pass) } " " (group[0].message)
                    @if group.len() > 1 { " " small { "×" (group.len()) } }
                }
                @for remark in group {
                    a.remark data-to=(remark.block) {
                        small { (remark.block) } " " (clip(&remark.subject, REMARK_CHARACTERS))
                        @if !remark.related.is_empty() {
                            br; i { (link) } " " (clip(&remark.related, REMARK_CHARACTERS))
                        }
                    }
                }
            }
        }
    }
}
