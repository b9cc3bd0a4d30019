//! Machines that share work through real farms. Each machine is a daemon with a folder of its own.

mod execution;
mod faults;
mod machine;
mod security;
mod sharing;
