//! The client, as something that runs processes.

use bytes::Bytes;
use phid_proto::v1::compile_request::Part;
use phid_proto::v1::compile_step::Step;
use phid_proto::v1::{CompileRequest, Invocation, Ran, Run};
use tokio::sync::mpsc::UnboundedSender;
use tonic::{Status, Streaming};

pub struct Peer {
    requests: Streaming<CompileRequest>,
    steps: UnboundedSender<Step>,
}

/// What a process's standard output is for.
#[derive(Clone, Copy)]
pub enum Stdout {
    Result,
    Unused,
}

impl Peer {
    pub async fn greet(
        mut requests: Streaming<CompileRequest>,
        steps: UnboundedSender<Step>,
    ) -> Result<(Self, Invocation), Status> {
        match requests.message().await?.and_then(|request| request.part) {
            Some(Part::Invocation(invocation)) => Ok((Self { requests, steps }, invocation)),
            _ => Err(Status::invalid_argument("an invocation must come first")),
        }
    }

    /// An argument that is `None` becomes the path of a scratch file.
    pub async fn run(
        &mut self,
        program: &Bytes,
        arguments: impl IntoIterator<Item = Option<Bytes>>,
        stdout: Stdout,
    ) -> Result<Ran, Status> {
        let writes_result = matches!(stdout, Stdout::Result);
        let mut run = Run { program: program.clone(), writes_result, ..Run::default() };
        for (index, argument) in (0..).zip(arguments) {
            run.scratch_arguments.extend(argument.is_none().then_some(index));
            run.arguments.push(argument.unwrap_or_default());
        }
        let scratch_files = run.scratch_arguments.len();
        let _ = self.steps.send(Step::Run(run));
        match self.requests.message().await?.and_then(|request| request.part) {
            Some(Part::Ran(ran)) if ran.scratch.len() == scratch_files => Ok(ran),
            _ => Err(Status::invalid_argument("a `run` must be answered by its `ran`")),
        }
    }
}
