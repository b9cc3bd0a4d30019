//! Immediate dominators by Semi-NCA (Georgiadis, *Linear-Time Algorithms for Dominators and
//! Related Problems*, 2005), without recursion.

use super::graph::{Graph, NONE};

/// One node, by its number in a depth-first preorder.
#[derive(Clone, Copy)]
struct Visited {
    node: u32,
    /// Its parent in the search at first, and its immediate dominator in the end.
    idom: u32,
    semi: u32,
    /// An ancestor, and the least semidominator on the way up to it.
    ancestor: u32,
    least: u32,
}

/// The immediate dominator of each node, from the root 0: [`NONE`] for the root itself and for
/// nodes that it does not reach.
pub fn immediate_dominators(successors: &Graph, predecessors: &Graph) -> Vec<u32> {
    let mut numbers = vec![NONE; successors.len()];
    let mut visited: Vec<Visited> = Vec::with_capacity(successors.len());
    let mut stack = vec![(0, 0)];
    while let Some((node, parent)) = stack.pop() {
        if numbers[node as usize] == NONE {
            let number = visited.len() as u32;
            numbers[node as usize] = number;
            visited.push(Visited {
                node,
                idom: parent,
                semi: number,
                ancestor: parent,
                least: number,
            });
            stack.extend(successors.targets(node).iter().map(|&target| (target, number)));
        }
    }

    let mut path = Vec::new();
    for current in (1..visited.len()).rev() {
        let mut semi = visited[current].idom;
        for &predecessor in predecessors.targets(visited[current].node) {
            let number = numbers[predecessor as usize];
            if number != NONE {
                semi =
                    semi.min(least_semidominator(&mut visited, number, current as u32, &mut path));
            }
        }
        (visited[current].semi, visited[current].least) = (semi, semi);
    }

    let mut idoms = numbers;
    idoms[0] = NONE;
    for current in 1..visited.len() {
        let Visited { node, mut idom, semi, .. } = visited[current];
        while idom > semi {
            idom = visited[idom as usize].idom;
        }
        visited[current].idom = idom;
        idoms[node as usize] = visited[idom as usize].node;
    }
    idoms
}

/// The least semidominator among `start` and its ancestors after `current`, compressing the path.
#[inline]
fn least_semidominator(
    visited: &mut [Visited],
    start: u32,
    current: u32,
    path: &mut Vec<u32>,
) -> u32 {
    if start <= current {
        return start;
    }
    let mut top = start;
    while visited[top as usize].ancestor > current {
        path.push(top);
        top = visited[top as usize].ancestor;
    }
    let Visited { ancestor, mut least, .. } = visited[top as usize];
    while let Some(below) = path.pop() {
        let below = &mut visited[below as usize];
        least = least.min(below.least);
        (below.ancestor, below.least) = (ancestor, least);
    }
    least
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_definition_on_random_graphs() {
        for seed in 0..2000 {
            let graph = Graph::random(seed);
            let idoms = immediate_dominators(&graph, &graph.reversed());
            let nodes = 0..graph.len() as u32;
            for node in nodes.clone() {
                let is_reached = graph.reaches(0, node, NONE);
                let expected: Vec<u32> = nodes
                    .clone()
                    .filter(|&other| is_reached && other != node && !graph.reaches(0, node, other))
                    .collect();
                let above = |&node: &u32| Some(idoms[node as usize]).filter(|&idom| idom != NONE);
                let mut found: Vec<u32> =
                    std::iter::successors(Some(node), above).skip(1).collect();
                found.sort_unstable();
                assert_eq!(found, expected, "node {node} of graph {seed}");
            }
        }
    }
}
