//! Gives every definition that needs one a home shard.
//!
//! Clusters are put in the order of their names, where neighbours tend to use the same helpers.
//! A run that is too heavy is split before the name with the least hash, and so on. Thus an edit
//! can split a shard or join it with a neighbour, and moves nothing else unless a run is so near
//! the limit that the edit's small change to that decides it.

use std::ops::Range;

use super::names::Names;
use super::roles::{self, Role, Travel};
use super::symbols::{Id, Symbols};

/// The least and most that a shard may weigh. 6,000 is about 0.3 s of compiling, and one more shard
/// costs 0.035 s.
const C_SHARD: [u64; 2] = [3_000, 6_000];
/// C++ repeats more inline functions in each shard, and its front end hides more.
const CXX_SHARD: [u64; 2] = [20_000; 2];
/// An edit also waits for the front end, about a sixteenth of a whole compile. Shards of half that
/// leave little to gain.
const SHARES: u64 = 32;
/// So few clusters are seldom edited, or all made from one macro, and keep the larger shards.
/// Splitting them too cost zstd 7% more time from an empty cache.
const FEW_CLUSTERS: usize = 8;
/// Inlining a larger function saves a call that hardly counts, and makes a shard that is slow.
const CLUSTER: u32 = 600;

pub struct Limits {
    /// The most weight of a module that is left in one piece.
    pub whole: u64,
    /// The bounds on the most weight of a shard that has several clusters.
    shard: [u64; 2],
    /// The most weight that a function takes along to its only caller.
    pub cluster: u32,
}

impl Limits {
    pub fn choose(symbols: &Symbols, has_debug_info: bool, shard_size: Option<u32>) -> Self {
        if let Some(size) = shard_size {
            return Self { whole: size.into(), shard: [size.into(); 2], cluster: size };
        }
        let is_cxx = symbols.all.iter().any(|symbol| symbol.name.starts_with(b"_Z"));
        let base = if is_cxx { CXX_SHARD } else { C_SHARD };
        // Each shard describes every type that it uses.
        let shard = if has_debug_info { base.map(|weight| 2 * weight) } else { base };
        Self { whole: 2 * shard[1], shard, cluster: CLUSTER }
    }

    /// It has no steps, at which a small edit would cut a whole module anew.
    fn shard(&self, module_weight: u64, clusters: usize) -> u64 {
        if clusters <= FEW_CLUSTERS {
            return self.shard[1];
        }
        (module_weight / SHARES).clamp(self.shard[0], self.shard[1])
    }
}

/// The definitions that one shard is home to.
#[derive(Default)]
pub struct Home {
    pub members: Vec<Id>,
    pub weight: u64,
}

/// Kinds of cluster that never share a shard.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    /// Kept from code, so that sharing one more string costs a few milliseconds.
    Data,
    Code,
    CodeWithLines,
}

struct Cluster<'a> {
    class: Class,
    name: &'a [u8],
    rank: u64,
    home: Home,
}

pub fn place(symbols: &Symbols, roles: &[Role], names: &Names, limits: &Limits) -> Vec<Home> {
    let module_weight = roles::total_weight(roles);
    let mut clusters = clusters(symbols, roles, names);
    clusters.sort_unstable_by_key(|cluster| (cluster.class, cluster.name));
    let mut homes = Vec::new();
    for class in clusters.chunk_by_mut(|a, b| a.class == b.class) {
        let mut runs: Vec<Range<usize>> = vec![Range { start: 0, end: class.len() }];
        while let Some(run) = runs.pop() {
            let weight: u64 = class[run.clone()].iter().map(|cluster| cluster.home.weight).sum();
            let limit = limits.shard(module_weight, run.len());
            match split_point(&class[run.clone()], weight, limit).map(|at| run.start + at) {
                Some(at) => runs.extend([at..run.end, run.start..at]),
                None => {
                    let members = class[run].iter_mut().flat_map(|c| c.home.members.drain(..));
                    homes.push(Home { members: members.collect(), weight });
                }
            }
        }
    }
    homes
}

/// Avoids a sliver where it can, since starting the compiler costs as much as a weight of 300.
fn split_point(run: &[Cluster], weight: u64, limit: u64) -> Option<usize> {
    let mut before = 0;
    let points = run.array_windows().zip(1..).map(|([last, next], at)| {
        before += last.home.weight;
        (before.min(weight - before) < limit / 4, next.rank, at)
    });
    points.min().filter(|_| weight > limit).map(|(_, _, at)| at)
}

/// The sets of definitions that go together, each named after its first member without an owner.
fn clusters<'a>(symbols: &Symbols, roles: &[Role], names: &'a Names) -> Vec<Cluster<'a>> {
    let mut sets = Sets((0..roles.len()).collect());
    let ordered = symbols.definitions().filter(|(_, symbol)| symbol.is_ordered).map(|(id, _)| id);
    let ordered: Vec<Id> = ordered.collect();
    let owned = roles.iter().enumerate().filter_map(|(id, role)| Some((id, role.owner?)));
    let in_order = ordered.iter().map(|&id| (id, ordered[0]));
    for (first, second) in symbols.ties.iter().copied().chain(owned).chain(in_order) {
        sets.join(first, second);
    }
    let mut clusters: Vec<Option<Cluster>> = roles.iter().map(|_| None).collect();
    for (id, symbol) in symbols.definitions() {
        let cluster = clusters[sets.find(id)].get_or_insert_with(|| Cluster {
            class: Class::Data,
            name: &[],
            rank: 0,
            home: Home::default(),
        });
        let role = &roles[id];
        if role.travel != Travel::Copied {
            cluster.home.members.push(id);
            if symbol.is_function() {
                let class = if role.uses_lines { Class::CodeWithLines } else { Class::Code };
                cluster.class = cluster.class.max(class);
            }
        }
        if role.owner.is_none() {
            cluster.home.weight += u64::from(role.weight);
            if cluster.name.is_empty() || *names[id] < *cluster.name {
                cluster.name = &names[id];
            }
        }
    }
    let homed = clusters.into_iter().flatten().filter(|cluster| !cluster.home.members.is_empty());
    let ranked = homed.map(|cluster| {
        let hash = blake3::hash(cluster.name);
        let rank = u64::from_le_bytes(hash.as_bytes()[..8].try_into().expect("that is its length"));
        Cluster { rank, ..cluster }
    });
    ranked.collect()
}

/// Disjoint sets, as each member's parent.
struct Sets(Vec<Id>);

impl Sets {
    fn find(&mut self, mut id: Id) -> Id {
        while self.0[id] != id {
            self.0[id] = self.0[self.0[id]];
            id = self.0[id];
        }
        id
    }

    fn join(&mut self, first: Id, second: Id) {
        let first = self.find(first);
        self.0[first] = self.find(second);
    }
}
