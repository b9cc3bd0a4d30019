//! Reading and writing the files that a local client names, which spares a module the trip
//! through HTTP/2.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use phid_proto::v1::FileRef;
use rayon::prelude::*;
use rustix::fs::{FallocateFlags, Mode, OFlags};

use crate::buffers::{Buffer, Buffers};

/// What one thread reads at a time: about 0.1 ms of copying.
const READ_BYTES: usize = 1 << 20;
/// A longer write makes the kernel take huge pages, which a virtual machine may first have to get
/// back from its host: 12 MB then take 17 ms, not 3.
const WRITE_BYTES: usize = 512 << 10;

/// Reads rather than maps, because a file that is truncated under a mapping kills the process.
pub fn read(file: &FileRef, len: u64, buffers: &Buffers) -> io::Result<Buffer> {
    let file = open(file, OFlags::RDONLY, len)?;
    let before = file.metadata()?.modified()?;
    let mut buffer = buffers.take(len as usize)?;
    let pieces = buffer.bytes_mut().par_chunks_mut(READ_BYTES).enumerate();
    pieces.try_for_each(|(n, piece)| file.read_exact_at(piece, (n * READ_BYTES) as u64))?;
    if file.metadata()?.modified()? != before {
        return Err(io::Error::other("it changed while it was being read"));
    }
    Ok(buffer)
}

/// An output file whose blocks are allocated ahead of the writes.
///
/// ext4 starts writing a file to disk when it is renamed over another with blocks still
/// unallocated. Writing and renaming 12 MB takes 5.9 ms that way, and 1.5 ms after `fallocate`.
pub struct Output {
    file: File,
    written: u64,
    allocated: u64,
    expected: u64,
}

impl Output {
    pub fn open(file: &FileRef, expected: u64) -> io::Result<Self> {
        Ok(Self { file: open(file, OFlags::WRONLY, 0)?, written: 0, allocated: 0, expected })
    }

    pub fn write(&mut self, batch: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let slices = batch.iter().flat_map(|slice| slice.as_ref().chunks(WRITE_BYTES));
        let mut slices: Vec<_> = slices.map(IoSlice::new).collect();
        self.written += slices.iter().map(|slice| slice.len() as u64).sum::<u64>();
        if self.written > self.allocated {
            self.allocated = self.written.max(self.expected) * 17 / 16;
            // Not every file system can, and a full one will fail the write as well.
            let _ = rustix::fs::fallocate(&self.file, FallocateFlags::empty(), 0, self.allocated);
        }
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            let mut bytes = 0;
            let fits = |slice: &&IoSlice| {
                bytes += slice.len();
                bytes <= WRITE_BYTES
            };
            match self.file.write_vectored(&rest[..rest.iter().take_while(fits).count()]) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut rest, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        self.file.set_len(self.written)
    }
}

/// Opens the file only if it is the very one that the client means, and has `len` bytes.
fn open(file: &FileRef, access: OFlags, len: u64) -> io::Result<File> {
    let path = Path::new(OsStr::from_bytes(&file.path));
    if !path.is_absolute() {
        return Err(io::Error::other("its path is not absolute"));
    }
    // In another namespace the path may name a FIFO or a terminal.
    let flags = access | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    let opened = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let found = opened.metadata()?;
    if !found.is_file() || (found.dev(), found.ino(), found.len()) != (file.device, file.inode, len)
    {
        return Err(io::Error::other("it is not the file that was described"));
    }
    Ok(opened)
}
