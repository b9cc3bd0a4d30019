//! What passes ask about a function. Nothing here changes one.

pub mod components;
pub mod congruence;
pub mod defined;
pub mod dominators;
pub mod effects;
pub mod flow;
pub mod frontiers;
pub mod graph;
pub mod joins;
pub mod range;
pub mod unsafe_sets;
