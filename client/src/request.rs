//! One call of the `Optimizer` service: a module out, and its answer back.

use std::fs::File;
use std::iter;

use bytes::Bytes;
use futures_util::stream;
use phid_proto::CHUNK_BYTES;
use phid_proto::v1::optimize_request::Part as RequestPart;
use phid_proto::v1::optimize_response::Part;
use phid_proto::v1::optimizer_client::OptimizerClient;
use phid_proto::v1::{OptimizeHeader, OptimizeRequest};
use tonic::{Code, Status};

use crate::connection::Channel;
use crate::descriptors::refer_to;
use crate::input::{Contents, Input};
use crate::output::Output;
use crate::{Client, Diagnostic, Error, ExplainOptions, Explanation, Options, Report, launch};

/// How the daemon gets the module.
pub(crate) enum Module<'a> {
    Streamed(Bytes),
    /// With its length.
    Named(&'a File, u64),
}

#[derive(Clone, Copy)]
pub(crate) enum Call<'a> {
    /// The daemon writes the result straight into a draft of this output, if it has drafts.
    Optimize(Option<&'a Output>),
    Explain(&'a ExplainOptions),
}

pub(crate) struct Answer {
    /// The result is in the draft if there is one, and else in the chunks.
    pub draft: Option<File>,
    pub chunks: Vec<Bytes>,
    pub explanations: Vec<Explanation>,
    pub report: Report,
}

impl Client {
    /// Names the input's file to a local daemon, and sends its bytes to any other.
    pub(crate) async fn request_about(
        &self,
        input: &Input,
        call: Call<'_>,
        options: &Options,
    ) -> Result<Answer, Error> {
        if self.is_local()
            && let Contents::File(file, len) = &input.contents
        {
            match self.request(&Module::Named(file, *len), call, options).await {
                // The daemon is in another container, say, or the disk is full.
                Err(Error::Refused(status)) if status.code() == Code::FailedPrecondition => {}
                answer => return answer,
            }
        }
        let call = if let Call::Optimize(_) = call { Call::Optimize(None) } else { call };
        self.request(&Module::Streamed(input.read()?), call, options).await
    }

    pub(crate) async fn request(
        &self,
        module: &Module<'_>,
        call: Call<'_>,
        options: &Options,
    ) -> Result<Answer, Error> {
        let (text, input_bytes, input_file) = match module {
            Module::Streamed(text) => (text.clone(), text.len() as u64, None),
            Module::Named(file, len) => (Bytes::new(), *len, Some(*file)),
        };
        let (output, explain) = match call {
            Call::Optimize(output) => (output, None),
            Call::Explain(explain) => (None, Some(explain)),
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
                explain: explain.cloned(),
                farm: self.config.farm_settings().filter(|_| self.is_local()),
            };
            exchange(channel, header, text.clone(), draft).await
        };
        self.call(attempt).await?.map_err(Error::Module)
    }
}

async fn exchange(
    channel: Channel,
    header: OptimizeHeader,
    mut text: Bytes,
    draft: Option<File>,
) -> Result<Result<Answer, Diagnostic>, Status> {
    let explains = header.explain.is_some();
    let chunks = iter::from_fn(move || {
        let len = text.len().min(CHUNK_BYTES);
        (len > 0).then(|| RequestPart::Chunk(text.split_to(len)))
    });
    let parts = iter::once(RequestPart::Header(header)).chain(chunks);
    let messages: Vec<_> = parts.map(|p| OptimizeRequest { part: Some(p) }).collect();
    let mut client = OptimizerClient::new(channel);
    let messages = stream::iter(messages);
    let answers =
        if explains { client.explain(messages).await } else { client.optimize(messages).await };
    let mut answers = answers?.into_inner();

    let (mut chunks, mut explanations) = (Vec::new(), Vec::<Explanation>::new());
    while let Some(message) = answers.message().await? {
        match message.part {
            Some(Part::Chunk(chunk)) => chunks.push(chunk),
            Some(Part::Explanation(part)) => match explanations.last_mut() {
                Some(last) if part.is_continuation => last.append(part),
                _ => explanations.push(part),
            },
            Some(Part::Error(diagnostic)) => return Ok(Err(diagnostic)),
            Some(Part::Report(report)) => {
                return Ok(Ok(Answer { draft, chunks, explanations, report }));
            }
            None => {}
        }
    }
    Err(Status::unavailable("the answer ended without a report"))
}
