//! Whatever befalls the daemon or its cache, builds succeed and their outputs are right.

mod builder;
mod disk;
mod processes;
