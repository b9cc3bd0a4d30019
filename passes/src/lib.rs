//! PHI optimisations, with their analyses and cost models.

pub mod cost;
