//! The compiler launcher's client: `phid clang -c a.c`.
//!
//! It turns away what is plainly not one compile, and then does as the daemon says: it runs
//! processes in its own folder and environment, and writes the outputs. Whatever goes wrong, it
//! becomes the real compiler.

mod arguments;
mod compiler;
mod conversation;
mod process;
mod response_files;

use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::{env, io};

use phid_proto::v1::launcher_client::LauncherClient;
use phid_proto::v1::{CompileRecord, WhyRequest};
use phid_proto::{Home, bytes_of};

use crate::{Client, Config, Error};
use compiler::Compiler;

/// Why the real compiler is run: a name that `phid stats` shows.
#[derive(Debug, PartialEq, Eq)]
struct Bypass(Cow<'static, str>);

impl From<&'static str> for Bypass {
    fn from(name: &'static str) -> Self {
        Self(name.into())
    }
}

/// A compiler's command line.
pub struct Launch {
    compiler: OsString,
    arguments: Vec<OsString>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot run `{}`", .compiler.display())]
pub struct CannotRun {
    compiler: OsString,
    source: io::Error,
}

impl CannotRun {
    /// As a shell would give.
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if self.source.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
    }
}

impl Launch {
    /// This process's command line, if it is `phid COMPILER ...` or comes through a link that is
    /// named like a compiler.
    pub fn detect() -> Option<Self> {
        let mut words = env::args_os();
        let own_name = std::path::PathBuf::from(words.next()?).file_name()?.to_owned();
        if compiler::has_compiler_name(own_name.as_ref()) {
            return Some(Self { compiler: own_name, arguments: words.collect() });
        }
        let (compiler, arguments) = (words.next()?, words.collect::<Vec<_>>());
        compiler::is_meant(compiler.as_ref(), &arguments).then_some(Self { compiler, arguments })
    }

    /// Does what the compiler would. `config` is `None` if the settings could not be loaded.
    /// `before_spawn` is as [in it](Config::before_spawn), but for compilers too.
    pub fn run(self, config: Option<Config>, before_spawn: fn()) -> Result<ExitCode, CannotRun> {
        let config = config.map(|mut config| {
            // The daemon has to see this machine's files.
            config.server = None;
            config.before_spawn = before_spawn;
            config
        });
        let cannot_run = |source| CannotRun { compiler: self.compiler.clone(), source };
        let compiler = Compiler::find(self.compiler.as_ref()).map_err(cannot_run)?;
        let home = Home(config.as_ref().map_or_else(Config::fallback_dir, |c| c.dir.clone()));

        // The build's output is the compiler's alone.
        panic::set_hook(Box::new(|_| {}));
        let attempt = AssertUnwindSafe(|| self.compile(&compiler, config));
        let Bypass(reason) = match panic::catch_unwind(attempt) {
            Ok(Ok(code)) => return Ok(code),
            Ok(Err(bypass)) => bypass,
            Err(_) => "internal-error".into(),
        };
        // The launcher further out has counted this call.
        if !compiler.is_nested {
            let _ = home.count_bypass(&reason);
        }
        before_spawn();
        Err(cannot_run(compiler.command(&compiler.path).args(&self.arguments).exec()))
    }

    fn compile(&self, compiler: &Compiler, config: Option<Config>) -> Result<ExitCode, Bypass> {
        let config = config.ok_or("bad-settings")?;
        if config.disable || compiler.is_nested {
            return Err("disabled".into());
        }
        if !compiler.may_be_clang() {
            return Err("other-compiler".into());
        }
        let command = arguments::parse(response_files::expand(&self.arguments)?)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|_| "internal-error")?;
        let outcome = runtime.block_on(conversation::hold(&Client::new(config), compiler, command));
        runtime.shutdown_background();
        outcome
    }
}

impl Client {
    /// Describes the last compile of a source file, or to an object file.
    pub async fn why(&self, absolute: &std::path::Path) -> Result<CompileRecord, Error> {
        let request = || WhyRequest { path: bytes_of(absolute) };
        let call = |channel| async move {
            LauncherClient::new(channel).max_decoding_message_size(usize::MAX).why(request()).await
        };
        self.call(call).await.map(tonic::Response::into_inner)
    }
}
