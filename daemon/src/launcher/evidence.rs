//! The state of the file system that a result depends on, and whether it still holds.

use std::collections::HashMap;

use bstr::ByteSlice;
use bytes::Bytes;

use super::checkout::Checkout;
use super::contents::{Contents, Version};
use super::stamp::{Stamp, Stamper};

/// Paths are [marked](Checkout::mark). A stamp is a short cut, and absent if it proves nothing.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Evidence {
    #[prost(message, repeated, tag = 1)]
    pub files: Vec<ReadFile>,
    #[prost(message, repeated, tag = 2)]
    pub folders: Vec<SearchedFolder>,
    #[prost(message, repeated, tag = 3)]
    pub twins: Vec<Twins>,
}

/// Files with the same contents. To `#pragma once` it matters which of them are one file.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Twins {
    /// Indices into [`Evidence::files`].
    #[prost(uint32, repeated, tag = 1)]
    files: Vec<u32>,
    /// For each of them, the place in that list of the first that is the same file.
    #[prost(uint32, repeated, tag = 2)]
    originals: Vec<u32>,
}

impl Twins {
    pub fn among(versions: &[Version]) -> Vec<Self> {
        let mut files: Vec<u32> = (0..versions.len() as u32).collect();
        files.sort_by_key(|&file| versions[file as usize].digest);
        let groups =
            files.chunk_by(|&a, &b| versions[a as usize].digest == versions[b as usize].digest);
        let twins = groups.filter(|group| group.len() > 1).map(|group| Self {
            files: group.to_vec(),
            originals: originals(group.iter().map(|&file| Some(versions[file as usize].stamp))),
        });
        twins.collect()
    }
}

fn originals(stamps: impl Iterator<Item = Option<Stamp>>) -> Vec<u32> {
    let mut firsts = HashMap::new();
    let identities = stamps.map(|stamp| stamp.map(Stamp::identity));
    identities.zip(0..).map(|(identity, place)| *firsts.entry(identity).or_insert(place)).collect()
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ReadFile {
    #[prost(bytes = "bytes", tag = 1)]
    pub path: Bytes,
    #[prost(bytes = "bytes", tag = 2)]
    pub digest: Bytes,
    #[prost(message, optional, tag = 3)]
    pub stamp: Option<Stamp>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct SearchedFolder {
    #[prost(bytes = "bytes", tag = 1)]
    pub path: Bytes,
    /// For each name that may have been looked up: its [`Kind`], the name, and a zero byte.
    #[prost(bytes = "bytes", tag = 2)]
    pub entries: Bytes,
    #[prost(message, optional, tag = 3)]
    pub stamp: Option<Stamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Absent = 1,
    File,
    Folder,
}

impl Kind {
    pub fn of(stamp: Option<Stamp>) -> Self {
        stamp.map_or(Self::Absent, |stamp| if stamp.is_folder { Self::Folder } else { Self::File })
    }
}

impl Evidence {
    /// Describes each difference from the file system as it is now, lazily.
    pub fn changes(
        &self,
        checkout: &Checkout,
        contents: &Contents,
    ) -> impl Iterator<Item = String> {
        let describe = |path: &Bytes, how| format!("{} {how}", checkout.unmark(path).as_bstr());
        let stamps = || {
            let mut stamper = Stamper::default();
            move |path: &[u8]| stamper.stamp(&checkout.locate(path))
        };
        let mut stamp = stamps();
        let files =
            self.files.iter().filter(move |f| f.stamp.is_none() || f.stamp != stamp(&f.path));
        let files =
            files.filter_map(move |file| match contents.version(&checkout.locate(&file.path)) {
                Ok(now) => (now.digest != file.digest[..]).then(|| describe(&file.path, "changed")),
                Err(_) => Some(describe(&file.path, "is gone")),
            });

        let mut stamp = stamps();
        let folders =
            self.folders.iter().filter(move |f| f.stamp.is_none() || f.stamp != stamp(&f.path));
        let mut stamp = stamps();
        let entries = folders.flat_map(SearchedFolder::entries);
        let entries = entries.filter_map(move |(path, was)| match Kind::of(stamp(&path)) {
            now if now as u8 == was => None,
            Kind::Absent => Some(describe(&path, "is gone")),
            _ => Some(describe(&path, "has appeared where a header is looked for")),
        });
        let twins = self.twins.iter().filter_map(move |twins| {
            let files = || twins.files.iter().filter_map(|&file| self.files.get(file as usize));
            let now = originals(files().map(|file| Stamp::of(&checkout.locate(&file.path))));
            let how = "and a file of the same contents have been linked or parted";
            files().next().filter(|_| now != twins.originals).map(|file| describe(&file.path, how))
        });
        files.chain(entries).chain(twins)
    }
}

impl SearchedFolder {
    fn entries(&self) -> impl Iterator<Item = (Bytes, u8)> {
        let entries = self.entries.split_str(&[0]).filter_map(<[u8]>::split_first);
        entries.map(|(&kind, name)| (join(&self.path, name).into(), kind))
    }
}

/// The empty folder is the working folder.
pub fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    let is_bare = folder.is_empty() || folder.ends_with(b"/");
    [folder, if is_bare { b"" } else { b"/" }, name].concat()
}
