//! What `phid opt` and `phid explain` both do before their first request.

use anyhow::Result;
use phid_cache::Layer;
use phid_client::{CacheLayers, Client, Options};
use phid_passes::Pipeline;
use phid_passes::cost::Target;

use crate::args::Work;
use crate::{messages, serve};

/// Checks the names here, so that a typo is reported once and starts no daemon.
pub fn options(args: &Work, layers: Option<&[Layer]>) -> Result<Options> {
    args.passes.as_deref().map(Pipeline::parse).transpose()?;
    args.target.as_deref().map(Target::from_triple).transpose()?;
    let layers = layers.or(args.no_cache.then_some(&[]));
    Ok(Options {
        passes: args.passes.clone(),
        target: args.target.clone(),
        cache_layers: layers.map(|layers| CacheLayers {
            names: layers.iter().map(|layer| layer.name().to_owned()).collect(),
        }),
        ..Options::default()
    })
}

/// Does without a daemon if none can be started or kept alive, since only the cache is lost.
pub async fn connect(client: &Client) -> Result<()> {
    client.fall_back_on(|config, error| {
        let causes: Vec<_> = anyhow::Chain::new(error).map(ToString::to_string).collect();
        messages::warning(format_args!("{}; working without the cache", causes.join(": ")));
        phid_daemon::serve_embedded(serve::options(config)).ok()
    });
    Ok(client.connect().await?)
}
