//! Dominance frontiers, found on demand, since listing them all can take quadratic space.
//!
//! `join` is in the frontier of `block` when an edge leads to it from the subtree of `block`, and
//! its immediate dominator lies above `block`. With edges sorted by the preorder of their sources,
//! that is a search of one range for keys below a bound, which a tree of minima answers.
//! Only the first edge to a join has its dominator for a key. Each later one has the source of the
//! edge before it, so a search meets a join once however many edges lead there.

use super::flow::Flow;
use super::graph::{Graph, NONE};

/// Ranges up to this long are quicker to scan.
const SHORT_RANGE: usize = 32;

pub struct Frontiers<'a> {
    flow: &'a Flow,
    /// From the preorder number of an edge's source to the rank of its target. Edges of the
    /// dominator tree are left out.
    edges: Graph,
    /// A binary heap of minima. Each leaf is the key of an edge, as a preorder number.
    least: Vec<u32>,
    /// What [`Self::reset`] must put back.
    undo: Vec<(u32, u32)>,
}

impl<'a> Frontiers<'a> {
    pub fn new(flow: &'a Flow) -> Self {
        let tree = flow.tree();
        let joining =
            flow.successors().edges().filter(|&(from, to)| tree[to as usize].idom != from);
        let edges = Graph::from_edges(
            tree.len(),
            joining.map(|(from, to)| (tree[from as usize].enter, to)),
        );
        let leaves = edges.all_targets().len().next_power_of_two();
        let mut least = vec![NONE; 2 * leaves];
        let mut keys: Vec<u32> = tree
            .iter()
            .map(|node| tree.get(node.idom as usize).map_or(0, |idom| idom.enter))
            .collect();
        for (leaf, (source, join)) in least[leaves..].iter_mut().zip(edges.edges()) {
            *leaf = std::mem::replace(&mut keys[join as usize], source);
        }
        for node in (1..leaves).rev() {
            least[node] = least[2 * node].min(least[2 * node + 1]);
        }
        Self { flow, edges, least, undo: Vec::new() }
    }

    /// Adds the frontier of `rank` to `found`, and may stop once that holds `most`. It may leave
    /// out a rank that it has given since the last reset, which keeps an iterated frontier linear.
    pub fn take(&mut self, rank: u32, most: usize, found: &mut Vec<u32>) {
        let node = self.flow.tree()[rank as usize];
        let range = self.edges.first_edge(node.enter)..self.edges.first_edge(node.leave);
        let leaves = self.least.len() / 2;
        if range.len() <= SHORT_RANGE {
            let keyed =
                self.least[leaves..][range.clone()].iter().zip(&self.edges.all_targets()[range]);
            found.extend(keyed.filter(|&(&key, _)| key < node.enter).map(|(_, &join)| join));
        } else {
            self.search(1, 0..leaves, &range, node.enter, most, found);
        }
    }

    /// Recurses only as deep as the heap, which is logarithmic.
    fn search(
        &mut self,
        node: usize,
        covered: std::ops::Range<usize>,
        wanted: &std::ops::Range<usize>,
        bound: u32,
        most: usize,
        found: &mut Vec<u32>,
    ) {
        let is_apart = covered.end <= wanted.start || wanted.end <= covered.start;
        if self.least[node] >= bound || is_apart || found.len() >= most {
            return;
        }
        self.undo.push((node as u32, self.least[node]));
        self.least[node] = if covered.len() == 1 {
            found.push(self.edges.all_targets()[covered.start]);
            NONE
        } else {
            let middle = covered.start.midpoint(covered.end);
            self.search(2 * node, covered.start..middle, wanted, bound, most, found);
            self.search(2 * node + 1, middle..covered.end, wanted, bound, most, found);
            self.least[2 * node].min(self.least[2 * node + 1])
        };
    }

    pub fn reset(&mut self) {
        while let Some((node, key)) = self.undo.pop() {
            self.least[node as usize] = key;
        }
    }
}
