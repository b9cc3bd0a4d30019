use std::io;
use std::path::PathBuf;

use tonic::Status;

use crate::{Diagnostic, Location};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The module is malformed, or past a limit.
    #[error("{}:{}: {}", .0.line, .0.column, .0.message)]
    Module(Diagnostic),
    #[error("cannot read {}", .0.input_name())]
    Read(Location, #[source] io::Error),
    #[error("cannot write {}", .0.output_name())]
    Write(Location, #[source] io::Error),
    /// `llvm-dis` or `llvm-as` is missing or failed.
    #[error("{0}")]
    Tool(String),
    #[error("cannot start a daemon in {0}")]
    Start(PathBuf, #[source] io::Error),
    #[error("cannot reach the daemon at {address}: {cause}")]
    Unreachable { address: String, cause: String },
    /// The daemon answered with an error, or `server_timeout` has passed.
    #[error("{}", .0.message())]
    Refused(Status),
}
