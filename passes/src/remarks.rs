//! What a pass did or declined to do, for people to read.

use hashbrown::HashSet;
use phid_ir::{Function, Opcode, Value};

/// All of it is canonical text, so that it can be cached and filled in like a body.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remark {
    /// An index into [`PASSES`](crate::PASSES).
    pub pass: usize,
    pub fired: bool,
    pub message: Vec<u8>,
    pub block: Vec<u8>,
    /// The instruction that the remark is about.
    pub subject: Vec<u8>,
    /// Its replacement, or what stood in the way. May be empty.
    pub related: Vec<u8>,
}

/// A pass that runs again repeats its refusals, and a later one may remove their subject. Only the
/// last word on an instruction that is still there is worth reading.
pub(crate) fn drop_stale(function: &Function, remarks: Vec<(Value, Remark)>) -> Vec<Remark> {
    let mut seen = HashSet::new();
    let is_current = |(subject, remark): &(Value, Remark)| {
        remark.fired
            || function.op(*subject) != Opcode::Erased
                && seen.insert((*subject, remark.pass, remark.message.clone()))
    };
    let mut current: Vec<Remark> =
        remarks.into_iter().rev().filter(is_current).map(|(_, remark)| remark).collect();
    current.reverse();
    current
}
