//! The command line.

use std::env;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueHint};
use phid_cache::Layer;
use phid_client::Location;

const USAGE: &str = "phid <COMMAND>\n       phid <COMPILER> [ARGS]...";
const LAUNCHER_HELP: &str = "To build through phid, set CC=\"phid clang\", or give CMake \
    -DCMAKE_C_COMPILER_LAUNCHER=phid.";

/// A compile server for LLVM IR
#[derive(Parser)]
#[command(name = "phid", version, override_usage = USAGE, after_help = LAUNCHER_HELP)]
pub enum Command {
    /// Optimise modules of text IR or bitcode
    Opt(Opt),
    /// Say what the passes do to each function, and what they refuse to do
    Explain(Explain),
    /// Say why a file's last compile missed, and which functions were compiled again
    Why(Why),
    /// Run the daemon in the foreground
    Serve(Serve),
    /// Start the daemon in the background
    Start,
    /// Stop the daemon, once its requests and uploads are done and its cache is on disk
    Stop {
        /// Stop the daemon that the `server` setting names, not this machine's
        #[arg(long)]
        server: bool,
    },
    /// Describe the daemon; fails if none is running
    Status,
    /// Show the totals over all requests
    Stats(Stats),
    /// Manage the cache
    #[command(subcommand)]
    Cache(CacheAction),
    /// Show each setting and where it came from
    Config,
    /// List the passes
    Passes,
    /// List the targets that have a cost model
    Targets,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    Man {
        #[arg(value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Opt {
    /// Input files; `-` is standard input
    #[arg(value_name = "IN", default_value = "-", value_hint = ValueHint::FilePath)]
    pub inputs: Vec<Location>,
    /// The output file, or a folder for the outputs; `-` is standard output
    #[arg(short, long, value_name = "OUT", default_value = "-", value_hint = ValueHint::AnyPath)]
    pub output: Location,
    /// Write text, whatever the input and the output's name
    #[arg(short = 'S', long)]
    pub text: bool,
    /// Write bitcode, whatever the input and the output's name
    #[arg(long, conflicts_with = "text")]
    pub bitcode: bool,
    #[command(flatten)]
    pub work: Work,
    /// Use at most this many threads; 0 means all
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<u32>,
    /// Use only these cache layers: results, dominators, unsafe-sets
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "no_cache")]
    pub cache_layers: Option<Vec<Layer>>,
    /// Write the counts of functions, rewrites and cache hits as JSON
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub report: Option<Location>,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Explain {
    /// The input file; `-` is standard input
    #[arg(value_name = "IN", default_value = "-", value_hint = ValueHint::FilePath)]
    pub input: Location,
    /// Explain only this function, and list all its remarks; may be repeated
    #[arg(short, long, value_name = "NAME")]
    pub function: Vec<OsString>,
    /// Write a page with the graphs, and print only the totals
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub html: Option<Location>,
    /// Print the remarks as JSON
    #[arg(long)]
    pub json: bool,
    /// Print one line for each function, without remarks or diffs
    #[arg(long, conflicts_with = "json")]
    pub brief: bool,
    #[command(flatten)]
    pub work: Work,
}

// What `opt` and `explain` share.
#[derive(Args)]
pub struct Work {
    /// Passes to run, separated by commas (also `-passes=`) [default: default]
    #[arg(short, long, value_name = "LIST")]
    pub passes: Option<String>,
    /// Use this target's cost model, not the module's (also `-mtriple=`)
    #[arg(long, value_name = "TRIPLE", alias = "mtriple")]
    pub target: Option<String>,
    /// Neither read nor write the cache
    #[arg(long)]
    pub no_cache: bool,
}

#[derive(Args)]
pub struct Why {
    /// A source file, or an object file
    #[arg(value_hint = ValueHint::FilePath)]
    pub file: PathBuf,
    /// List every function of each shard that was compiled
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct Serve {
    /// Also serve gRPC over TCP; any address but loopback needs TLS and authentication
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = "127.0.0.1:7443")]
    pub listen: Option<SocketAddr>,
    /// Serve /metrics, /healthz and /readyz over HTTP, under the same rules
    #[arg(long, value_name = "ADDRESS")]
    pub metrics: Option<SocketAddr>,
    /// Exit when idle or outdated, as a daemon that a client started does
    #[arg(long, hide = true)]
    pub on_demand: bool,
}

#[derive(Args)]
pub struct Stats {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Start again from zero after printing
    #[arg(long)]
    pub zero: bool,
}

#[derive(Subcommand)]
pub enum CacheAction {
    /// Remove every entry
    Clear,
    /// Give back the disk space of dead and damaged entries
    Gc,
    /// Check every entry and remove the damaged ones; fails if there were any
    Verify,
}

pub fn parse() -> Command {
    let mut options_ended = false;
    Command::parse_from(env::args_os().map(|argument| {
        options_ended |= argument == "--";
        if options_ended { argument } else { respell(argument) }
    }))
}

/// LLVM's `opt` writes long options with one dash.
fn respell(argument: OsString) -> OsString {
    match argument.to_str() {
        Some(text) if matches!(text.split('=').next(), Some("-passes" | "-mtriple")) => {
            format!("-{text}").into()
        }
        _ => argument,
    }
}
