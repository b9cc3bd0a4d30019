//! Answers a module that was seen before without looking at its functions.
//!
//! A new or edited module must not pay for this. So it is hashed before its answer only if one of
//! its very length is on record, and its own recording is made after the answer has gone.

use std::borrow::Cow;
use std::mem;
use std::ops::Range;

use phid_cache::{Key, Layer, Recordings};
use phid_passes::cost::Target;

use super::{Error, Job, Report, Sink, optimize};

/// Below this, starting the client takes longer than looking up every function.
const LEAST_BYTES: usize = 512 << 10;

struct Recording {
    input: blake3::Hash,
    /// As it would be if every function were a hit.
    report: Report,
    new_text: Vec<u8>,
    /// The output, in turns: so many bytes of `new_text`, and then a range of the input.
    turns: Vec<(usize, Range<usize>)>,
}

/// An output that may become a recording. It holds the pieces that the engine made, uncopied.
pub struct Tape {
    recordings: Recordings,
    hint: Key,
    pieces: Vec<Piece>,
    bytes: usize,
}

enum Piece {
    Kept(Range<usize>),
    New(Vec<u8>),
}

pub enum Played {
    Recording,
    Live(Option<Tape>),
}

/// As [`optimize`], which it calls unless the module is on record.
pub fn play(job: &Job, sink: &mut Sink) -> Result<(Report, Played), Error> {
    let cache = job.cache.filter(|cache| cache.uses(Layer::Results));
    let Some(cache) = cache.filter(|_| job.text.len() >= LEAST_BYTES) else {
        return Ok((optimize(job, sink)?, Played::Live(None)));
    };
    let (recordings, hint) = (cache.recordings(), hint(job));
    let candidates = recordings.find::<Recording>(hint);
    if !candidates.is_empty() {
        let input = blake3::Hasher::new().update_rayon(job.text).finalize();
        if let Some(recording) = candidates.iter().find(|it| it.input == input) {
            sink(&mut recording.pieces(job.text)).map_err(Error::Sink)?;
            return Ok((recording.report.clone(), Played::Recording));
        }
    }
    let mut tape = Some(Tape { recordings, hint, pieces: Vec::new(), bytes: 0 });
    let report = optimize(job, &mut |pieces| {
        sink(pieces)?;
        tape.take_if(|tape| tape.add(job.text, pieces) > tape.recordings.largest());
        Ok(())
    })?;
    Ok((report, Played::Live(tape)))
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
                    self.bytes += piece.len();
                    Piece::New(mem::take(piece).into_owned())
                }
            });
        }
        self.bytes as u64
    }

    /// Takes what [`play`] was given, and the report that it returned.
    pub fn record(self, input: &[u8], mut report: Report) {
        report.cached += mem::take(&mut report.optimized);
        let (mut new_text, mut turns, mut length) = (Vec::with_capacity(self.bytes), Vec::new(), 0);
        for piece in self.pieces.into_iter().chain([Piece::Kept(0..0)]) {
            match piece {
                Piece::Kept(range) => turns.push((mem::take(&mut length), range)),
                Piece::New(text) => {
                    length += text.len();
                    new_text.extend(text);
                }
            }
        }
        let bytes = new_text.capacity() + size_of_val(&turns[..]);
        let recording = Recording { input: blake3::hash(input), report, new_text, turns };
        self.recordings.insert(self.hint, recording, bytes as u64);
    }
}

impl Recording {
    fn pieces<'a>(&'a self, input: &'a [u8]) -> Vec<Cow<'a, [u8]>> {
        let mut rest = &self.new_text[..];
        let turn = |(length, kept): &(usize, Range<usize>)| {
            let new;
            (new, rest) = rest.split_at(*length);
            [new, &input[kept.clone()]].map(Cow::Borrowed)
        };
        self.turns.iter().flat_map(turn).collect()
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
        let (text, cancelled) = (text.as_bytes(), &AtomicBool::new(false));
        let run = |cache| {
            let (job, mut output) =
                (Job { text, pipeline, target: None, cache, cancelled }, vec![]);
            let played = play(&job, &mut |pieces| {
                output.extend(pieces.concat());
                Ok(())
            });
            (output, played.unwrap())
        };
        let ((expected, (wanted, _)), (output, (report, played))) =
            (run(None), run(Some(&session)));
        assert!(output == expected);
        assert_eq!((report.changed, &report.passes), (wanted.changed, &wanted.passes));
        match played {
            Played::Recording => assert_eq!((report.cached, report.optimized), (5000, 0)),
            Played::Live(None) => return false,
            Played::Live(Some(tape)) => {
                tape.record(text, report);
                return false;
            }
        }
        true
    }

    #[test]
    fn only_the_same_module_and_passes_are_replayed() {
        let (cache, one, two) = (Cache::in_memory(64 << 20), module(1), module(2));
        assert_eq!(one.len(), two.len());
        for is_known in [false, true] {
            for (text, passes) in [(&one, "mem2reg"), (&two, "mem2reg"), (&one, "phi-cse")] {
                assert_eq!(replays(&cache, text, passes), is_known, "{passes}");
            }
        }
        cache.clear().unwrap();
        assert!(!replays(&cache, &one, "mem2reg"));
    }

    #[test]
    fn an_output_too_large_for_the_cache_is_not_recorded() {
        let cache = Cache::in_memory(1 << 20);
        assert!((0..2).all(|_| !replays(&cache, &module(1), "mem2reg")));
    }
}
