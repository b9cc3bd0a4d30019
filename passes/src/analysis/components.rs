//! Strongly connected components, by Kosaraju's second walk.

use super::graph::{Graph, NONE};

/// For each node, the first node of its component. Nodes must be numbered in reverse postorder.
pub fn components(predecessors: &Graph) -> Vec<u32> {
    let mut first_of = vec![NONE; predecessors.len()];
    let mut stack = Vec::new();
    for first in 0..predecessors.len() as u32 {
        stack.push(first);
        while let Some(node) = stack.pop() {
            if first_of[node as usize] == NONE {
                first_of[node as usize] = first;
                stack.extend(predecessors.targets(node));
            }
        }
    }
    first_of
}
