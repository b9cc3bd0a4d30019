//! Compiles a shard on one of the farm's workers.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bazel_remote_apis::build::bazel::remote::execution::v2::execution_client::ExecutionClient;
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    Action, ActionResult, Command, Digest, Directory, DirectoryNode, ExecuteRequest,
    ExecuteResponse, FileNode, Platform, WaitExecutionRequest, platform,
};
use bazel_remote_apis::google::longrunning::CancelOperationRequest;
use bazel_remote_apis::google::longrunning::operation::Result as Outcome;
use bazel_remote_apis::google::longrunning::operations_client::OperationsClient;
use bazel_remote_apis::google::protobuf;
use bytes::Bytes;
use prost::Message;
use tokio::sync::SemaphorePermit;
use tonic::{Code, Response, Status};

use super::blobs::Blob;
use super::connection::{DEADLINE, Link};
use super::toolchain::{self, Toolchain};
use super::{Error, Farm, Result, compute};

const INPUT: &str = "shard.ll";
const OUTPUT: &str = "shard.o";
const CALL: &str = "Execute";
/// This only frees a turn. No build waits for a worker, since local cores take up what is late.
const TIME_LIMIT: Duration = Duration::from_secs(5 * 60);
/// How often a broken stream of progress is taken up again.
const RESUMPTIONS: usize = 3;

/// One of the farm's turns, with a compiler that the farm has.
pub struct Worker<'a> {
    farm: &'a Farm,
    toolchain: Arc<Toolchain>,
    identity: [u8; 32],
    _turn: SemaphorePermit<'a>,
}

/// An action that the farm may be running. Dropping this cancels it, and so frees its worker.
struct Running<'a> {
    farm: &'a Farm,
    link: Arc<Link>,
    /// The operation's, from when it is known until it is done.
    name: Option<String>,
}

impl Farm {
    /// Waits for the compiler to be uploaded, and for a turn.
    pub async fn worker(&self, compiler: &Path, identity: [u8; 32]) -> Option<Worker<'_>> {
        if !self.connection.link().await.ok()?.has_workers && !self.remote_turns.is_closed() {
            self.connection
                .fail(CALL, &Error::unusable("`farm_jobs` is set, but it has no workers"));
            self.remote_turns.close();
        }
        if self.remote_turns.is_closed() {
            return None;
        }
        let toolchain = self.toolchains.get(&self.connection, compiler, identity).await.ok()?;
        let _turn = self.remote_turns.acquire().await.ok()?;
        Some(Worker { farm: self, toolchain, identity, _turn })
    }
}

impl Worker<'_> {
    /// `arguments` lack only the input and `-o`. There is an object only if the compiler succeeded
    /// in silence; anything else is for the local compiler to find out.
    pub async fn compile(self, arguments: Vec<String>, text: Vec<u8>) -> Option<Bytes> {
        let result = self.run(arguments, text).await;
        let connection = &self.farm.connection;
        match &result {
            Ok(_) => connection.count(|counts| counts.remote_compiles += 1),
            Err(error @ Error::Unusable(_)) => connection.fail(CALL, error),
            Err(error) if error.is(Code::FailedPrecondition) => {
                self.farm.toolchains.forget(&self.identity);
            }
            Err(error) if error.is(Code::Unimplemented) => {
                connection.fail(CALL, error);
                self.farm.remote_turns.close();
            }
            Err(_) => {}
        }
        result.ok()
    }

    async fn run(&self, arguments: Vec<String>, text: Vec<u8>) -> Result<Bytes> {
        let connection = &self.farm.connection;
        let (action, blobs) = self.action(arguments, compute(|| Blob::new(text)).await?);
        connection.write(blobs).await?;
        let mut result = self.execute(action).await?;
        let has_spoken = !result.stderr_raw.is_empty()
            || result.stderr_digest.is_some_and(|digest| digest.size_bytes > 0);
        if result.exit_code != 0 || has_spoken {
            let status = result.exit_code;
            return Err(Error::unusable(format!(
                "a worker's compiler complained, with status {status}"
            )));
        }
        let lost = || Error::unusable("a worker's object is lost");
        let object = result.output_files.pop().and_then(|file| file.digest).ok_or_else(lost)?;
        connection.read(vec![object.clone()]).await?.remove(&object).ok_or_else(lost)
    }

    /// The action's digest, and the blobs that the farm needs for it beside the toolchain.
    fn action(&self, arguments: Vec<String>, input: Blob) -> (Digest, Vec<Blob>) {
        // The map is sorted by name, as the specification asks.
        let properties = self.farm.settings.platform.iter();
        let properties = properties
            .map(|(name, value)| platform::Property { name: name.clone(), value: value.clone() });
        let platform = Some(Platform { properties: properties.collect() });
        let files = [INPUT, "-o", OUTPUT].map(str::to_owned).into();
        #[expect(deprecated, reason = "servers before version 2.2 read only these fields")]
        let command = Blob::of(&Command {
            arguments: [self.toolchain.command.clone(), arguments, files].concat(),
            output_paths: vec![OUTPUT.to_owned()],
            output_files: vec![OUTPUT.to_owned()],
            platform: platform.clone(),
            ..Command::default()
        });
        let shard = FileNode {
            name: INPUT.to_owned(),
            digest: Some(input.digest.clone()),
            ..FileNode::default()
        };
        let toolchain = DirectoryNode {
            name: toolchain::FOLDER.to_owned(),
            digest: Some(self.toolchain.folder.clone()),
        };
        let root = Blob::of(&Directory {
            files: vec![shard],
            directories: vec![toolchain],
            ..Directory::default()
        });
        let action = Blob::of(&Action {
            command_digest: Some(command.digest.clone()),
            input_root_digest: Some(root.digest.clone()),
            timeout: Some(protobuf::Duration { seconds: TIME_LIMIT.as_secs() as i64, nanos: 0 }),
            platform,
            ..Action::default()
        });
        (action.digest.clone(), vec![action, command, root, input])
    }

    async fn execute(&self, action: Digest) -> Result<ActionResult> {
        let connection = &self.farm.connection;
        let link = &connection.link().await?;
        let mut running = Running { farm: self.farm, link: Arc::clone(link), name: None };
        let request = ExecuteRequest {
            instance_name: link.instance.clone(),
            action_digest: Some(action),
            ..ExecuteRequest::default()
        };
        let mut client = ExecutionClient::new(link.channel.clone());
        let answer = async {
            let mut operations = client.execute(link.request(request)).await?.into_inner();
            let mut resumptions = 0..RESUMPTIONS;
            loop {
                match (operations.message().await, &running.name) {
                    (Ok(Some(operation)), _) if operation.done => {
                        running.name = None;
                        return result_of(operation.result);
                    }
                    (Ok(Some(operation)), _) => running.name = Some(operation.name),
                    (_, Some(name)) if resumptions.next().is_some() => {
                        let request = link.request(WaitExecutionRequest { name: name.clone() });
                        operations = client.wait_execution(request).await?.into_inner();
                    }
                    (broken, _) => return Err(broken.err().unwrap_or(Status::data_loss(""))),
                }
            }
        };
        connection.call(CALL, TIME_LIMIT, answer).await
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let Some(name) = self.name.take() else { return };
        let request = self.link.request(CancelOperationRequest { name });
        let mut client = OperationsClient::new(self.link.channel.clone());
        self.farm.connection.count(|counts| counts.calls += 1);
        // Servers need not offer this call, and the action may have ended, so a failure is no news.
        self.farm.runtime.spawn(async move {
            let _ = tokio::time::timeout(DEADLINE, client.cancel_operation(request)).await;
        });
    }
}

/// The status comes first: with a missing input, the exit code can still be 0.
fn result_of(outcome: Option<Outcome>) -> std::result::Result<Response<ActionResult>, Status> {
    let response = match outcome {
        Some(Outcome::Response(any)) => ExecuteResponse::decode(&any.value[..]).unwrap_or_default(),
        Some(Outcome::Error(status)) => {
            ExecuteResponse { status: Some(status), ..Default::default() }
        }
        None => ExecuteResponse::default(),
    };
    match (response.status, response.result) {
        (Some(status), _) if status.code != 0 => Err(Status::new(status.code.into(), "")),
        (_, Some(result)) => Ok(Response::new(result)),
        (_, None) => Err(Status::data_loss("")),
    }
}
