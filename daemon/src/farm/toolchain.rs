//! The user's compiler as the input of an action: its binary, every library that it loads, and the
//! loader. A worker thus runs these very bytes, whatever it has installed.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use bazel_remote_apis::build::bazel::remote::execution::v2::{Digest, Directory, FileNode};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::time::{Duration, Instant};

use super::blobs::Blob;
use super::connection::Connection;
use super::{Error, Result, compute};
use crate::launcher::Linkage;

/// Its place among an action's inputs.
pub const FOLDER: &str = "toolchain";
const COMPILER: &str = "clang";
/// Reading and hashing a toolchain takes a second, so a failed upload is not repeated sooner.
const RETRY_AFTER: Duration = Duration::from_secs(30);

pub struct Toolchain {
    pub folder: Digest,
    /// The command that starts the compiler.
    pub command: Vec<String>,
}

type Upload = Shared<BoxFuture<'static, Result<Arc<Toolchain>>>>;

/// By the compiler's identity, with when each upload began.
#[derive(Default)]
pub struct Toolchains(Mutex<HashMap<[u8; 32], (Upload, Instant)>>);

impl Toolchains {
    /// The upload goes on even if the request that began it ends first.
    pub fn get(&self, connection: &Connection, compiler: &Path, identity: [u8; 32]) -> Upload {
        let mut all = self.0.lock();
        all.retain(|_, (upload, began)| {
            !matches!(upload.peek(), Some(Err(_))) || began.elapsed() < RETRY_AFTER
        });
        let begin = || {
            let (connection, compiler) = (connection.clone(), compiler.to_owned());
            let task = tokio::spawn(async move {
                let (toolchain, blobs) = compute(move || read(&compiler, identity))
                    .await?
                    .inspect_err(|error| connection.fail("Execute", error))?;
                let missing = blobs.iter().map(|blob| blob.digest.clone()).collect();
                let missing = connection.missing(missing).await?;
                let blobs = blobs.into_iter().filter(|blob| missing.contains(&blob.digest));
                connection.write(blobs.collect()).await?;
                Ok(Arc::new(toolchain))
            });
            (task.map(|done| done.map_err(Error::unusable)?).boxed().shared(), Instant::now())
        };
        all.entry(identity).or_insert_with(begin).0.clone()
    }

    /// For when the farm may have evicted it.
    pub fn forget(&self, identity: &[u8; 32]) {
        let mut all = self.0.lock();
        if all.get(identity).is_some_and(|(_, began)| began.elapsed() > RETRY_AFTER) {
            all.remove(identity);
        }
    }
}

fn read(compiler: &Path, identity: [u8; 32]) -> Result<(Toolchain, Vec<Blob>)> {
    let linkage = Linkage::of(compiler, Path::new("/"), &[]).map_err(Error::unusable)?;
    let libraries = linkage.libraries.iter().map(|library| (&*library.name, &*library.path));
    let mut files = HashMap::new();
    for (name, path) in libraries.chain([(COMPILER, compiler)]) {
        let unreadable =
            |error| Error::unusable(format!("cannot read {}: {error}", path.display()));
        files.insert(path, (name, Blob::new(fs::read(path).map_err(unreadable)?)));
    }
    let digest = |path: &Path| Ok(blake3::hash(&files[path].1.data).into());
    if linkage.identity(compiler, digest).ok() != Some(identity) {
        return Err(Error::unusable("the compiler changed before it could be uploaded"));
    }

    let node = |(name, blob): &(&str, Blob)| FileNode {
        name: (*name).to_owned(),
        digest: Some(blob.digest.clone()),
        is_executable: true,
        node_properties: None,
    };
    let mut nodes: Vec<FileNode> = files.values().map(node).collect();
    nodes.sort_by(|a, b| a.name.cmp(&b.name));
    let folder = Blob::of(&Directory { files: nodes, ..Directory::default() });
    let within = |name: &str| format!("{FOLDER}/{name}");
    let mut command = Vec::new();
    if let Some(loader) = linkage.loader() {
        // The other flags keep the worker's own libraries out.
        command.push(within(&loader.name));
        let flags = ["--inhibit-cache", "--inhibit-rpath", "", "--library-path", FOLDER];
        command.extend(flags.map(str::to_owned));
    }
    command.push(within(COMPILER));
    let toolchain = Toolchain { folder: folder.digest.clone(), command };
    Ok((toolchain, files.into_values().map(|(_, blob)| blob).chain([folder]).collect()))
}
