//! Draws control-flow graphs and dominator trees as SVG.

use std::borrow::Cow;
use std::fmt;

use dugong::Point;
use maud::{Markup, html};
use phid_client::{Edge, Kind, Line};

use super::blocks::{Block, Side, class};
use super::layout::{MOST_BLOCKS, lay_out};
use crate::explain::listing::{clip, plural};

/// In pixels, for the stylesheet's 11px monospace font.
const CHARACTER_WIDTH: f64 = 6.7;
const ROW_HEIGHT: usize = 15;
const TITLE_HEIGHT: usize = 20;
const PADDING: usize = 8;

/// A box shows this much of its block; selecting it shows the rest.
const MOST_CHARACTERS: usize = 42;
const MOST_ROWS: usize = 10;

struct Row<'a> {
    text: Cow<'a, str>,
    class: &'static str,
    differs: bool,
}

pub fn control_flow(side: &Side) -> Markup {
    draw(side, &side.outline.edges, instructions, |route, _| curve(route))
}

pub fn dominator_tree(side: &Side) -> Markup {
    draw(side, &side.outline.dominators, counts, elbow)
}

/// What every graph on the page refers to.
pub fn definitions() -> Markup {
    html! {
        svg #definitions {
            marker #arrow viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto" {
                path d="M0 0L8 4L0 8z" {}
            }
        }
    }
}

fn instructions<'a>(block: &Block<'a>) -> Vec<Row<'a>> {
    let row = |line: &'a Line| {
        // Alignment and metadata would take the room of what matters.
        let ends = [", align ", ", !"].map(|tail| line.text.find(tail).unwrap_or(line.text.len()));
        let text = clip(&line.text[..ends[0].min(ends[1])], MOST_CHARACTERS);
        Row { text, class: class(line), differs: line.differs }
    };
    let body = block.lines.iter().take_while(|line| line.kind() != Kind::Terminator);
    let terminator = block.lines.get(body.clone().count());
    let mut rows: Vec<Row> = body.filter(|line| line.kind() != Kind::Debug).map(row).collect();
    if rows.len() >= MOST_ROWS {
        let hidden = rows.split_off(MOST_ROWS - 2);
        let unsafe_ones = hidden.iter().filter(|row| row.class == "unsafe").count();
        let text = format!("… {} more, {unsafe_ones} unsafe", hidden.len()).into();
        rows.push(Row { text, class: "more", differs: hidden.iter().any(|row| row.differs) });
    }
    rows.extend(terminator.map(row));
    rows
}

fn counts<'a>(block: &Block<'a>) -> Vec<Row<'a>> {
    let row = |text: String, class| Row { text: text.into(), class, differs: false };
    let (phis, unsafe_ones) = (block.count(Kind::Phi), block.count(Kind::Unsafe));
    let phis = (phis > 0).then(|| row(plural(phis, "PHI"), "phi"));
    let unsafe_ones = (unsafe_ones > 0).then(|| row(format!("{unsafe_ones} unsafe"), "unsafe"));
    phis.into_iter().chain(unsafe_ones).collect()
}

/// `path` is given an edge's route, and the points just below its source and above its target.
fn draw<'a>(
    side: &Side<'a>,
    edges: &[Edge],
    rows: fn(&Block<'a>) -> Vec<Row<'a>>,
    path: fn(&[Point], [Point; 2]) -> String,
) -> Markup {
    let blocks = side.blocks.len();
    if blocks > MOST_BLOCKS {
        return not_drawn(&format!("it has {blocks} blocks, and the limit is {MOST_BLOCKS}"));
    }
    let rows: Vec<Vec<Row>> = side.blocks.iter().map(rows).collect();
    let sizes: Vec<_> =
        side.blocks.iter().zip(&rows).map(|(block, rows)| size(block, rows)).collect();
    let Some(layout) = lay_out(&sizes, edges) else {
        return not_drawn(&format!("its {} edges are too tangled to lay out", edges.len()));
    };
    let port = |block: u32, down: f64| {
        let (corner, (width, height)) = (layout.corners[block as usize], sizes[block as usize]);
        Point { x: corner.x + width / 2.0, y: corner.y + down * height }
    };
    let (width, height) = (layout.width.ceil(), layout.height.ceil());
    html! {
        svg.graph viewBox={ "0 0 " (width) " " (height) } {
            @for (edge, route) in edges.iter().zip(&layout.routes) {
                path.back[edge.back] d=(path(route, [port(edge.from, 1.0), port(edge.to, 0.0)])) {}
            }
            @for (index, block) in side.blocks.iter().enumerate() {
                (node(side, block, &rows[index], layout.corners[index], sizes[index]))
            }
        }
    }
}

fn not_drawn(reason: &str) -> Markup {
    html! {
        p.notice {
            "This graph is not drawn: " (reason) ". "
            a data-tab="blocks" { "Blocks" }
            " lists all of it, with links along its edges and its dominator tree."
        }
    }
}

fn size(block: &Block, rows: &[Row]) -> (f64, f64) {
    let texts = rows.iter().map(|row| &*row.text).chain([block.name]);
    let longest = texts.map(|text| text.chars().count()).fold(0, usize::max).min(MOST_CHARACTERS);
    let width = (longest as f64 * CHARACTER_WIDTH).ceil() + 2.0 * PADDING as f64;
    let foot = if rows.is_empty() { 0 } else { 4 };
    (width, (TITLE_HEIGHT + rows.len() * ROW_HEIGHT + foot) as f64)
}

fn node(
    side: &Side,
    block: &Block,
    rows: &[Row],
    at: Point,
    (width, height): (f64, f64),
) -> Markup {
    let place = format!("translate({})", Pixel(at));
    html! {
        g.(side.change)[block.is_alone] data-block=(block.name) transform=(place) {
            rect.box width=(width) height=(height) rx="5" {}
            text.name x=(PADDING) y="14" { (clip(block.name, MOST_CHARACTERS)) }
            @for (index, row) in rows.iter().enumerate() {
                @let top = TITLE_HEIGHT + index * ROW_HEIGHT;
                @if matches!(row.class, "phi" | "unsafe") {
                    rect.(row.class) x="1" y=(top) width=(width - 2.0) height=(ROW_HEIGHT) {}
                }
                @if row.differs { rect.(side.change) x="1" y=(top) width="3" height=(ROW_HEIGHT) {} }
                text class=(row.class) x=(PADDING) y=(top + 11) { (row.text) }
            }
        }
    }
}

/// The edges to all of a block's children share one line between the layers, where curves to far
/// children would cross the block's neighbours.
fn elbow(route: &[Point], [from, to]: [Point; 2]) -> String {
    let between = route.get(1).map_or(from.y, |point| point.y);
    format!("M{}V{}H{}V{}", Pixel(from), whole(between), whole(to.x), whole(to.y))
}

/// Rounds each corner, from the middle of one segment to the middle of the next.
fn curve(route: &[Point]) -> String {
    let [first, .., last] = route else { return String::new() };
    let mut path = format!("M{}", Pixel(*first));
    for (index, pair) in route.windows(2).enumerate() {
        let (corner, next) = (pair[0], pair[1]);
        let middle = Pixel(Point { x: corner.x.midpoint(next.x), y: corner.y.midpoint(next.y) });
        path += &match index {
            0 => format!("L{middle}"),
            _ => format!("Q{} {middle}", Pixel(corner)),
        };
    }
    path + &format!("L{}", Pixel(*last))
}

struct Pixel(Point);

impl fmt::Display for Pixel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", whole(self.0.x), whole(self.0.y))
    }
}

/// `{:.0}` took a tenth of the time for a whole page.
fn whole(coordinate: f64) -> i64 {
    coordinate.round_ties_even() as i64
}
