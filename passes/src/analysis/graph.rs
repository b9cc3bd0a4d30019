//! A directed graph on the nodes `0..len`, in two flat arrays.

/// Stands for no node.
pub const NONE: u32 = u32::MAX;

pub struct Graph {
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Graph {
    /// A graph with no nodes yet, and room for about this many.
    pub fn with_capacity(nodes: usize) -> Self {
        let mut starts = Vec::with_capacity(nodes + 1);
        starts.push(0);
        Self { starts, targets: Vec::with_capacity(2 * nodes) }
    }

    /// Adds the next node, with edges to `targets`.
    #[inline]
    pub fn push(&mut self, targets: impl IntoIterator<Item = u32>) {
        targets.into_iter().for_each(|target| self.targets.push(target));
        self.starts.push(self.targets.len() as u32);
    }

    /// The edges of each node keep their order.
    pub fn from_edges(nodes: usize, edges: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        // Counted two places on, so that filling leaves each start where it belongs.
        let mut starts = vec![0; nodes + 2];
        edges.clone().for_each(|(from, _)| starts[from as usize + 2] += 1);
        for node in 2..starts.len() {
            starts[node] += starts[node - 1];
        }
        let mut targets = vec![0; starts[nodes + 1] as usize];
        edges.for_each(|(from, to)| {
            let next = &mut starts[from as usize + 1];
            targets[*next as usize] = to;
            *next += 1;
        });
        starts.pop();
        Self { starts, targets }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn targets(&self, node: u32) -> &[u32] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// The targets of every node's edges, one node after another.
    pub fn all_targets(&self) -> &[u32] {
        &self.targets
    }

    /// Where the edges of `node`, which may be one past the last, start in [`Self::all_targets`].
    pub fn first_edge(&self, node: u32) -> usize {
        self.starts[node as usize] as usize
    }

    #[inline]
    pub fn edges(&self) -> impl Iterator<Item = (u32, u32)> + Clone {
        (0..self.len() as u32).flat_map(|from| self.targets(from).iter().map(move |&to| (from, to)))
    }

    pub fn reversed(&self) -> Self {
        Self::from_edges(self.len(), self.edges().map(|(from, to)| (to, from)))
    }

    /// Bytes that are equal for equal graphs only.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(4 * (1 + self.starts.len() + self.targets.len()));
        for numbers in [&[self.len() as u32][..], &self.starts, &self.targets] {
            crate::codec::write_numbers(numbers, &mut bytes);
        }
        bytes
    }

    /// A seeded random graph in which node 0 has no incoming edge.
    #[cfg(test)]
    pub fn random(seed: u64, most_nodes: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let nodes = random.u32(2..most_nodes);
        let mut graph = Self::with_capacity(0);
        for _ in 0..nodes {
            graph.push((0..random.u32(0..4)).map(|_| random.u32(1..nodes)).collect::<Vec<_>>());
        }
        graph
    }

    /// Whether a path that avoids `without` leads from `from` to `to`.
    #[cfg(test)]
    pub fn reaches(&self, from: u32, to: u32, without: u32) -> bool {
        let mut seen = vec![false; self.len()];
        let mut stack = vec![from];
        while let Some(node) = stack.pop() {
            if node != without && !std::mem::replace(&mut seen[node as usize], true) {
                stack.extend(self.targets(node));
            }
        }
        seen[to as usize]
    }
}
