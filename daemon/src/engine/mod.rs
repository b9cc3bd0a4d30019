//! Optimises one module: its functions in parallel, through the cache, with the output streamed in
//! order while later functions are still being worked on.

mod answers;
mod bitcode;
mod explain;
mod keys;
mod output;
mod replay;
mod report;
mod stored;
mod worker;

use std::borrow::Cow;
use std::io;
use std::ops::{Range, RangeInclusive};
use std::sync::atomic::AtomicBool;

use phid_cache::Session;
use phid_ir::Module;
use phid_ir::bitcode::{Bitcode, is_bitcode};
use phid_passes::cost::Target;
use phid_passes::{Pipeline, Settings, choose_target};

use self::answers::Answers;
pub use self::explain::{Explained, explain};
pub use self::keys::ResultKeys;
use self::output::Output;
pub use self::replay::optimize_or_replay;
pub use self::report::{Diagnostic, Error, Report};
use self::worker::Worker;

/// A task's share of the text: large enough to hide the cost of scheduling it, small enough that
/// the last one does not keep the other threads waiting.
const BATCH_BYTES: RangeInclusive<usize> = 8 << 10..=48 << 10;
/// How many tasks a module is cut into, as far as [`BATCH_BYTES`] allows.
const BATCHES: usize = 32;

pub struct Job<'a> {
    /// Or bitcode, for [`optimize`].
    pub text: &'a [u8],
    pub pipeline: &'a Pipeline,
    /// Overrides the module's triple.
    pub target: Option<Target>,
    pub cache: Option<&'a Session>,
    pub cancelled: &'a AtomicBool,
}

impl<'a> Job<'a> {
    pub fn index(&self) -> Result<Module<'a>, Error> {
        Module::index(self.text).map_err(|error| Error::in_text(self.text, &error))
    }

    /// Indexes the text that the passes will see, which for bitcode is its sketch.
    pub fn with_module<T>(&self, read: impl FnOnce(&Module) -> T) -> Option<T> {
        let sketch = || Bitcode::read(self.text)?.sketch();
        let sketch = is_bitcode(self.text).then(sketch).transpose().ok()?;
        Module::index(sketch.as_deref().unwrap_or(self.text)).ok().as_ref().map(read)
    }

    fn settings(&self, module: &Module, explain: bool) -> Settings<'a> {
        let target = choose_target(self.target, module);
        Settings { pipeline: self.pipeline, target, explain, verify_each: false }
    }
}

/// Takes the next pieces of the output, and may keep them.
pub type Sink<'a> = dyn FnMut(&mut [Cow<[u8]>]) -> io::Result<()> + Send + 'a;

/// Runs on the current rayon pool. After an error, what `sink` was given must be thrown away.
/// If several functions are at fault, the error is that of the first.
pub fn optimize(job: &Job, sink: &mut Sink) -> Result<Report, Error> {
    if is_bitcode(job.text) {
        return bitcode::optimize(job, sink);
    }
    let module = job.index()?;
    let answers = Answers::new(job, &module, false);
    let worker = Worker::new(&answers);
    let output = Output::new(&module, worker.labels(), Report::new(answers.settings.target), sink);

    let batches = batches(&module);
    if let [only] = &batches[..] {
        output.deliver(0, worker.batch(only.clone()));
    } else {
        // First in, first out, so that batches end roughly in the order that they are written in.
        rayon::scope_fifo(|scope| {
            for (number, functions) in batches.into_iter().enumerate() {
                let (worker, output) = (&worker, &output);
                scope.spawn_fifo(move |_| {
                    if !output.has_failed() {
                        output.deliver(number, worker.batch(functions));
                    }
                });
            }
        });
    }
    output.finish()
}

fn batches(module: &Module) -> Vec<Range<usize>> {
    let share = (module.text().len() / BATCHES).clamp(*BATCH_BYTES.start(), *BATCH_BYTES.end());
    let (mut batches, mut first, mut bytes) = (Vec::new(), 0, 0);
    for function in 0..module.function_count() {
        bytes += module.function_range(function).len();
        if bytes >= share || function + 1 == module.function_count() {
            batches.push(first..function + 1);
            (first, bytes) = (function + 1, 0);
        }
    }
    batches
}
