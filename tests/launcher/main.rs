//! Tests of the compiler launcher, with real compilers. Each has a daemon and a cache of its own.

mod behaviour;
mod build_systems;
mod checkouts;
mod failures;
mod invocation;
mod project;
mod protocol;
mod reports;
#[allow(dead_code, reason = "the service tests use the rest")]
#[path = "../service/sandbox.rs"]
mod sandbox;
mod staleness;
