//! Looks a call up in the whole-compile cache, and plans a miss. Everything here may wait for the disk.

use std::sync::Arc;

use bytes::Bytes;
use phid_proto::path_of;
use phid_proto::v1::invocation::Mode;
use phid_proto::v1::{Finish, Invocation};

use super::Reason;
use super::checkout::Checkout;
use super::compiler::Compiler;
use super::driver::Answer;
use super::flags::Role;
use super::hidden_inputs::TIME_MACRO;
use super::history::{Command, Filing};
use super::job::Job;
use super::manifest::{Circumstances, Manifest, Variant};
use super::scan;
use super::sharing::Shared;
use super::stamp::Moment;
use super::store::{KeyBuilder, Store};
use crate::farm::Farm;
use crate::files;
use crate::state::State;

/// The target of the depfile that is asked for when the user asks for none.
pub const OWN_TARGET: &str = "phid";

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
    pub checkout: Checkout,
}

pub enum Lookup {
    Hit(Finish),
    Miss(Arc<Unit>, Miss),
}

pub struct Miss {
    pub causes: Vec<String>,
    pub needs_whole: Option<Reason>,
    /// Whether to compile with the time macros [poisoned](super::hidden_inputs::poison).
    pub poisons: bool,
}

impl Call {
    pub fn store(&self) -> Store<'_> {
        Store { cache: &self.state.cache, is_writable: self.invocation.mode() != Mode::ReadOnly }
    }

    /// Writing an object to the client's draft spares it two copies on its way through HTTP/2.
    pub fn hand_over(&self, object: Bytes) -> Finish {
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
        let unit = Unit::new(self, answer)?;
        let manifest = Manifest::load(unit.command.key(), self.store());
        if self.invocation.mode() != Mode::Recache
            && let Some((variant, object)) = manifest.find(&unit.circumstances(), self.store())
        {
            return Ok(Lookup::Hit(unit.replay(variant, object)));
        }
        let miss = Miss {
            causes: unit.explain_miss(&manifest),
            needs_whole: unit.needs_whole(),
            poisons: unit.poisons(),
        };
        Ok(Lookup::Miss(Arc::new(unit), miss))
    }
}

impl Unit {
    fn new(call: &Arc<Call>, answer: Answer) -> Result<Self, Reason> {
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
        Ok(Self { call: Arc::clone(call), answer, job, compiler, command, checkout })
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
    fn needs_whole(&self) -> Option<Reason> {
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
            self.small_source(None)
        }
    }

    fn poisons(&self) -> bool {
        let (invocation, store) = (&self.call.invocation, self.call.store());
        // A wrapper might act on the error, and `-fdebug-macro` would record the flag.
        let is_harmless = !self.answer.is_wrapped && self.job.value("-debug-info-macro").is_none();
        // The compile would only have to be run again.
        let is_likely_to_fail = || {
            let source = self.call.state.contents.scan(&self.checkout.locate(&invocation.source));
            let last = Filing::of(invocation).last(invocation, store);
            source.is_ok_and(|(_, scan)| scan.tells_time)
                || self.job.macros().any(scan::tells_time)
                || last.is_some_and(|last| last.record.unstored.starts_with(TIME_MACRO))
        };
        store.is_writable && !self.job.fixes_time() && is_harmless && !is_likely_to_fail()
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

    /// The user's depfile among a run's `traces`, unless a wrapper has written it.
    pub fn depfile(&self, traces: &[Bytes]) -> Option<Bytes> {
        self.call.invocation.depfile.as_ref().and(traces.get(1).cloned())
    }
}
