//! Carries out plans: copies each chain, moves the edges, and mends SSA.

use hashbrown::HashMap;
use phid_ir::{Block, Function, Opcode, Type, Use, Value};
use smallvec::SmallVec;

use super::Plan;
use crate::analysis::flow::Flow;
use crate::context::Context;
use crate::ssa::{Place, SsaBuilder};

/// A value of a chain, and its copies.
struct Variable {
    original: Value,
    copies: SmallVec<[Value; 2]>,
}

/// Adds every block that was made or changed to `touched`.
pub(super) fn apply(
    function: &mut Function,
    context: &mut Context,
    plans: &[Plan],
    touched: &mut Vec<Block>,
) {
    if plans.is_empty() {
        return;
    }
    let mut variables = Vec::new();
    plans.iter().for_each(|plan| thread(function, plan, &mut variables, touched));
    let flow = Flow::of(function);
    let mut ssa = SsaBuilder::new(&flow);
    for variable in &variables {
        // This round must be finished, so only the next is held back.
        context.work.charge(mend(function, &flow, &mut ssa, variable, touched));
    }
    context.adopt_flow(function, flow);
}

fn thread(
    function: &mut Function,
    plan: &Plan,
    variables: &mut Vec<Variable>,
    touched: &mut Vec<Block>,
) {
    let head = plan.chain[0];
    let results = plan
        .chain
        .iter()
        .flat_map(|&block| function.instructions(block))
        .filter(|&at| function.ty(at) != Type::VOID);
    let first_variable = variables.len();
    variables.extend(results.map(|original| Variable { original, copies: SmallVec::new() }));

    // Every edge from a source moves, with its index among the head's entries.
    let target_of: HashMap<Block, Block> = plan.threads.iter().copied().collect();
    let mut entries: Vec<(Block, Block, usize)> = function
        .predecessors(head)
        .into_iter()
        .zip(0..)
        .filter_map(|(source, edge)| Some((*target_of.get(&source)?, source, edge)))
        .collect();
    entries.sort_by_key(|entry| entry.0);
    let edges: Vec<Use> = function
        .incoming_edges(head)
        .filter(|&edge| target_of.contains_key(&function.source(edge)))
        .collect();

    let mut copy_for: HashMap<Block, Block> = HashMap::new();
    for group in entries.chunk_by(|a, b| a.0 == b.0) {
        let target = group[0].0;
        let mut copier = Copier { function, copies: HashMap::new() };
        let first = copier.chain(
            &plan.chain,
            group.iter().map(|&(_, source, edge)| (source, edge)).collect(),
            target,
            touched,
        );
        copy_for.insert(target, first);
        for variable in &mut variables[first_variable..] {
            variable.copies.push(copier.copies[&variable.original]);
        }
    }
    for edge in edges {
        function.retarget(edge, copy_for[&target_of[&function.source(edge)]]);
    }
    function.retain_entries(head, |source| !target_of.contains_key(&source));
    touched.extend(
        plan.chain
            .iter()
            .copied()
            .chain(function.distinct_successors(plan.chain[plan.chain.len() - 1])),
    );
}

struct Copier<'a> {
    function: &'a mut Function,
    copies: HashMap<Value, Value>,
}

impl Copier<'_> {
    /// Copies `chain` so that it ends in a jump to `target`, and returns the first copy. Its PHIs
    /// get `entries`: a source, and an index among the original's entries.
    fn chain(
        &mut self,
        chain: &[Block],
        mut entries: SmallVec<[(Block, usize); 4]>,
        target: Block,
        touched: &mut Vec<Block>,
    ) -> Block {
        let first = self.function.new_block(chain[chain.len() - 1]);
        let mut copy = first;
        for (position, &block) in chain.iter().enumerate() {
            touched.push(copy);
            self.instructions(block, copy, &entries);
            let branch = self.function.terminator(block);
            let Some(&next) = chain.get(position + 1) else {
                let jump = self.function.new_jump(target, branch, &["dbg"]);
                self.function.append(jump, copy);
                self.add_entries(block, copy, target);
                break;
            };
            let next_copy = self.function.new_block(copy);
            let branch = self.copy_into(branch, copy);
            let index = self.function.edge_index(block, next).unwrap_or(0);
            entries.clear();
            for operand in 0..self.function.operand_count(branch) {
                let edge = self.function.use_at(branch, operand);
                match self.function.edge_block(edge) {
                    Block::NONE => {}
                    exit if exit != next => {
                        self.add_entries(block, copy, exit);
                        touched.push(exit);
                    }
                    _ => {
                        self.function.retarget(edge, next_copy);
                        entries.push((copy, index));
                    }
                }
            }
            copy = next_copy;
        }
        first
    }

    /// Copies all but the terminator. Even a PHI with one entry stays a PHI for now, since its
    /// input may be a value of another chain, which is mended as it is at the end of that edge.
    fn instructions(&mut self, block: Block, copy: Block, entries: &[(Block, usize)]) {
        let originals: SmallVec<[Value; 16]> = self.function.instructions(block).collect();
        let (phis, rest) = originals.split_at(self.function.phis(block).count());
        for &phi in phis.iter().rev() {
            let new = self.function.new_empty_phi(copy, self.function.ty(phi));
            for &(source, edge) in entries {
                let input = self.function.operand(phi, edge);
                self.function.push_entry(
                    new,
                    source,
                    self.copies.get(&input).copied().unwrap_or(input),
                );
            }
            self.copies.insert(phi, new);
        }
        for &instruction in &rest[..rest.len() - 1] {
            let new = self.copy_into(instruction, copy);
            self.copies.insert(instruction, new);
        }
    }

    fn copy_into(&mut self, instruction: Value, block: Block) -> Value {
        let new = self
            .function
            .copy(instruction, |_, operand| self.copies.get(&operand).copied().unwrap_or(operand));
        self.function.append(new, block);
        new
    }

    /// Gives the PHIs of `exit` an entry for a new edge from `copy`, like that from `original`.
    fn add_entries(&mut self, original: Block, copy: Block, exit: Block) {
        if let Some(like) = self.function.edge_index(original, exit) {
            self.function.copy_entries(exit, like, copy, |value| {
                self.copies.get(&value).copied().unwrap_or(value)
            });
        }
    }
}

/// Gives each use of the original whichever of it and its copies reaches that use. Returns the
/// work that the real uses took.
fn mend(
    function: &mut Function,
    flow: &Flow,
    ssa: &mut SsaBuilder,
    variable: &Variable,
    touched: &mut Vec<Block>,
) -> usize {
    let Variable { original, ref copies } = *variable;
    let far_use = |operand: Use| {
        let place = Place::of(function, operand);
        (place.block() != function.block_of(original) && flow.is_reachable(place.block()))
            .then_some((operand, place))
    };
    let (debug, real): (SmallVec<[_; 8]>, SmallVec<[_; 8]>) = function
        .uses(original)
        .filter_map(far_use)
        .partition(|&(operand, _)| function.op(function.user(operand)) == Opcode::Debug);
    if real.is_empty() && debug.is_empty() {
        return 0;
    }
    let missing = function.poison(function.ty(original));
    ssa.start(
        copies.iter().chain([&original]).map(|&value| (function.block_of(value), value)),
        missing,
    );
    let mut steps = 0;
    if !real.is_empty() {
        steps = ssa.prepare(real.iter().map(|&(_, place)| place));
        for (operand, place) in real {
            let value = ssa.value(function, place);
            function.set_use(operand, value);
        }
    }
    // Debug uses come last, to take what PHIs the real uses have caused.
    if !debug.is_empty() {
        ssa.prepare(debug.iter().map(|&(_, place)| place));
        for (operand, place) in debug {
            function.set_use(operand, ssa.existing_value(place));
        }
    }
    touched.extend(ssa.phis.iter().map(|&phi| function.block_of(phi)));
    steps + ssa.entry_count(function)
}
