//! Random control-flow graphs.
//!
//! Short forward edges make diamonds and triangles. Backward edges go anywhere, which makes nested
//! and irreducible loops. Some blocks end up unreachable, on purpose.

use fastrand::Rng;

#[derive(Clone)]
pub enum Exit {
    Jump(usize),
    Branch(usize, usize),
    /// The default and the cases, which often repeat a target.
    Switch(usize, Vec<usize>),
    Invoke {
        normal: usize,
        unwind: usize,
    },
    Leave,
}

pub struct Graph {
    pub exits: Vec<Exit>,
    /// One entry for each edge.
    pub predecessors: Vec<Vec<usize>>,
    pub is_pad: Vec<bool>,
    /// For each block, its dominators as a bit set.
    dominators: Vec<u32>,
}

impl Graph {
    pub fn random(rng: &mut Rng) -> Graph {
        let size = rng.usize(4..=14);
        let mut graph = Graph {
            exits: Vec::new(),
            predecessors: vec![Vec::new(); size],
            is_pad: vec![false; size],
            dominators: Vec::new(),
        };
        let (loops, invokes) = (rng.bool(), rng.u8(..3) == 0);
        for block in 0..size {
            let exit = graph.random_exit(rng, block, loops, invokes);
            for target in exit.targets() {
                graph.predecessors[target].push(block);
            }
            graph.exits.push(exit);
        }
        graph.dominators = graph.find_dominators();
        graph
    }

    pub fn dominates(&self, dominator: usize, block: usize) -> bool {
        self.dominators[block] >> dominator & 1 == 1
    }

    fn random_exit(&mut self, rng: &mut Rng, block: usize, loops: bool, invokes: bool) -> Exit {
        let near = block + 1..self.is_pad.len().min(block + 4);
        let ahead: Vec<_> = near.clone().filter(|&target| !self.is_pad[target]).collect();
        let Some(&next) = ahead.first() else {
            return Exit::Leave;
        };
        let is_next_stranded = self.predecessors[next].is_empty() && rng.u8(..30) != 0;
        let first = if is_next_stranded { next } else { ahead[rng.usize(..ahead.len().min(2))] };
        let another = |rng: &mut Rng| {
            let behind = (1..=block).filter(|&target| !self.is_pad[target]).collect::<Vec<_>>();
            let back = rng.choice(behind).filter(|_| loops && rng.u8(..5) < 2);
            let mut forward = || ahead[rng.usize(..ahead.len())];
            back.or(Some(forward()).filter(|&target| target != first)).unwrap_or_else(forward)
        };
        let may_leave = if self.is_pad[block] { 6 } else { 1 };
        match rng.u8(..12) {
            roll if roll < may_leave && !is_next_stranded => Exit::Leave,
            8.. if invokes => {
                let can_be_pad = |&pad: &usize| {
                    pad != first && (self.is_pad[pad] || self.predecessors[pad].is_empty())
                };
                let Some(unwind) = near.into_iter().find(can_be_pad) else {
                    return Exit::Jump(first);
                };
                self.is_pad[unwind] = true;
                Exit::Invoke { normal: first, unwind }
            }
            7 => Exit::Switch(first, (0..rng.usize(1..=4)).map(|_| another(rng)).collect()),
            // Jumping over a block that already has a predecessor closes a diamond.
            _ if block > 0 && rng.u8(..10) < if is_next_stranded { 4 } else { 6 } => {
                Exit::Jump(first)
            }
            _ if rng.bool() => Exit::Branch(first, another(rng)),
            _ => Exit::Branch(another(rng), first),
        }
    }

    /// By the definition: a block dominates those that cannot be reached without it.
    fn find_dominators(&self) -> Vec<u32> {
        let blocks = 0..self.exits.len();
        let reachable = self.reachable_avoiding(0);
        let cut_off: Vec<_> =
            blocks.clone().map(|block| reachable & !self.reachable_avoiding(1 << block)).collect();
        let dominators_of = |block: usize| {
            blocks
                .clone()
                .fold(1 << block, |set, other| set | (cut_off[other] >> block & 1) << other)
        };
        blocks.clone().map(dominators_of).collect()
    }

    fn reachable_avoiding(&self, avoided: u32) -> u32 {
        let (mut seen, mut stack) = (avoided, vec![0]);
        while let Some(block) = stack.pop() {
            if seen >> block & 1 == 0 {
                seen |= 1 << block;
                stack.extend(self.exits[block].targets());
            }
        }
        seen & !avoided
    }
}

impl Exit {
    fn targets(&self) -> Vec<usize> {
        match self {
            Exit::Jump(target) => vec![*target],
            Exit::Branch(first, second) | Exit::Invoke { normal: first, unwind: second } => {
                vec![*first, *second]
            }
            Exit::Switch(default, cases) => [&[*default], &cases[..]].concat(),
            Exit::Leave => Vec::new(),
        }
    }
}
