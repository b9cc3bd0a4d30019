//! Tests of the real binary, each with a daemon and a cache of its own.

mod api;
mod bad_input;
mod bitcode;
mod caching;
mod commands;
mod daemon;
mod explain;
mod files;
mod page;
mod sandbox;
