//! Merges PHIs of one block that always hold the same value, twin induction variables included.
//!
//! ```text
//! %i = phi [ 0, %top ], [ %i1, %spin ]    %i1 = add %i, 1
//! %j = phi [ 0, %top ], [ %j1, %spin ]    %j1 = add %j, 1    =>    %j is %i, and %j1 is %i1
//! ```
//!
//! The PHI that stays keeps only the fast-math flags that all had. Each rewrite removes a PHI.

use hashbrown::HashMap;
use phid_ir::{Function, Opcode, Value};

use crate::analysis::congruence::congruent_classes;
use crate::analysis::flow::Flow;
use crate::context::Context;

pub fn run(function: &mut Function, context: &mut Context) {
    if !function.may_hold(Opcode::Phi) {
        return;
    }
    let flow = context.flow(function);
    if let Some(classes) = congruent_classes(function, &flow) {
        merge(function, context, &flow, &classes);
    }
}

/// Walks the code in order, so that the result does not depend on the order of the classes.
fn merge(function: &mut Function, context: &mut Context, flow: &Flow, classes: &[Vec<Value>]) {
    if !classes.iter().any(|class| function.op(class[0]) == Opcode::Phi) {
        return;
    }
    let class_of: HashMap<Value, usize> = classes
        .iter()
        .enumerate()
        .flat_map(|(number, class)| class.iter().map(move |&member| (member, number)))
        .collect();
    let mut blocks: Vec<_> =
        classes.iter().flatten().map(|&member| function.block_of(member)).collect();
    blocks.sort_unstable_by_key(|&block| flow.rank(block));
    blocks.dedup();
    let members: Vec<(Value, usize)> = blocks
        .iter()
        .flat_map(|&block| function.instructions(block))
        .filter_map(|value| Some((value, *class_of.get(&value)?)))
        .collect();

    let mut leaders = vec![Value::NONE; classes.len()];
    let mut orphans = Vec::new();
    for (member, class) in members {
        let leader = leaders[class];
        if leader == Value::NONE
            || !flow.dominates(function.block_of(leader), function.block_of(member))
        {
            leaders[class] = member;
            continue;
        }
        if function.op(member) == Opcode::Phi {
            context.fired(function, member, "it always equals an earlier PHI", Some(leader));
            function.restrict_flags(leader, function.flags(member));
        }
        orphans.extend(function.operands(member));
        function.replace(member, leader);
    }
    orphans.into_iter().for_each(|value| function.sweep(value));
}
