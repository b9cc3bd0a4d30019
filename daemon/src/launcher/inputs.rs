//! Works out, after a compile, all that it may have read or looked for.
//!
//! clang lists the files that it read. It does not list those that it looked for in vain, so
//! every name that any of them includes or probes is looked for again in every search folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use foldhash::HashSet;
use phid_proto::is_per_process;

use super::Reason;
use super::checkout::Checkout;
use super::contents::{Contents, Version};
use super::depfile::Depfile;
use super::evidence::{Evidence, Kind, ReadFile, Twins};
use super::flags::Role;
use super::hidden_inputs::{ASSEMBLY_READS_FILE, TIME_MACRO};
use super::include_graph::IncludeGraph;
use super::job::Job;
use super::scan::Scan;
use super::searches::Searches;
use super::stamp::{Moment, Stamp};

/// A compile that has ended.
pub struct Trace<'a> {
    pub job: &'a Job,
    pub checkout: &'a Checkout,
    pub source: &'a [u8],
    pub graph: &'a IncludeGraph,
    pub depfile: &'a Depfile,
    /// A moment before the compiler read anything.
    pub began: Moment,
}

pub struct Inputs {
    pub files: BTreeMap<Vec<u8>, (Version, Arc<Scan>)>,
    /// The macros on the command line, read as a file.
    pub command: Scan,
    /// Includer and included.
    pub edges: Vec<(Vec<u8>, Vec<u8>)>,
}

/// Fails if the result must not be stored.
pub fn gather(trace: &Trace, contents: &Contents) -> Result<(Inputs, Evidence), Reason> {
    let mut inputs =
        Inputs { files: BTreeMap::new(), command: scan_macros(trace.job), edges: Vec::new() };
    let listed = trace.depfile.files.iter().map(|file| &file[..]);
    for path in listed.chain(trace.job.named_files()).chain([trace.source]) {
        inputs.read(path, trace, contents)?;
    }
    inputs.read_graph(trace, contents)?;

    let mut searches = Searches::new(trace.checkout);
    let folders: Vec<_> = trace.job.search_folders().iter().map(|f| tidy(f).to_vec()).collect();
    if let Some(map) = folders.iter().find(|f| searches.kind_of_search_folder(f) == Kind::File) {
        return Err(Reason::about("untracked-input", map.as_bstr()));
    }
    // The graph leaves out a forced include that includes nothing, so any candidate may be it.
    for name in trace.job.values(Role::ForcedInclude) {
        let first = [&b""[..], folder_of(tidy(trace.source))];
        for folder in first.into_iter().chain(folders.iter().map(Vec::as_slice)) {
            if let Some(path) = searches.find(folder, name) {
                inputs.read(&path, trace, contents)?;
            }
        }
    }
    inputs.search(&folders, &mut searches);

    // The graph has one name for each file, however many links it was reached through.
    let read: HashSet<_> = inputs.files.values().map(|(file, _)| file.stamp.identity()).collect();
    for (path, _) in searches.found().filter(|&(_, stamp)| read.contains(&stamp.identity())) {
        inputs.read(path, trace, contents)?;
    }
    inputs.check_scans(trace.job)?;
    inputs.check_unchanged(trace, &searches)?;

    let files = inputs.files.iter().map(|(path, (version, _))| ReadFile {
        path: trace.checkout.mark(path),
        digest: version.digest.to_vec().into(),
        stamp: version.is_settled.then_some(version.stamp),
    });
    let versions: Vec<_> = inputs.files.values().map(|(version, _)| *version).collect();
    let twins = Twins::among(&versions);
    let evidence = Evidence { files: files.collect(), folders: searches.finish(), twins };
    Ok((inputs, evidence))
}

impl Inputs {
    fn read(&mut self, path: &[u8], trace: &Trace, contents: &Contents) -> Result<(), Reason> {
        let path = tidy(path);
        if !self.files.contains_key(path) {
            let scanned =
                (!is_per_process(path)).then(|| contents.scan(&trace.checkout.locate(path)));
            let untracked = || Reason::about("untracked-input", path.as_bstr());
            self.files.insert(path.to_vec(), scanned.and_then(Result::ok).ok_or_else(untracked)?);
        }
        Ok(())
    }

    /// Both readings of a label count if both exist.
    fn read_graph(&mut self, trace: &Trace, contents: &Contents) -> Result<(), Reason> {
        let mut nodes = Vec::new();
        for [rooted, label] in trace.graph.readings(trace.job.sysroot()) {
            let mut paths = vec![rooted, tidy(&label).to_vec()];
            paths.retain(|path| {
                self.files.contains_key(path) || trace.checkout.locate(path).is_file()
            });
            if paths.is_empty() {
                return Err(Reason::about("untracked-input", label.as_bstr()));
            }
            paths.iter().try_for_each(|path| self.read(path, trace, contents))?;
            nodes.push(paths);
        }
        for &(from, to) in &trace.graph.edges {
            for includer in &nodes[from] {
                let edges = nodes[to].iter().map(|path| (tidy(includer).into(), tidy(path).into()));
                self.edges.extend(edges);
            }
        }
        Ok(())
    }

    /// Takes every name for a quoted one, which is also looked for beside its includer.
    fn search(&self, folders: &[Vec<u8>], searches: &mut Searches) {
        let mut wanted = BTreeSet::<(&[u8], &[u8])>::new();
        let scans = self.files.values().map(|(_, scan)| &**scan).chain([&self.command]);
        let probed: BTreeSet<_> = scans.flat_map(|scan| &scan.probed).collect();
        for (path, (_, scan)) in &self.files {
            let names = scan.included.iter().chain(probed.iter().copied());
            wanted.extend(names.map(|name| (folder_of(path), &name[..])));
        }
        // A computed name is what is left of the path without the folder that it was found in.
        for (includer, path) in &self.edges {
            let beside = folder_of(includer);
            let bases = folders.iter().map(Vec::as_slice).chain([beside]);
            wanted.extend(bases.filter_map(|base| Some((beside, name_within(path, base)?))));
        }
        for (beside, name) in &wanted {
            searches.find(beside, name);
        }
        for name in wanted.iter().map(|&(_, name)| name).collect::<BTreeSet<_>>() {
            folders.iter().for_each(|folder| _ = searches.find(folder, name));
        }
    }

    fn check_scans(&self, job: &Job) -> Result<(), Reason> {
        let is_time_fixed = job.fixes_time();
        let files = self.files.iter().map(|(path, (_, scan))| (&path[..], &**scan));
        let scans = files.chain([(&b"the command line"[..], &self.command)]);
        let is_macro = |word| scans.clone().any(|(_, scan)| scan.macros.contains(word));
        for (place, scan) in scans.clone() {
            let problems = [
                (scan.tells_time && !is_time_fixed, TIME_MACRO),
                (scan.assembles_file, ASSEMBLY_READS_FILE),
                (
                    scan.probes_unknown || scan.expanded_words.iter().any(is_macro),
                    "computed-has-include",
                ),
            ];
            if let Some((_, name)) = problems.into_iter().find(|&(found, _)| found) {
                return Err(Reason::about(name, place.as_bstr()));
            }
        }
        Ok(())
    }

    /// What was noted above is what the compiler saw only if none of it is newer than the compile.
    fn check_unchanged(&self, trace: &Trace, searches: &Searches) -> Result<(), Reason> {
        let read = self.files.iter().map(|(path, (version, _))| (&path[..], version.stamp));
        let mut on_the_way = HashSet::default();
        for (path, stamp) in read.chain(searches.found()) {
            let is_replaced = |step: &Path| match Stamp::of_entry(step) {
                Some((own, _)) if own.is_folder => own.may_have_moved_since(trace.began),
                Some((own, _)) => own.may_have_changed_since(trace.began),
                None => true,
            };
            let located = trace.checkout.locate(path);
            let mut steps =
                located.ancestors().take_while(|&step| on_the_way.insert(step.to_owned()));
            if (!stamp.is_folder && stamp.may_have_changed_since(trace.began))
                || steps.any(is_replaced)
            {
                return Err(Reason::about("changed-during-compile", path.as_bstr()));
            }
        }
        Ok(())
    }
}

fn scan_macros(job: &Job) -> Scan {
    let lines =
        job.macros().map(|text| [b"#define ", &text.replacen("=", " ", 1)[..], b"\n"].concat());
    Scan::of(&lines.collect::<Vec<_>>().concat())
}

/// Without `./` in front or `/` behind, which clang keeps in some lists and not in others.
fn tidy(mut path: &[u8]) -> &[u8] {
    while let Some(rest) = path.strip_prefix(b"./") {
        path = rest.trim_start_with(|c| c == '/');
    }
    while path.len() > 1 && path.ends_with(b"/") {
        path = &path[..path.len() - 1];
    }
    if path == b"." { b"" } else { path }
}

pub fn folder_of(path: &[u8]) -> &[u8] {
    path.rfind_byte(b'/').map_or(b"", |end| &path[..end.max(1)])
}

fn name_within<'a>(path: &'a [u8], folder: &[u8]) -> Option<&'a [u8]> {
    let rest = path.strip_prefix(folder)?;
    let is_within = if folder.is_empty() {
        !rest.starts_with(b"/")
    } else {
        folder == b"/" || rest.starts_with(b"/")
    };
    is_within.then(|| rest.trim_start_with(|c| c == '/'))
}
