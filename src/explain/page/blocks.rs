//! One side of a function, before or after, and its listing by block.

use std::collections::HashSet;

use maud::{Markup, html};
use phid_client::{Edge, Kind, Line, Outline};

pub struct Side<'a> {
    pub title: &'static str,
    /// The class of what the other side lacks.
    pub change: &'static str,
    pub outline: &'a Outline,
    pub blocks: Vec<Block<'a>>,
}

pub struct Block<'a> {
    pub name: &'a str,
    /// Without the label.
    pub lines: &'a [Line],
    /// The other side has no block of this name.
    pub is_alone: bool,
}

impl<'a> Side<'a> {
    pub fn new(
        title: &'static str,
        change: &'static str,
        outline: &'a Outline,
        other: Option<&Outline>,
    ) -> Self {
        let others: Option<HashSet<&str>> =
            other.map(|other| split(other).map(|(name, _)| name).collect());
        let is_alone = |name| others.as_ref().is_some_and(|others| !others.contains(name));
        let block = |(name, lines)| Block { name, lines, is_alone: is_alone(name) };
        Self { title, change, outline, blocks: split(outline).map(block).collect() }
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.blocks.iter().map(|block| block.count(kind)).sum()
    }

    /// Every block in full, with links along both graphs. It has no limit of size.
    pub fn listing(&self) -> Markup {
        let Outline { edges, dominators, .. } = self.outline;
        let [to, from] = self.neighbours(edges);
        let [below, above] = self.neighbours(dominators);
        let links = [("from", from), ("to", to), ("idom", above), ("dominates", below)];
        html! {
            @for (index, block) in self.blocks.iter().enumerate() {
                article.(self.change)[block.is_alone] data-block=(block.name) {
                    h4 { (block.name) }
                    @for line in block.lines {
                        div class={ (class(line)) @if line.differs { " " (self.change) } } { (line.text) }
                    }
                    footer {
                        @for (word, names) in links.iter().filter(|(_, all)| !all[index].is_empty()) {
                            span { (word) @for name in &names[index] { " " a data-to=(name) { (name) } } }
                        }
                        @if index > 0 && links[2].1[index].is_empty() { span { "unreachable" } }
                    }
                }
            }
        }
    }

    /// By block: the names at the far end of its outgoing edges, and of its incoming ones.
    fn neighbours(&self, edges: &[Edge]) -> [Vec<Vec<&str>>; 2] {
        let mut ends = [(); 2].map(|()| vec![Vec::new(); self.blocks.len()]);
        for edge in edges {
            let (from, to) = (edge.from as usize, edge.to as usize);
            ends[0][from].push(self.blocks[to].name);
            ends[1][to].push(self.blocks[from].name);
        }
        ends
    }
}

impl Block<'_> {
    pub fn count(&self, kind: Kind) -> usize {
        self.lines.iter().filter(|line| line.kind() == kind).count()
    }
}

pub fn class(line: &Line) -> &'static str {
    match line.kind() {
        Kind::Phi => "phi",
        Kind::Unsafe => "unsafe",
        Kind::Debug => "debug",
        _ => "",
    }
}

fn split(outline: &Outline) -> impl Iterator<Item = (&str, &[Line])> {
    let blocks = outline.lines.chunk_by(|_, next| next.kind() != Kind::Label);
    blocks.map(|lines| (lines[0].text.as_str(), &lines[1..]))
}
