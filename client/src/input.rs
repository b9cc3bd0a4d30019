//! A module, if possible as a regular file, which a local daemon can read for itself.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};

use bytes::Bytes;
use phid_ir::bitcode::is_bitcode;
use phid_proto::{MAX_MODULE_BYTES, check_length};

use crate::descriptors::{unlimited_memory_file, widen_pipe};
use crate::{Error, Format, Location};

pub struct Input {
    location: Location,
    pub contents: Contents,
    /// That of what the user named, which the contents may be a copy of.
    pub metadata: Metadata,
    pub format: Format,
}

pub enum Contents {
    /// With its length.
    File(File, u64),
    Bytes(Bytes),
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
        let contents =
            if metadata.is_file() && metadata.blocks() > 0 && file.stream_position()? == 0 {
                // Whoever shares standard input expects it to have been read.
                file.seek(SeekFrom::End(0)).map(|len| Contents::File(file, len))?
            } else {
                Contents::gather(file)?
            };
        let mut magic = [0; 4];
        let (start, len) = match &contents {
            Contents::File(file, len) => file.read_at(&mut magic, 0).map(|_| (&magic[..], *len))?,
            Contents::Bytes(bytes) => (&bytes[..], bytes.len() as u64),
        };
        check_length(len).map_err(io::Error::other)?;
        let format = if is_bitcode(start) { Format::Bitcode } else { Format::Text };
        Ok(Self { location: location.clone(), contents, metadata, format })
    }

    pub fn read(&self) -> Result<Bytes, Error> {
        match &self.contents {
            Contents::Bytes(bytes) => Ok(bytes.clone()),
            Contents::File(file, len) => {
                let mut module = vec![0; *len as usize];
                let read = file.read_exact_at(&mut module, 0);
                read.map(|()| module.into())
                    .map_err(|error| Error::Read(self.location.clone(), error))
            }
        }
    }
}

impl Contents {
    fn gather(source: File) -> io::Result<Self> {
        widen_pipe(&source);
        let (mut source, mut bytes) = (source.take(MAX_MODULE_BYTES + 1), Vec::new());
        match unlimited_memory_file() {
            Some(mut file) => io::copy(&mut source, &mut file).map(|len| Self::File(file, len)),
            None => source.read_to_end(&mut bytes).map(|_| Self::Bytes(bytes.into())),
        }
    }
}
