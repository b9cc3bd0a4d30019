//! Tells the C files that would make one shard, without running the front end.
//!
//! The answer decides how the object is made, so it must depend only on what is in the key. A
//! header that a skipped `#include` names is not. So the question is asked twice: before the front
//! end, of every header that may be read, and after it, of those that were. Fewer headers never
//! make a source larger, so the first answer only saves time.

use foldhash::HashSet;

use super::Reason;
use super::include_graph::IncludeGraph;
use super::inputs::folder_of;
use super::searches::Searches;
use super::stamp::Stamp;
use super::unit::Unit;

/// Each C file of Lua and zstd below this made one shard, for which the second process added
/// about 30 ms to 100.
const SMALL_SOURCE_BYTES: u64 = 32 << 10;

impl Unit {
    /// The reason to compile whole, if the source is small with the headers in `read`, or with all.
    pub fn small_source(&self, read: Option<&IncludeGraph>) -> Option<Reason> {
        let Self { call, job, checkout, .. } = self;
        let source = &call.invocation.source;
        let size = Stamp::of(&checkout.locate(source))?.size;
        if call.invocation.shard_size.is_some()
            || job.language() != b"c"
            || size >= SMALL_SOURCE_BYTES
        {
            return None;
        }
        let identity = |path: &[u8]| Stamp::of(&checkout.locate(path)).map(Stamp::identity);
        let read: Option<HashSet<_>> = read.map(|graph| {
            let paths = graph.readings(job.sysroot()).flatten();
            paths.filter_map(|path| identity(&path)).collect()
        });
        let mut searches = Searches::new(checkout);
        let (mut work, mut seen) = (vec![source.to_vec()], HashSet::default());
        while let Some(file) = work.pop() {
            let (_, scan) = call.state.contents.scan(&checkout.locate(&file)).ok()?;
            let is_large = match file == *source {
                // A unity build is a short list of other sources.
                true => scan.included.iter().any(|name| !name.ends_with(b".h")),
                false => scan.has_much_code,
            };
            if is_large {
                return None;
            }
            for folder in job.user_search_folders().chain([folder_of(&file)]) {
                let found = scan.included.iter().filter_map(|name| searches.find(folder, name));
                work.extend(found.filter(|header| {
                    let is_read = |id| read.as_ref().is_none_or(|read| read.contains(&id));
                    // Through a link in another folder, a header includes other files.
                    let home = identity(folder_of(header));
                    identity(header).is_some_and(|id| is_read(id) && seen.insert((id, home)))
                }));
            }
        }
        Some(Reason::new("small-source"))
    }
}
