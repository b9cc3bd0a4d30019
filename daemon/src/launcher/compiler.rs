//! A compiler's identity: the contents of its binary and of the LLVM libraries that it loads.
//!
//! Debian's `clang` is 130 kB, and the libraries are 200 MB, so the digest is remembered.

use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use bytes::Bytes;
use parking_lot::Mutex;
use phid_cache::Layer;
use phid_proto::{bytes_of, path_of};

use super::contents::{Contents, Digest};
use super::linkage::Linkage;
use super::stamp::Moment;
use super::store::{KeyBuilder, Store, Watchlist};

#[derive(Clone, PartialEq, prost::Message)]
pub struct Compiler {
    #[prost(bytes = "bytes", tag = 1)]
    digest: Bytes,
    /// The client's `LD_` variables choose other libraries than the daemon's compilers would load.
    #[prost(bool, tag = 2)]
    pub needs_environment: bool,
    #[prost(message, required, tag = 3)]
    pub watchlist: Watchlist,
}

impl Compiler {
    pub fn identify(
        program: &Path,
        folder: &Path,
        environment: &[Bytes],
        store: Store,
        contents: &Contents,
    ) -> io::Result<Self> {
        let loader: Vec<_> = environment.iter().filter(|entry| entry.starts_with(b"LD_")).collect();
        let loader: Vec<_> = loader.iter().filter_map(|entry| entry.split_once_str("=")).collect();
        let searched = loader.iter().flat_map(|(_, value)| value.split_str(":"));
        let searched: Vec<_> = searched.map(|entry| folder.join(path_of(entry))).collect();
        let key = KeyBuilder::new("compiler").field(bytes_of(program));
        let key = key.list(loader.iter().map(|(name, _)| name)).list(searched.iter().map(bytes_of));
        let key = key.finish();
        let recall = || store.get::<Self>(Layer::Notes, key).filter(|c| c.watchlist.holds());
        if let Some(known) = recall() {
            return Ok(known);
        }
        // A build starts with many calls at once, and one of them can read for all.
        static READING: Mutex<()> = Mutex::new(());
        let _reading = READING.lock();
        if let Some(known) = recall() {
            return Ok(known);
        }

        let began = Moment::now();
        let linkage = Linkage::of(program, folder, &loader)?;
        let parts = || linkage.parts(program);
        let needs_environment =
            !loader.is_empty() && parts().ne(Linkage::of(program, folder, &[])?.parts(program));
        // Where a library of the same name would be found first.
        let earlier = searched.into_iter().chain([program.with_file_name("../lib")]);
        let earlier: Vec<_> = earlier.collect();
        let rivals = parts().filter_map(Path::file_name);
        let rivals = rivals.flat_map(|name| earlier.iter().map(move |folder| folder.join(name)));
        let watchlist = Watchlist::of(
            rivals.chain(parts().map(PathBuf::from)).chain(["/etc/ld.so.cache".into()]),
        );
        let digest = linkage.identity(program, |part| Ok(contents.version(part)?.digest))?;
        let compiler = Self { digest: digest.to_vec().into(), needs_environment, watchlist };
        if compiler.watchlist.is_settled_at(began) {
            store.put(Layer::Notes, key, &compiler);
        }
        Ok(compiler)
    }

    pub fn digest(&self) -> Digest {
        self.digest[..].try_into().expect("it is a digest")
    }
}
