//! One call of `Launcher/Compile`, from the invocation to the outputs.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};

use bytes::Bytes;
use futures_util::stream;
use phid_proto::v1::compile_request::Part;
use phid_proto::v1::compile_step::Step;
use phid_proto::v1::invocation::Mode;
use phid_proto::v1::launcher_client::LauncherClient;
use phid_proto::v1::{CompileRequest, CompileStep, Finish, Invocation};
use phid_proto::{bytes_of, path_of};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::{task, time};
use tonic::{Status, Streaming};

use super::compiler::Compiler;
use super::{Bypass, process};
use crate::connection::Channel;
use crate::descriptors::refer_to;
use crate::output::Output;
use crate::{Client, Location, launch};

/// How long a daemon gets to start and give its first answer, which needs no compiler.
const PATIENCE: Duration = Duration::from_secs(20);
/// The beginnings of the variables that change the driver's answer, or which libraries it loads.
const READ_BY_CLANG: &str = "CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH OBJC COMPILER_PATH CLANG_ \
    SOURCE_DATE_EPOCH RC_DEBUG_ SDKROOT TERM= NO_COLOR COLUMNS HOME= LD_LIBRARY_PATH LD_PRELOAD";
/// And of those that make it rewrite its arguments, write logs or crash.
const UNSUPPORTED: &str = "CCC_OVERRIDE_OPTIONS CC_PRINT_ CC_LOG_ FORCE_CLANG_ AS_SECURE_LOG_FILE";

struct Conversation {
    requests: UnboundedSender<CompileRequest>,
    steps: Streaming<CompileStep>,
}

pub async fn hold(
    client: &Client,
    compiler: &Compiler,
    command: Invocation,
) -> Result<ExitCode, Bypass> {
    let mut invocation = describe(client, compiler, command)?;
    let object = Output::replacing(path_of(&invocation.output));
    let object = object.map_err(|_| "unwritable-output")?;
    let draft = object.draft();
    invocation.draft = draft.as_ref().and_then(|draft| refer_to(draft).ok());
    let begun = time::timeout(PATIENCE, client.call(|channel| begin(channel, &invocation))).await;
    let (mut conversation, mut step) = begun.ok().and_then(Result::ok).ok_or("no-daemon")?;
    loop {
        let run = match step {
            Step::Run(run) => run,
            Step::Finish(finish) => {
                let delivered = deliver(&invocation, &finish, &object, draft);
                return delivered.map_err(|_| "unwritable-output".into());
            }
            Step::PassThrough(reason) => return Err(Bypass(reason.into())),
        };
        (client.config().before_spawn)();
        // On another thread, so that this one goes on answering the connection's pings.
        let compiler = compiler.clone();
        let running = task::spawn_blocking(move || process::run(&compiler, run));
        let next = tokio::select! {
            ran = running => {
                let (ran, _stdout) = ran.ok().and_then(Result::ok).ok_or("compiler-failed")?;
                let _ = conversation.requests.send(CompileRequest { part: Some(Part::Ran(ran)) });
                conversation.next().await
            }
            // A farm had the object. The compiler ends with this process.
            Ok(finish @ Step::Finish(_)) = conversation.next() => Ok(finish),
        };
        step = next.map_err(|_| "daemon-failed")?;
    }
}

/// Adds to a command all else that its result depends on.
fn describe(
    client: &Client,
    compiler: &Compiler,
    command: Invocation,
) -> Result<Invocation, Bypass> {
    if !path_of(&command.source).is_file() || is_special(&command.source) {
        return Err("unreadable-source".into());
    }
    if command.depfile.iter().chain([&command.output]).any(|output| is_special(output)) {
        return Err("special-output".into());
    }
    let config = client.config();
    let mode = match (config.read_only, config.recache) {
        (true, true) => return Err("disabled".into()),
        (true, false) => Mode::ReadOnly,
        (false, true) => Mode::Recache,
        (false, false) => Mode::Unspecified,
    };
    Ok(Invocation {
        client_build: launch::build(config),
        view: phid_proto::file_system_view().map_err(|_| "other-file-system")?,
        folder: bytes_of(working_folder().map_err(|_| "unreadable-source")?),
        compiler: bytes_of(&compiler.path),
        environment: environment()?,
        terminal_columns: process::terminal_sizes().map(|size| size.ws_col.into()).collect(),
        mode: mode.into(),
        shard_size: config.shard_size,
        farm: config.farm_settings(),
        ..command
    })
}

/// Whether it is something other than a regular file that any process finds by this name.
fn is_special(path: &[u8]) -> bool {
    path == b"-"
        || phid_proto::is_per_process(path)
        || path_of(path).metadata().is_ok_and(|file| !file.is_file())
}

/// As clang spells it in debug information: `$PWD`, if that is right.
fn working_folder() -> io::Result<PathBuf> {
    let identity = |path: &Path| path.metadata().ok().map(|folder| (folder.dev(), folder.ino()));
    let stated = env::var_os("PWD").map(PathBuf::from);
    let stated = stated.filter(|pwd| pwd.is_absolute() && identity(pwd) == identity(".".as_ref()));
    stated.map_or_else(env::current_dir, Ok)
}

fn environment() -> Result<Vec<Bytes>, Bypass> {
    let mut read = Vec::new();
    for (mut variable, value) in env::vars_os() {
        variable.extend(["=".as_ref(), value.as_os_str()]);
        let bytes = variable.as_encoded_bytes();
        let is_in = |list: &str| list.split(' ').any(|name| bytes.starts_with(name.as_bytes()));
        if is_in(UNSUPPORTED) {
            return Err("unsupported-variable".into());
        }
        if is_in(READ_BY_CLANG) {
            read.push(bytes_of(&variable));
        }
    }
    read.sort();
    Ok(read)
}

async fn begin(channel: Channel, invocation: &Invocation) -> Result<(Conversation, Step), Status> {
    let (requests, mut queue) = mpsc::unbounded_channel();
    let _ = requests.send(CompileRequest { part: Some(Part::Invocation(invocation.clone())) });
    let mut client = LauncherClient::new(channel).max_decoding_message_size(usize::MAX);
    let steps = client.compile(stream::poll_fn(move |context| queue.poll_recv(context))).await?;
    let mut conversation = Conversation { requests, steps: steps.into_inner() };
    let first = conversation.next().await?;
    Ok((conversation, first))
}

impl Conversation {
    async fn next(&mut self) -> Result<Step, Status> {
        let step = self.steps.message().await?.and_then(|message| message.step);
        step.ok_or_else(|| Status::unavailable("the answer ended early"))
    }
}

/// If an output cannot be written, the real compiler will say so in its own words.
fn deliver(
    invocation: &Invocation,
    finish: &Finish,
    object: &Output,
    draft: Option<File>,
) -> io::Result<ExitCode> {
    if let (Some(path), Some(text)) = (&invocation.depfile, &finish.depfile) {
        match text.is_empty() {
            true => _ = fs::remove_file(path_of(path)),
            false => Output::resolve(&location(path), None)?.write(&[text])?,
        }
    }
    match (&finish.object, draft) {
        (Some(contents), _) => object.write(&[contents])?,
        (None, Some(draft)) if finish.object_is_in_draft => object.commit(draft)?,
        _ => {}
    }
    let _ = io::stderr().write_all(&finish.stderr);
    if finish.failed {
        let _ = fs::remove_file(path_of(&invocation.output));
    }
    Ok(ExitCode::from(u8::from(finish.failed)))
}

fn location(path: &[u8]) -> Location {
    Location::Path(path_of(path).to_owned())
}
