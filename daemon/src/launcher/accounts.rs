//! Telling `phid stats` and `phid why` what became of a call.

use bstr::ByteSlice;
use phid_proto::v1::compile_record::Outcome;
use phid_proto::v1::invocation::Mode;
use phid_proto::v1::{CompileRecord, CompiledShard, LauncherStatistics};

use super::Reason;
use super::conclusion::Method;
use super::history::{Entry, Filing};
use super::manifest::{Manifest, Variant};
use super::unit::{Call, Unit};

/// After a change of branch, hundreds of headers may differ.
const MAX_CAUSES: usize = 10;

impl Call {
    /// The client counts these, with those that never reach the daemon.
    pub fn note_pass_through(&self, reason: &Reason) {
        let record =
            CompileRecord { reason: reason.to_string(), ..self.record(Outcome::PassedThrough) };
        self.file_without_result(record);
    }

    pub fn note_failure(&self) {
        self.state.statistics.record_compile(|totals| {
            count(totals, "compiles", 0, 1);
            totals.failed += 1;
        });
        self.file_without_result(self.record(Outcome::Failed));
    }

    /// The next compile is still compared with the last one that had a result.
    fn file_without_result(&self, record: CompileRecord) {
        let filing = Filing::of(&self.invocation);
        let last = filing.last(&self.invocation, self.store()).unwrap_or_default();
        filing.file(&Entry { record, ..last }, self.store());
    }

    fn record(&self, outcome: Outcome) -> CompileRecord {
        CompileRecord {
            source: self.invocation.source.as_bstr().to_string(),
            output: self.invocation.output.as_bstr().to_string(),
            outcome: outcome.into(),
            ..CompileRecord::default()
        }
    }
}

impl Unit {
    pub fn note_hit(&self, variant: &Variant) {
        let call = &self.call;
        call.state.statistics.record_compile(|totals| {
            count(totals, "compiles", 1, 0);
            totals.saved_milliseconds += variant.milliseconds;
        });
        let (record, command) = (call.record(Outcome::Hit), Some(self.command.clone()));
        let entry = Entry { record, command, shards: variant.shards.clone() };
        Filing::of(&call.invocation).file(&entry, call.store());
    }

    /// `manifest` is this command's, in which nothing would do.
    pub fn explain_miss(&self, manifest: &Manifest) -> Vec<String> {
        let (invocation, store) = (&self.call.invocation, self.call.store());
        if invocation.mode() == Mode::Recache {
            return vec!["the setting `recache` is on".into()];
        }
        let last = Filing::of(invocation).last(invocation, store).unwrap_or_default();
        let source = invocation.source.as_bstr().to_string();
        let before = last.command.as_ref();
        let mut causes =
            before.map_or(Vec::new(), |before| self.command.differences(before, &source));

        // From another folder, its relative paths would mean other files.
        let earlier = before.filter(|before| before.places == self.command.places);
        let earlier = earlier.map(|before| Manifest::load(before.key(), store));
        let now = self.circumstances();
        let variants = earlier.iter().chain([manifest]).flat_map(Manifest::variants);
        if let Some(nearest) = variants.min_by_key(|variant| variant.root != now.checkout.root) {
            causes.extend(nearest.obstacles(&now).take(MAX_CAUSES));
        }
        // The source is among the files that a variant read.
        let mut seen = std::collections::HashSet::new();
        causes.retain(|cause| seen.insert(cause.trim_start_matches("./").to_owned()));
        if causes.is_empty() {
            causes.push(match (before, &*last.record.unstored) {
                (None, _) => "it has not been compiled before".into(),
                (_, "") => "the last result is no longer in the cache".into(),
                (_, reason) => format!("the last result was not stored: {reason}"),
            });
        }
        causes
    }

    pub fn note_miss(&self, causes: Vec<String>, method: &Method, unstored: Option<Reason>) {
        let call = &self.call;
        let (cached, compiled): (Vec<_>, Vec<_>) = method.shards().iter().partition(|s| s.cached);
        call.state.statistics.record_compile(|totals| {
            count(totals, "compiles", 0, 1);
            match method {
                Method::Sharded { report, .. } => {
                    count(totals, "shards", cached.len() as u64, compiled.len() as u64);
                    count(totals, "functions", report.functions.cached, report.functions.optimized);
                    let saved = cached.iter().map(|shard| shard.time.as_millis() as u64);
                    totals.saved_milliseconds += saved.sum::<u64>();
                }
                Method::Whole(why) => {
                    *totals.compiled_whole.entry(why.name.into()).or_default() += 1
                }
            }
            if let Some(reason) = &unstored {
                *totals.unstored.entry(reason.name.into()).or_default() += 1;
            }
        });

        let filing = Filing::of(&call.invocation);
        let last = filing.last(&call.invocation, call.store()).unwrap_or_default();
        // With other flags or another compiler, the same code has to be compiled again anyway.
        let is_comparable = call.invocation.mode() != Mode::Recache
            && last.command.is_some_and(|before| {
                (&before.compiler, &before.flags) == (&self.command.compiler, &self.command.flags)
            });
        let compiled_shards = compiled.iter().map(|shard| CompiledShard {
            functions: shard.functions.clone(),
            only_lines_moved: is_comparable && last.shards.iter().any(|c| *c == shard.code[..]),
            milliseconds: shard.time.as_millis() as u64,
        });
        let (outcome, reason) = match method {
            Method::Sharded { .. } => (Outcome::Sharded, String::new()),
            Method::Whole(reason) => (Outcome::Whole, reason.to_string()),
        };
        let record = CompileRecord {
            reason,
            causes,
            unstored: unstored.map(|reason| reason.to_string()).unwrap_or_default(),
            cached_shards: cached.len() as u32,
            compiled_shards: compiled_shards.collect(),
            ..call.record(outcome)
        };
        let entry =
            Entry { record, command: Some(self.command.clone()), shards: method.shard_codes() };
        filing.file(&entry, call.store());
    }
}

fn count(totals: &mut LauncherStatistics, layer: &str, hits: u64, misses: u64) {
    let counts = totals.layers.entry(layer.to_owned()).or_default();
    counts.hits += hits;
    counts.misses += misses;
}
