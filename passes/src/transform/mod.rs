//! The passes. Each is one function, listed in [`PASSES`](crate::PASSES).
//!
//! A pass finds no unreachable blocks, and counts every change with
//! [`Context::fired`](crate::context::Context::fired).

pub mod fold_phi;
pub mod freeze_phi;
pub mod invoke_to_call;
pub mod jump_threading;
pub mod mem2reg;
pub mod merge_stores;
pub mod phi_aggregates;
pub mod phi_cse;
pub mod phi_cycles;
pub mod spec_phis;
