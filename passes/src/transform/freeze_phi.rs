//! Moves the freeze of a PHI to the one input that may be undef or poison.
//!
//! ```text
//! top:                                            top:   %s = freeze %x
//! spin:  %v = phi [ %x, %top ], [ %w, %spin ]     spin:  %v = phi [ %s, %top ], [ %w, %spin ]
//!        %z = freeze %v                       =>
//!        %w = add nsw %z, 1                              %w = add %v, 1
//! ```
//!
//! Once every input is well defined, so is the PHI, and its freeze does nothing. An input that
//! comes round a loop is never frozen. It must be computed from the PHI by steps that make poison
//! only through flags, which are dropped. Each rewrite removes a freeze, or moves it to an earlier
//! block.

use hashbrown::HashSet;
use phid_ir::{Flags, Function, Opcode, Value};
use smallvec::SmallVec;

use crate::analysis::defined::{is_blank, steps_to_defined};
use crate::analysis::flow::Flow;
use crate::context::Context;
use crate::worklist::Worklist;

pub fn run(function: &mut Function, context: &mut Context) {
    if !function.may_hold(Opcode::Freeze) {
        return;
    }
    let flow = context.flow(function);
    let mut phis: Worklist = context.phis(function).into_iter().collect();
    // A proof looks only so far back. Without these, each freeze would travel a whole chain of PHIs.
    let mut defined = HashSet::new();
    while let Some(phi) = phis.pop(function) {
        let freezes: SmallVec<[Value; 2]> =
            function.users(phi).filter(|&user| function.op(user) == Opcode::Freeze).collect();
        let Some(&first) = freezes.first() else {
            continue;
        };
        if !context.work.spend(function.operand_count(phi)) {
            return;
        }
        match make_defined(function, &flow, &defined, phi, first) {
            Ok(doubtful) => {
                defined.insert(phi);
                phis.push_phis(function, doubtful);
                for freeze in freezes {
                    context.fired(
                        function,
                        freeze,
                        "it is not needed once the inputs of its PHI are well defined",
                        doubtful,
                    );
                    function.replace(freeze, phi);
                }
                // A freeze of one of these is now a freeze of the PHI.
                phis.push(phi);
            }
            Err((why, culprit)) => context.refused(function, first, why, Some(culprit)),
        }
    }
}

/// Makes `phi` well defined with at most one copy of `freeze`, and returns the input that got it.
fn make_defined(
    function: &mut Function,
    flow: &Flow,
    defined: &HashSet<Value>,
    phi: Value,
    freeze: Value,
) -> Result<Option<Value>, (&'static str, Value)> {
    if function.flags(phi).intersects(Flags::OPTIONAL) {
        return Err(("the fast-math flags of the PHI can make poison", phi));
    }
    let block = function.block_of(phi);
    let zero = function.zero(function.ty(phi));
    let (mut doubtful, mut recurring) = (None, SmallVec::<[Value; 2]>::new());
    let is_known = |value| defined.contains(&value);
    for (source, input) in function.entries(phi) {
        if zero.is_some() && is_blank(function, input)
            || steps_to_defined(function, &[input], is_known, false).is_some()
        {
            continue;
        }
        if flow.is_back_edge(source, block) {
            recurring.push(input);
        } else if *doubtful.get_or_insert((source, input)) != (source, input) {
            return Err(("more than one input may be undef or poison", input));
        }
    }
    let steps =
        steps_to_defined(function, &recurring, |value| value == phi || is_known(value), true)
            .ok_or_else(|| ("a step round the loop can make poison", recurring[0]))?;
    if let Some((source, input)) = doubtful {
        let terminator = function.terminator(source);
        if input == terminator || function.op(terminator) == Opcode::CatchSwitch {
            return Err(("there is no place for a freeze after the doubtful input", input));
        }
        if function.jump_target(source).is_none()
            && flow.is_in_cycle(source)
            && !flow.share_a_cycle(source, block)
        {
            return Err(("the freeze would move into a loop", input));
        }
    }

    steps.into_iter().for_each(|step| function.restrict_flags(step, Flags::empty()));
    let frozen = doubtful.map(|(source, input)| {
        let frozen = function.copy(freeze, |_, _| input);
        function.insert_before(frozen, function.terminator(source));
        (source, frozen)
    });
    for edge in 0..function.operand_count(phi) {
        let place = function.use_at(phi, edge);
        match (frozen, zero) {
            (Some((source, frozen)), _) if source == function.edge_block(place) => {
                function.set_use(place, frozen)
            }
            // A freeze may pick any value.
            (_, Some(zero)) if is_blank(function, function.used(place)) => {
                function.set_use(place, zero)
            }
            _ => {}
        }
    }
    Ok(doubtful.map(|(_, input)| input))
}
