//! Repeats the compiler's searches for headers, and notes what is and is not there.
//!
//! The notes are grouped by folder. Making or removing a name changes its folder's stamp, so an
//! unchanged folder vouches for all its names with one `stat`.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::checkout::Checkout;
use super::evidence::{Kind, SearchedFolder, join};
use super::stamp::{Moment, Stamp};

pub struct Searches<'a> {
    checkout: &'a Checkout,
    seen: HashMap<Vec<u8>, Option<Stamp>>,
    folders: BTreeMap<Vec<u8>, (Option<Stamp>, Vec<u8>)>,
    /// Whole paths that no folder vouches for: the search folders, and symbolic links.
    loose: Vec<u8>,
}

impl<'a> Searches<'a> {
    pub fn new(checkout: &'a Checkout) -> Self {
        Self { checkout, seen: HashMap::default(), folders: BTreeMap::new(), loose: Vec::new() }
    }

    /// The path of `name` in `folder`, if a file is there.
    pub fn find(&mut self, folder: &[u8], name: &[u8]) -> Option<Vec<u8>> {
        let mut path = if name.starts_with(b"/") { b"/".to_vec() } else { folder.to_vec() };
        let mut kind = self.look(&path, None);
        for part in name.split_str("/").filter(|part| !part.is_empty()) {
            if kind != Kind::Folder {
                return None;
            }
            let parent = std::mem::take(&mut path);
            path = join(&parent, part);
            kind = self.look(&path, Some((&parent, part)));
        }
        (kind == Kind::File).then_some(path)
    }

    pub fn kind_of_search_folder(&mut self, folder: &[u8]) -> Kind {
        self.look(folder, None)
    }

    /// Everything that was found, folders included.
    pub fn found(&self) -> impl Iterator<Item = (&[u8], Stamp)> {
        self.seen.iter().filter_map(|(path, stamp)| Some((&path[..], (*stamp)?)))
    }

    pub fn finish(self) -> Vec<SearchedFolder> {
        let folders = self.folders.into_iter().chain([(Vec::new(), (None, self.loose))]);
        let folders = folders.map(|(path, (stamp, entries))| SearchedFolder {
            path: self.checkout.mark(&path),
            entries: entries.into(),
            stamp,
        });
        folders.collect()
    }

    fn look(&mut self, path: &[u8], within: Option<(&[u8], &[u8])>) -> Kind {
        if let Some(&stamp) = self.seen.get(path) {
            return Kind::of(stamp);
        }
        let checkout = self.checkout;
        // The folder is stamped before any of its names is looked up.
        let listed = within.map(|(folder, name)| {
            let (_, entries) = self.folders.entry(folder.to_vec()).or_insert_with(|| {
                let now = Moment::now();
                let stamp = Stamp::of(&checkout.locate(folder));
                (stamp.filter(|stamp| stamp.is_settled_at(now)), Vec::new())
            });
            (entries, name)
        });
        let located = checkout.locate(path);
        let (own, is_link) = Stamp::of_entry(&located).unzip();
        let is_link = is_link == Some(true);
        let stamp = if is_link { Stamp::of(&located) } else { own };

        let kind = Kind::of(stamp);
        match listed.filter(|_| !is_link) {
            Some((entries, name)) => entries.extend([&[kind as u8], name, &[0]].concat()),
            None => self.loose.extend([&[kind as u8], &checkout.mark(path)[..], &[0]].concat()),
        }
        self.seen.insert(path.to_vec(), stamp);
        kind
    }
}
