//! Works out where a branch goes when it is reached along a given path.
//!
//! A trail runs backwards from the branch and takes no back edge. So each value has one meaning on
//! all of it: a PHI is its input on the trail's edge, and a condition that chose an edge still holds.

use std::cmp::Ordering;

use hashbrown::HashMap;
use phid_ir::{Block, Function, IntPredicate, Opcode, Type, Use, Value};
use smallvec::SmallVec;

use crate::analysis::flow::Flow;
use crate::analysis::range::Range;
use crate::simplify::simplify;
use crate::worklist::Budget;

/// How many blocks with one predecessor are followed in a row.
const LONGEST_RUN: usize = 6;
/// How many instructions deep a condition is evaluated, and an edge's condition taken apart.
const DEEPEST_QUESTION: usize = 6;
const DEEPEST_FACT: usize = 2;
/// A switch with more operands has its cases looked up, not searched.
const WIDE_SWITCH: usize = 64;

#[derive(Default)]
pub struct Trail {
    steps: SmallVec<[Step; 16]>,
    facts: SmallVec<[Fact; 16]>,
    stopped_at_phi: bool,
    /// Of a wide switch, once needed: from each case's number to the operand that is its label.
    labels: Option<HashMap<Option<u128>, usize>>,
}

struct Step {
    block: Block,
    /// The index of this block's edge into the block of the step before.
    edge: usize,
    /// How many facts there were without this step.
    facts: usize,
}

#[derive(Clone, Copy)]
enum Fact {
    Holds(Value, bool),
    /// A value, and the constant that it equals.
    Equals(Value, Value),
    /// This switch went to its default.
    NoCase(Value),
}

/// A quick test that spares most branches the search. A condition can be known only through a
/// constant, a PHI, or a value that an earlier block may have tested.
pub fn may_be_known(function: &Function, condition: Value, block: Block) -> bool {
    fn depends(function: &Function, value: Value, block: Block, depth: usize) -> bool {
        match function.op(value) {
            Opcode::Phi => true,
            _ if function.use_count(value) > 1 && function.block_of(value) != block => true,
            op if is_evaluated(op) && depth > 0 => {
                let mut variables = function
                    .operands(value)
                    .filter(|&operand| !function.op(operand).is_constant())
                    .peekable();
                variables.peek().is_none()
                    || variables.any(|operand| depends(function, operand, block, depth - 1))
            }
            _ => false,
        }
    }
    function.op(condition).is_constant() || depends(function, condition, block, DEEPEST_QUESTION)
}

fn is_evaluated(op: Opcode) -> bool {
    op.is_integer_binary()
        || op.is_cast()
        || matches!(
            op,
            Opcode::ICmp | Opcode::FCmp | Opcode::Select | Opcode::ExtractValue | Opcode::Freeze
        )
}

impl Trail {
    pub fn start(&mut self, block: Block) {
        self.steps.clear();
        self.facts.clear();
        self.labels = None;
        self.steps.push(Step { block, edge: 0, facts: 0 });
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// The earliest block.
    pub fn top(&self) -> Block {
        self.steps[self.len() - 1].block
    }

    /// From the branch backwards.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> {
        self.steps.iter().map(|step| step.block)
    }

    /// Whether the last question met a PHI of the top block, so that a longer trail may answer it.
    pub fn stopped_at_phi(&self) -> bool {
        self.stopped_at_phi
    }

    pub fn truncate(&mut self, length: usize) {
        if let Some(step) = self.steps.get(length) {
            self.facts.truncate(step.facts);
            self.steps.truncate(length);
        }
    }

    /// Goes back along the edge from `source`, which has this index.
    pub fn push(&mut self, function: &Function, source: Block, edge: usize, work: &mut Budget) {
        let (target, terminator) = (self.top(), function.terminator(source));
        self.steps.push(Step { block: source, edge, facts: self.facts.len() });
        let count = function.operand_count(terminator);
        if count < 2 || work.is_spent() {
            return;
        }
        // A wide switch may lead to many narrow joins, so the shorter list is read.
        let mut read = 0;
        let is_edge = |&place: &Use| {
            read += 1;
            function.user(place) == terminator && function.edge_block(place) == target
        };
        let edges = match function.edge_count(target) < count {
            true => first_two(function.incoming_edges(target).filter(is_edge)),
            false => {
                first_two((0..count).map(|at| function.use_at(terminator, at)).filter(is_edge))
            }
        };
        work.charge(read / 8);
        if let (Some(only), None) = edges {
            self.learn_from(function, only);
        }
    }

    /// Goes back for as long as there is only one way.
    pub fn extend_to_join(&mut self, function: &Function, flow: &Flow) {
        for _ in 0..LONGEST_RUN {
            let Some(edge) = function.only_edge(self.top()).filter(|_| !flow.is_header(self.top()))
            else {
                return;
            };
            self.steps.push(Step {
                block: function.source(edge),
                edge: 0,
                facts: self.facts.len(),
            });
            self.learn_from(function, edge);
        }
    }

    /// `edge` must be the only one between its two blocks.
    fn learn_from(&mut self, function: &Function, edge: Use) {
        let (terminator, index) = (function.user(edge), function.operand_index(edge));
        match function.op(terminator) {
            Opcode::Br if index > 0 => {
                self.learn(function, function.operand(terminator, 0), index == 1, DEEPEST_FACT)
            }
            Opcode::Switch if index == 1 => self.facts.push(Fact::NoCase(terminator)),
            Opcode::Switch => self.facts.push(Fact::Equals(
                function.operand(terminator, 0),
                function.operand(terminator, index - 1),
            )),
            _ => {}
        }
    }

    fn learn(&mut self, function: &Function, condition: Value, truth: bool, depth: usize) {
        self.facts.push(Fact::Holds(condition, truth));
        let operand = |index| function.operand(condition, index);
        let is = |index, truth| function.unsigned(operand(index)) == Some(u128::from(truth));
        let parts: &[(usize, bool)] = match function.op(condition) {
            Opcode::ICmp => {
                let (predicate, value, bound) =
                    comparison(function, function.int_predicate(condition), operand(0), operand(1));
                if predicate == if truth { IntPredicate::EQ } else { IntPredicate::NE }
                    && matches!(function.op(bound), Opcode::Int | Opcode::Null)
                {
                    self.facts.push(Fact::Equals(value, bound));
                }
                return;
            }
            _ if depth == 0 => return,
            Opcode::And if truth => &[(0, true), (1, true)],
            Opcode::Or if !truth => &[(0, false), (1, false)],
            Opcode::Select if truth && is(2, false) => &[(0, true), (1, true)],
            Opcode::Select if !truth && is(1, true) => &[(0, false), (2, false)],
            Opcode::Xor if is(1, true) => &[(0, !truth)],
            _ => return,
        };
        parts
            .iter()
            .for_each(|&(index, truth)| self.learn(function, operand(index), truth, depth - 1));
    }

    /// The successor that the branch takes at the end of this trail.
    pub fn decide(&mut self, function: &mut Function, work: &mut Budget) -> Option<Block> {
        self.stopped_at_phi = false;
        let branch = function.terminator(self.steps[0].block);
        let value = self.evaluate(function, function.operand(branch, 0), DEEPEST_QUESTION, work);
        let (count, number) = (function.operand_count(branch), function.unsigned(value));
        let label = if function.op(branch) == Opcode::Br {
            if number? == 1 { 1 } else { 2 }
        } else if number.is_some() && count > WIDE_SWITCH {
            let case = |at| (function.unsigned(function.operand(branch, at)), at + 1);
            let labels =
                self.labels.get_or_insert_with(|| (2..count).step_by(2).map(case).collect());
            // A case that is no plain integer may be this number.
            labels.get(&number).copied().or((!labels.contains_key(&None)).then_some(1))?
        } else {
            let mut label = 1;
            for case in (2..count).step_by(2) {
                work.spend(1).then_some(())?;
                let constant = function.operand(branch, case);
                let is_taken = match function.unsigned(constant)? {
                    listed if let Some(number) = number => listed == number,
                    _ => self.implied(function, IntPredicate::EQ, value, constant, work)?,
                };
                if is_taken {
                    label = case + 1;
                    break;
                }
            }
            label
        };
        Some(function.edge_block(function.use_at(branch, label)))
    }

    /// A constant that `value` is on this trail, or else the earliest value that it is the same as.
    fn evaluate(
        &mut self,
        function: &mut Function,
        value: Value,
        depth: usize,
        work: &mut Budget,
    ) -> Value {
        let op = function.op(value);
        if op.is_constant() {
            return value;
        }
        if let Some(constant) = self.tested_as(function, value) {
            return constant;
        }
        if op == Opcode::Phi {
            let at = self.blocks().position(|block| block == function.block_of(value));
            return match at.map(|at| self.steps.get(at + 1)) {
                Some(Some(step)) => {
                    self.evaluate(function, function.operand(value, step.edge), depth, work)
                }
                at_top => {
                    self.stopped_at_phi |= at_top.is_some();
                    value
                }
            };
        }
        if depth == 0 || !is_evaluated(op) || !work.spend(1) {
            return value;
        }
        if op == Opcode::Freeze {
            // Folding may give a number for what is really poison, and the freeze may pick another.
            return self.literal(function, function.operand(value, 0)).unwrap_or(value);
        }
        let mut operands = [Value::NONE; 3];
        let operands = &mut operands[..function.operand_count(value)];
        for (index, operand) in operands.iter_mut().enumerate() {
            *operand = self.evaluate(function, function.operand(value, index), depth - 1, work);
        }
        if let Some(simpler) = simplify(function, value, operands) {
            return if operands.contains(&simpler) {
                simpler
            } else {
                self.evaluate(function, simpler, depth - 1, work)
            };
        }
        if op == Opcode::ICmp && function.ty(value) == Type::BOOL {
            let (predicate, written) =
                (function.int_predicate(value), [0, 1].map(|index| function.operand(value, index)));
            let mut implied = self.implied(function, predicate, operands[0], operands[1], work);
            if implied.is_none() && *operands != written {
                implied = self.implied(function, predicate, written[0], written[1], work);
            }
            return implied.map_or(value, |truth| function.bool(truth));
        }
        value
    }

    /// The constant that a branch found `value` to be. Branching on undef or poison is undefined
    /// behaviour, so the value is well defined too.
    #[inline]
    fn tested_as(&self, function: &mut Function, value: Value) -> Option<Value> {
        self.facts.iter().find_map(|&fact| match fact {
            Fact::Holds(known, truth) if known == value => Some(function.bool(truth)),
            Fact::Equals(known, constant) if known == value => Some(constant),
            _ => None,
        })
    }

    /// The integer that `value` is through PHIs and tests alone.
    fn literal(&self, function: &mut Function, value: Value) -> Option<Value> {
        let translated = self.steps.array_windows().fold(value, |value, [step, before]| {
            function.translate(value, step.block, before.edge)
        });
        let known = self
            .tested_as(function, value)
            .or_else(|| self.tested_as(function, translated))
            .unwrap_or(translated);
        (function.op(known) == Opcode::Int).then_some(known)
    }

    /// The outcome of a comparison, if an earlier one settles it.
    fn implied(
        &self,
        function: &Function,
        predicate: IntPredicate,
        a: Value,
        b: Value,
        work: &mut Budget,
    ) -> Option<bool> {
        let (predicate, a, b) = comparison(function, predicate, a, b);
        self.facts.iter().find_map(|&fact| match fact {
            Fact::Holds(known, truth) if function.op(known) == Opcode::ICmp => {
                let tested = function.int_predicate(known);
                let (held, x, y) = comparison(
                    function,
                    if truth { tested } else { tested.negated() },
                    function.operand(known, 0),
                    function.operand(known, 1),
                );
                match (function.unsigned(y), function.unsigned(b)) {
                    (Some(limit), Some(bound)) if x == a => {
                        Range::satisfying(held, limit, function.ty(y).int_bits()?)?
                            .decides(predicate, bound)
                    }
                    _ if (x, y) == (a, b) => follows(held, predicate),
                    _ if (x, y) == (b, a) => follows(held.swapped(), predicate),
                    _ => None,
                }
            }
            Fact::NoCase(switch)
                if function.operand(switch, 0) == a
                    && predicate.is_equality()
                    && work.spend(function.operand_count(switch) / 8) =>
            {
                function
                    .operands(switch)
                    .skip(2)
                    .any(|case| case == b)
                    .then_some(predicate == IntPredicate::NE)
            }
            _ => None,
        })
    }
}

fn first_two<T>(mut items: impl Iterator<Item = T>) -> (Option<T>, Option<T>) {
    (items.next(), items.next())
}

/// The same comparison, with any constant on the right.
fn comparison(
    function: &Function,
    predicate: IntPredicate,
    a: Value,
    b: Value,
) -> (IntPredicate, Value, Value) {
    if function.op(a).is_constant() { (predicate.swapped(), b, a) } else { (predicate, a, b) }
}

/// The outcome of `asked` for two operands of which `held` is true.
fn follows(held: IntPredicate, asked: IntPredicate) -> Option<bool> {
    if held.is_signed() != asked.is_signed() && !held.is_equality() && !asked.is_equality() {
        return None;
    }
    let possible = [Ordering::Less, Ordering::Equal, Ordering::Greater]
        .into_iter()
        .filter(|&outcome| held.holds(outcome));
    let mut answers = possible.map(|outcome| asked.holds(outcome));
    answers.next().filter(|&first| answers.all(|answer| answer == first))
}
