//! Immediate dominators by Semi-NCA (Georgiadis, *Linear-Time Algorithms for Dominators and
//! Related Problems*, 2005), without recursion.
//!
//! Its last step climbs the tree from each node, which is quadratic in a ladder of branches. Here
//! each node also has a skew-binary jump pointer, so a climb is logarithmic.

use super::graph::{Graph, NONE};

/// One node, by its number in a depth-first preorder.
#[derive(Clone, Copy)]
struct Visited {
    node: u32,
    parent: u32,
    semi: u32,
    /// An ancestor, and the least semidominator on the way up to it.
    ancestor: u32,
    least: u32,
}

/// One node of the dominator tree, by the same number.
#[derive(Clone, Copy)]
struct Placed {
    idom: u32,
    /// A dominator further up.
    jump: u32,
    depth: u32,
}

impl Placed {
    const ROOT: Self = Self { idom: 0, jump: 0, depth: 0 };

    #[inline]
    fn below(idom: u32, tree: &[Self]) -> Self {
        let above = tree[idom as usize];
        let far = tree[above.jump as usize];
        let is_even = above.depth - far.depth == far.depth - tree[far.jump as usize].depth;
        Self { idom, jump: if is_even { far.jump } else { idom }, depth: above.depth + 1 }
    }
}

/// The steps from `start` to the nearest of its dominators whose number is at most `bound`.
#[inline]
fn climb(tree: &[Placed], start: u32, bound: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(start), move |&number| {
        let Placed { idom, jump, .. } = tree[number as usize];
        (number > bound).then_some(if jump >= bound { jump } else { idom })
    })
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
            visited.push(Visited { node, parent, semi: number, ancestor: parent, least: number });
            stack.extend(successors.targets(node).iter().map(|&target| (target, number)));
        }
    }

    let mut path = Vec::new();
    for current in (1..visited.len()).rev() {
        let mut semi = visited[current].parent;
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
    let mut tree = Vec::with_capacity(visited.len());
    tree.push(Placed::ROOT);
    for &Visited { node, parent, semi, .. } in &visited[1..] {
        let idom = climb(&tree, parent, semi).last().unwrap_or(parent);
        tree.push(Placed::below(idom, &tree));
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
    fn a_climb_is_logarithmic() {
        let mut chain = vec![Placed::ROOT];
        (0..1 << 16).for_each(|idom| chain.push(Placed::below(idom, &chain)));
        for bound in 0..1 << 16 {
            let steps: Vec<u32> = climb(&chain, 1 << 16, bound).collect();
            assert!(steps.ends_with(&[bound]) && steps.len() <= 3 * 16, "{steps:?}");
        }
    }

    #[test]
    fn agrees_with_the_definition_on_random_graphs() {
        for seed in 0..2000 {
            let graph = Graph::random(seed, 24);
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
