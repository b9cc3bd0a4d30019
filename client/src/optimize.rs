//! Optimising a module, in memory or from file to file.

use bytes::Bytes;

use tonic::Code;

use crate::input::Input;
use crate::output::Output;
use crate::request::{Answer, Call, Module};
use crate::{Client, Error, Location, Options, Report, llvm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Bitcode,
}

impl Client {
    /// Optimises a module of text IR, or of bitcode that needs none of LLVM's tools.
    pub async fn optimize(
        &self,
        text: impl Into<Bytes>,
        options: &Options,
    ) -> Result<(Vec<u8>, Report), Error> {
        let module = Module::Streamed(text.into());
        let answer = self.request(&module, Call::Optimize(None), options).await?;
        Ok((answer.chunks.concat(), answer.report))
    }

    /// Optimises a file of text or bitcode into one of `format`, by default the input's own.
    ///
    /// The output appears only on success, and may be the input. File I/O blocks the thread.
    pub async fn optimize_file(
        &self,
        from: &Location,
        to: &Location,
        format: Option<Format>,
        options: &Options,
    ) -> Result<Report, Error> {
        let unwritable = |error| Error::Write(to.clone(), error);
        let input = Input::open(from)?;
        let output = Output::resolve(to, Some(&input.metadata)).map_err(unwritable)?;
        let format = format.unwrap_or(input.format);
        if format == input.format {
            match self.request_about(&input, Call::Optimize(Some(&output)), options).await {
                Err(error) if format == Format::Bitcode && wants_text(&error) => {}
                answer => return answer?.deliver(&output).map_err(unwritable),
            }
        }

        let module = input.read()?;
        let version = llvm::version_that_wrote(&module);
        let text = match input.format {
            Format::Text => module,
            Format::Bitcode => llvm::disassemble(&self.config, module).await?,
        };
        let mut answer =
            self.request(&Module::Streamed(text), Call::Optimize(None), options).await?;
        if format == Format::Bitcode {
            let text = answer.chunks.concat().into();
            answer.chunks = vec![llvm::assemble(&self.config, text, version).await?];
        }
        answer.deliver(&output).map_err(unwritable)
    }
}

/// Whether the daemon could not take bitcode as it is. One that reads none takes it for bad text.
fn wants_text(error: &Error) -> bool {
    match error {
        Error::Refused(status) => status.code() == Code::Unimplemented,
        other => matches!(other, Error::Module(_)),
    }
}

impl Answer {
    fn deliver(self, output: &Output) -> std::io::Result<Report> {
        match self.draft {
            Some(draft) => output.commit(draft)?,
            None => output.write(&self.chunks)?,
        }
        Ok(self.report)
    }
}
