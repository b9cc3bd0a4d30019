//! Reading a module, or leaving that to the daemon.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use phid_ir::bitcode::is_bitcode;
use phid_proto::{MAX_MODULE_BYTES, check_length};

use crate::{Format, Location};

pub struct Input {
    pub file: File,
    pub metadata: Metadata,
    is_named: bool,
}

impl Input {
    pub fn open(location: &Location) -> io::Result<Self> {
        let file = match location {
            Location::Standard => io::stdin().as_fd().try_clone_to_owned()?.into(),
            Location::Path(path) => File::open(path)?,
        };
        let metadata = file.metadata()?;
        check_length(metadata.len()).map_err(io::Error::other)?;
        Ok(Self { file, metadata, is_named: *location != Location::Standard })
    }

    /// The format of a regular file, which a local daemon can read for itself.
    pub fn file_format(&self) -> Option<Format> {
        let mut magic = [0; 4];
        // Files under `/proc` claim to be empty.
        (self.is_named && self.metadata.is_file() && self.metadata.len() > 0).then_some(())?;
        self.file.read_exact_at(&mut magic, 0).ok()?;
        Some(if is_bitcode(&magic) { Format::Bitcode } else { Format::Text })
    }

    pub fn read(&self) -> io::Result<Bytes> {
        let mut module = Vec::with_capacity(self.metadata.len() as usize);
        let mut bounded = (&self.file).take(MAX_MODULE_BYTES + 1);
        check_length(bounded.read_to_end(&mut module)? as u64).map_err(io::Error::other)?;
        Ok(module.into())
    }
}
