//! A queue of values in which each stands at most once, and a budget for work.

use std::collections::VecDeque;

use phid_ir::{Function, Opcode, Value};

#[derive(Default)]
pub struct Worklist {
    queue: VecDeque<Value>,
    is_queued: Vec<bool>,
}

impl Worklist {
    pub fn push(&mut self, value: Value) {
        if self.is_queued.len() <= value.index() {
            self.is_queued.resize(2 * value.index() + 64, false);
        }
        if !std::mem::replace(&mut self.is_queued[value.index()], true) {
            self.queue.push_back(value);
        }
    }

    /// Queues those of `values` that are PHIs.
    pub fn push_phis(&mut self, function: &Function, values: impl IntoIterator<Item = Value>) {
        self.extend(values.into_iter().filter(|&value| function.op(value) == Opcode::Phi));
    }

    /// The oldest value that has not been erased meanwhile.
    pub fn pop(&mut self, function: &Function) -> Option<Value> {
        loop {
            let value = self.queue.pop_front()?;
            self.is_queued[value.index()] = false;
            if function.op(value) != Opcode::Erased {
                return Some(value);
            }
        }
    }
}

impl Extend<Value> for Worklist {
    fn extend<I: IntoIterator<Item = Value>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.push(value));
    }
}

impl FromIterator<Value> for Worklist {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let mut worklist = Self::default();
        worklist.extend(values);
        worklist
    }
}

/// Keeps a search linear in the size of its function. A spent budget means "no".
pub struct Budget(usize);

impl Budget {
    pub fn new(amount: usize) -> Self {
        Self(amount)
    }

    /// Takes `amount`, if that much is left.
    #[must_use]
    pub fn spend(&mut self, amount: usize) -> bool {
        let left = self.0.checked_sub(amount);
        self.0 = left.unwrap_or(self.0);
        left.is_some()
    }

    /// Pays for work that is already done, with all that is left if need be.
    pub fn charge(&mut self, amount: usize) {
        self.0 = self.0.saturating_sub(amount);
    }

    pub fn is_spent(&self) -> bool {
        self.0 == 0
    }
}
