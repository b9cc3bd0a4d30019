//! A snapshot of the control-flow graph: block order, loops and dominators.
//!
//! A block's *rank* is its place in reverse postorder. An edge that does not raise the rank is a
//! *back edge* and its target a *loop header*. Every cycle, irreducible or not, has such an edge.

use std::cell::OnceCell;

use phid_ir::{Block, Function, Opcode, Value};

use super::components::components;
use super::dominators::immediate_dominators;
use super::graph::{Graph, NONE};
use crate::{Analysis, AnalysisCache, codec};

pub struct Flow {
    /// The reachable blocks, by rank.
    pub order: Vec<Block>,
    ranks: Vec<u32>,
    /// Between ranks, like all that follows.
    successors: Graph,
    is_header: Vec<bool>,
    predecessors: OnceCell<Graph>,
    tree: OnceCell<Vec<TreeNode>>,
    components: OnceCell<Vec<u32>>,
}

/// A block dominates those whose `enter` lies in its `enter..leave`.
#[derive(Clone, Copy)]
pub struct TreeNode {
    pub idom: u32,
    pub enter: u32,
    pub leave: u32,
}

impl Flow {
    pub fn of(function: &Function) -> Self {
        let mut ranks = vec![NONE; function.block_count()];
        let mut order = Vec::with_capacity(ranks.len());
        // Each block is on the stack once to be entered and, below its successors, once to be left.
        let mut stack = Vec::with_capacity(ranks.len().min(64));
        stack.push((function.entry(), false));
        while let Some((block, is_leaving)) = stack.pop() {
            if is_leaving {
                order.push(block);
            } else if ranks[block.index()] == NONE {
                ranks[block.index()] = 0;
                stack.push((block, true));
                for target in function.successors(block) {
                    if ranks[target.index()] == NONE {
                        stack.push((target, false));
                    }
                }
            }
        }
        order.reverse();
        (0..).zip(&order).for_each(|(rank, block)| ranks[block.index()] = rank);

        let mut successors = Graph::with_capacity(order.len());
        let mut is_header = vec![false; order.len()];
        for (rank, &block) in (0..).zip(&order) {
            let targets = function.successors(block).map(|target| ranks[target.index()]);
            successors
                .push(targets.inspect(|&target| is_header[target as usize] |= target <= rank));
        }
        Self {
            order,
            ranks,
            successors,
            is_header,
            predecessors: OnceCell::new(),
            tree: OnceCell::new(),
            components: OnceCell::new(),
        }
    }

    /// [`NONE`] for a block that is unreachable, or newer than this snapshot.
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.ranks.get(block.index()).copied().unwrap_or(NONE)
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank(block) != NONE
    }

    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.is_header.get(self.rank(block) as usize) == Some(&true)
    }

    #[inline]
    pub fn is_back_edge(&self, source: Block, target: Block) -> bool {
        self.rank(target) <= self.rank(source)
    }

    /// Whether each of two reachable blocks can reach the other.
    pub fn share_a_cycle(&self, a: Block, b: Block) -> bool {
        let components = self.components.get_or_init(|| components(self.predecessors()));
        components[self.rank(a) as usize] == components[self.rank(b) as usize]
    }

    /// Whether a reachable block can reach itself.
    pub fn is_in_cycle(&self, block: Block) -> bool {
        self.successors
            .targets(self.rank(block))
            .iter()
            .any(|&next| self.share_a_cycle(block, self.order[next as usize]))
    }

    /// Between ranks.
    pub fn successors(&self) -> &Graph {
        &self.successors
    }

    /// Between ranks.
    pub fn predecessors(&self) -> &Graph {
        self.predecessors.get_or_init(|| self.successors.reversed())
    }

    fn compute_idoms(&self) -> Vec<u32> {
        immediate_dominators(&self.successors, self.predecessors())
    }

    /// Takes the dominators from `cache`, which knows them by the shape of the graph alone.
    pub fn load_dominators(&self, cache: &dyn AnalysisCache) {
        if self.order.len() > 1 {
            let stored =
                cache.get_or_compute(Analysis::Dominators, &self.successors.to_bytes(), &|| {
                    codec::to_bytes(&self.compute_idoms())
                });
            self.tree.get_or_init(|| number_tree(&codec::read_numbers(&stored)));
        }
    }

    /// By rank.
    #[inline]
    pub fn tree(&self) -> &[TreeNode] {
        self.tree.get_or_init(|| number_tree(&self.compute_idoms()))
    }

    /// Holds for any `above` when `below` is unreachable.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        match (self.rank(above), self.rank(below)) {
            (_, NONE) | (0, _) => true,
            (above, below) if above >= below => above == below,
            (above, below) => {
                let (above, below) = (self.tree()[above as usize], self.tree()[below as usize]);
                (above.enter..above.leave).contains(&below.enter)
            }
        }
    }

    /// Whether `value` is defined on every path to the start of `block`, and not in `block`.
    pub fn is_available(&self, function: &Function, value: Value, block: Block) -> bool {
        let home = function.block_of(value);
        match function.op(value) {
            op if !op.is_instruction() => true,
            Opcode::Invoke | Opcode::CallBr => {
                function.successors(home).next().is_some_and(|normal| {
                    function.edge_count(normal) == 1 && self.dominates(normal, block)
                })
            }
            _ => home != block && self.dominates(home, block),
        }
    }
}

/// A dominator has a lower rank, so two sweeps number the tree with no lists of children.
fn number_tree(idoms: &[u32]) -> Vec<TreeNode> {
    let mut tree: Vec<TreeNode> =
        idoms.iter().map(|&idom| TreeNode { idom, enter: 0, leave: 1 }).collect();
    for rank in (1..tree.len()).rev() {
        tree[idoms[rank] as usize].leave += tree[rank].leave;
    }
    // `leave` turns from a size into the next free number, and grows to the end of the subtree.
    tree[0].leave = 1;
    for rank in 1..tree.len() {
        let size = tree[rank].leave;
        let parent = &mut tree[idoms[rank] as usize];
        let enter = parent.leave;
        parent.leave += size;
        (tree[rank].enter, tree[rank].leave) = (enter, enter + 1);
    }
    tree
}
