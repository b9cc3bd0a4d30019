//! Programs that the launcher cuts into shards must be as good as those that clang compiles whole.

mod debugging;
mod edits;
mod jobs;
mod merge;
mod objects;
mod programs;
mod workshop;
