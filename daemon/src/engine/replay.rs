//! Answers a module that was seen before without looking at its functions.
//!
//! A new or edited module must not pay for this. So it is hashed before its answer only if one of
//! its very length is on record, and otherwise after the answer has gone.

use std::borrow::Cow;
use std::mem;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use phid_cache::{Key, Layer};
use phid_passes::cost::Target;

use super::{Error, Job, Report, Sink, optimize};

/// Below this, starting the client takes longer than looking up every function.
const LEAST_BYTES: usize = 512 << 10;

struct Recording {
    /// Holds the input until it has been hashed.
    digest: LazyLock<blake3::Hash, Box<dyn FnOnce() -> blake3::Hash + Send>>,
    output: Vec<Piece>,
    report: Report,
}

enum Piece {
    Kept(Range<usize>),
    New(Vec<u8>),
}

/// Takes the output as it is made, without copying it.
#[derive(Default)]
struct Tape {
    pieces: Vec<Piece>,
    bytes: usize,
}

/// As [`optimize`], which it calls unless the module is on record. `input` owns the job's text.
pub fn optimize_or_replay(job: &Job, input: &Bytes, sink: &mut Sink) -> Result<Report, Error> {
    let cache = job.cache.filter(|cache| cache.uses(Layer::Results));
    let Some(cache) = cache.filter(|_| input.len() >= LEAST_BYTES) else {
        return optimize(job, sink);
    };
    let (recordings, hint) = (cache.recordings(), hint(job));
    let candidates = recordings.find::<Recording>(hint);
    let digest =
        (!candidates.is_empty()).then(|| blake3::Hasher::new().update_rayon(input).finalize());
    if let Some(recording) = candidates.iter().find(|it| Some(*it.digest) == digest) {
        let pieces = recording.output.iter().map(|piece| match piece {
            Piece::Kept(range) => Cow::Borrowed(&input[range.clone()]),
            Piece::New(text) => Cow::Borrowed(&text[..]),
        });
        sink(&mut pieces.collect::<Vec<_>>()).map_err(Error::Sink)?;
        cache.count_hits(Layer::Results, recording.report.cached);
        return Ok(recording.report.clone());
    }

    let mut tape = Some(Tape::default());
    let report = optimize(job, &mut |pieces| {
        sink(pieces)?;
        tape.take_if(|tape| tape.add(input, pieces) > recordings.largest());
        Ok(())
    })?;
    // A function that was skipped is in no cache, and so is no hit the next time.
    if let Some(Tape { pieces, bytes }) = tape.filter(|_| report.skipped == 0) {
        let input = input.clone();
        let recording = Arc::new(Recording {
            // On one thread: while it waited for the pool, that could hand it a request for this.
            digest: LazyLock::new(Box::new(move || digest.unwrap_or_else(|| blake3::hash(&input)))),
            output: pieces,
            report: Report { cached: report.functions, optimized: 0, ..report.clone() },
        });
        recordings.insert(hint, recording.clone(), bytes as u64);
        rayon::spawn(move || _ = LazyLock::force(&recording.digest));
    }
    Ok(report)
}

/// All that the output depends on, but with the input's length for the input.
fn hint(Job { text, pipeline, target, cache: _, cancelled: _ }: &Job) -> Key {
    let target = target.map(Target::name);
    Key(blake3::hash(format!("{} {pipeline} {target:?}", text.len()).as_bytes()).into())
}

impl Tape {
    /// Takes what is new in `pieces`, and returns the size of the tape.
    fn add(&mut self, input: &[u8], pieces: &mut [Cow<[u8]>]) -> u64 {
        for piece in pieces {
            self.bytes += size_of::<Piece>();
            self.pieces.push(match piece.first().and_then(|first| input.element_offset(first)) {
                Some(start) => Piece::Kept(start..start + piece.len()),
                None => {
                    let text = mem::take(piece).into_owned();
                    self.bytes += text.capacity();
                    Piece::New(text)
                }
            });
        }
        self.bytes as u64
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use phid_cache::Cache;
    use phid_passes::Pipeline;

    use super::*;

    fn module(constant: u8) -> String {
        let function = |n| {
            format!(
                "@g{n} = global i32 0\ndefine i32 @f{n}() {{\n  %slot = alloca i32\n  \
                 store i32 {constant}, ptr %slot\n  %v = load i32, ptr %slot\n  ret i32 %v\n}}\n"
            )
        };
        (0..5000).map(function).collect()
    }

    /// Whether it was replayed. The output is checked against one made without a cache.
    fn replays(cache: &Cache, text: &str, passes: &str) -> bool {
        let (session, pipeline) = (cache.session(), &Pipeline::parse(passes).unwrap());
        let (text, cancelled) = (&Bytes::from(text.to_owned()), &AtomicBool::new(false));
        let run = |cache| {
            let job = Job { text, pipeline, target: None, cache, cancelled };
            let (mut output, mut is_new) = (Vec::new(), false);
            let report = optimize_or_replay(&job, text, &mut |pieces| {
                is_new |= pieces.iter().any(|piece| matches!(piece, Cow::Owned(_)));
                output.extend(pieces.concat());
                Ok(())
            });
            (output, report.unwrap(), is_new)
        };
        let ((expected, wanted, _), (output, report, is_new)) = (run(None), run(Some(&session)));
        assert!(output == expected);
        assert_eq!((report.changed, &report.passes), (wanted.changed, &wanted.passes));
        assert_eq!(report.cached, session.counts(Layer::Results).hits);
        assert!(is_new || (report.cached, report.optimized) == (5000, 0));
        !is_new
    }

    #[test]
    fn only_the_same_module_and_passes_are_replayed() {
        let (cache, one, two) = (Cache::in_memory(64 << 20), module(1), module(2));
        assert_eq!(one.len(), two.len());
        for is_known in [false, true] {
            for (text, passes) in [(&one, "mem2reg"), (&two, "mem2reg"), (&one, "mem2reg,phi-cse")]
            {
                assert_eq!(replays(&cache, text, passes), is_known, "{passes}");
            }
        }
        cache.clear().unwrap();
        assert!(!replays(&cache, &one, "mem2reg"));
    }

    #[test]
    fn a_module_with_a_skipped_function_is_not_recorded() {
        let cache = Cache::in_memory(64 << 20);
        let text = module(1) + "define void @new() {\n  %a = unheard_of i32 1\n  ret void\n}\n";
        assert!((0..2).all(|_| !replays(&cache, &text, "mem2reg")));
    }

    #[test]
    fn an_output_too_large_for_the_cache_is_not_recorded() {
        let cache = Cache::in_memory(1 << 20);
        assert!((0..2).all(|_| !replays(&cache, &module(1), "mem2reg")));
    }
}
