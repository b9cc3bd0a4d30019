//! Optimising a module, in memory or from file to file.

use bytes::Bytes;
use phid_ir::bitcode;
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
    /// Optimises a module of text IR.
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
        let unreadable = |error| Error::Read(from.clone(), error);
        let unwritable = |error| Error::Write(to.clone(), error);
        let input = Input::open(from).map_err(unreadable)?;
        let output = Output::resolve(to, Some(&input.metadata)).map_err(unwritable)?;

        let mut needs_tools = false;
        if self.is_local() && input.file_format().is_some_and(|own| own == format.unwrap_or(own)) {
            let module = Module::Named(&input);
            match self.request(&module, Call::Optimize(Some(&output)), options).await {
                // The daemon is in another container, say, or the disk is full.
                Err(Error::Refused(status)) if status.code() == Code::FailedPrecondition => {}
                Err(error) if needs_llvm(&error, input.file_format()) => needs_tools = true,
                answer => return answer?.deliver(&output).map_err(unwritable),
            }
        }

        let module = input.read().map_err(unreadable)?;
        let was_bitcode = bitcode::is_bitcode(&module);
        let to_bitcode = format.map_or(was_bitcode, |format| format == Format::Bitcode);
        if was_bitcode && to_bitcode && !needs_tools {
            match self
                .request(&Module::Streamed(module.clone()), Call::Optimize(None), options)
                .await
            {
                Err(error) if needs_llvm(&error, Some(Format::Bitcode)) => {}
                answer => return answer?.deliver(&output).map_err(unwritable),
            }
        }
        let version = to_bitcode.then(|| llvm::version_that_wrote(&module)).flatten();
        let module = Module::Streamed(self.as_text(module).await?);
        let mut answer = self.request(&module, Call::Optimize(None), options).await?;
        if to_bitcode {
            let text = answer.chunks.concat().into();
            answer.chunks = vec![llvm::assemble(&self.config, text, version).await?];
        }
        answer.deliver(&output).map_err(unwritable)
    }

    /// Disassembles `module` if it is bitcode.
    pub(crate) async fn as_text(&self, module: Bytes) -> Result<Bytes, Error> {
        if !bitcode::is_bitcode(&module) {
            return Ok(module);
        }
        let version = bitcode::llvm_version(&module);
        llvm::disassemble(&self.config, module, version).await
    }
}

/// Whether the daemon could not take bitcode as it is. One that reads none takes it for bad text.
fn needs_llvm(error: &Error, input: Option<Format>) -> bool {
    input == Some(Format::Bitcode)
        && match error {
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
