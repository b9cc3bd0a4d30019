//! Paths that mean the same in another copy of the project.
//!
//! In keys and evidence, the checkout's root is replaced by a mark. The root is a guess, and any
//! guess is sound: a result serves another root only if its files are the same there, and
//! [`Portability`](super::portability) has found that no path reached it.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use bytes::Bytes;
use phid_proto::v1::Invocation;
use phid_proto::{bytes_of, path_of};

use super::flags::Role;
use super::job::{Flag, Job};

/// In no path.
const MARK: &[u8] = b"\x01";

pub struct Checkout {
    /// The client's working folder.
    folder: PathBuf,
    /// Empty if no part of a path is set aside.
    pub root: Bytes,
}

impl Checkout {
    /// The root is the deepest folder that holds both the working folder and the source, or the
    /// one above it that a prefix map hides.
    pub fn of(invocation: &Invocation, job: &Job) -> Self {
        let (folder, source) = (path_of(&invocation.folder), path_of(&invocation.source));
        let common = folder.ancestors().find(|up| source.is_relative() || source.starts_with(up));
        let common = bytes_of(common.unwrap_or(Path::new("/")));
        let olds = || job.flags.iter().filter_map(mapped_prefix);
        let hidden = olds().map(|old| old.trim_end_with(|c| c == '/'));
        let hidden = hidden.filter(|old| is_within(&common, old)).min_by_key(|old| old.len());
        let root = hidden.map_or(common.clone(), Bytes::copy_from_slice);
        // Such a map would keep a part of the root's name.
        let is_cut = olds().any(|old| old.len() < root.len() && root.starts_with(old));
        let root = if is_cut || root == "/" { Bytes::new() } else { root };
        Self { folder: folder.to_owned(), root }
    }

    pub fn holds(&self, path: &[u8]) -> bool {
        !self.root.is_empty() && is_within(path, &self.root)
    }

    /// Whether a path that was outside some other checkout could be taken to be in this one.
    pub fn overlaps(&self, marked: &[u8]) -> bool {
        !self.root.is_empty() && marked.starts_with(&self.root)
    }

    pub fn mark(&self, path: &[u8]) -> Bytes {
        match self.holds(path) {
            true => [MARK, &path[self.root.len()..]].concat().into(),
            false => Bytes::copy_from_slice(path),
        }
    }

    pub fn unmark(&self, marked: &Bytes) -> Bytes {
        match marked.strip_prefix(MARK) {
            Some(rest) => [&self.root, rest].concat().into(),
            None => marked.clone(),
        }
    }

    /// A flag's value, with the root marked if it is a path.
    pub fn mark_value(&self, flag: &Flag) -> Bytes {
        match (flag.role, mapped_prefix(flag)) {
            (_, Some(old)) => [&self.mark(old), &flag.value[old.len()..]].concat().into(),
            (Role::SearchFolder | Role::ForcedInclude | Role::Path, _) => self.mark(&flag.value),
            _ => flag.value.clone(),
        }
    }

    /// Where the daemon finds a path of the client's, marked or not.
    pub fn locate(&self, path: &[u8]) -> PathBuf {
        match path.strip_prefix(MARK) {
            Some(rest) => path_of(&[&self.root, rest].concat()).to_owned(),
            None => self.folder.join(path_of(path)),
        }
    }

    /// Whether a flag of this name rewrites every path in the checkout.
    pub fn is_mapped(&self, job: &Job, name: &str) -> bool {
        let mut olds = job.flags.iter().filter(|flag| flag.name == name).filter_map(mapped_prefix);
        olds.any(|old| old.strip_suffix(b"/").unwrap_or(old) == self.root)
    }
}

/// The `OLD` of `-fdebug-prefix-map=OLD=NEW` and its kin.
fn mapped_prefix(flag: &Flag) -> Option<&[u8]> {
    flag.name.ends_with(b"-prefix-map=").then(|| flag.value.split_str("=").next()).flatten()
}

fn is_within(path: &[u8], folder: &[u8]) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/"))
}
