//! Leads an edge straight to the branch target that it decides, through a copy of the blocks between.
//!
//! ```text
//! hub:  %k = phi [ 0, %west ], [ 5, %east ]        west:  br %d, %yes, %away
//!       br %d, %ask, %away                   =>    east:  br %d, %no, %away
//! ask:  br (icmp eq %k, 0), %yes, %no
//! ```
//!
//! From each branch or switch, the search goes back along a *chain* of blocks to a join, and asks
//! for each edge into it where the branch will go ([`trail`]). The chain is copied once for each
//! answer ([`copy`]). A branch that is decided on every path is folded where it stands.
//!
//! No chain holds or ends at a loop header, so no loop is peeled or given a second entry, and every
//! value on a trail is from one trip. A round plans chains that share no block, copies them all,
//! and mends SSA once. Each rewrite removes a conditional branch or spends the function's budget.

mod copy;
mod tidy;
mod trail;

use hashbrown::HashMap;
use phid_ir::{Block, Facts, Function, Intrinsic, Opcode, Value};
use smallvec::SmallVec;

use self::trail::Trail;
use crate::analysis::effects::is_copyable;
use crate::analysis::flow::Flow;
use crate::context::Context;
use crate::ssa::Place;
use crate::worklist::Budget;

/// The most that one copy of a chain may cost, in instructions; LLVM's limit for one block.
const LARGEST_COPY: usize = 6;
const LARGEST_COPY_FOR_SIZE: usize = 3;
/// Each PHI that is copied must be joined again.
const MOST_PHIS: usize = 76;
const LONGEST_CHAIN: usize = 6;
/// How many joins a chain may pass through, after its first block.
const MOST_INNER_JOINS: usize = 2;

/// A copied value may need a PHI in each block between it and its last use. So a round plans more
/// chains than this only while those distances add up to no more than the function's size.
const ASSURED_PLANS: usize = 256;

/// Edges into the first block of `chain`, each with the block that the last one will then go to.
struct Plan {
    chain: SmallVec<[Block; 4]>,
    threads: Vec<(Block, Block)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Claim {
    Free,
    /// Some of its edges will lead to a copy.
    Redirected,
    Copied,
}

pub fn run(function: &mut Function, context: &mut Context) {
    if function.block_count() < 2 {
        return;
    }
    loop {
        let flow = context.flow(function);
        let claims = vec![Claim::Free; function.block_count()];
        let mut planner = Planner {
            distance: Budget::new(function.size()),
            function,
            context,
            flow: &flow,
            trail: Trail::default(),
            claims,
            plans: Vec::new(),
            folded: Vec::new(),
        };
        flow.order.iter().for_each(|&block| planner.visit(block));
        let Planner { plans, folded: mut touched, .. } = planner;
        if plans.is_empty() && touched.is_empty() {
            return;
        }
        copy::apply(function, context, &plans, &mut touched);
        tidy::tidy(function, context, &touched);
        if !context.work.spend(4 * function.size()) {
            return;
        }
    }
}

struct Planner<'a, 'c> {
    function: &'a mut Function,
    context: &'a mut Context<'c>,
    flow: &'a Flow,
    trail: Trail,
    /// By block.
    claims: Vec<Claim>,
    plans: Vec<Plan>,
    /// See [`ASSURED_PLANS`].
    distance: Budget,
    /// The blocks at both ends of the edges of folded branches.
    folded: Vec<Block>,
}

impl Planner<'_, '_> {
    fn visit(&mut self, block: Block) {
        let function = &*self.function;
        let branch = function.terminator(block);
        if !matches!(function.op(branch), Opcode::Br | Opcode::Switch)
            || function.operand_count(branch) == 1
        {
            return;
        }
        let first = function.successors(block).next().expect("a branch has a target");
        if function.successors(block).all(|target| target == first) {
            return self.fold(block, first);
        }
        if !trail::may_be_known(function, function.operand(branch, 0), block) {
            return;
        }
        self.trail.start(block);
        self.trail.extend_to_join(function, self.flow);
        if let Some(target) = self.trail.decide(self.function, &mut self.context.work) {
            self.fold(block, target);
        } else if (self.plans.len() < ASSURED_PLANS || !self.distance.is_spent())
            && let Some(plan) = self.search(MOST_INNER_JOINS)
        {
            plan.chain.iter().for_each(|block| self.claims[block.index()] = Claim::Copied);
            plan.threads
                .iter()
                .for_each(|(source, _)| self.claims[source.index()] = Claim::Redirected);
            self.distance.charge(self.distance_to_uses(&plan.chain));
            self.plans.push(plan);
        }
    }

    /// The ranks between each value of `chain` and its last use, summed.
    fn distance_to_uses(&self, chain: &[Block]) -> usize {
        let (function, flow) = (&*self.function, self.flow);
        let distance = |value: Value| {
            let last = function
                .real_uses(value)
                .map(|at| flow.rank(Place::of(function, at).block()))
                .max();
            last.unwrap_or(0).saturating_sub(flow.rank(function.block_of(value))) as usize
        };
        chain.iter().flat_map(|&block| function.instructions(block)).map(distance).sum()
    }

    fn fold(&mut self, block: Block, target: Block) {
        let function = &mut *self.function;
        if self.claims[block.index()] == Claim::Free
            && self.context.work.spend(work_of_editing_exits(function, block))
        {
            self.context.fired(
                function,
                function.terminator(block),
                "it always goes the same way",
                Some(function.label(target)),
            );
            self.folded.extend([block].into_iter().chain(function.distinct_successors(block)));
            function.fold_terminator(block, target);
        }
    }

    /// Tries each edge into the block at the top of the trail.
    fn search(&mut self, joins_left: usize) -> Option<Plan> {
        let (head, length) = (self.trail.top(), self.trail.len());
        let edges = self.function.edge_count(head);
        if edges < 2
            || self.flow.is_header(head)
            || length > LONGEST_CHAIN
            || !self.context.work.spend(edges)
        {
            return None;
        }

        let (mut threads, mut undecided) = (Vec::new(), SmallVec::<[_; 4]>::new());
        // Thousands of the edges may be cases of one switch.
        let mut by_switch: HashMap<Block, Option<Block>> = HashMap::new();
        for (edge, source) in self.function.predecessors(head).into_iter().enumerate() {
            if let Some(&decided) = by_switch.get(&source) {
                threads.extend(decided.map(|target| (source, target)));
                continue;
            }
            self.trail.push(self.function, source, edge, &mut self.context.work);
            self.trail.extend_to_join(self.function, self.flow);
            let decided = self.trail.decide(self.function, &mut self.context.work);
            if self.function.op(self.function.terminator(source)) == Opcode::Switch {
                by_switch.insert(source, decided);
            }
            match decided {
                Some(target) => threads.push((source, target)),
                None if self.trail.stopped_at_phi() && joins_left > 0 => {
                    undecided.push((edge, source))
                }
                None => {}
            }
            self.trail.truncate(length);
        }
        if let Some(&(_, target)) = threads.first() {
            let is_unanimous =
                threads.len() == edges && threads.iter().all(|thread| thread.1 == target);
            if is_unanimous && joins_left == MOST_INNER_JOINS {
                let block = self.trail.blocks().next()?;
                self.fold(block, target);
                return None;
            }
            return self.plan(threads);
        }
        undecided.into_iter().find_map(|(edge, source)| {
            self.trail.push(self.function, source, edge, &mut self.context.work);
            self.trail.extend_to_join(self.function, self.flow);
            let plan = self.search(joins_left - 1);
            self.trail.truncate(length);
            plan
        })
    }

    /// Keeps those of `threads` that are allowed, if the trail can be copied at all.
    fn plan(&mut self, mut threads: Vec<(Block, Block)>) -> Option<Plan> {
        let function = &*self.function;
        let chain: SmallVec<[Block; 4]> = self.trail.blocks().rev().collect();
        let branch = function.terminator(chain[chain.len() - 1]);
        // What another plan has claimed is left for the next round.
        if chain.iter().any(|block| self.claims[block.index()] != Claim::Free) {
            return None;
        }
        let cost = self
            .copy_cost(&chain)
            .inspect_err(|&(why, culprit)| self.context.refused(function, branch, why, culprit))
            .ok()?;
        threads.retain(|&(source, target)| {
            let terminator = function.terminator(source);
            let why =
                if !matches!(function.op(terminator), Opcode::Br | Opcode::Switch | Opcode::Invoke)
                {
                    "the edge that decides it cannot be moved"
                } else if self.flow.is_header(target) {
                    "it is decided in favour of a loop header"
                } else {
                    return self.claims[source.index()] != Claim::Copied;
                };
            self.context.refused(function, branch, why, Some(terminator));
            false
        });
        threads.sort_unstable_by_key(|&(source, target)| (target, source));
        threads.dedup();

        let copies = threads.chunk_by(|a, b| a.1 == b.1).count();
        let side_exits: SmallVec<[Block; 8]> =
            chain[..chain.len() - 1].iter().flat_map(|&block| function.successors(block)).collect();
        let targets: SmallVec<[Block; 8]> =
            threads.chunk_by(|a, b| a.1 == b.1).map(|group| group[0].1).collect();
        if copies == 0
            || !self
                .context
                .work
                .spend(copies * phis_in(function, &side_exits) + phis_in(function, &targets))
        {
            return None;
        }
        if !self.context.growth.spend(copies * (cost + 1)) {
            self.context.refused(
                function,
                branch,
                "the function has grown as much as it may",
                None,
            );
            return None;
        }
        for &(source, target) in &threads {
            let message = || {
                [b"it is decided on the way from ", &function.describe_block(source)[..]].concat()
            };
            self.context.fired_with(function, branch, message, Some(function.label(target)));
        }
        Some(Plan { chain, threads })
    }

    fn copy_cost(&self, chain: &[Block]) -> Result<usize, (&'static str, Option<Value>)> {
        let function = &*self.function;
        let limit = if function.facts().contains(Facts::OPTSIZE) {
            LARGEST_COPY_FOR_SIZE
        } else {
            LARGEST_COPY
        };
        let last = chain[chain.len() - 1];
        let branch = function.terminator(last);
        let mut cost = 0;
        for &block in chain {
            if function.phis(block).nth(MOST_PHIS).is_some() {
                return Err(("too many PHIs would have to be copied", None));
            }
            for instruction in function.body(block).filter(|&at| at != branch) {
                let op = function.op(instruction);
                if !is_copyable(function, instruction)
                    || op.is_terminator() && !matches!(op, Opcode::Br | Opcode::Switch)
                {
                    return Err((
                        "an instruction on the way must not be copied",
                        Some(instruction),
                    ));
                }
                cost += match op {
                    _ if op.is_pure()
                        && function.use_count(instruction) == 1
                        && function.operand(branch, 0) == instruction =>
                    {
                        0
                    }
                    Opcode::Br | Opcode::Switch => function.operand_count(instruction) / 2,
                    Opcode::Call => match function.facts_of(instruction).intrinsic() {
                        Some(Intrinsic::Lifetime) => 0,
                        Some(_) => 2,
                        None => 4,
                    },
                    Opcode::BitCast => 0,
                    _ => 1,
                };
                if cost > limit {
                    return Err(("too much would have to be copied", Some(instruction)));
                }
            }
            // After the cost, which rules out a wide switch without reading it.
            if block != last
                && function.successors(block).any(|target| self.flow.is_back_edge(block, target))
            {
                return Err((
                    "the end of a loop would have to be copied",
                    Some(function.terminator(block)),
                ));
            }
        }
        Ok(cost)
    }
}

/// How many entries a new edge to each of `blocks` needs.
fn phis_in(function: &Function, blocks: &[Block]) -> usize {
    blocks.iter().map(|&block| function.phis(block).count()).sum()
}

/// Of dropping or renaming the PHI entries for the edges from `block`. Repeated edges are searched for.
fn work_of_editing_exits(function: &Function, block: Block) -> usize {
    let work = |(target, edges)| {
        phis_in(function, &[target]) * if edges > 1 { function.edge_count(target) } else { 1 }
    };
    function.counted_successors(block).into_iter().map(work).sum()
}
