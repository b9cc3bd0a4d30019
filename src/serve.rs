//! `phid serve`: from the settings to a running daemon and its log.

use std::io;

use anyhow::Result;
use phid_client::{Config, ListenConfig, LogFormat, Token};
use phid_daemon::{Network, Options, REQUEST_LOG, Security};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::args::Serve;

pub async fn run(args: Serve, config: Config) -> Result<()> {
    start_log(&config, args.on_demand);
    let mut options = options(&config);
    options.on_demand = args.on_demand.then_some(config.idle_timeout);
    if args.listen.or(args.metrics).is_some() {
        let (listen, metrics, security) = (args.listen, args.metrics, security(&config.listen)?);
        options.network = Network { listen, metrics, security, ..options.network };
    }
    Ok(phid_daemon::serve(options).await?)
}

/// For a daemon with no TCP port.
pub fn options(config: &Config) -> Options {
    Options {
        dir: config.dir.clone(),
        network: Network {
            listen: None,
            metrics: None,
            security: Security::default(),
            max_connections: config.listen.max_connections.get(),
            max_requests: config.listen.max_requests.get(),
            request_timeout: config.listen.request_timeout,
        },
        cache: phid_cache::Limits {
            memory_bytes: config.cache_memory,
            disk_bytes: config.cache_size,
        },
        request_memory: config.request_memory,
        backend_jobs: config.backend_jobs,
        farm: config.farm_settings(),
        on_demand: None,
    }
}

fn security(config: &ListenConfig) -> io::Result<Security> {
    let read = |token: &Option<Token>| -> io::Result<Vec<String>> {
        let secrets = token.as_ref().map(Token::read).transpose()?;
        Ok(secrets.into_iter().flatten().map(|secret| secret.0).collect())
    };
    Ok(Security {
        cert: config.cert.clone(),
        key: config.key.clone(),
        client_ca: config.client_ca.clone(),
        tokens: read(&config.token)?,
        admin_tokens: read(&config.admin_token)?,
    })
}

fn start_log(config: &Config, is_on_demand: bool) {
    let level = config.log_level;
    // Nothing rotates the log of a daemon that a client started while it runs.
    let is_brief = is_on_demand && level < LevelFilter::DEBUG;
    let filter = Targets::new()
        // The libraries' finer levels show what is on the wire, and so tokens.
        .with_default(level.min(LevelFilter::INFO))
        .with_target("phid", level)
        .with_target(REQUEST_LOG, if is_brief { LevelFilter::OFF } else { level });
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let lines = lines.with_target(false).log_internal_errors(false);
    let lines = match config.log_format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
}
