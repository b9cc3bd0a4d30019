//! Takes a batch of functions from module text to patches, through the cache.

use std::any::Any;
use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use phid_cache::{Layer, Origin};
use phid_ir::{Canonical, ErrorKind, Module, MovedLabels, Patch};
use phid_passes::{AnalysisCache, Settings, optimize_function};
use rayon::prelude::*;

use super::keys::{FunctionCache, Keys};
use super::stored::{self, Stored};
use super::{Error, Job, Report};

pub(super) struct Batch {
    pub patches: Vec<Patch>,
    /// Where its last function ends.
    pub end: usize,
    pub report: Report,
    /// The functions that were skipped, each with the cause at its place in the module.
    pub skipped: Vec<(usize, phid_ir::Error)>,
    pub calls_debug_value: bool,
}

#[derive(Clone)]
enum Answer {
    Done(Stored, Origin),
    Skipped(phid_ir::Error),
}

pub(super) struct Worker<'a> {
    job: &'a Job<'a>,
    module: &'a Module<'a>,
    settings: Settings<'a>,
    keys: Keys,
    labels: MovedLabels,
    /// The answers that `labels` needed.
    early: HashMap<usize, Answer>,
}

impl<'a> Worker<'a> {
    /// Optimises the functions whose blocks are named from outside, since any text may name them.
    pub fn new(job: &'a Job<'a>, module: &'a Module<'a>, settings: Settings<'a>) -> Self {
        let keys = Keys::new(&settings);
        let mut worker = Self {
            job,
            module,
            settings,
            keys,
            labels: MovedLabels::default(),
            early: HashMap::new(),
        };
        let functions = module.address_taken_functions();
        if !functions.is_empty() {
            // A failure here comes up again in its batch, and so in its turn.
            let answer = |&function: &usize| {
                Some((function, worker.answer(function, &mut Canonical::default()).ok()?))
            };
            worker.early = functions.par_iter().filter_map(answer).collect();
        }
        for (&function, answer) in &worker.early {
            if let Answer::Done(stored, _) = answer {
                worker.labels.add(function, &stored.moved_labels);
            }
        }
        worker
    }

    pub fn labels(&self) -> &MovedLabels {
        &self.labels
    }

    pub fn batch(&self, functions: Range<usize>) -> Result<Batch, Error> {
        let mut batch = Batch {
            patches: Vec::new(),
            end: self.module.function_range(functions.end - 1).end,
            report: Report::new(self.settings.target),
            skipped: Vec::new(),
            calls_debug_value: false,
        };
        let mut canonical = Canonical::default();
        for function in functions {
            let report = &mut batch.report;
            report.functions += 1;
            let (stored, origin) = match self.answer(function, &mut canonical)? {
                Answer::Done(stored, origin) => (stored, origin),
                Answer::Skipped(cause) => {
                    report.skipped += 1;
                    batch.skipped.push((function, cause));
                    continue;
                }
            };
            match origin {
                Origin::Cached => report.cached += 1,
                Origin::Computed => report.optimized += 1,
            }
            report.optnone += u64::from(stored.is_optnone);
            if let Some(body) = stored.body {
                report.changed += 1;
                report
                    .passes
                    .iter_mut()
                    .zip(stored.rewrites)
                    .for_each(|(total, count)| total.1 += u64::from(count));
                batch.calls_debug_value |= stored.calls_debug_value;
                batch.patches.push(canonical.patch(self.module, &body, &self.labels));
            }
        }
        Ok(batch)
    }

    /// Leaves the function loaded in `canonical`.
    fn answer(&self, function: usize, canonical: &mut Canonical) -> Result<Answer, Error> {
        if self.job.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        let stage = Cell::new("index");
        let work = AssertUnwindSafe(|| {
            canonical.load(self.module, function)?;
            if let Some(answer) = self.early.get(&function) {
                return Ok(answer.clone());
            }
            match self
                .optimize(canonical, &stage)
                .map_err(|error| canonical.locate(self.module, &error))
            {
                Err(cause) if cause.kind() == ErrorKind::Unsupported => Ok(Answer::Skipped(cause)),
                answer => answer,
            }
        });
        match catch_unwind(work) {
            Ok(answer) => answer.map_err(|error| Error::in_text(self.module.text(), &error)),
            Err(panic) => Err(Error::Panic {
                pass: stage.get().to_owned(),
                function: self.module.function_name(function),
                message: panic_message(&*panic),
            }),
        }
    }

    fn optimize(
        &self,
        canonical: &mut Canonical,
        stage: &Cell<&'static str>,
    ) -> phid_ir::Result<Answer> {
        let cache =
            self.job.cache.map(|session| FunctionCache::new(session, &self.keys, canonical));
        let analyses = cache.as_ref().map(|cache| cache as &dyn AnalysisCache);
        let compute = || {
            optimize_function(canonical.bytes(), &self.settings, analyses, stage)
                .map(|outcome| stored::encode(&outcome))
        };
        let (bytes, origin) =
            match cache.as_ref().filter(|cache| cache.session.uses(Layer::Results)) {
                Some(cache) => {
                    cache.session.get_or_compute(Layer::Results, cache.result_key(), compute)?
                }
                None => (compute()?.into(), Origin::Computed),
            };
        Ok(Answer::Done(stored::decode(bytes), origin))
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| panic.downcast_ref::<&str>().copied());
    text.unwrap_or("no message").to_owned()
}
