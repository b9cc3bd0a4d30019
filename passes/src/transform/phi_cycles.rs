//! Removes webs of PHIs that carry one outside value, and webs that nothing reads.
//!
//! ```text
//! spin:  %h = phi [ %x, %top ], [ %t, %tail ]
//! tail:  %t = phi [ %h, %spin ], [ %x, %side ]    =>    uses of %h and %t become %x
//! ```
//!
//! Draw an edge from each input to its PHI, and from a root to each input that is no PHI. A PHI
//! can hold nothing but `v` exactly when `v` dominates it in that graph. So one dominator tree
//! finds every redundant web, however large, nested or irreducible. That `v` then also dominates
//! the PHI in the function is Lemma 1 of Braun et al., *Simple and Efficient Construction of Static
//! Single Assignment Form*.
//!
//! A poison input can be ignored if `v` is available at the PHI, and an undef input if `v` also
//! cannot be poison. Each rewrite removes a PHI.

use hashbrown::HashMap;
use phid_ir::{Function, Opcode, Value};

use crate::analysis::defined::{is_blank, is_well_defined};
use crate::analysis::dominators::immediate_dominators;
use crate::analysis::flow::Flow;
use crate::analysis::graph::{Graph, NONE};
use crate::context::Context;
use crate::ssa::collapse_phis;
use crate::worklist::Budget;

pub fn run(function: &mut Function, context: &mut Context) {
    let mut phis = context.phis(function);
    if phis.is_empty() {
        return;
    }
    let flow = context.flow(function);
    erase_dead_webs(function, context, &phis);
    loop {
        phis.retain(|&phi| function.op(phi) == Opcode::Phi);
        // Most redundant PHIs show it by their own inputs, which is far cheaper to see. But a nest
        // of loops collapses from the inside, handing all its uses outwards at each step.
        let mut moves = Budget::new(8 * (function.size() + phis.len()));
        collapse_phis(function, phis.iter().copied().collect(), |function, phi| {
            (!moves.is_spent()).then_some(())?;
            replacement(function, context, &flow, phi)
                .inspect(|_| moves.charge(function.use_count(phi)))
        });
        phis.retain(|&phi| function.op(phi) == Opcode::Phi);
        let may_have_web = moves.is_spent() || has_phi_cycle(function, &flow, &phis);
        if !may_have_web || !context.work.spend(phis.len()) {
            return;
        }
        let has_blanks =
            phis.iter().any(|&phi| function.operands(phi).any(|input| is_blank(function, input)));
        let changed = collapse_webs(function, context, &flow, &phis, false)
            || has_blanks && collapse_webs(function, context, &flow, &phis, true);
        if !changed {
            return;
        }
    }
}

/// The value that `phi` can be replaced with, judging by its own inputs.
fn replacement(
    function: &mut Function,
    context: &mut Context,
    flow: &Flow,
    phi: Value,
) -> Option<Value> {
    let (mut sole, mut has_undef, mut has_poison) = (None, false, false);
    for input in function.operands(phi).filter(|&input| input != phi) {
        match function.op(input) {
            Opcode::Undef => has_undef = true,
            Opcode::Poison => has_poison = true,
            _ if *sole.get_or_insert(input) != input => return None,
            _ => {}
        }
    }
    let value = match sole {
        None if has_undef => function.undef(function.ty(phi)),
        None => function.poison(function.ty(phi)),
        Some(value)
            if (has_undef || has_poison)
                && !flow.is_available(function, value, function.block_of(phi)) =>
        {
            context.refused(
                function,
                phi,
                "its one real input is not defined on every path here",
                Some(value),
            );
            return None;
        }
        Some(value) if has_undef && !is_well_defined(function, value) => {
            context.refused(
                function,
                phi,
                "its one real input may be poison, which undef is not",
                Some(value),
            );
            return None;
        }
        Some(value) => value,
    };
    context.fired(function, phi, "it always holds one value", Some(value));
    Some(value)
}

/// A cycle of PHIs must pass along a back edge.
fn has_phi_cycle(function: &Function, flow: &Flow, phis: &[Value]) -> bool {
    phis.iter().any(|&phi| {
        let block = function.block_of(phi);
        flow.is_header(block)
            && function.entries(phi).any(|(source, input)| {
                function.op(input) == Opcode::Phi && flow.is_back_edge(source, block)
            })
    })
}

/// Replaces each PHI with the outermost value that dominates it in the graph of inputs.
fn collapse_webs(
    function: &mut Function,
    context: &mut Context,
    flow: &Flow,
    phis: &[Value],
    ignore_blanks: bool,
) -> bool {
    // The root, then the PHIs, then their other inputs.
    let mut values = [&[Value::NONE], phis].concat();
    let mut node_of: HashMap<Value, u32> = HashMap::with_capacity(2 * phis.len());
    node_of.extend(phis.iter().copied().zip(1..));
    let mut inputs = Graph::with_capacity(2 * values.len());
    inputs.push([]);
    for &phi in phis {
        let kept =
            function.operands(phi).filter(|&input| !(ignore_blanks && is_blank(function, input)));
        inputs.push(kept.map(|input| {
            *node_of.entry(input).or_insert_with(|| {
                values.push(input);
                values.len() as u32 - 1
            })
        }));
    }
    (inputs.len()..values.len()).for_each(|_| inputs.push([0]));
    let users = inputs.reversed();
    let mut sources = outermost_dominators(&immediate_dominators(&users, &inputs));

    if ignore_blanks {
        // A PHI that cannot take its source's value has one of its own, and so have its users.
        let mut stuck: Vec<u32> = (1..=phis.len() as u32)
            .filter(|&node| {
                let (phi, Some(&source)) =
                    (values[node as usize], values.get(sources[node as usize] as usize))
                else {
                    return false;
                };
                let may_be_undef = |input| {
                    function.op(input) == Opcode::Undef
                        || node_of.get(&input).is_some_and(|&input| sources[input as usize] == NONE)
                };
                source != phi
                    && (!flow.is_available(function, source, function.block_of(phi))
                        || function.operands(phi).any(may_be_undef)
                            && !is_well_defined(function, source))
            })
            .collect();
        while let Some(node) = stuck.pop() {
            if std::mem::replace(&mut sources[node as usize], node) != node {
                stuck.extend(users.targets(node));
            }
        }
    }

    let mut changed = false;
    for (node, &phi) in (1..).zip(phis).filter(|&(node, _)| sources[node] != node as u32) {
        // What the root does not reach has only blank inputs, and undef may stand for poison.
        let value = values
            .get(sources[node] as usize)
            .copied()
            .unwrap_or_else(|| function.undef(function.ty(phi)));
        context.fired(
            function,
            phi,
            "it belongs to a web of PHIs that carries one value",
            Some(value),
        );
        function.replace_uses(phi, value);
        changed = true;
    }
    for (_, &phi) in (1..).zip(phis).filter(|&(node, _)| sources[node] != node as u32) {
        function.erase(phi);
    }
    changed
}

/// For each node, its ancestor just below the root; [`NONE`] if the root does not reach it.
fn outermost_dominators(idoms: &[u32]) -> Vec<u32> {
    let mut outermost: Vec<u32> =
        (0..).zip(idoms).map(|(node, &idom)| if idom == 0 { node } else { NONE }).collect();
    let mut path = Vec::new();
    for start in (1..idoms.len()).filter(|&node| idoms[node] != NONE) {
        let mut node = start;
        while outermost[node] == NONE {
            path.push(node);
            node = idoms[node] as usize;
        }
        path.drain(..).for_each(|below| outermost[below] = outermost[node]);
    }
    outermost
}

#[derive(Clone, Copy, PartialEq)]
enum Liveness {
    Unknown,
    Visited,
    Live,
}

/// Erases the PHIs from which no chain of uses leads to an effect, with all that uses them.
fn erase_dead_webs(function: &mut Function, context: &mut Context, phis: &[Value]) {
    let mut states = vec![Liveness::Unknown; function.value_count()];
    let (mut visited, mut dead, mut live) = (Vec::new(), Vec::new(), Vec::new());
    let mut path = Vec::new();
    for &phi in phis {
        if states[phi.index()] != Liveness::Unknown {
            continue;
        }
        // The search stops at the first effect, which is nearly always a step or two away.
        states[phi.index()] = Liveness::Visited;
        visited.push(phi);
        path.push((phi, function.users(phi)));
        while let Some((value, users)) = path.last_mut() {
            match users.next() {
                None => drop(path.pop()),
                Some(user)
                    if !function.op(user).is_removable()
                        || states[user.index()] == Liveness::Live =>
                {
                    live.push(*value);
                    path.clear();
                }
                Some(user) if states[user.index()] == Liveness::Unknown => {
                    states[user.index()] = Liveness::Visited;
                    visited.push(user);
                    path.push((user, function.users(user)));
                }
                Some(_) => {}
            }
        }
        while let Some(value) = live.pop() {
            if states[value.index()] == Liveness::Visited {
                states[value.index()] = Liveness::Live;
                live.extend(function.operands(value).filter(|_| visited.len() > 1));
            }
        }
        dead.extend(visited.drain(..).filter(|value| states[value.index()] == Liveness::Visited));
    }
    drop(path);

    let mut orphans = Vec::new();
    for &value in dead.iter().filter(|&&value| function.op(value) == Opcode::Phi) {
        context.fired(function, value, "it is never read", None);
    }
    for &value in &dead {
        orphans.extend(function.operands(value));
        function.erase(value);
    }
    orphans.into_iter().for_each(|value| function.sweep(value));
}
