//! Turns stack slots that are only loaded and stored into values.
//!
//! ```text
//! west:  store i32 1, ptr %x          west:
//! east:  store i32 2, ptr %x     =>   east:
//! meet:  %v = load i32, ptr %x        meet:  %v = phi i32 [ 1, %west ], [ 2, %east ]
//! ```
//!
//! Nothing else can see such a slot, so each load reads the last store, or undef. Slots outside
//! the entry block, arrays, and slots that are accessed as several types, atomically or as volatile
//! are left alone. Each rewrite removes an alloca.

use phid_ir::{DebugKind, Flags, Function, Opcode, Type, Value};
use smallvec::SmallVec;

use crate::analysis::effects::is_lifetime_marker;
use crate::analysis::graph::{Graph, NONE};
use crate::context::Context;
use crate::ssa::{Place, SsaBuilder};
use crate::worklist::Budget;

struct Slot {
    alloca: Value,
    ty: Type,
    /// Whether a value of `ty` is known to fill it.
    is_filled: bool,
    /// The debug records that place a variable in it.
    declares: SmallVec<[Value; 1]>,
    /// The latest store that the walk has passed.
    last_store: Value,
    is_promoted: bool,
}

/// A slot whose address was kept only in a promoted slot can be promoted in the next round.
const MOST_ROUNDS: usize = 8;

/// Each slot may need an input on each edge, so PHIs can grow with the square of the function.
const PHI_INPUTS_PER_INSTRUCTION: usize = 16;
const ASSURED_PHI_INPUTS: usize = 1 << 18;

pub fn run(function: &mut Function, context: &mut Context) {
    if !function.may_hold(Opcode::Alloca) {
        return;
    }
    let mut inputs = Budget::new(ASSURED_PHI_INPUTS + PHI_INPUTS_PER_INSTRUCTION * function.size());
    for _ in 0..MOST_ROUNDS {
        let slots = promotable_slots(function, context);
        if slots.is_empty() || !promote(function, context, slots, &mut inputs) {
            return;
        }
    }
}

fn promotable_slots(function: &Function, context: &mut Context) -> Vec<Slot> {
    let mut slots = Vec::new();
    for alloca in
        function.instructions(function.entry()).filter(|&at| function.op(at) == Opcode::Alloca)
    {
        // rustc allocates bytes, so the accesses give the type. One that overran the slot would be
        // undefined behaviour.
        let ty = function
            .users(alloca)
            .find_map(|user| accessed_type(function, user))
            .unwrap_or(function.allocated_type(alloca));
        if function.flags(alloca).contains(Flags::SPECIAL) {
            context.refused(
                function,
                alloca,
                "the slot is an array, or belongs to a calling convention",
                None,
            );
        } else if !function.can_be_joined(ty) {
            context.refused(function, alloca, "no PHI can have the type that it holds", None);
        } else if let Some(user) =
            function.users(alloca).find(|&user| !is_plain_access(function, user, alloca, ty))
        {
            context.refused(
                function,
                alloca,
                "the slot is not only loaded and stored, as one type",
                Some(user),
            );
        } else {
            let is_declare = |&user: &Value| {
                function.op(user) == Opcode::Debug
                    && function.debug_kind(user) == DebugKind::Declare
            };
            let declares = function
                .uses(alloca)
                .map(|place| function.user(place))
                .filter(is_declare)
                .collect();
            let is_filled = function.fills(ty, function.allocated_type(alloca));
            slots.push(Slot {
                alloca,
                ty,
                is_filled,
                declares,
                last_store: Value::NONE,
                is_promoted: false,
            });
        }
    }
    slots
}

fn accessed_type(function: &Function, user: Value) -> Option<Type> {
    match function.op(user) {
        Opcode::Load => Some(function.ty(user)),
        Opcode::Store => Some(function.ty(function.operand(user, 0))),
        _ => None,
    }
}

fn is_plain_access(function: &Function, user: Value, alloca: Value, ty: Type) -> bool {
    match function.op(user) {
        Opcode::Store if function.operand(user, 0) == alloca => false,
        Opcode::Load | Opcode::Store => {
            !function.flags(user).contains(Flags::SPECIAL)
                && accessed_type(function, user) == Some(ty)
        }
        // With typed pointers, a lifetime marker takes a cast of the slot.
        Opcode::BitCast => function.users(user).all(|marker| is_lifetime_marker(function, marker)),
        _ => is_lifetime_marker(function, user),
    }
}

/// Returns whether the budgets allowed all of `slots`.
fn promote(
    function: &mut Function,
    context: &mut Context,
    mut slots: Vec<Slot>,
    inputs: &mut Budget,
) -> bool {
    let flow = context.flow(function);
    let mut slot_of = vec![NONE; function.value_count()];
    (0..).zip(&slots).for_each(|(index, slot)| slot_of[slot.alloca.index()] = index);

    // Each load and store with its slot, definitions before their uses.
    let mut accesses: Vec<(u32, Value)> = Vec::new();
    // By load: the value that it reads, which may be another of the loads.
    let mut reads = vec![Value::NONE; function.value_count()];
    for &block in &flow.order {
        for instruction in function.instructions(block) {
            let pointer = match function.op(instruction) {
                Opcode::Load => function.operand(instruction, 0),
                Opcode::Store => function.operand(instruction, 1),
                _ => continue,
            };
            let index = slot_of[pointer.index()];
            let Some(slot) = slots.get_mut(index as usize) else {
                continue;
            };
            if function.op(instruction) == Opcode::Store {
                slot.last_store = instruction;
            } else if slot.last_store != Value::NONE && function.block_of(slot.last_store) == block
            {
                reads[instruction.index()] = function.operand(slot.last_store, 0);
            }
            accesses.push((index, instruction));
        }
    }

    let by_slot =
        Graph::from_edges(slots.len(), accesses.iter().zip(0..).map(|(&(slot, _), at)| (slot, at)));
    let mut ssa = SsaBuilder::new(&flow);
    // Of one slot: the loads that follow no store in their block.
    let mut open: Vec<Value> = Vec::new();
    for (index, slot) in (0..).zip(&mut slots) {
        let own = by_slot.targets(index).iter().map(|&at| accesses[at as usize].1);
        open.clear();
        open.extend(own.clone().filter(|&access| {
            function.op(access) == Opcode::Load && reads[access.index()] == Value::NONE
        }));
        if !open.is_empty() {
            if inputs.is_spent() || context.work.is_spent() {
                context.refused(
                    function,
                    slot.alloca,
                    "the function has as many PHIs as it may",
                    None,
                );
                continue;
            }
            let undef = function.undef(slot.ty);
            let stores = own.filter(|&access| function.op(access) == Opcode::Store);
            ssa.start(
                stores.map(|store| (function.block_of(store), function.operand(store, 0))),
                undef,
            );
            let place = |function: &Function, load| Place::StartOf(function.block_of(load));
            context.work.charge(ssa.prepare(open.iter().map(|&load| place(function, load))));
            for &load in &open {
                reads[load.index()] = ssa.value(function, place(function, load));
            }
            inputs.charge(ssa.entry_count(function));
            for &phi in ssa.phis.iter().filter(|_| !slot.declares.is_empty()) {
                if let Some(start) = function.insertion_point(function.block_of(phi)) {
                    describe_variables(function, slot, phi, start);
                }
            }
        }
        slot.is_promoted = true;
        context.fired(function, slot.alloca, "promoted to a value", None);
    }

    accesses.retain(|&(slot, _)| slots[slot as usize].is_promoted);
    for (slot, access) in accesses {
        if function.op(access) == Opcode::Store {
            describe_variables(
                function,
                &slots[slot as usize],
                function.operand(access, 0),
                access,
            );
            function.erase(access);
        } else {
            // A load that this one reads came earlier, and has left its final value in the table.
            let read = reads[access.index()];
            let value =
                if function.op(read) == Opcode::Erased { reads[read.index()] } else { read };
            reads[access.index()] = value;
            function.replace(access, value);
        }
    }
    slots.iter().filter(|slot| slot.is_promoted).for_each(|slot| erase_slot(function, slot));
    slots.iter().all(|slot| slot.is_promoted)
}

/// Records, before `place`, that the variables in `slot` now have `value`.
fn describe_variables(function: &mut Function, slot: &Slot, value: Value, place: Value) {
    // A value that is only the start of the slot would pass for the whole variable.
    for &declare in slot.declares.iter().filter(|_| slot.is_filled) {
        if let Some(record) = function.new_debug_value(declare, slot.ty, value) {
            function.insert_before(record, place);
        }
    }
}

/// Erases a slot whose only real users are lifetime markers, and casts for them.
fn erase_slot(function: &mut Function, slot: &Slot) {
    slot.declares.iter().for_each(|&declare| function.erase(declare));
    let users: SmallVec<[Value; 4]> = function.users(slot.alloca).collect();
    let markers: SmallVec<[Value; 4]> =
        users.iter().flat_map(|&cast| function.users(cast)).collect();
    for instruction in markers.into_iter().chain(users).chain([slot.alloca]) {
        if function.op(instruction) != Opcode::Erased {
            function.erase(instruction);
        }
    }
}
