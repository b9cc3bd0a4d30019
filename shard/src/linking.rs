//! What cutting a module leaves for the merge to put right.

use hashbrown::HashSet;

/// Ends the name of a local symbol that another shard needs, and that is therefore global and
/// hidden. The merge makes it local again, without this ending.
pub const PROMOTED: &str = ".phid";
/// Likewise for a private symbol, whose name then starts with `.L`.
pub const PROMOTED_PRIVATE: &str = ".phid.private";

#[derive(Clone, Debug, Default)]
pub struct Linking {
    /// The `linkonce` symbols. Like promoted ones, they stay only if something that stays uses them.
    pub discardable: HashSet<Vec<u8>>,
    /// The symbols that the source marks `used`, as the shards name them.
    pub kept: HashSet<Vec<u8>>,
    /// The sections that the source names. They keep their names and their order.
    pub named_sections: HashSet<Vec<u8>>,
    /// Each stand-in that the shards have for a source file's MD5, with the real one.
    pub checksums: Vec<([u8; 16], [u8; 16])>,
}
