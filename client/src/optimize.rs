//! Optimising a module, in memory or from file to file.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::{iter, process};

use bytes::Bytes;
use futures_util::stream;
use phid_proto::CHUNK_BYTES;
use phid_proto::v1::optimize_request::Part as RequestPart;
use phid_proto::v1::optimize_response::Part;
use phid_proto::v1::optimizer_client::OptimizerClient;
use phid_proto::v1::{FileRef, OptimizeHeader, OptimizeRequest};
use tonic::transport::Channel;
use tonic::{Code, Status};

use crate::input::Input;
use crate::output::Output;
use crate::{Client, Diagnostic, Error, Location, Options, Report, bitcode, launch, llvm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Bitcode,
}

/// How the daemon gets the module.
enum Module<'a> {
    Streamed(Bytes),
    Named(&'a Input),
}

struct Answer {
    /// The result is in the draft if there is one, and else in the chunks.
    draft: Option<File>,
    chunks: Vec<Bytes>,
    report: Report,
}

impl Client {
    /// Optimises a module of text IR.
    pub async fn optimize(
        &self,
        text: impl Into<Bytes>,
        options: &Options,
    ) -> Result<(Vec<u8>, Report), Error> {
        let module = Module::Streamed(text.into());
        let answer = self.request(&module, None, options).await?;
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

        if self.is_local() && format != Some(Format::Bitcode) && input.is_text_file() {
            let module = Module::Named(&input);
            match self.request(&module, Some(&output), options).await {
                // The daemon is in another container, say, or the disk is full.
                Err(Error::Refused(status)) if status.code() == Code::FailedPrecondition => {}
                answer => return answer?.deliver(&output).map_err(unwritable),
            }
        }

        let mut module = input.read().map_err(unreadable)?;
        let was_bitcode = bitcode::is_bitcode(&module);
        let to_bitcode = format.map_or(was_bitcode, |format| format == Format::Bitcode);
        let version = (was_bitcode || to_bitcode).then(|| bitcode::llvm_version(&module));
        let version = version.flatten();
        if was_bitcode {
            module = llvm::disassemble(&self.config, module, version).await?;
        }
        let mut answer = self.request(&Module::Streamed(module), None, options).await?;
        if to_bitcode {
            let text = answer.chunks.concat().into();
            answer.chunks = vec![llvm::assemble(&self.config, text, version).await?];
        }
        answer.deliver(&output).map_err(unwritable)
    }

    /// With `output`, the daemon writes the result straight into a draft of it, if it has drafts.
    async fn request(
        &self,
        module: &Module<'_>,
        output: Option<&Output>,
        options: &Options,
    ) -> Result<Answer, Error> {
        let (text, input_bytes, input_file) = match module {
            Module::Streamed(text) => (text.clone(), text.len() as u64, None),
            Module::Named(input) => (Bytes::new(), input.metadata.len(), Some(&input.file)),
        };
        let attempt = |channel| async {
            // Each attempt gets its own, because the last one's daemon may still be writing.
            let draft = output.and_then(Output::draft);
            let header = OptimizeHeader {
                options: Some(options.clone()),
                input_bytes: Some(input_bytes),
                input_file: input_file.map(refer_to).transpose()?,
                output_file: draft.as_ref().map(refer_to).transpose()?,
                client_build: launch::build(&self.config),
            };
            exchange(channel, header, text.clone(), draft).await
        };
        self.call(attempt).await?.map_err(Error::Module)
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

/// Names an open file by its descriptor, which works even for a file that has no other name.
fn refer_to(file: &File) -> Result<FileRef, Status> {
    let metadata = file.metadata();
    let metadata = metadata.map_err(|error| Status::failed_precondition(error.to_string()))?;
    Ok(FileRef {
        path: format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd()).into(),
        device: metadata.dev(),
        inode: metadata.ino(),
    })
}

async fn exchange(
    channel: Channel,
    header: OptimizeHeader,
    mut text: Bytes,
    draft: Option<File>,
) -> Result<Result<Answer, Diagnostic>, Status> {
    let chunks = iter::from_fn(move || {
        let len = text.len().min(CHUNK_BYTES);
        (len > 0).then(|| RequestPart::Chunk(text.split_to(len)))
    });
    let parts = iter::once(RequestPart::Header(header)).chain(chunks);
    let messages: Vec<_> = parts.map(|p| OptimizeRequest { part: Some(p) }).collect();
    let mut client = OptimizerClient::new(channel);
    let mut answers = client.optimize(stream::iter(messages)).await?.into_inner();

    let mut chunks = Vec::new();
    while let Some(message) = answers.message().await? {
        match message.part {
            Some(Part::Chunk(chunk)) => chunks.push(chunk),
            Some(Part::Error(diagnostic)) => return Ok(Err(diagnostic)),
            Some(Part::Report(report)) => {
                return Ok(Ok(Answer { draft, chunks, report }));
            }
            None => {}
        }
    }
    Err(Status::unavailable("the answer ended without a report"))
}
