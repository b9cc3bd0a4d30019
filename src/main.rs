//! The `phid` command: arguments in, messages out. The work is in the library crates.

mod allocator;
mod args;
mod daemon;
mod explain;
mod lists;
mod messages;
mod opt;
mod plan;
mod request;
mod serve;
mod why;

use std::process::ExitCode;
use std::{env, io};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use phid_client::{Client, Config, Launch};

use args::Command;

fn main() -> ExitCode {
    if let Some(launch) = Launch::detect() {
        return launch.run(load_config().ok(), allocator::resume_huge_pages).unwrap_or_else(
            |error| {
                let code = error.exit_code();
                messages::error(&error.into());
                code
            },
        );
    }
    let command = args::parse();
    allocator::resume_huge_pages();
    run(command).unwrap_or_else(|error| {
        if !is_broken_pipe(&error) {
            messages::error(&error);
        }
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    let client = || anyhow::Ok(Client::new(load_config()?));
    match command {
        Command::Opt(args) => return block_on(opt::run(args, client()?)),
        Command::Explain(args) => return block_on(explain::run(args, client()?)),
        Command::Status => return block_on(daemon::status(client()?)),
        Command::Cache(action) => return block_on(daemon::cache(action, client()?)),
        Command::Serve(args) => block_on(serve::run(args, load_config()?))?,
        Command::Start => block_on(daemon::start(client()?))?,
        Command::Stop { server } => block_on(daemon::stop(server, load_config()?))?,
        Command::Stats(args) => block_on(daemon::stats(args, client()?))?,
        Command::Why(args) => block_on(why::run(args, load_config()?))?,
        Command::Config => lists::config(&load_config()?)?,
        Command::Passes => lists::passes()?,
        Command::Targets => lists::targets()?,
        Command::Completions { shell } => lists::completions(shell)?,
        Command::Man { folder } => lists::manual(&folder)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn load_config() -> Result<Config> {
    let mut config = Config::load()?;
    ensure!(
        config.cache_size >= phid_cache::MIN_DISK_BYTES,
        "cache_size is {}, but must be at least {}",
        ByteSize(config.cache_size),
        ByteSize(phid_cache::MIN_DISK_BYTES),
    );
    if let Ok(program) = env::current_exe() {
        config.program = program;
    }
    Ok(config)
}

/// One thread does for client and daemon alike, and starting more would slow every command.
fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(command);
    runtime.shutdown_background();
    result
}

/// A reader such as `head` has had all it wants, which is not worth a message.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let cause = error.root_cause().downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
