//! Merges the stores that end two arms into one store of a PHI.
//!
//! ```text
//! west:  store %x, ptr %p
//! east:  store %y, ptr %p    =>    meet:  store (phi [ %x, %west ], [ %y, %east ]), ptr %p
//! ```
//!
//! In a triangle, one of the stores comes before the branch and the other overwrites it. A store
//! moves only past instructions that cannot read, write, throw or fail to return, so nothing can
//! tell. Volatile and atomic stores stay. Each rewrite removes a store.

use phid_ir::{Block, Flags, Function, Opcode, Value};

use crate::analysis::effects::is_transparent;
use crate::context::Context;

pub fn run(function: &mut Function, context: &mut Context) {
    if function.block_count() < 3 || !function.may_hold(Opcode::Store) {
        return;
    }
    // In this order, a merged store is in place by the time that its block is an arm.
    for &join in &context.flow(function).order {
        if function.edge_count(join) == 2 {
            merge_into(function, context, join);
        }
    }
}

fn merge_into(function: &mut Function, context: &mut Context, join: Block) -> Option<()> {
    let mut sources = function.incoming_edges(join).map(|edge| function.source(edge));
    let mut arms = [sources.next()?, sources.next()?];
    drop(sources);
    if function.jump_target(arms[1]).is_none() {
        arms.reverse();
    }
    let [first, side] = arms;
    let is_triangle = function.jump_target(first).is_none();
    let branches_to_side = || {
        function.op(function.terminator(first)) == Opcode::Br
            && function.successors(first).any(|target| target == side)
    };
    if function.jump_target(side).is_none()
        || arms.contains(&join)
        || is_triangle && !branches_to_side()
    {
        return None;
    }

    let mut ends = arms.map(|arm| function.terminator(arm));
    loop {
        let a = store_before(function, ends[0])?;
        let b = store_before(function, ends[1])?;
        if function.operand(a, 1) != function.operand(b, 1) {
            return None;
        }
        if let Err((why, culprit)) = check(function, a, b, is_triangle) {
            context.refused(function, a, why, Some(culprit));
            return None;
        }
        context.fired(function, a, "merged with the store in the other arm", Some(b));
        ends = [function.next(a)?, function.next(b)?];

        let stored = |source| function.operand(if source == first { a } else { b }, 0);
        let sources = function.predecessors(join);
        let values = [stored(sources[0]), stored(sources[1])];
        let value = function.merge_values(join, function.ty(values[0]), &values);
        let merged = function.copy(a, |index, operand| if index == 0 { value } else { operand });
        function.intersect_attachments(merged, b);
        if let Some(alignment) = function.store_alignment(b) {
            function.limit_store_alignment(merged, alignment);
        }
        function.insert_before(merged, function.insertion_point(join)?);
        function.erase(a);
        function.erase(b);
    }
}

/// The last instruction before `end` that has any effect.
fn effect_before(function: &Function, end: Value) -> Option<Value> {
    std::iter::successors(function.previous(end), |&at| function.previous(at))
        .find(|&at| !is_transparent(function, at))
}

fn store_before(function: &Function, end: Value) -> Option<Value> {
    effect_before(function, end).filter(|&at| function.op(at) == Opcode::Store)
}

fn check(
    function: &Function,
    a: Value,
    b: Value,
    is_triangle: bool,
) -> Result<(), (&'static str, Value)> {
    if (function.flags(a) | function.flags(b)).contains(Flags::SPECIAL) {
        return Err(("one of the two stores is volatile or atomic", b));
    }
    if function.ty(function.operand(a, 0)) != function.ty(function.operand(b, 0)) {
        return Err(("the other arm stores another type", b));
    }
    if !function.can_be_joined(function.ty(function.operand(a, 0))) {
        return Err(("no PHI can have the type that is stored", b));
    }
    if function.store_alignment(a).is_some() != function.store_alignment(b).is_some() {
        return Err(("only one of the two stores states its alignment", b));
    }
    match is_triangle.then(|| effect_before(function, b)).flatten() {
        Some(observer) => Err(("it may be seen before the other store overwrites it", observer)),
        None => Ok(()),
    }
}
