//! What a pass did or declined to do, for people to read.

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

/// A pass that runs again repeats its refusals; only the first of each is kept.
pub(crate) fn drop_repeats(remarks: &mut Vec<Remark>) {
    let mut seen = hashbrown::HashSet::new();
    remarks.retain(|remark| remark.fired || seen.insert(remark.clone()));
}
