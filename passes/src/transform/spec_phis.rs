//! Copies a PHI's users into its predecessors, where its constants become immediates.
//!
//! ```text
//! meet:  %k = phi [ 41, %west ], [ 97, %east ]        west:  %a = add %x, 41
//!        %s = add %x, %k                        =>    east:  %b = add %x, 97
//!                                                     meet:  %s = phi [ %a, %west ], [ %b, %east ]
//! ```
//!
//! Each path runs the same instructions as before, less the one that built the constant. A copy
//! runs earlier than its original, so it must be outside the block's unsafe set. The code may not
//! grow: the extra copies must cost no more than the constants save. Loop headers are left alone,
//! since splitting a latch would un-rotate its loop. The pass runs once, so it needs no measure.

use hashbrown::{HashMap, HashSet};
use phid_ir::{Block, Function, Intrinsic, Opcode, Value};
use smallvec::SmallVec;

use crate::analysis::flow::Flow;
use crate::analysis::unsafe_sets::UnsafeSets;
use crate::context::Context;
use crate::cost::{Immediate, Operation, Target};
use crate::simplify::simplify;

/// How many of a block's PHIs are searched for one that a new PHI would duplicate.
const MOST_TWINS: usize = 256;

/// Some copies are free, and many of those in many predecessors would square the function.
const STEPS_PER_COPY: usize = 32;

pub fn run(function: &mut Function, context: &mut Context, target: Target) {
    if !function.may_hold(Opcode::Phi) {
        return;
    }
    let flow = context.flow(function);
    let has_candidate = |&block: &Block| {
        function.edge_count(block) > 1
            && function.phis(block).any(|phi| is_candidate(function, phi))
    };
    let blocks: Vec<Block> = flow.order.iter().copied().filter(has_candidate).collect();
    if blocks.is_empty() {
        return;
    }
    let unsafe_sets = context.unsafe_sets(function, &blocks);
    // Copies go to earlier blocks, so none lands in a block whose unsafe set is still needed.
    for block in blocks {
        let objection = if flow.is_header(block) {
            Some("its block is a loop header")
        } else if !function
            .incoming_edges(block)
            .all(|edge| matches!(function.op(function.user(edge)), Opcode::Br | Opcode::Switch))
        {
            Some("an edge into its block cannot be split")
        } else {
            None
        };
        let copied = choose(function, context, target, &flow, &unsafe_sets, block, objection);
        if !copied.is_empty() {
            speculate(function, block, &copied);
        }
    }
}

/// It has an integer constant, and all its users stand between the PHIs and the end of its block.
fn is_candidate(function: &Function, phi: Value) -> bool {
    let is_local = |user| {
        function.block_of(user) == function.block_of(phi)
            && function.op(user) != Opcode::Phi
            && !function.op(user).is_terminator()
    };
    function.use_count(phi) > 0
        && function.operands(phi).any(|input| function.op(input) == Opcode::Int)
        && function.users(phi).all(is_local)
}

/// The instructions of `block` that are worth copying.
fn choose(
    function: &Function,
    context: &mut Context,
    target: Target,
    flow: &Flow,
    unsafe_sets: &UnsafeSets,
    block: Block,
    objection: Option<&str>,
) -> HashSet<Value> {
    let mut copied = HashSet::new();
    let mut phis: SmallVec<[Value; 4]> =
        function.phis(block).filter(|&phi| is_candidate(function, phi)).collect();
    phis.retain(|&mut phi| {
        match (objection, function.users(phi).find(|&user| unsafe_sets.contains(user))) {
            (Some(why), _) => {
                context.refused(function, phi, why, None);
                false
            }
            (None, Some(user)) => {
                let cause = context.is_explaining().then(|| unsafe_sets.cause(function, user));
                context.refused(
                    function,
                    phi,
                    "a user is, or depends on, an instruction that cannot run early",
                    cause,
                );
                false
            }
            (None, None) => true,
        }
    });
    if phis.len() > 1 {
        // A PHI is weighed after those that feed its users, whose copies it then gets for free.
        let positions: HashMap<Value, usize> = function.body(block).zip(0..).collect();
        phis.sort_by_cached_key(|&phi| function.users(phi).map(|user| positions[&user]).max());
    }

    for phi in phis {
        let edges = distinct_edges(function, block);
        if !context.work.spend(edges.len() * function.use_count(phi)) {
            break;
        }
        let Some(saving) = saving(function, context, target, phi, &edges) else {
            continue;
        };
        let Some(needed) = dependencies(function, context, phi, &copied) else {
            break;
        };
        let each: u64 =
            needed
                .iter()
                .map(|&instruction| {
                    u64::from(target.copy_cost(
                        Operation::of(function, instruction),
                        width(function, instruction),
                    ))
                })
                .sum();
        let cost = each.saturating_mul(edges.len() as u64 - 1)
            + if copied.is_empty() { hot_splits(function, flow, phi, &edges) } else { 0 };
        if cost > saving {
            context.refused(
                function,
                phi,
                format_args!("on {target} the copies would cost {cost} and save {saving}"),
                None,
            );
        } else if needed.iter().all(|&instruction| function.can_be_joined(function.ty(instruction)))
            && context.work.spend(STEPS_PER_COPY * needed.len() * edges.len())
        {
            let what = format_args!(
                "its users were copied into its predecessors, which on {target} costs {cost} and \
                 saves {saving}"
            );
            context.fired(function, phi, what, None);
            copied.extend(needed);
        }
    }
    copied
}

/// The jumps that splitting adds to a loop. They count only if some input is no constant, since that
/// arm gains nothing to set against them. Leaving them out cost zstd 0.5% more instructions.
fn hot_splits(function: &Function, flow: &Flow, phi: Value, edges: &[(Block, usize)]) -> u64 {
    let block = function.block_of(phi);
    let has_variable = function.operands(phi).any(|input| function.op(input) != Opcode::Int);
    let is_hot_split = |&&(source, _): &&(Block, usize)| {
        function.jump_target(source).is_none() && flow.share_a_cycle(source, block)
    };
    edges.iter().filter(|_| has_variable).filter(is_hot_split).count() as u64
}

/// Each predecessor once, with the index of one of its edges.
fn distinct_edges(function: &Function, block: Block) -> SmallVec<[(Block, usize); 4]> {
    let mut edges: SmallVec<[(Block, usize); 4]> =
        function.predecessors(block).into_iter().zip(0..).collect();
    edges.sort_unstable();
    edges.dedup_by_key(|edge| edge.0);
    edges
}

/// What folding the constants of `phi` into its users saves, unless one of them would lose by it.
fn saving(
    function: &Function,
    context: &mut Context,
    target: Target,
    phi: Value,
    edges: &[(Block, usize)],
) -> Option<u64> {
    let bits = function.ty(phi).int_bits()?;
    let (mut saving, mut costs_anything) = (0, false);
    for constant in edges.iter().map(|&(_, edge)| function.operand(phi, edge)) {
        let Some(value) = function.signed(constant) else {
            continue;
        };
        let immediate = Immediate { bits, value };
        let built = u64::from(target.build_cost(immediate));
        let folded: u64 = function
            .real_uses(phi)
            .map(|place| {
                let user = function.user(place);
                let operand = match function.op(user) {
                    op if op.is_commutative() => 1,
                    Opcode::Call if is_commutative_intrinsic(function, user) => 1,
                    Opcode::Call => function.operand_index(place) - 1,
                    _ => function.operand_index(place),
                };
                u64::from(target.fold_cost(Operation::of(function, user), operand, immediate))
            })
            .sum();
        if folded > built {
            context.refused(
                function,
                phi,
                format_args!(
                    "on {target} a constant costs {folded} in its users but {built} alone"
                ),
                Some(constant),
            );
            return None;
        }
        saving += built - folded;
        costs_anything |= built > 0;
    }
    if !costs_anything {
        context.refused(
            function,
            phi,
            format_args!("on {target} its constants cost nothing"),
            None,
        );
    }
    costs_anything.then_some(saving)
}

/// The users of `phi` and what they need from their block, but for those already paid for.
fn dependencies(
    function: &Function,
    context: &mut Context,
    phi: Value,
    paid: &HashSet<Value>,
) -> Option<HashSet<Value>> {
    let block = function.block_of(phi);
    let mut needed = HashSet::new();
    let mut pending: Vec<Value> = function.users(phi).collect();
    while let Some(value) = pending.pop() {
        if function.block_of(value) == block
            && function.op(value) != Opcode::Phi
            && !paid.contains(&value)
            && needed.insert(value)
        {
            context.work.spend(1).then_some(())?;
            pending.extend(function.operands(value));
        }
    }
    Some(needed)
}

fn speculate(function: &mut Function, block: Block, copied: &HashSet<Value>) {
    split_critical_edges(function, block);
    let originals: Vec<Value> =
        function.body(block).filter(|instruction| copied.contains(instruction)).collect();
    let sources = function.predecessors(block);
    // For each original, its value on each edge.
    let mut copies: HashMap<Value, SmallVec<[Value; 4]>> = HashMap::new();
    for &original in &originals {
        let mut values = SmallVec::new();
        for (edge, &source) in sources.iter().enumerate() {
            let on_edge = |operand| {
                copies
                    .get(&operand)
                    .map_or_else(|| function.translate(operand, block, edge), |values| values[edge])
            };
            let operands: SmallVec<[Value; 4]> = function.operands(original).map(on_edge).collect();
            values.push(simplify(function, original, &operands).unwrap_or_else(|| {
                let copy = function.copy(original, |index, _| operands[index]);
                function.insert_before(copy, function.terminator(source));
                copy
            }));
        }
        copies.insert(original, values);
    }
    let mut leftovers = Vec::new();
    for &original in originals.iter().rev() {
        if function.use_count(original) > 0 {
            let values = &copies[&original];
            // No clean-up follows this pass, so it must make no needless PHI.
            let twin = function.phis(block).take(MOST_TWINS).find(|&phi| {
                function.flags(phi).is_empty() && function.operands(phi).eq(values.iter().copied())
            });
            let merged =
                twin.unwrap_or_else(|| function.merge_values(block, function.ty(original), values));
            if twin.is_none() && !values.contains(&merged) {
                function.inherit_name(merged, original);
            }
            function.replace_uses(original, merged);
        }
        leftovers.extend(function.operands(original).chain(copies[&original].iter().copied()));
        function.erase(original);
    }
    leftovers.into_iter().for_each(|value| function.sweep(value));
}

/// Leaves `block` with one edge from each predecessor, and that the predecessor's only way out.
fn split_critical_edges(function: &mut Function, block: Block) {
    let mut landings: HashMap<Block, Block> = HashMap::new();
    let mut edges: Vec<_> = function
        .incoming_edges(block)
        .filter(|&edge| function.jump_target(function.source(edge)).is_none())
        .collect();
    edges.reverse();
    for edge in edges {
        let source = function.source(edge);
        let landing = *landings.entry(source).or_insert_with(|| {
            let landing = function.new_block(source);
            let jump = function.new_jump(block, function.terminator(source), &["dbg"]);
            function.append(jump, landing);
            landing
        });
        function.retarget(edge, landing);
    }
    let mut seen = HashSet::new();
    function.retain_entries(block, |source| seen.insert(source));
    function.map_sources(block, |source| landings.get(&source).copied().unwrap_or(source));
}

fn is_commutative_intrinsic(function: &Function, call: Value) -> bool {
    matches!(
        function.facts_of(call).intrinsic(),
        Some(Intrinsic::AddWithOverflow | Intrinsic::MulWithOverflow | Intrinsic::MinMax)
    )
}

/// The width that an instruction works at: that of its widest integer, or of a pointer.
fn width(function: &Function, instruction: Value) -> u32 {
    let values = function.operands(instruction).chain([instruction]);
    values.filter_map(|value| function.ty(value).int_bits()).max().unwrap_or(32)
}
