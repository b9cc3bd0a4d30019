//! The blocks where different definitions of a variable meet, and so may need a PHI.
//!
//! They are the iterated dominance frontier of the definitions (Cytron et al.), which is nearly
//! always small. But in a ladder of branches or a deep nest it holds most of the function, for
//! every variable. Only the part that the uses can see matters, and two things find that sooner:
//!
//! - Nothing matters outside the subtree of a definition that dominates all the uses.
//! - Where the variable is live is a small graph of its own, if the uses are near.
//!
//! The searches take turns with a rising limit, so the cost is that of the cheaper one.

use hashbrown::HashMap;

use super::dominators::immediate_dominators;
use super::flow::{Flow, TreeNode};
use super::frontiers::Frontiers;
use super::graph::Graph;

/// The first limit, besides a few steps for each definition.
const FIRST_LIMIT: usize = 32;

/// Handles one variable at a time. Blocks are given by rank.
pub struct Joins<'a> {
    flow: &'a Flow,
    frontiers: Frontiers<'a>,
    defines: Vec<bool>,
    is_found: Vec<bool>,
    frontier: Vec<u32>,
    pub found: Vec<u32>,
}

impl<'a> Joins<'a> {
    pub fn new(flow: &'a Flow) -> Self {
        Self {
            flow,
            frontiers: Frontiers::new(flow),
            defines: vec![false; flow.order.len()],
            is_found: vec![false; flow.order.len()],
            frontier: Vec::new(),
            found: Vec::new(),
        }
    }

    /// Finds at least those joins that can reach the start of one of `uses` with no definition on
    /// the way. Returns a bound on the steps that it took.
    pub fn find(&mut self, definitions: &[u32], uses: impl Iterator<Item = u32>) -> usize {
        definitions.iter().for_each(|&rank| self.defines[rank as usize] = true);
        let mut limit = FIRST_LIMIT + 4 * definitions.len();
        if !self.follow_frontiers(definitions, self.flow.tree()[0], limit) {
            let uses: Vec<u32> = uses.collect();
            let scope = self.scope(definitions, &uses);
            while !self.follow_frontiers(definitions, scope, limit)
                && !self.follow_live_range(&uses, limit)
            {
                limit *= 4;
            }
        }
        definitions.iter().for_each(|&rank| self.defines[rank as usize] = false);
        limit
    }

    /// The innermost definition that strictly dominates all of `uses`, or else the entry.
    fn scope(&self, definitions: &[u32], uses: &[u32]) -> TreeNode {
        let tree = self.flow.tree();
        let places = uses.iter().map(|&rank| tree[rank as usize].enter);
        let (first, last) = (places.clone().min(), places.max());
        definitions
            .iter()
            .map(|&rank| tree[rank as usize])
            .filter(|node| Some(node.enter) < first && last < Some(node.leave))
            .max_by_key(|node| node.enter)
            .unwrap_or(tree[0])
    }

    /// The iterated frontier strictly below `scope`. No block elsewhere has a frontier there.
    fn follow_frontiers(&mut self, definitions: &[u32], scope: TreeNode, mut limit: usize) -> bool {
        let tree = self.flow.tree();
        let is_inside =
            |rank: u32| (scope.enter + 1..scope.leave).contains(&tree[rank as usize].enter);
        self.found.clear();
        let mut next = 0;
        while limit > 0
            && let Some(&rank) =
                definitions.get(next).or_else(|| self.found.get(next - definitions.len()))
        {
            let is_repeat = next >= definitions.len() && self.defines[rank as usize];
            if is_inside(rank) && !is_repeat {
                self.frontiers.take(rank, limit, &mut self.frontier);
                limit = limit.saturating_sub(self.frontier.len());
                for join in self.frontier.drain(..).filter(|&join| is_inside(join)) {
                    if !std::mem::replace(&mut self.is_found[join as usize], true) {
                        self.found.push(join);
                    }
                }
            }
            next += 1;
        }
        self.frontiers.reset();
        self.found.iter().for_each(|&join| self.is_found[join as usize] = false);
        limit > 0
    }

    /// Walks back from `uses` to the definitions, and hangs those and the entry from one root.
    /// Definitions meet at the blocks that nothing but the root dominates.
    fn follow_live_range(&mut self, uses: &[u32], limit: usize) -> bool {
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        enum Node {
            Root,
            StartOf(u32),
            DefinitionIn(u32),
        }
        let mut nodes = vec![Node::Root];
        let mut numbers = HashMap::new();
        let mut number = |nodes: &mut Vec<Node>, node| {
            *numbers.entry(node).or_insert_with(|| {
                nodes.push(node);
                nodes.len() as u32 - 1
            })
        };
        uses.iter().for_each(|&rank| _ = number(&mut nodes, Node::StartOf(rank)));

        let mut inputs = Graph::with_capacity(nodes.len());
        while let Some(&node) = nodes.get(inputs.len()) {
            match node {
                Node::Root => inputs.push([]),
                Node::StartOf(0) | Node::DefinitionIn(_) => inputs.push([0]),
                Node::StartOf(rank) => {
                    let sources = self.flow.predecessors().targets(rank);
                    if inputs.all_targets().len() + sources.len() > limit {
                        return false;
                    }
                    inputs.push(sources.iter().map(|&source| {
                        match self.defines[source as usize] {
                            true => number(&mut nodes, Node::DefinitionIn(source)),
                            false => number(&mut nodes, Node::StartOf(source)),
                        }
                    }));
                }
            }
        }
        let idoms = immediate_dominators(&inputs.reversed(), &inputs);
        self.found.clear();
        self.found.extend(nodes.iter().zip(idoms).filter_map(|(&node, idom)| match (node, idom) {
            (Node::StartOf(rank @ 1..), 0) => Some(rank),
            _ => None,
        }));
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use phid_ir::Function;

    use super::*;

    fn flow_of(graph: &Graph) -> Flow {
        let block = |node| {
            let labels: Vec<_> =
                graph.targets(node).iter().map(|to| format!("label %b{to}")).collect();
            format!("b{node}: indirectbr ptr null, [{}]\n", labels.join(", "))
        };
        let body: String = (0..graph.len() as u32).map(block).collect();
        Flow::of(&Function::parse(format!("define void @f() {{\n{body}}}").as_bytes()).unwrap())
    }

    /// The least set that holds `start`, and all that `step` gives for its members.
    fn closure(start: &[u32], step: impl Fn(u32) -> Vec<u32>) -> BTreeSet<u32> {
        let (mut members, mut pending) = (BTreeSet::new(), start.to_vec());
        while let Some(member) = pending.pop() {
            if members.insert(member) {
                pending.extend(step(member));
            }
        }
        members
    }

    #[test]
    fn each_search_agrees_with_the_definition_on_random_graphs() {
        for seed in 0..3000 {
            let flow = flow_of(&Graph::random(seed, if seed % 10 == 0 { 120 } else { 24 }));
            let mut random = fastrand::Rng::with_seed(seed);
            let [definitions, uses] = [3, 8].map(|one_in| -> Vec<u32> {
                (0..flow.order.len() as u32).filter(|_| random.u32(..one_in) == 0).collect()
            });
            let dominates = |a, b| flow.dominates(flow.order[a as usize], flow.order[b as usize]);
            let frontier = |rank| -> Vec<u32> {
                let leaves = |&(from, to): &(u32, u32)| {
                    dominates(rank, from) && (rank == to || !dominates(rank, to))
                };
                flow.successors().edges().filter(leaves).map(|(_, to)| to).collect()
            };
            let first: Vec<u32> = definitions.iter().flat_map(|&rank| frontier(rank)).collect();
            let all = closure(&first, frontier);
            let live = closure(&uses, |rank| {
                let sources = flow.predecessors().targets(rank).iter().copied();
                sources.filter(|source| !definitions.contains(source)).collect()
            });

            let mut joins = Joins::new(&flow);
            let found = |joins: &Joins| BTreeSet::from_iter(joins.found.iter().copied());
            definitions.iter().for_each(|&rank| joins.defines[rank as usize] = true);
            assert!(joins.follow_frontiers(&definitions, flow.tree()[0], usize::MAX));
            assert_eq!(found(&joins), all, "graph {seed}");
            assert!(joins.follow_live_range(&uses, usize::MAX));
            assert_eq!(found(&joins), &all & &live, "graph {seed}");
            let scope = joins.scope(&definitions, &uses);
            for limit in [1, 2, 4, 8, usize::MAX] {
                if joins.follow_frontiers(&definitions, scope, limit) {
                    assert!(found(&joins).is_subset(&all), "graph {seed}");
                    assert_eq!(&found(&joins) & &live, &all & &live, "graph {seed}");
                }
            }
        }
    }
}
