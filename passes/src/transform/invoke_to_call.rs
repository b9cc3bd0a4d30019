//! Turns an invoke into a call when its landing pad adds nothing.
//!
//! ```text
//! invoke void @f() to label %next unwind label %pad    =>    call void @f()
//! pad:  %e = landingpad cleanup;  resume %e                  br label %next
//! ```
//!
//! Either the callee cannot throw, or the pad only passes the exception on, as unwinding through
//! a call does anyway. A personality that catches hardware faults keeps all its invokes. Each
//! rewrite removes an invoke.

use phid_ir::{Block, Facts, Flags, Function, Opcode, Value};
use smallvec::{SmallVec, smallvec};

use crate::analysis::effects::is_lifetime_marker;
use crate::context::Context;

/// How many blocks may lie between a pad and its `resume`.
const LONGEST_CLEANUP: usize = 16;

pub fn run(function: &mut Function, context: &mut Context) {
    if !function.may_hold(Opcode::Invoke) {
        return;
    }
    let is_asynchronous = function.facts().contains(Facts::ASYNCHRONOUS);
    for &pad in &context.flow(function).order {
        if !function.is_pad(pad) {
            continue;
        }
        let only_resumes = only_resumes(function, context, pad);
        let invokes: SmallVec<[Value; 4]> = function
            .incoming_edges(pad)
            .map(|edge| function.user(edge))
            .filter(|&user| function.op(user) == Opcode::Invoke)
            .collect();
        let mut changed = false;
        for invoke in invokes {
            let reason = match function.facts_of(invoke).contains(Facts::NOUNWIND) {
                true => "it became a call, since it cannot throw",
                false if only_resumes => "it became a call, since its pad only resumes",
                false => continue,
            };
            if is_asynchronous {
                context.refused(
                    function,
                    invoke,
                    "the personality also catches hardware faults",
                    None,
                );
            } else {
                context.fired(function, invoke, reason, None);
                function.turn_into_call(invoke);
                changed = true;
            }
        }
        if changed {
            let mut gone: Vec<Block> = function
                .predecessors(pad)
                .into_iter()
                .filter(|&source| function.jump_target(source).is_some())
                .collect();
            gone.sort_unstable();
            function.retain_entries(pad, |source| gone.binary_search(&source).is_err());
        }
    }
}

/// Whether `pad` catches nothing, does nothing, and resumes the exception that it was given.
fn only_resumes(function: &mut Function, context: &mut Context, pad: Block) -> bool {
    let Some(caught) = function.body(pad).next() else {
        return false;
    };
    if function.op(caught) != Opcode::LandingPad || function.flags(caught).contains(Flags::SPECIAL)
    {
        return false;
    }
    // A slot's life ends anyway when its frame is left.
    let is_idle = |at: Value| {
        at == caught || function.op(at).is_removable() || is_lifetime_marker(function, at)
    };
    let mut path: SmallVec<[Block; 4]> = smallvec![pad];
    let resume = loop {
        let block = path[path.len() - 1];
        let end = function.body(block).find(|&at| !is_idle(at) || !context.work.spend(1));
        match (end.filter(|&end| end == function.terminator(block)), function.jump_target(block)) {
            (Some(end), _) if function.op(end) == Opcode::Resume => break end,
            (Some(_), Some(next)) if path.len() < LONGEST_CLEANUP => path.push(next),
            _ => return false,
        }
    };
    let resumed =
        path.array_windows().rev().fold(function.operand(resume, 0), |value, &[source, block]| {
            match function.edge_index(source, block) {
                Some(edge) => function.translate(value, block, edge),
                None => value,
            }
        });
    resumed == caught
}
