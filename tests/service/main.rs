//! Tests of the real binary, each with a daemon and a cache of its own.

mod access;
mod api;
mod bad_input;
mod bitcode;
mod caching;
mod commands;
mod daemon;
mod deploy;
mod examples;
mod explain;
mod files;
mod limits;
mod monitoring;
mod page;
mod pressure;
mod sandbox;
mod shared;
