//! What becomes of a compile that succeeded: it is stored if that is safe, and handed over.
//! Everything here may wait for the disk.

use std::fs;
use std::time::Duration;

use bytes::Bytes;
use phid_proto::v1::Finish;

use super::depfile::Depfile;
use super::evidence::Evidence;
use super::hidden_inputs::{self, ASSEMBLY_READS_FILE, Doubts, TIME_MACRO};
use super::include_graph::IncludeGraph;
use super::inputs::{self, Inputs, Trace};
use super::manifest::{Manifest, Variant};
use super::unit::{Miss, OWN_TARGET, Unit};
use super::{Reason, portability, sharing};
use crate::backend;

pub struct Compiled {
    pub method: Method,
    pub object: Object,
    /// What it would take with nothing cached.
    pub time: Duration,
    pub stderr: Bytes,
    /// The scratch files of [`Unit::tracing_arguments`].
    pub traces: Vec<Bytes>,
    pub clock: Clock,
}

pub enum Method {
    Sharded { report: backend::Report },
    Whole(Reason),
}

pub enum Object {
    ToDeliver(Bytes),
    /// By a wrapper. This is what could be read back.
    Delivered(Result<Bytes, Reason>),
}

/// Whether a compile used a time macro whose value is not fixed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Unread,
    Read,
    Unknown,
}

/// All that is stored of a compile.
pub struct Survey {
    pub doubts: Doubts,
    /// The text of the user's depfile, if a wrapper has written one.
    pub written_depfile: Option<Bytes>,
    object: Bytes,
    depfile: Depfile,
    inputs: Inputs,
    evidence: Evidence,
}

impl Unit {
    /// Fails if the result must not be stored.
    pub fn survey(&self, compiled: &Compiled) -> Result<Survey, Reason> {
        let (call, job, checkout) = (&self.call, &self.job, &self.checkout);
        if !call.store().is_writable {
            return Err(Reason::new("read-only"));
        }
        // After bad luck, the object is not the one that an empty cache would give.
        if let Method::Whole(reason) = &compiled.method
            && matches!(reason.name, ASSEMBLY_READS_FILE | backend::FAILED)
        {
            return Err(reason.clone());
        }
        let object = match &compiled.object {
            Object::ToDeliver(object) => object.clone(),
            Object::Delivered(read_back) => read_back.clone()?,
        };
        let written = call.invocation.depfile.as_ref().filter(|_| self.answer.is_wrapped);
        let written_depfile =
            written.and_then(|path| fs::read(checkout.locate(path)).ok()).map(Bytes::from);
        let own_target = [OWN_TARGET.into()];
        let targets = match call.invocation.depfile {
            Some(_) => &call.invocation.targets[..],
            None => &own_target,
        };
        let unreadable = |what| Reason::about("unreadable-output", what);
        let depfile = written_depfile.as_ref().or(compiled.traces.get(1));
        let depfile = depfile.and_then(|text| Depfile::parse(text, targets));
        let depfile = depfile.ok_or(unreadable("the depfile"))?;
        let graph =
            &IncludeGraph::parse(&compiled.traces[0]).ok_or(unreadable("the include graph"))?;

        let (source, began) = (&call.invocation.source, call.began);
        let trace = Trace { job, checkout, source, graph, depfile: &depfile, began };
        let (inputs, evidence) = inputs::gather(&trace, &call.state.contents)?;
        if compiled.clock == Clock::Read {
            return Err(Reason::new(TIME_MACRO));
        }
        if !self.compiler.watchlist.holds() {
            return Err(Reason::about("changed-during-compile", "the compiler"));
        }
        let doubts = Doubts {
            time: compiled.clock == Clock::Unknown,
            // The IR of a module that was cut has been searched already.
            assembly: matches!(compiled.method, Method::Whole(_))
                && hidden_inputs::may_compute_assembly(job, &inputs),
        };
        Ok(Survey { doubts, written_depfile, object, depfile, inputs, evidence })
    }

    /// Stores the result before it is handed over, so that the next call finds it.
    pub fn conclude(
        &self,
        miss: Miss,
        compiled: &Compiled,
        survey: Result<Survey, Reason>,
    ) -> Finish {
        let stored = survey.map(|survey| self.store(compiled, survey));
        self.note_miss(miss.causes, &compiled.method, stored.err());
        let finish = match &compiled.object {
            Object::ToDeliver(object) => self.call.hand_over(object.clone()),
            Object::Delivered(_) => Finish::default(),
        };
        let (stderr, depfile) = (compiled.stderr.clone(), self.depfile(&compiled.traces));
        Finish { stderr, depfile, ..finish }
    }

    fn store(&self, compiled: &Compiled, Survey { object, depfile, inputs, evidence, .. }: Survey) {
        let (call, checkout) = (&self.call, &self.checkout);
        let pinned = portability::obstacle(&self.job, checkout, &inputs, &object, &compiled.stderr);
        let wants_depfile = call.invocation.depfile.is_some();
        let variant = Variant {
            evidence,
            object_key: Bytes::new(),
            depfile: wants_depfile.then(|| depfile.map_files(|file| checkout.mark(file))),
            stderr: compiled.stderr.clone(),
            looks: self.circumstances().looks.0.to_vec().into(),
            root: checkout.root.clone(),
            pinned_because: pinned.map(str::to_owned),
            milliseconds: compiled.time.as_millis() as u64,
            shards: compiled.method.shard_codes(),
        };
        if let Some(farm) = call.farm.as_ref().filter(|farm| farm.is_writable()) {
            sharing::publish(self, farm, variant.clone(), object.clone());
        }
        Manifest::add(self.command.key(), variant, &object, call.store());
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
