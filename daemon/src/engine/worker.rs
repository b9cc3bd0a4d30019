//! Takes a batch of functions from module text to patches.

use std::collections::HashMap;
use std::ops::Range;

use phid_ir::{Canonical, MovedLabels, Patch};
use rayon::prelude::*;

use super::answers::{Answer, Answers};
use super::{Error, Report, stored};

pub(super) struct Batch {
    pub patches: Vec<Patch>,
    /// Where its last function ends.
    pub end: usize,
    pub report: Report,
    /// The functions that were skipped, each with the cause at its place in the module.
    pub skipped: Vec<(usize, phid_ir::Error)>,
    pub calls_debug_value: bool,
}

pub(super) struct Worker<'a> {
    answers: &'a Answers<'a>,
    labels: MovedLabels,
    /// The answers that `labels` needed.
    early: HashMap<usize, Answer>,
}

impl<'a> Worker<'a> {
    /// Optimises the functions whose blocks are named from outside, since any text may name them.
    pub fn new(answers: &'a Answers<'a>) -> Self {
        let mut worker = Self { answers, labels: MovedLabels::default(), early: HashMap::new() };
        let functions = answers.module.address_taken_functions();
        if !functions.is_empty() {
            // A failure here comes up again in its batch, and so in its turn.
            let answer = |&function: &usize| {
                Some((function, answers.get(function, &mut Canonical::default(), None).ok()?))
            };
            worker.early = functions.par_iter().filter_map(answer).collect();
        }
        for (&function, answer) in &worker.early {
            if let Answer::Done(bytes, _) = answer {
                worker.labels.add(function, &stored::decode(bytes.clone()).moved_labels);
            }
        }
        worker
    }

    pub fn labels(&self) -> &MovedLabels {
        &self.labels
    }

    pub fn batch(&self, functions: Range<usize>) -> Result<Batch, Error> {
        let module = self.answers.module;
        let mut batch = Batch {
            patches: Vec::new(),
            end: module.function_range(functions.end - 1).end,
            report: Report::new(self.answers.settings.target),
            skipped: Vec::new(),
            calls_debug_value: false,
        };
        let mut canonical = Canonical::default();
        for function in functions {
            match self.answers.get(function, &mut canonical, self.early.get(&function))? {
                Answer::Done(bytes, origin) => {
                    let stored = stored::decode(bytes);
                    batch.report.count(&stored, origin);
                    if let Some(body) = stored.body {
                        batch.calls_debug_value |= stored.calls_debug_value;
                        batch.patches.push(canonical.patch(module, &body, &self.labels));
                    }
                }
                Answer::Skipped(cause) => {
                    batch.report.count_skipped();
                    batch.skipped.push((function, cause));
                }
            }
        }
        Ok(batch)
    }
}
