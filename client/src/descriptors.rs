//! Open files that pass between this process and others.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::{io, process};

use phid_proto::v1::FileRef;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, getrlimit};
use tonic::Status;

/// Names an open file by its descriptor, which works even for a file that has no other name.
pub fn refer_to(file: &File) -> Result<FileRef, Status> {
    let metadata = file.metadata();
    let metadata = metadata.map_err(|error| Status::failed_precondition(error.to_string()))?;
    Ok(FileRef {
        path: descriptor_path(file).into(),
        device: metadata.dev(),
        inode: metadata.ino(),
    })
}

pub fn descriptor_path(file: &File) -> String {
    format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd())
}

/// An empty file with no name, on no disk.
pub fn memory_file() -> io::Result<File> {
    Ok(memfd_create("phid", MemfdFlags::CLOEXEC)?.into())
}

/// One to stand in for a pipe, unless `ulimit -f` is set, which would apply to it.
pub fn unlimited_memory_file() -> Option<File> {
    getrlimit(Resource::Fsize).current.is_none().then(memory_file)?.ok()
}

/// A pipe's 64 KiB make its two ends take turns. Any other file is left as it is.
pub fn widen_pipe(file: &File) {
    // The most that Linux allows by default.
    let _ = rustix::pipe::fcntl_setpipe_size(file, 1 << 20);
}
