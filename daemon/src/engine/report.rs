//! What the engine says about a module besides its new text.

use std::io;
use std::ops::Range;

use phid_cache::Origin;
use phid_ir::bitcode::Unsupported;
use phid_ir::{ErrorKind, Location};
use phid_passes::PASSES;
use phid_passes::cost::Target;

use super::stored::Stored;

#[derive(Clone, Debug)]
pub struct Report {
    /// The sum of the next three.
    pub functions: u64,
    pub cached: u64,
    pub optimized: u64,
    /// Passed through because of an unknown instruction.
    pub skipped: u64,
    /// Those with a new body, cached or not.
    pub changed: u64,
    /// Those that ask to be left alone, cached or not.
    pub optnone: u64,
    /// The rewrites of every pass, cached or not.
    pub passes: Vec<(&'static str, u64)>,
    pub target: Target,
    /// About the first few skipped functions.
    pub warnings: Vec<Diagnostic>,
}

impl Report {
    pub(super) fn new(target: Target) -> Self {
        Self {
            functions: 0,
            cached: 0,
            optimized: 0,
            skipped: 0,
            changed: 0,
            optnone: 0,
            passes: PASSES.iter().map(|pass| (pass.name, 0)).collect(),
            target,
            warnings: Vec::new(),
        }
    }

    pub(super) fn count(&mut self, stored: &Stored, origin: Origin) {
        self.functions += 1;
        match origin {
            Origin::Cached => self.cached += 1,
            Origin::Computed => self.optimized += 1,
        }
        self.optnone += u64::from(stored.is_optnone);
        if stored.body.is_some() {
            self.changed += 1;
            for (total, count) in self.passes.iter_mut().zip(stored.rewrites) {
                total.1 += u64::from(count);
            }
        }
    }

    pub(super) fn count_skipped(&mut self) {
        self.functions += 1;
        self.skipped += 1;
    }

    /// Adds the counts of a part of the module.
    pub(super) fn add(&mut self, part: &Self) {
        self.functions += part.functions;
        self.cached += part.cached;
        self.optimized += part.optimized;
        self.skipped += part.skipped;
        self.changed += part.changed;
        self.optnone += part.optnone;
        self.passes.iter_mut().zip(&part.passes).for_each(|(total, more)| total.1 += more.1);
    }
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub message: String,
    pub line: u64,
    pub column: u64,
    /// The source line, clipped.
    pub snippet: String,
    /// Within `snippet`.
    pub span: Range<usize>,
}

impl Diagnostic {
    pub(super) fn new(text: &[u8], offset: usize, message: String) -> Self {
        let Location { line, column, snippet, span } = Location::of(text, offset);
        Self { message, line, column, snippet, span }
    }
}

#[derive(Debug)]
pub enum Error {
    Invalid(Diagnostic),
    Limit(Diagnostic),
    Panic {
        pass: String,
        function: String,
        message: String,
    },
    /// The bitcode has this, which only LLVM's tools can read.
    NeedsTools(&'static str),
    Cancelled,
    Sink(io::Error),
}

impl Error {
    pub(super) fn in_text(text: &[u8], error: &phid_ir::Error) -> Self {
        let diagnostic = Diagnostic::new(text, error.offset(), error.message().to_owned());
        match error.kind() {
            ErrorKind::Limit => Self::Limit(diagnostic),
            ErrorKind::Invalid | ErrorKind::Unsupported => Self::Invalid(diagnostic),
        }
    }
}

impl From<Unsupported> for Error {
    fn from(Unsupported(what): Unsupported) -> Self {
        Self::NeedsTools(what)
    }
}
