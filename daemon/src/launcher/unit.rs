//! A call's dealings with the whole-compile cache. Everything here may wait for the disk.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use phid_cache::Key;
use phid_proto::path_of;
use phid_proto::v1::invocation::Mode;
use phid_proto::v1::{Finish, Invocation};

use super::checkout::Checkout;
use super::compiler::Compiler;
use super::contents::Version;
use super::depfile::Depfile;
use super::driver::Answer;
use super::flags::Role;
use super::history::Command;
use super::include_graph::IncludeGraph;
use super::inputs::{self, Trace};
use super::job::Job;
use super::manifest::{Circumstances, Manifest, Variant};
use super::scan::ASSEMBLY_READS_FILE;
use super::sharing::{self, Shared};
use super::stamp::Moment;
use super::store::{KeyBuilder, Store};
use super::{Reason, portability};
use crate::farm::Farm;
use crate::state::State;
use crate::{backend, files};

/// Each C file of Lua and zstd below this made one shard, for which the second process added
/// about 30 ms to 100.
const SMALL_SOURCE_BYTES: u64 = 32 << 10;
/// The target of the depfile that is asked for when the user asks for none.
const OWN_TARGET: &str = "phid";

pub struct Call {
    pub state: Arc<State>,
    pub invocation: Invocation,
    /// An input that is newer than this may not be the one that the compiler read.
    pub began: Moment,
    pub farm: Option<Arc<Farm>>,
}

/// A call that phid understands.
pub struct Unit {
    pub call: Arc<Call>,
    pub answer: Answer,
    pub job: Job,
    pub compiler: Compiler,
    pub command: Command,
    checkout: Checkout,
}

pub enum Lookup {
    Hit(Finish),
    Miss(Arc<Unit>, Miss),
}

pub struct Miss {
    pub causes: Vec<String>,
    pub needs_whole: Option<Reason>,
}

pub struct Compiled {
    pub method: Method,
    /// Absent if a wrapper has written it.
    pub object: Option<Bytes>,
    /// What it would take with nothing cached.
    pub time: Duration,
    pub stderr: Bytes,
    /// The scratch files of [`Unit::tracing_arguments`].
    pub traces: Vec<Bytes>,
}

pub enum Method {
    Sharded { report: backend::Report },
    Whole(Reason),
}

impl Call {
    pub fn store(&self) -> Store<'_> {
        Store { cache: &self.state.cache, is_writable: self.invocation.mode() != Mode::ReadOnly }
    }

    /// Writing an object to the client's draft spares it two copies on its way through HTTP/2.
    fn hand_over(&self, object: Bytes) -> Finish {
        let write = |draft| {
            let mut output = files::Output::open(draft, 0)?;
            output.write(&[&object]).and_then(|()| output.finish())
        };
        match self.invocation.draft.as_ref().map(write) {
            Some(Ok(())) => Finish { object_is_in_draft: true, ..Finish::default() },
            _ => Finish { object: Some(object), ..Finish::default() },
        }
    }

    pub fn look_up(self: &Arc<Self>, answer: Answer) -> Result<Lookup, Reason> {
        let (unit, source) = Unit::new(self, answer)?;
        let manifest = Manifest::load(unit.command.key(), self.store());
        if self.invocation.mode() != Mode::Recache
            && let Some((variant, object)) = manifest.find(&unit.circumstances(), self.store())
        {
            return Ok(Lookup::Hit(unit.replay(variant, object)));
        }
        let miss =
            Miss { causes: unit.explain_miss(&manifest), needs_whole: unit.needs_whole(source) };
        Ok(Lookup::Miss(Arc::new(unit), miss))
    }
}

impl Unit {
    fn new(call: &Arc<Call>, answer: Answer) -> Result<(Self, Version), Reason> {
        let (invocation, contents) = (&call.invocation, &call.state.contents);
        let job = Job::parse(&answer.template)?;
        if answer.is_wrapped && job.records_command() {
            return Err(Reason::about("unsupported-flag", "a wrapper's command is recorded"));
        }
        let checkout = Checkout::of(invocation, &job);
        let unreadable = |error| Reason::about("unreadable-compiler", error);
        let (program, folder) = (path_of(&answer.program), path_of(&invocation.folder));
        let compiler =
            Compiler::identify(program, folder, &invocation.environment, call.store(), contents);
        let compiler = compiler.map_err(unreadable)?;
        let wrapper = answer.is_wrapped.then(|| contents.version(path_of(&invocation.compiler)));
        let wrapper = wrapper.transpose().map_err(unreadable)?.map(|wrapper| wrapper.digest);
        let source = contents.version(&checkout.locate(&invocation.source));
        let source = source.map_err(|error| Reason::about("unreadable-source", error))?;

        let flags = job.flags.iter().filter(|flag| flag.role != Role::Looks);
        let identity = [compiler.digest(), wrapper.unwrap_or_default()].concat();
        let command = Command {
            compiler: [&identity[..], &[compiler.needs_environment.into()]].concat().into(),
            source_digest: source.digest.to_vec().into(),
            flags: flags.map(|flag| flag.spell(&checkout.mark_value(flag))).collect(),
            places: vec![checkout.mark(&invocation.folder), checkout.mark(&invocation.source)],
            shard_size: invocation.shard_size,
        };
        Ok((Self { call: Arc::clone(call), answer, job, compiler, command, checkout }, source))
    }

    fn replay(&self, variant: Variant, object: Bytes) -> Finish {
        self.note_hit(&variant);
        let depfile = variant.depfile.map(|depfile| {
            let depfile = depfile.map_files(|file| self.checkout.unmark(file));
            depfile.render(&self.call.invocation.targets).into()
        });
        Finish { depfile, stderr: variant.stderr, ..self.call.hand_over(object) }
    }

    /// Keeps and replays another machine's result.
    pub fn adopt(&self, Shared { variant, object }: Shared) -> Finish {
        if self.call.store().is_writable {
            Manifest::add(self.command.key(), variant.clone(), &object, self.call.store());
        }
        self.replay(variant, object)
    }

    pub fn circumstances(&self) -> Circumstances<'_> {
        let flags = self.job.flags.iter().filter(|flag| flag.role == Role::Looks);
        let looks = KeyBuilder::new("looks").list(flags.map(|flag| flag.text()));
        Circumstances {
            checkout: &self.checkout,
            contents: &self.call.state.contents,
            looks: looks.field(&self.answer.warnings).finish(),
            has_driver_warnings: !self.answer.warnings.is_empty(),
        }
    }

    /// It depends on nothing but what is in the key, so the object does not either.
    fn needs_whole(&self, source: Version) -> Option<Reason> {
        let is_small = || {
            let scanned =
                self.call.state.contents.scan(&self.checkout.locate(&self.call.invocation.source));
            // A unity build is a short list of other sources.
            scanned.is_ok_and(|(_, scan)| scan.included.iter().all(|name| name.ends_with(b".h")))
        };
        if let Some(reason) = self.job.needs_whole() {
            Some(reason)
        } else if self.answer.is_wrapped {
            // It may do anything before or after the compiler.
            Some(Reason::new("wrapper"))
        } else if self.compiler.needs_environment {
            Some(Reason::new("library-path"))
        } else if self.call.invocation.shard_size.is_some() {
            None
        } else if !self.job.is_optimized() {
            Some(Reason::new("unoptimized"))
        } else {
            let is_short = self.job.language() == b"c" && source.stamp.size < SMALL_SOURCE_BYTES;
            (is_short && is_small()).then(|| Reason::new("small-source"))
        }
    }

    /// Asks for the include graph and the depfile, which alone lists the files that `__has_include`
    /// found. Outputs are not read back from the user's paths, which others may write to.
    pub fn tracing_arguments(&self) -> Vec<Option<Bytes>> {
        let mut arguments = vec![Some("-dependency-dot"), None];
        let has_depfile = self.call.invocation.depfile.is_some();
        if !(has_depfile && self.answer.is_wrapped) {
            arguments.extend([Some("-dependency-file"), None]);
        }
        if !has_depfile {
            arguments.extend(["-MT", OWN_TARGET, "-sys-header-deps"].map(Some));
        }
        let escape = self.answer.is_wrapped.then_some(Some("-Xclang"));
        let arguments = arguments.into_iter().flat_map(|own| escape.into_iter().chain([own]));
        arguments.map(|argument| argument.map(Bytes::from)).collect()
    }

    /// Stores the result before it is handed over, so that the next call finds it.
    /// The user's depfile among a run's `traces`, unless a wrapper has written it.
    pub fn depfile(&self, traces: &[Bytes]) -> Option<Bytes> {
        self.call.invocation.depfile.as_ref().and(traces.get(1).cloned())
    }

    pub fn conclude(&self, miss: Miss, compiled: Compiled) -> Finish {
        let stored = self.store(self.command.key(), &compiled);
        self.note_miss(miss.causes, &compiled.method, stored.err());
        let finish = compiled.object.map(|object| self.call.hand_over(object)).unwrap_or_default();
        Finish { stderr: compiled.stderr, depfile: self.depfile(&compiled.traces), ..finish }
    }

    fn store(&self, key: Key, compiled: &Compiled) -> Result<(), Reason> {
        let Call { state, invocation, began, farm } = &*self.call;
        let (job, checkout) = (&self.job, &self.checkout);
        if !self.call.store().is_writable {
            return Err(Reason::new("read-only"));
        }
        // The IR can show a directive that the source builds from pieces. And after bad luck, the
        // object is not the one that an empty cache would give.
        if let Method::Whole(reason) = &compiled.method
            && matches!(reason.name, ASSEMBLY_READS_FILE | backend::FAILED)
        {
            return Err(reason.clone());
        }
        let unreadable = |what| Reason::about("unreadable-output", what);
        let written = |path| fs::read(checkout.locate(path)).ok().map(Bytes::from);
        let object = compiled.object.clone().or_else(|| written(&invocation.output));
        let object = object.ok_or(unreadable("the object"))?;
        let depfile = match &invocation.depfile {
            Some(path) => {
                let text = self.depfile(&compiled.traces).or_else(|| written(path));
                text.and_then(|text| Depfile::parse(&text, &invocation.targets))
            }
            None => Depfile::parse(&compiled.traces[1], &[OWN_TARGET.into()]),
        };
        let depfile = &depfile.ok_or(unreadable("the depfile"))?;
        let graph =
            &IncludeGraph::parse(&compiled.traces[0]).ok_or(unreadable("the include graph"))?;

        let trace =
            Trace { job, checkout, source: &invocation.source, graph, depfile, began: *began };
        let (inputs, evidence) = inputs::gather(&trace, &state.contents)?;
        if !self.compiler.watchlist.holds() {
            return Err(Reason::about("changed-during-compile", "the compiler"));
        }
        let pinned = portability::obstacle(job, checkout, &inputs, &object, &compiled.stderr);
        let variant = Variant {
            evidence,
            object_key: Bytes::new(),
            depfile: invocation.depfile.as_ref().map(|_| depfile.map_files(|f| checkout.mark(f))),
            stderr: compiled.stderr.clone(),
            looks: self.circumstances().looks.0.to_vec().into(),
            root: checkout.root.clone(),
            pinned_because: pinned.map(str::to_owned),
            milliseconds: compiled.time.as_millis() as u64,
            shards: compiled.method.shard_codes(),
        };
        if let Some(farm) = farm.as_ref().filter(|farm| farm.is_writable()) {
            sharing::publish(self, farm, variant.clone(), object.clone());
        }
        Manifest::add(key, variant, &object, self.call.store());
        Ok(())
    }
}

impl Method {
    pub fn shards(&self) -> &[backend::ShardReport] {
        match self {
            Self::Sharded { report, .. } => &report.shards,
            Self::Whole(_) => &[],
        }
    }

    pub fn shard_codes(&self) -> Vec<Bytes> {
        self.shards().iter().map(|shard| shard.code.to_vec().into()).collect()
    }
}
