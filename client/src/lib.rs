//! A client for the phid daemon, which it starts on demand.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use phid_client::{Client, Config, Options};
//!
//! let client = Client::new(Config::load()?);
//! let module = std::fs::read("in.ll")?;
//! let (optimized, report) = client.optimize(module, &Options::default()).await?;
//! # Ok(())
//! # }
//! ```

mod admin;
mod config;
mod connection;
mod descriptors;
mod error;
mod explain;
mod input;
mod launch;
mod launcher;
mod llvm;
mod optimize;
mod output;
mod remote;
mod request;

use std::ffi::OsString;
use std::path::PathBuf;

pub use config::{
    Config, ConfigError, FarmConfig, ListenConfig, LogFormat, RemoteConfig, Secret, Source, Token,
};
pub use connection::{Client, StandIn};
pub use error::Error;
pub use launcher::{CannotRun, Launch};
pub use optimize::Format;
pub use output::{check_writable, write};
pub use phid_proto::printable;
pub use phid_proto::v1::compile_record::Outcome as CompileOutcome;
pub use phid_proto::v1::explanation::State;
pub use phid_proto::v1::line::Kind;
pub use phid_proto::v1::{
    CacheChange, CacheLayers, CacheUsage, CacheVerification, CompileRecord, CompiledShard, Counts,
    DaemonStatus, Diagnostic, Edge, ExplainOptions, Explanation, FarmStatistics,
    LauncherStatistics, LayerCounts, Line, Options, Outline, Remark, Report, Statistics,
};

/// Where a module comes from or goes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// Standard input or standard output.
    Standard,
    Path(PathBuf),
}

/// `-` is [`Location::Standard`].
impl From<OsString> for Location {
    fn from(argument: OsString) -> Self {
        if argument == "-" { Self::Standard } else { Self::Path(argument.into()) }
    }
}

impl Location {
    /// The name to use in messages about it as an input.
    pub fn input_name(&self) -> String {
        self.name("<stdin>")
    }

    /// The name to use in messages about it as an output.
    pub fn output_name(&self) -> String {
        self.name("<stdout>")
    }

    fn name(&self, standard: &str) -> String {
        match self {
            Self::Standard => standard.to_owned(),
            Self::Path(path) => path.display().to_string(),
        }
    }
}
