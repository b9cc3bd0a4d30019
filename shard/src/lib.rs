//! Cuts a module into shards that are compiled apart, and merges their objects into one.
//!
//! This crate does no I/O.

mod cut;
mod linking;
mod merge;

pub use cut::{Cut, Shard, Uncut, cut};

pub use linking::{Linking, PROMOTED, PROMOTED_PRIVATE};
pub use merge::{Layout, MergeError, merge};
