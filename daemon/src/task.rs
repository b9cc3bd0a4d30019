//! The part of a request that runs in the pool: from its input, through the engine, to a report.

use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::{Bytes, BytesMut};
use phid_cache::{Layer, Session};
use phid_passes::Pipeline;
use phid_passes::cost::Target;
use phid_proto::v1::optimize_response::Part;
use phid_proto::{CHUNK_BYTES, v1};
use tonic::{Code, Status};
use tracing::error;

use crate::buffers::Buffer;
use crate::farm::Farm;
use crate::sharing::{Inventory, Wanted};
use crate::state::State;
use crate::{engine, explanation, files, sharing};

pub struct Task {
    pub settings: Settings,
    pub input: Input,
    pub output_file: Option<v1::FileRef>,
    /// Set to answer with explanations, not with the new module.
    pub explain: Option<v1::ExplainOptions>,
    pub cancelled: Arc<AtomicBool>,
    pub farm: Option<Arc<Farm>>,
    /// Known if the farm has been asked.
    pub inventory: Option<Inventory>,
}

pub struct Settings {
    pipeline: Pipeline,
    target: Option<Target>,
    layers: Vec<Layer>,
}

pub enum Input {
    Received(Buffer),
    File(v1::FileRef, u64),
}

pub enum Failure {
    /// The module is at fault.
    Module(v1::Diagnostic, Status),
    Other(Status),
}

impl Settings {
    pub fn parse(options: &v1::Options) -> Result<Self, Status> {
        fn invalid(error: impl Display) -> Status {
            Status::invalid_argument(error.to_string())
        }
        let pipeline = options.passes.as_deref().map(Pipeline::parse);
        let target = options.target.as_deref().map(Target::from_triple);
        let layers = match &options.cache_layers {
            Some(layers) => layers.names.iter().map(|name| name.parse()).collect(),
            None => Ok(Layer::OPTIMIZER.to_vec()),
        };
        Ok(Self {
            pipeline: pipeline.transpose().map_err(invalid)?.unwrap_or_default(),
            target: target.transpose().map_err(invalid)?,
            layers: layers.map_err(invalid)?,
        })
    }

    pub fn caches_results(&self) -> bool {
        self.layers.contains(&Layer::Results)
    }

    fn job<'a>(
        &'a self,
        text: &'a [u8],
        cache: Option<&'a Session>,
        cancelled: &'a AtomicBool,
    ) -> engine::Job<'a> {
        engine::Job { text, pipeline: &self.pipeline, target: self.target, cache, cancelled }
    }
}

impl Input {
    fn read(self, state: &State) -> Result<Buffer, Status> {
        match self {
            Self::Received(buffer) => Ok(buffer),
            Self::File(file, len) => files::read(&file, len, &state.buffers).map_err(unusable),
        }
    }
}

impl Task {
    /// Reads the input, and finds the results that are worth fetching before [`Self::run`].
    pub fn survey(self, state: &State) -> Result<(Self, Option<Wanted>), Status> {
        let input = self.input.read(state)?;
        let job = self.settings.job(input.bytes(), None, &self.cancelled);
        let wanted = sharing::wanted(&job, &state.cache.session());
        Ok((Self { input: Input::Received(input), ..self }, wanted))
    }
    /// Returns the output, unless it went to a file, and the report.
    ///
    /// The output is kept until the end, so that a failure sends none of it and a client that is
    /// slow to read cannot hold up the pool.
    pub fn run(self, state: &State) -> Result<(Vec<Part>, v1::Report), Failure> {
        let input = Bytes::from_owner(self.input.read(state)?);
        let text = &input[..];
        let file = (self.output_file).map(|file| files::Output::open(&file, text.len() as u64));
        let mut file = file.transpose().map_err(unusable)?;

        let layers = &self.settings.layers;
        let session = (!layers.is_empty()).then(|| state.cache.session_with(layers));
        let job = self.settings.job(text, session.as_ref(), &self.cancelled);
        let mut output_bytes = 0;
        let result = match &self.explain {
            Some(options) => explanation::explain(&job, options).map(|(messages, report)| {
                (messages.into_iter().map(Part::Explanation).collect(), report)
            }),
            None => optimize(&job, &input, file.as_mut(), &mut output_bytes),
        };
        let (parts, report) = result.inspect_err(|failure| {
            // The client will send such bitcode again, as text.
            if !matches!(failure, Failure::Other(status) if status.code() == Code::Unimplemented) {
                state.statistics.record(None);
            }
        })?;
        file.map_or(Ok(()), files::Output::finish).map_err(unusable)?;

        let counts = v1::Counts {
            input_bytes: text.len() as u64,
            output_bytes: output_bytes as u64,
            ..counts(&report, session.as_ref())
        };
        state.statistics.record(Some(&counts));
        if let (Some(farm), Some(session), 1..) = (self.farm, session, counts.optimized)
            && farm.is_writable()
        {
            let upload = farm.expect_upload();
            rayon::spawn(move || {
                let job = self.settings.job(&input, None, &self.cancelled);
                if let Some(all) = self.inventory.or_else(|| Inventory::of(&job, &session)) {
                    sharing::publish(all, &session, &farm);
                }
                // In this order, so that a daemon that is stopping has the entries to write.
                drop((session, upload));
            });
        }
        let report = v1::Report {
            counts: Some(counts),
            target: report.target.name().to_owned(),
            warnings: report.warnings.into_iter().map(diagnostic).collect(),
        };
        Ok((parts, report))
    }
}

fn optimize(
    job: &engine::Job,
    input: &Bytes,
    mut file: Option<&mut files::Output>,
    output_bytes: &mut usize,
) -> Result<(Vec<Part>, engine::Report), Failure> {
    let mut chunks = Vec::new();
    let report = engine::optimize_or_replay(job, input, &mut |batch| {
        *output_bytes += batch.iter().map(|slice| slice.len()).sum::<usize>();
        match &mut file {
            Some(file) => file.write(batch)?,
            None => batch.iter().for_each(|slice| append(&mut chunks, slice)),
        }
        Ok(())
    })?;
    Ok((chunks.into_iter().map(|chunk| Part::Chunk(chunk.freeze())).collect(), report))
}

fn append(chunks: &mut Vec<BytesMut>, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match chunks.last_mut().filter(|chunk| chunk.len() < CHUNK_BYTES) {
            Some(chunk) => {
                let (head, rest) = bytes.split_at(bytes.len().min(CHUNK_BYTES - chunk.len()));
                chunk.extend_from_slice(head);
                bytes = rest;
            }
            None => chunks.push(BytesMut::with_capacity(CHUNK_BYTES)),
        }
    }
}

fn counts(report: &engine::Report, session: Option<&Session>) -> v1::Counts {
    let layers = Layer::OPTIMIZER.map(|layer| {
        let counts = session.map(|session| session.counts(layer));
        let phid_cache::Counts { hits, misses } = counts.unwrap_or_default();
        (layer.name().to_owned(), v1::LayerCounts { hits, misses })
    });
    let mut counts = v1::Counts {
        functions: report.functions,
        cached: report.cached,
        optimized: report.optimized,
        skipped: report.skipped,
        changed: report.changed,
        optnone: report.optnone,
        layers: layers.into(),
        ..v1::Counts::default()
    };
    for &(pass, rewrites) in &report.passes {
        *counts.passes.entry(pass.to_owned()).or_default() += rewrites;
    }
    counts
}

fn diagnostic(diagnostic: engine::Diagnostic) -> v1::Diagnostic {
    v1::Diagnostic {
        message: diagnostic.message,
        line: diagnostic.line,
        column: diagnostic.column,
        snippet: diagnostic.snippet,
        span_start: diagnostic.span.start as u64,
        span_end: diagnostic.span.end as u64,
    }
}

/// Tells the client to do its own I/O, which either works or fails with the user's own path.
fn unusable(error: io::Error) -> Status {
    Status::failed_precondition(format!("cannot use the named file: {error}"))
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self::Other(status)
    }
}

impl From<engine::Error> for Failure {
    fn from(error: engine::Error) -> Self {
        let in_module = |code, at: engine::Diagnostic| {
            let status = Status::new(code, format!("{}:{}: {}", at.line, at.column, at.message));
            Self::Module(diagnostic(at), status)
        };
        match error {
            engine::Error::Invalid(at) => in_module(Code::InvalidArgument, at),
            engine::Error::Limit(at) => in_module(Code::OutOfRange, at),
            engine::Error::Panic { pass, function, message } => {
                let message = format!("phid crashed in `{pass}` on `{function}`: {message}");
                // As a field, which is escaped: the function's name is the client's text.
                error!(cause = message, "a request crashed");
                Self::Other(Status::internal(message))
            }
            engine::Error::NeedsTools(what) => Self::Other(Status::unimplemented(format!(
                "bitcode with {what} must be sent as text, through `llvm-dis`"
            ))),
            engine::Error::Cancelled => Self::Other(Status::cancelled("the client went away")),
            engine::Error::Sink(error) => unusable(error).into(),
        }
    }
}
