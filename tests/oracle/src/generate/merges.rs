//! Groups of PHIs, in the patterns that the passes look for.

use super::graph::Exit;
use super::instructions::Field;
use super::{Generator, Typed};
use crate::syntax::Type;

/// The percentage of inputs that depart from their pattern.
const SPOILT: u32 = 8;

pub(super) struct Merge {
    block: usize,
    phis: Vec<Typed>,
    pattern: Pattern,
}

/// What each predecessor contributes.
enum Pattern {
    Anything,
    MostlyConstants,
    /// One outside value, or another PHI of the web.
    Web,
    /// The same value to both PHIs.
    Twins,
    /// One operation to both PHIs, with its operands exchanged for the second.
    Mirrored,
    /// From inside the loop, one operation on each of `carried`; from outside, one start value.
    Recurrence {
        carried: Vec<Typed>,
        opcode: &'static str,
        step: Typed,
    },
    /// These fields of one aggregate.
    Fields(Type, Vec<Field>),
    /// An aggregate with this field just written.
    Insertion(Field),
    /// No PHI yet, but stores to these addresses.
    Stores(Vec<(Type, String)>),
}

impl Generator {
    /// Starts a group of PHIs in the current block, and emits the users that the pattern needs.
    pub(super) fn merge(&mut self) {
        let (any, integer) = (self.any_type(), self.integer_type());
        let (phis, pattern) = match self.rng.u8(..18) {
            16 => (self.used_once(&integer, Self::divide_after_call), Pattern::MostlyConstants),
            17 => (self.offered_phis(&integer, 2), Pattern::Mirrored),
            0 | 1 => (self.offered_phis(&any, 1), Pattern::Anything),
            2 | 3 => (self.web_phis(), Pattern::Web),
            4 => (self.offered_phis(&any, 2), Pattern::Twins),
            5..=8 => (self.used_once(&any, Self::operate_on), Pattern::MostlyConstants),
            9 => (self.used_once(&integer, Self::compare), Pattern::MostlyConstants),
            10 => (self.used_once(&integer, Self::freeze), Pattern::MostlyConstants),
            11 => self.recurrence(&integer),
            12 => self.rebuilt_aggregate(),
            13 => {
                let aggregate = self.aggregate.clone();
                let field = self.field(&aggregate);
                if self.rng.bool() {
                    (self.offered_phis(&aggregate, 1), Pattern::Insertion(field))
                } else {
                    (self.offered_phis(&field.ty, 1), Pattern::Fields(aggregate, vec![field]))
                }
            }
            _ => {
                // Only direct addresses are sure to exist in every predecessor.
                let cells: Vec<_> =
                    (0..self.rng.usize(1..=2)).map(|_| self.pick(&self.cells.clone())).collect();
                (
                    Vec::new(),
                    Pattern::Stores(cells.into_iter().map(|cell| (cell.ty, cell.text)).collect()),
                )
            }
        };
        self.merges.push(Merge { block: self.current, phis, pattern });
    }

    /// Gives the PHIs their inputs, computing them at the end of each predecessor.
    pub(super) fn connect(&mut self, merge: Merge) {
        let mut edges = self.graph.predecessors[merge.block].clone();
        let mut inputs = vec![None; self.blocks.len()];
        for &from in &edges {
            self.current = from;
            // Edges from one block must agree.
            inputs[from].get_or_insert_with(|| self.inputs(&merge));
        }
        for (index, phi) in merge.phis.iter().enumerate() {
            self.rng.shuffle(&mut edges);
            let entries = edges.iter().filter_map(|&from| {
                Some(format!("[ {}, %b{from} ]", inputs[from].as_ref()?[index].text))
            });
            let line =
                format!("{} = phi {} {}", phi.text, phi.ty, entries.collect::<Vec<_>>().join(", "));
            self.blocks[merge.block].phis.push(line);
        }
    }

    fn inputs(&mut self, merge: &Merge) -> Vec<Typed> {
        let mut inputs = self.patterned_inputs(merge);
        for input in &mut inputs {
            if self.chance(SPOILT) {
                *input = self.partner(&input.ty);
            }
            if matches!(self.graph.exits[self.current], Exit::Invoke { normal, .. } if normal == merge.block)
                && let Some(result) = self.blocks[self.current].invoked.clone()
                && result.ty == input.ty
                && self.chance(40)
            {
                *input = result;
            }
        }
        inputs
    }

    fn patterned_inputs(&mut self, merge: &Merge) -> Vec<Typed> {
        let ty = merge.phis.first().map_or(&Type::Void, |phi| &phi.ty);
        match &merge.pattern {
            Pattern::MostlyConstants if self.chance(75) => vec![self.constant(ty)],
            Pattern::Web => merge.phis.iter().map(|_| self.web_input()).collect(),
            Pattern::Recurrence { carried, opcode, step }
                if self.graph.dominates(merge.block, self.current) =>
            {
                carried.iter().map(|value| self.binary(opcode, value, step)).collect()
            }
            Pattern::Anything
            | Pattern::MostlyConstants
            | Pattern::Twins
            | Pattern::Recurrence { .. } => {
                vec![self.operand(ty); merge.phis.len()]
            }
            Pattern::Mirrored => {
                let (opcode, a, b) =
                    (self.pick(&["add", "sub", "xor"]), self.operand(ty), self.partner(ty));
                vec![self.binary(opcode, &a, &b), self.binary(opcode, &b, &a)]
            }
            Pattern::Fields(aggregate, fields) => {
                let source = self.operand(aggregate);
                fields.iter().map(|field| self.extract_nearly(&source, field)).collect()
            }
            Pattern::Insertion(field) => {
                let field = self.nearly(ty, field);
                let (aggregate, value) = (self.operand(ty), self.operand(&field.ty));
                vec![self.insert(&aggregate, &value, &field)]
            }
            Pattern::Stores(cells) => {
                let mut cells = cells.clone();
                if self.chance(SPOILT) {
                    cells.reverse();
                }
                for (ty, address) in cells {
                    self.store(&ty, &address);
                    if self.chance(2 * SPOILT) {
                        self.instruction();
                    }
                }
                Vec::new()
            }
        }
    }

    fn offered_phis(&mut self, ty: &Type, count: usize) -> Vec<Typed> {
        let phis: Vec<_> = (0..count).map(|_| self.fresh(ty)).collect();
        phis.iter().for_each(|phi| self.offer(phi.clone()));
        phis
    }

    /// A PHI that usually has one user, whose result is offered in its place.
    fn used_once(&mut self, ty: &Type, user: fn(&mut Self, &Typed) -> Typed) -> Vec<Typed> {
        let phi = self.fresh(ty);
        if self.chance(20) {
            self.offer(phi.clone());
        }
        let result = user(self, &phi);
        self.offer(result);
        vec![phi]
    }

    /// A division that is never reached if the call throws, and so must not move above it.
    fn divide_after_call(&mut self, phi: &Typed) -> Typed {
        let (opcode, other) = (self.pick(&["udiv", "sdiv", "urem", "srem"]), self.operand(&phi.ty));
        let (call, word) = (self.call(), self.word.clone());
        self.define(&word, format!("call {call}"));
        if self.rng.bool() {
            self.binary(opcode, phi, &other)
        } else {
            self.binary(opcode, &other, phi)
        }
    }

    /// The names mark the members of the web, in whichever block they are.
    fn web_phis(&mut self) -> Vec<Typed> {
        let member = |generator: &mut Self| {
            let mut phi = generator.fresh(&generator.word.clone());
            phi.text += ".web";
            generator.offer(phi.clone());
            phi
        };
        (0..self.rng.usize(1..=2)).map(|_| member(self)).collect()
    }

    fn web_input(&mut self) -> Typed {
        let mut members = self.available(&self.word);
        members.retain(|value| value.text.ends_with(".web"));
        members.push(self.parameters[0].clone());
        self.pick(&members)
    }

    /// An induction variable, perhaps frozen; or two that move in step.
    fn recurrence(&mut self, ty: &Type) -> (Vec<Typed>, Pattern) {
        let (opcode, step) = (self.arithmetic(), self.partner(ty));
        let (phis, carried) = if self.rng.bool() {
            let phis = self.offered_phis(ty, 2);
            (phis.clone(), phis)
        } else {
            let phi = self.fresh(ty);
            let frozen = self.freeze(&phi);
            self.offer(frozen.clone());
            let carried = if self.chance(70) { frozen } else { phi.clone() };
            (vec![phi], vec![carried])
        };
        (phis, Pattern::Recurrence { carried, opcode, step })
    }

    /// One PHI for each field, and the insertions that put them together again.
    fn rebuilt_aggregate(&mut self) -> (Vec<Typed>, Pattern) {
        let follows_pads =
            self.graph.predecessors[self.current].iter().all(|&from| self.graph.is_pad[from]);
        let ty = if follows_pads { Type::exception() } else { self.aggregate.clone() };
        let mut fields = Field::all(&ty, self.rng.bool());
        self.rng.shuffle(&mut fields);
        if !follows_pads && self.chance(2 * SPOILT) {
            fields.pop();
        }
        let phis: Vec<_> = fields.iter().map(|field| self.fresh(&field.ty)).collect();
        let mut rebuilt = Typed { ty: ty.clone(), text: self.pick(&["poison", "undef"]).into() };
        for (phi, field) in phis.iter().zip(&fields) {
            let field = self.nearly(&ty, field);
            rebuilt = self.insert(&rebuilt, phi, &field);
        }
        self.offer(rebuilt);
        (phis, Pattern::Fields(ty, fields))
    }

    fn extract_nearly(&mut self, source: &Typed, field: &Field) -> Typed {
        let source = if self.chance(SPOILT) { self.operand(&source.ty) } else { source.clone() };
        let field = self.nearly(&source.ty, field);
        self.extract(&source, &field)
    }

    /// `field`, or now and then another of the same type.
    fn nearly(&mut self, aggregate: &Type, field: &Field) -> Field {
        let other = self.field(aggregate);
        if other.ty == field.ty && self.chance(2 * SPOILT) { other } else { field.clone() }
    }
}
