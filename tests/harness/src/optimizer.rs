//! phid's passes, in this process, with every way of going wrong turned into an error.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use phid_passes::{Optimized, PASSES, Pipeline, optimize_text};

/// The name of the default pipeline.
pub const DEFAULT: &str = "default";

/// Thousands of times what any input here needs, so that a busy machine never reaches it.
const HANG: Duration = Duration::from_secs(60);

/// The default pipeline, then each pass alone.
pub fn pipelines() -> impl Iterator<Item = &'static str> {
    [DEFAULT].into_iter().chain(PASSES.iter().map(|pass| pass.name))
}

/// Fails on an error, a panic, a hang or a skipped function.
pub fn optimize(module: &[u8], pipeline: &str) -> Result<Optimized> {
    let pipeline =
        if pipeline == DEFAULT { Pipeline::default() } else { Pipeline::parse(pipeline)? };
    let module = module.to_vec();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let result = optimize_text(&module, &pipeline, None).map_err(|error| anyhow!("{error}"));
        // Nobody is listening only if the wait below ran out, which it has reported.
        let _ = sender.send(result);
    });
    let optimized = match receiver.recv_timeout(HANG) {
        Ok(result) => result?,
        Err(RecvTimeoutError::Timeout) => bail!("the optimiser hangs"),
        Err(RecvTimeoutError::Disconnected) => bail!("the optimiser panics"),
    };
    ensure!(optimized.skipped == 0, "{} functions are skipped", optimized.skipped);
    Ok(optimized)
}

/// What [`pipelines`] make of `module`, each result once and with the first pipeline that gave it.
pub fn distinct_outputs(module: &[u8]) -> Result<Vec<(&'static str, Optimized)>> {
    let mut outputs: Vec<(_, Optimized)> = Vec::new();
    for pipeline in pipelines() {
        let optimized = optimize(module, pipeline).with_context(|| format!("under {pipeline}"))?;
        if outputs.iter().all(|(_, earlier)| earlier.text != optimized.text) {
            outputs.push((pipeline, optimized));
        }
    }
    Ok(outputs)
}
