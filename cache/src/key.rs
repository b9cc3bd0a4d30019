//! The names of entries.

use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::str::FromStr;

/// A kind of value, with a key space and hit counts of its own. The numbers are stored on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layer {
    Dominators = 0,
    UnsafeSets = 1,
    Results = 2,
    Shards = 3,
    Compiles = 4,
    /// What the launcher remembers besides results: digests, the driver's answers, past compiles.
    Notes = 5,
}

impl Layer {
    pub const ALL: [Self; 6] = [
        Self::Dominators,
        Self::UnsafeSets,
        Self::Results,
        Self::Shards,
        Self::Compiles,
        Self::Notes,
    ];
    /// Those that optimising a module uses, and that a request may choose among by name.
    pub const OPTIMIZER: [Self; 3] = [Self::Dominators, Self::UnsafeSets, Self::Results];

    pub fn name(self) -> &'static str {
        match self {
            Self::Dominators => "dominators",
            Self::UnsafeSets => "unsafe-sets",
            Self::Results => "results",
            Self::Shards => "shards",
            Self::Compiles => "compiles",
            Self::Notes => "notes",
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown cache layer `{0}`; the layers are {all}", all = Layer::OPTIMIZER.map(Layer::name).join(", "))]
pub struct UnknownLayer(String);

impl FromStr for Layer {
    type Err = UnknownLayer;

    fn from_str(name: &str) -> Result<Self, UnknownLayer> {
        let layer = Self::OPTIMIZER.into_iter().find(|layer| layer.name() == name);
        layer.ok_or_else(|| UnknownLayer(name.to_owned()))
    }
}

/// A cryptographic hash of everything that a value depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub [u8; 32]);

/// A layer's number followed by a key: an entry's name in both tiers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id(pub [u8; 33]);

impl Id {
    pub fn new(layer: Layer, key: Key) -> Self {
        let mut id = [layer as u8; 33];
        id[1..].copy_from_slice(&key.0);
        Self(id)
    }

    /// 64 evenly spread bits. Two entries that share them cost at most a miss.
    pub fn fingerprint(&self) -> u64 {
        let (words, _) = self.0[1..].as_chunks();
        words.iter().fold(u64::from(self.0[0]), |sum, word| {
            (sum ^ u64::from_le_bytes(*word)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        })
    }
}

impl Hash for Id {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.fingerprint());
    }
}

/// For tables of ids and fingerprints, which are hashes already.
pub(crate) type Prehashed = BuildHasherDefault<Identity>;

#[derive(Default)]
pub(crate) struct Identity(u64);

impl Hasher for Identity {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only fingerprints are hashed");
    }

    fn write_u64(&mut self, fingerprint: u64) {
        self.0 = fingerprint;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
