//! Puts finished batches back in order and hands their text to the sink.
//!
//! No thread waits for another: whichever delivers a batch also writes, unless one is already
//! writing, in which case that one takes the batch along.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use phid_ir::{Module, MovedLabels, Splicer};

use super::worker::Batch;
use super::{Diagnostic, Error, Report, Sink};

/// Enough to make a system call worth its while, and little enough to be still in the CPU's cache.
const WRITE_BYTES: usize = 256 << 10;
/// Finding a warning's line takes a scan of the text, and nobody reads thousands.
const MOST_WARNINGS: usize = 20;

pub(super) struct Output<'a, 's> {
    queue: Mutex<Queue<'a, 's>>,
    has_failed: AtomicBool,
}

struct Queue<'a, 's> {
    waiting: BTreeMap<usize, Result<Batch, Error>>,
    next: usize,
    /// Taken by the thread that is writing.
    writer: Option<Box<Writer<'a, 's>>>,
}

struct Writer<'a, 's> {
    module: &'a Module<'a>,
    splicer: Splicer<'a>,
    sink: &'a mut Sink<'s>,
    pieces: Vec<Cow<'a, [u8]>>,
    /// How far into the module the sink has got.
    written: usize,
    report: Report,
    calls_debug_value: bool,
    failure: Option<Error>,
}

impl<'a, 's> Output<'a, 's> {
    pub fn new(
        module: &'a Module<'a>,
        labels: &MovedLabels,
        report: Report,
        sink: &'a mut Sink<'s>,
    ) -> Self {
        let splicer = Splicer::new(module, labels);
        let writer = Writer {
            module,
            splicer,
            sink,
            pieces: Vec::new(),
            written: 0,
            report,
            calls_debug_value: false,
            failure: None,
        };
        let queue = Queue { waiting: BTreeMap::new(), next: 0, writer: Some(Box::new(writer)) };
        Self { queue: Mutex::new(queue), has_failed: AtomicBool::new(false) }
    }

    /// Set only once all earlier batches are done, so that the error is always the first one.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    pub fn deliver(&self, number: usize, batch: Result<Batch, Error>) {
        let mut queue = self.queue.lock();
        queue.waiting.insert(number, batch);
        let Some(mut writer) = queue.writer.take() else {
            return;
        };
        while writer.failure.is_none()
            && let next = queue.next
            && let Some(batch) = queue.waiting.remove(&next)
        {
            queue.next += 1;
            writer.failure = parking_lot::MutexGuard::unlocked(&mut queue, || {
                batch.and_then(|batch| writer.add(batch)).err()
            });
        }
        self.has_failed.store(writer.failure.is_some(), Relaxed);
        queue.writer = Some(writer);
    }

    pub fn finish(self) -> Result<Report, Error> {
        let mut writer = self.queue.into_inner().writer.expect("no thread is writing");
        if let Some(failure) = writer.failure {
            return Err(failure);
        }
        writer.splicer.finish(writer.calls_debug_value, &mut writer.pieces);
        writer.flush()?;
        Ok(writer.report)
    }
}

impl Writer<'_, '_> {
    fn add(&mut self, batch: Batch) -> Result<(), Error> {
        self.report.add(&batch.report);
        self.calls_debug_value |= batch.calls_debug_value;
        for (function, cause) in
            batch.skipped.iter().take(MOST_WARNINGS - self.report.warnings.len())
        {
            let message = format!(
                "{cause}; the function {:?} is left as it is",
                self.module.function_name(*function)
            );
            self.report.warnings.push(Diagnostic::new(self.module.text(), cause.offset(), message));
        }
        for patch in batch.patches {
            self.splicer.apply(patch, &mut self.pieces);
        }
        if batch.end - self.written < WRITE_BYTES {
            return Ok(());
        }
        self.written = batch.end;
        self.splicer.keep_until(batch.end, &mut self.pieces);
        self.flush()
    }

    fn flush(&mut self) -> Result<(), Error> {
        (self.sink)(&mut self.pieces).map_err(Error::Sink)?;
        self.pieces.clear();
        Ok(())
    }
}
