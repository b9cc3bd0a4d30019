//! The `Optimizer` service: receives a request, and sends back what came of it.

use std::sync::Arc;

use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use phid_ir::bitcode::is_bitcode;
use phid_proto::check_length;
use phid_proto::v1::optimize_request::Part as RequestPart;
use phid_proto::v1::optimize_response::Part;
use phid_proto::v1::{self, OptimizeHeader, OptimizeRequest, OptimizeResponse};

use tonic::{Request, Response, Status, Streaming};

use crate::buffers::Buffer;
use crate::scheduler::{CancelOnDrop, Reservation};
use crate::sharing;
use crate::state::{Caller, State};
use crate::task::{Failure, Input, Settings, Task};

/// A client that goes quiet for this long gives up the memory reserved for it.
const STALL: Duration = Duration::from_secs(60);
/// What is reserved at first for a module of unstated length.
const ASSUMED_BYTES: u64 = 32 << 20;
/// Explaining holds each function twice over, line by line, and so counts as a larger module.
const EXPLAIN_WEIGHT: u64 = 10;
/// Bitcode is turned into text of about this many times its size.
const BITCODE_WEIGHT: u64 = 3;
/// Each pass that is named is run, and a function's passes cannot be cancelled.
const NETWORK_PASSES: usize = 32;

type Answer = BoxStream<'static, Result<OptimizeResponse, Status>>;

pub struct Optimizer {
    pub state: Arc<State>,
    pub caller: Caller,
}

#[tonic::async_trait]
impl v1::optimizer_server::Optimizer for Optimizer {
    type OptimizeStream = Answer;
    type ExplainStream = Answer;

    async fn optimize(
        &self,
        request: Request<Streaming<OptimizeRequest>>,
    ) -> Result<Response<Answer>, Status> {
        self.serve(request.into_inner(), false).await
    }

    async fn explain(
        &self,
        request: Request<Streaming<OptimizeRequest>>,
    ) -> Result<Response<Answer>, Status> {
        self.serve(request.into_inner(), true).await
    }
}

impl Optimizer {
    async fn serve(
        &self,
        mut parts: Streaming<OptimizeRequest>,
        explains: bool,
    ) -> Result<Response<Answer>, Status> {
        let active = self.state.lifecycle.begin_request()?;
        let scheduler = &self.state.scheduler;
        let is_remote = self.caller != Caller::Owner;
        let place = is_remote.then(|| scheduler.queue_network_request()).transpose()?;
        let Some(RequestPart::Header(header)) = next_part(&mut parts).await? else {
            return Err(Status::invalid_argument("a header must come first"));
        };
        self.screen(&header)?;
        if explains && header.output_file.is_some() {
            return Err(Status::invalid_argument("`Explain` writes no `output_file`"));
        }
        let options = header.options.unwrap_or_default();
        let settings = Settings::parse(&options)?;

        let shares = !explains && settings.caches_results();
        let farm = shares.then(|| self.state.farm(header.farm.as_ref())).flatten();

        let stated = header.input_bytes;
        let weight = if explains { EXPLAIN_WEIGHT } else { 1 };
        self.check_size(stated.unwrap_or(0), weight)?;
        let mut reservation = scheduler.reserve(weight * stated.unwrap_or(ASSUMED_BYTES)).await;
        let input = match (header.input_file, stated) {
            (Some(file), Some(len)) => Input::File(file, len),
            (Some(_), None) => {
                return Err(Status::invalid_argument("`input_file` needs `input_bytes`"));
            }
            (None, _) => {
                Input::Received(self.receive(&mut parts, stated, weight, &mut reservation).await?)
            }
        };

        let cancel = CancelOnDrop::default();
        let mut task = Task {
            farm: farm.clone(),
            inventory: None,
            settings,
            input,
            output_file: header.output_file,
            explain: explains.then(|| header.explain.unwrap_or_default()),
            cancelled: Arc::clone(&cancel.0),
        };
        if let Some(farm) = farm {
            let state = Arc::clone(&self.state);
            let wanted;
            (task, wanted) =
                scheduler.run(options.jobs as usize, move || task.survey(&state)).await??;
            if let Some(wanted) = wanted {
                task.inventory = Some(sharing::fetch(&self.state, &farm, wanted).await);
            }
        }
        let state = Arc::clone(&self.state);
        // The work and then the answer hold these, since either can outlive this future.
        let held = (active, place, reservation);
        let work = move || (task.run(&state), held);
        let (outcome, held) = scheduler.run(options.jobs as usize, work).await?;

        let answer: Vec<_> = match outcome {
            Ok((parts, report)) => {
                parts.into_iter().chain([Part::Report(report)]).map(Ok).collect()
            }
            Err(Failure::Module(diagnostic, status)) => {
                vec![Ok(Part::Error(diagnostic)), Err(status)]
            }
            Err(Failure::Other(status)) => return Err(status),
        };
        let answer = stream::iter(answer).map(move |part| {
            let _held = &held;
            part.map(|part| OptimizeResponse { part: Some(part) })
        });
        Ok(Response::new(answer.boxed()))
    }

    /// Turns away what can be judged from the header alone.
    fn screen(&self, header: &OptimizeHeader) -> Result<(), Status> {
        if header.input_file.is_some() || header.output_file.is_some() {
            self.caller.require_owner("naming a file")?;
        }
        if header.farm.is_some() {
            self.caller.require_owner("naming a farm")?;
        }
        if self.caller == Caller::Owner {
            self.state.give_way_to(header.client_build)?;
        }
        let passes = header.options.as_ref().and_then(|options| options.passes.as_deref());
        if self.caller != Caller::Owner
            && passes.is_some_and(|list| list.split(',').count() > NETWORK_PASSES)
        {
            return Err(Status::invalid_argument(format!(
                "at most {NETWORK_PASSES} passes may be named"
            )));
        }
        Ok(())
    }

    /// Only the owner may exceed the budget, which could get a shared daemon killed.
    fn check_size(&self, module_bytes: u64, weight: u64) -> Result<(), Status> {
        check_length(module_bytes)?;
        if self.caller != Caller::Owner && !self.state.scheduler.fits_budget(weight * module_bytes)
        {
            let message = "the module is too large for the daemon's `request_memory`";
            return Err(Status::out_of_range(message));
        }
        Ok(())
    }

    async fn receive(
        &self,
        parts: &mut Streaming<OptimizeRequest>,
        stated: Option<u64>,
        weight: u64,
        reservation: &mut Reservation,
    ) -> Result<Buffer, Status> {
        let no_memory = |error| Status::resource_exhausted(format!("no memory: {error}"));
        let misstated = || Status::invalid_argument("the chunks do not add up to `input_bytes`");
        let capacity = stated.unwrap_or(0) as usize;
        let mut module = self.state.buffers.take(capacity).map_err(no_memory)?;
        module.clear();
        while let Some(part) = next_part(parts).await? {
            let RequestPart::Chunk(chunk) = part else {
                return Err(Status::invalid_argument("only one header is allowed"));
            };
            let len = (module.bytes().len() + chunk.len()) as u64;
            if stated.is_some_and(|stated| len > stated) {
                return Err(misstated());
            }
            let start = if module.bytes().is_empty() { &chunk } else { module.bytes() };
            let weight = if is_bitcode(start) { weight.max(BITCODE_WEIGHT) } else { weight };
            self.check_size(len, weight)?;
            self.state.scheduler.extend(reservation, weight * len)?;
            module.append(&chunk).map_err(no_memory)?;
        }
        if stated.is_some_and(|stated| stated != module.bytes().len() as u64) {
            return Err(misstated());
        }
        Ok(module)
    }
}

async fn next_part(parts: &mut Streaming<OptimizeRequest>) -> Result<Option<RequestPart>, Status> {
    let message = tokio::time::timeout(STALL, parts.message()).await;
    match message.map_err(|_| Status::deadline_exceeded("the client stopped sending"))?? {
        Some(OptimizeRequest { part: None }) => Err(Status::invalid_argument("an empty message")),
        message => Ok(message.and_then(|message| message.part)),
    }
}
