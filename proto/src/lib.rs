//! What the daemon and its clients agree on: the `phid.v1` API, and where to find each other.

mod bypasses;
mod explanation;
mod home;
mod transport;

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::ops::AddAssign;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use prost::bytes::Bytes;

pub use explanation::{MAX_TEXT_BYTES, printable};
pub use home::Home;
pub use transport::{Credentials, TransportError, parse_address, root_cause};

#[allow(clippy::large_enum_variant, reason = "a stream has one header, and it is not kept")]
pub mod v1 {
    tonic::include_proto!("phid.v1");
}

/// The encoded `FileDescriptorSet`, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The longest module that a daemon accepts.
pub const MAX_MODULE_BYTES: u64 = 1 << 30;

#[derive(Debug, thiserror::Error)]
#[error("the module is larger than the limit of {} GiB", MAX_MODULE_BYTES >> 30)]
pub struct TooLarge;

pub fn check_length(module_bytes: u64) -> Result<(), TooLarge> {
    (module_bytes <= MAX_MODULE_BYTES).then_some(()).ok_or(TooLarge)
}

impl From<TooLarge> for tonic::Status {
    fn from(error: TooLarge) -> Self {
        Self::out_of_range(error.to_string())
    }
}

/// The size of the pieces in which modules are streamed.
pub const CHUNK_BYTES: usize = 256 << 10;

/// A variable for clang's environment. Huge pages and longer free lists save the front end 9% of
/// its time, a small file 5% and a shard 3%.
pub const COMPILER_HEAP: (&str, &str) = (
    "GLIBC_TUNABLES",
    "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=33554432:\
     glibc.malloc.mmap_threshold=33554432:glibc.malloc.tcache_count=1000",
);

/// HTTP/2 settings for clients, and for the daemon's Unix socket.
pub mod http2 {
    /// A whole chunk fits in one frame.
    pub const FRAME_BYTES: u32 = 2 * super::CHUNK_BYTES as u32;
    pub const STREAM_WINDOW: u32 = 4 << 20;
    pub const STREAMS: u32 = 128;
    /// Room for every stream, so that those waiting for admission cannot starve the others.
    pub const CONNECTION_WINDOW: u32 = STREAMS * STREAM_WINDOW;
}

/// The `client_build` of a binary. Installing another changes it, and reading it is one `stat`.
pub fn build_of(binary: &Metadata) -> u64 {
    let seconds = u64::try_from(binary.mtime()).unwrap_or(0);
    seconds.saturating_mul(1_000_000_000) + binary.mtime_nsec() as u64
}

/// The `view` of this process.
pub fn file_system_view() -> io::Result<Vec<u64>> {
    let root = fs::metadata("/")?;
    Ok(vec![fs::metadata("/proc/self/ns/mnt")?.ino(), root.dev(), root.ino()])
}

/// Whether a path may mean one file to a client and another to the daemon.
pub fn is_per_process(path: &[u8]) -> bool {
    [&b"/proc/"[..], b"/dev/fd/", b"/dev/std"].iter().any(|start| path.starts_with(start))
}

/// A path or an argument, as messages hold it.
pub fn bytes_of(text: impl AsRef<OsStr>) -> Bytes {
    Bytes::copy_from_slice(text.as_ref().as_bytes())
}

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

impl AddAssign<&Self> for v1::Counts {
    fn add_assign(&mut self, other: &Self) {
        self.functions += other.functions;
        self.cached += other.cached;
        self.optimized += other.optimized;
        self.skipped += other.skipped;
        self.changed += other.changed;
        self.optnone += other.optnone;
        self.input_bytes += other.input_bytes;
        self.output_bytes += other.output_bytes;
        for (pass, rewrites) in &other.passes {
            *self.passes.entry(pass.clone()).or_default() += rewrites;
        }
        for (layer, counts) in &other.layers {
            let sum = self.layers.entry(layer.clone()).or_default();
            sum.hits += counts.hits;
            sum.misses += counts.misses;
        }
    }
}
