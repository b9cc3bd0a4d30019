//! A module as a regular file, which a local daemon can read for itself.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::mem;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};

use bytes::Bytes;
use phid_ir::bitcode::is_bitcode;
use phid_proto::{MAX_MODULE_BYTES, check_length};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::{Error, Format, Location};

pub struct Input {
    location: Location,
    pub file: File,
    pub len: u64,
    /// That of what the user named, which `file` may be a copy of.
    pub metadata: Metadata,
    pub format: Format,
}

impl Input {
    /// What comes through a pipe or the like is gathered in memory first.
    pub fn open(location: &Location) -> Result<Self, Error> {
        Self::try_open(location).map_err(|error| Error::Read(location.clone(), error))
    }

    fn try_open(location: &Location) -> io::Result<Self> {
        let mut file = match location {
            Location::Standard => io::stdin().as_fd().try_clone_to_owned()?.into(),
            Location::Path(path) => File::open(path)?,
        };
        let metadata = file.metadata()?;
        check_length(metadata.len()).map_err(io::Error::other)?;
        // Files under `/proc` and `/sys` have no blocks, nor the length that they claim.
        let len = if metadata.is_file() && metadata.blocks() > 0 && file.stream_position()? == 0 {
            // Whoever shares standard input expects it to have been read.
            file.seek(SeekFrom::End(0))?
        } else {
            widen_pipe(&file);
            let source = mem::replace(&mut file, memory_file()?);
            io::copy(&mut source.take(MAX_MODULE_BYTES + 1), &mut file)?
        };
        check_length(len).map_err(io::Error::other)?;
        let mut magic = [0; 4];
        file.read_at(&mut magic, 0)?;
        let format = if is_bitcode(&magic) { Format::Bitcode } else { Format::Text };
        Ok(Self { location: location.clone(), file, len, metadata, format })
    }

    pub fn read(&self) -> Result<Bytes, Error> {
        let mut module = vec![0; self.len as usize];
        let read = self.file.read_exact_at(&mut module, 0);
        read.map(|()| module.into()).map_err(|error| Error::Read(self.location.clone(), error))
    }
}

/// An empty file with no name, on no disk.
pub fn memory_file() -> io::Result<File> {
    Ok(memfd_create("phid", MemfdFlags::CLOEXEC)?.into())
}

/// A pipe's 64 KiB make its two ends take turns. Any other file is left as it is.
pub fn widen_pipe(file: &File) {
    // The most that Linux allows by default.
    let _ = rustix::pipe::fcntl_setpipe_size(file, 1 << 20);
}
