//! Moves a PHI's only user into the PHI's inputs, where it folds away.
//!
//! ```text
//! %p = phi [ 6, %west ], [ %x, %east ]         east:  %c = icmp sgt %x, 10
//! %b = icmp sgt %p, 10                   =>    meet:  %b = phi [ false, %west ], [ %c, %east ]
//! ```
//!
//! An input folds when the operation on it gives a constant or any existing value. One input may
//! fail to, if its block leads only here and lies on no cycle with the PHI, and the operation cannot
//! trap there. Each rewrite removes an instruction, or moves one to a block that it cannot come
//! back from.

use phid_ir::{Function, Value};
use smallvec::SmallVec;

use crate::analysis::effects::is_speculatable_with;
use crate::analysis::flow::Flow;
use crate::context::Context;
use crate::simplify::simplify;
use crate::worklist::Worklist;

type Operands = SmallVec<[Value; 4]>;

pub fn run(function: &mut Function, context: &mut Context) {
    let mut phis: Worklist = context
        .phis(function)
        .into_iter()
        .filter(|&phi| foldable_user(function, phi).is_some())
        .collect();
    while let Some(phi) = phis.pop(function) {
        let flow = context.flow(function);
        if let Some(user) = foldable_user(function, phi) {
            fold(function, context, &flow, phi, user, &mut phis);
        }
    }
}

fn foldable_user(function: &Function, phi: Value) -> Option<Value> {
    function
        .only_user(phi)
        .filter(|&user| function.op(user).is_pure() && function.can_be_joined(function.ty(user)))
}

fn fold(
    function: &mut Function,
    context: &mut Context,
    flow: &Flow,
    phi: Value,
    user: Value,
    worklist: &mut Worklist,
) -> Option<()> {
    let block = function.block_of(phi);
    let is_known_on_edges =
        |operand| function.is_phi_of(operand, block) || flow.is_available(function, operand, block);
    if !function.operands(user).all(is_known_on_edges)
        || !context.work.spend(function.edge_count(block))
    {
        return None;
    }
    let sources = function.predecessors(block);
    let translate = |function: &Function, edge| -> Operands {
        function.operands(user).map(|operand| function.translate(operand, block, edge)).collect()
    };
    let mut inputs = Operands::new();
    let mut leftover = None;
    for edge in 0..sources.len() {
        let folded = simplify(function, user, &translate(function, edge));
        if folded.is_none() && leftover.replace(edge).is_some() {
            return None;
        }
        inputs.push(folded.unwrap_or(Value::NONE));
    }

    if let Some(edge) = leftover {
        let (source, operands) = (sources[edge], translate(function, edge));
        let objection = match () {
            () if sources.len() == 1 => return None,
            () if function.block_of(user) != block => {
                "one input does not fold, and the operation may not run on that path"
            }
            () if function.jump_target(source).is_none() => {
                "one input does not fold, and its block also leads elsewhere"
            }
            () if flow.share_a_cycle(source, block) => {
                "one input does not fold, and it comes round a loop"
            }
            () if !is_speculatable_with(function, user, operands.get(1).copied()) => {
                "one input does not fold, and the operation may trap"
            }
            () => "",
        };
        if !objection.is_empty() {
            context.refused(function, user, objection, None);
            return None;
        }
        inputs[edge] = function.copy(user, |index, _| operands[index]);
        function.insert_before(inputs[edge], function.terminator(source));
        worklist.push_phis(function, operands);
    }

    context.fired(function, user, "moved into the inputs of its PHI", None);
    worklist
        .push_phis(function, function.operands(user).filter(|&other| other != phi).chain([phi]));
    function.absorb_user(phi, user, &inputs);
    Some(())
}
