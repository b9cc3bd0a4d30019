//! The services, as each kind of caller sees them.

use std::sync::Arc;

use phid_proto::v1::admin_server::{self, AdminServer};
use phid_proto::v1::launcher_server::LauncherServer;
use phid_proto::v1::optimizer_server::{self, OptimizerServer};
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::admin::Admin;
use crate::launcher::Launcher;
use crate::optimizer::Optimizer;
use crate::state::{Caller, State};

/// For requests that hold at most a name. A message is buffered before a service can refuse it.
const SMALL_MESSAGE: usize = 4 << 10;

pub struct Routing {
    health: Routes,
    owner: Routes,
    admin: Routes,
    client: Routes,
}

/// Whether `method` is one that needs no credentials.
pub fn is_health(method: &str) -> bool {
    method.starts_with("grpc.health.v1.Health/")
}

impl Routing {
    pub fn new(state: &Arc<State>) -> Self {
        let (reporter, health) = tonic_health::server::health_reporter();
        tokio::spawn(report_health(Arc::clone(state), reporter));
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(phid_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let current = reflection().build_v1().expect("valid descriptors");
        // Many tools still ask only for this one.
        let alpha = reflection().build_v1alpha().expect("valid descriptors");
        let common = Routes::new(current.max_decoding_message_size(SMALL_MESSAGE))
            .add_service(alpha.max_decoding_message_size(SMALL_MESSAGE));

        let routes = |caller| {
            let optimizer = OptimizerServer::new(Optimizer { state: Arc::clone(state), caller });
            let admin = AdminServer::new(Admin { state: Arc::clone(state), caller });
            let launcher = LauncherServer::new(Launcher { state: Arc::clone(state), caller });
            // A compiler can have any number of warnings.
            let launcher_message = if caller == Caller::Owner { usize::MAX } else { SMALL_MESSAGE };
            (common.clone().add_service(optimizer))
                .add_service(admin.max_decoding_message_size(SMALL_MESSAGE))
                .add_service(launcher.max_decoding_message_size(launcher_message))
                .prepare()
        };
        Self {
            health: Routes::new(health.max_decoding_message_size(SMALL_MESSAGE)).prepare(),
            owner: routes(Caller::Owner),
            admin: routes(Caller::Admin),
            client: routes(Caller::Client),
        }
    }

    pub fn health(&self) -> Routes {
        self.health.clone()
    }

    pub fn of(&self, caller: Caller) -> Routes {
        match caller {
            Caller::Owner => self.owner.clone(),
            Caller::Admin => self.admin.clone(),
            Caller::Client => self.client.clone(),
        }
    }
}

async fn report_health(state: Arc<State>, reporter: HealthReporter) {
    let report = async |status| {
        // The empty name stands for the whole daemon.
        for service in ["", optimizer_server::SERVICE_NAME, admin_server::SERVICE_NAME] {
            reporter.set_service_status(service, status).await;
        }
    };
    report(ServingStatus::Serving).await;
    state.lifecycle.stopping().await;
    report(ServingStatus::NotServing).await;
}
