//! Finds values that are always equal, round cycles too.
//!
//! Values are assumed equal until their operands prove otherwise (Alpern, Wegman and Zadeck,
//! *Detecting Equality of Variables in Programs*). When a class splits, its largest part keeps its
//! number, so each value changes class a logarithmic number of times (Hopcroft). Only PHIs and pure
//! instructions with equal flags take part; undef is not poison.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::quality::FixedState;
use hashbrown::HashMap;
use phid_ir::{Flags, Function, Opcode, Value};
use smallvec::SmallVec;

use super::flow::Flow;
use super::graph::Graph;

/// The classes of equal PHIs, and of the instructions that feed them, if there may be any.
pub fn congruent_classes(function: &Function, flow: &Flow) -> Option<Vec<Vec<Value>>> {
    let candidates = lookalikes(function, flow);
    if candidates.is_empty() {
        return None;
    }
    let mut partition = Partition::of(function, candidates);
    partition.refine();
    partition.checked_classes(function)
}

fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Equal for values that may be congruent, whatever their operands are.
fn outline(function: &Function, value: Value) -> (Opcode, u64, u64) {
    let op = function.op(value);
    match op {
        Opcode::Phi => (op, function.block_of(value).index() as u64, function.ty(value).number()),
        // How inexact it may be is in metadata, which we cannot compare.
        _ if op.is_pure() && !function.flags(value).contains(Flags::INEXACT) => {
            let (_, flags, ty, detail) = function.operation(value);
            (op, u64::from(flags.bits()) << 32 | u64::from(detail), ty.number())
        }
        _ => (op, value.index() as u64, 0),
    }
}

/// The PHIs that have a neighbour whose inputs have the same outlines. Few do.
fn lookalikes(function: &Function, flow: &Flow) -> Vec<Value> {
    let mut candidates = Vec::new();
    let mut keyed: Vec<(u64, usize, Value)> = Vec::new();
    for &block in &flow.order {
        if function.phis(block).nth(1).is_none() {
            continue;
        }
        keyed.clear();
        keyed.extend(function.phis(block).enumerate().map(|(position, phi)| {
            let key = function.operands(phi).fold(function.ty(phi).number(), |key, input| {
                hash((key, outline(function, input)))
            });
            (key, position, phi)
        }));
        keyed.sort_unstable();
        let twins = keyed.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1);
        candidates.extend(twins.flatten().map(|&(_, _, phi)| phi));
    }
    candidates
}

/// Where an operand stands, as far as that matters.
fn position(function: &Function, user: Value, index: usize) -> u32 {
    if function.op(user).is_commutative() { 0 } else { index as u32 }
}

struct Partition {
    values: Vec<Value>,
    node_of: HashMap<Value, u32>,
    /// From each node to indices into `uses`.
    uses_of: Graph,
    /// The using node and the operand's position.
    uses: Vec<(u32, u32)>,
    /// By node: a sum of hashes, one for each operand's position and class, so that a change to
    /// one operand of a wide PHI costs one step.
    signatures: Vec<u64>,
    class_of: Vec<u32>,
    /// The nodes, class by class.
    members: Vec<u32>,
    place_of: Vec<u32>,
    classes: Vec<Class>,
    unsettled: Vec<u32>,
}

struct Class {
    members: Range<u32>,
    /// So many members, at the start, have a new signature.
    touched: u32,
}

impl Partition {
    /// Puts `values`, and the pure instructions that feed them, in one class.
    fn of(function: &Function, mut values: Vec<Value>) -> Self {
        let mut node_of: HashMap<Value, u32> = values.iter().copied().zip(0..).collect();
        let (mut signatures, mut uses, mut used) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(&value) = values.get(signatures.len()) {
            let mut signature = hash(outline(function, value));
            for (index, operand) in function.operands(value).enumerate() {
                if function.op(operand).is_pure() && !node_of.contains_key(&operand) {
                    node_of.insert(operand, values.len() as u32);
                    values.push(operand);
                }
                let position = position(function, value, index);
                signature = signature.wrapping_add(match node_of.get(&operand) {
                    Some(&node) => {
                        used.push((node, uses.len() as u32));
                        uses.push((signatures.len() as u32, position));
                        hash((position, 0_u32))
                    }
                    None => hash((position, operand, "outside")),
                });
            }
            signatures.push(signature);
        }
        let count = values.len() as u32;
        Self {
            uses_of: Graph::from_edges(values.len(), used.into_iter()),
            class_of: vec![0; values.len()],
            members: (0..count).collect(),
            place_of: (0..count).collect(),
            classes: vec![Class { members: 0..count, touched: count }],
            unsettled: vec![0],
            values,
            node_of,
            uses,
            signatures,
        }
    }

    fn refine(&mut self) {
        let mut moved = Vec::new();
        while let Some(class) = self.unsettled.pop() {
            self.split(class, &mut moved);
            for node in moved.drain(..) {
                for index in 0..self.uses_of.targets(node).len() {
                    let (user, position) = self.uses[self.uses_of.targets(node)[index] as usize];
                    let change = hash((position, self.class_of[node as usize]))
                        .wrapping_sub(hash((position, class)));
                    self.signatures[user as usize] =
                        self.signatures[user as usize].wrapping_add(change);
                    self.touch(user);
                }
            }
        }
    }

    /// Splits a class by signature, and lists the nodes that left it. Those that were not touched
    /// form one part: a touched node has an operand in a class that is newer than their signatures.
    fn split(&mut self, class: u32, moved: &mut Vec<u32>) {
        let Class { members: Range { start, end }, touched } = self.classes[class as usize];
        let signature = |&node: &u32| self.signatures[node as usize];
        let changed = &mut self.members[start as usize..(start + touched) as usize];
        changed.sort_unstable_by_key(signature);
        (start..).zip(&*changed).for_each(|(place, &node)| self.place_of[node as usize] = place);

        let mut parts: SmallVec<[Range<u32>; 4]> = SmallVec::new();
        let mut from = start;
        for length in changed
            .chunk_by(|a, b| signature(a) == signature(b))
            .map(|part| part.len() as u32)
            .chain([end - start - touched])
        {
            parts.push(from..from + length);
            from += length;
        }
        let largest =
            (0..parts.len()).max_by_key(|&part| parts[part].len()).expect("there is a part");
        self.classes[class as usize] = Class { members: parts.swap_remove(largest), touched: 0 };
        for members in parts.into_iter().filter(|part| !part.is_empty()) {
            for &node in &self.members[members.start as usize..members.end as usize] {
                self.class_of[node as usize] = self.classes.len() as u32;
                moved.push(node);
            }
            self.classes.push(Class { members, touched: 0 });
        }
    }

    fn touch(&mut self, node: u32) {
        let number = self.class_of[node as usize];
        let class = &mut self.classes[number as usize];
        let (place, front) = (self.place_of[node as usize], class.members.start + class.touched);
        if place >= front && class.members.len() > 1 {
            if class.touched == 0 {
                self.unsettled.push(number);
            }
            class.touched += 1;
            self.members.swap(place as usize, front as usize);
            self.place_of.swap(node as usize, self.members[place as usize] as usize);
        }
    }

    /// The classes that have several members. Signatures are only hashes, so each is checked.
    fn checked_classes(&self, function: &Function) -> Option<Vec<Vec<Value>>> {
        let exact = |value: Value| {
            let class = |operand| {
                self.node_of.get(&operand).map(|&node| self.class_of[node as usize]).ok_or(operand)
            };
            let mut operands: SmallVec<[_; 4]> = function
                .operands(value)
                .enumerate()
                .map(|(index, operand)| (position(function, value, index), class(operand)))
                .collect();
            operands.sort_unstable();
            (outline(function, value), operands)
        };
        let shared = self.classes.iter().filter(|class| class.members.len() > 1);
        shared
            .map(|class| {
                let members: Vec<Value> = class
                    .members
                    .clone()
                    .map(|place| self.values[self.members[place as usize] as usize])
                    .collect();
                let first = exact(members[0]);
                members[1..].iter().all(|&member| exact(member) == first).then_some(members)
            })
            .collect()
    }
}
