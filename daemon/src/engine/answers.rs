//! Finds the stored result of one function: in the cache, or by running the passes.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use phid_cache::{Layer, Origin};
use phid_ir::{Canonical, ErrorKind, Module};
use phid_passes::{AnalysisCache, Settings, optimize_function, outline_function};

use super::keys::{FunctionCache, Keys};
use super::{Error, Job, stored};

#[derive(Clone)]
pub(super) enum Answer {
    /// A [stored] result, or an explained one if the settings ask for that.
    Done(Bytes, Origin),
    /// With the cause at its place in the module.
    Skipped(phid_ir::Error),
}

pub(super) struct Answers<'a> {
    job: &'a Job<'a>,
    pub module: &'a Module<'a>,
    pub settings: Settings<'a>,
    keys: Keys,
}

impl<'a> Answers<'a> {
    pub fn new(job: &'a Job<'a>, module: &'a Module<'a>, explain: bool) -> Self {
        let settings = job.settings(module, explain);
        Self { job, module, settings, keys: Keys::new(&settings) }
    }

    /// Leaves the function loaded in `canonical`, even if its answer is already `known`.
    pub fn get(
        &self,
        function: usize,
        canonical: &mut Canonical,
        known: Option<&Answer>,
    ) -> Result<Answer, Error> {
        if self.job.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        let stage = Cell::new("index");
        let work = AssertUnwindSafe(|| {
            canonical.load(self.module, function)?;
            if let Some(answer) = known {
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
        let (text, settings) = (canonical.bytes(), &self.settings);
        let compute = || {
            if settings.explain {
                outline_function(text, settings, analyses, stage).map(stored::encode_explained)
            } else {
                optimize_function(text, settings, analyses, stage).map(|done| stored::encode(&done))
            }
        };
        let (bytes, origin) =
            match cache.as_ref().filter(|cache| cache.session.uses(Layer::Results)) {
                Some(cache) => {
                    cache.session.get_or_compute(Layer::Results, cache.result_key(), compute)?
                }
                None => (compute()?.into(), Origin::Computed),
            };
        canonical.check_growth(self.module, &bytes)?;
        Ok(Answer::Done(bytes, origin))
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| panic.downcast_ref::<&str>().copied());
    text.unwrap_or("no message").to_owned()
}
