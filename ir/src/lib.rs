//! Index, parser, printer and verifier for LLVM text IR.
//!
//! A module is never parsed whole. [`Module::index`] finds its entities as byte ranges.
//! [`Canonical`] frees one function of module-wide names and numbers and adds the facts that
//! passes may use. [`Function::parse`] sees only those bytes, so hashing them gives a cache key
//! that cannot leave anything out. [`Function::print`] gives a body that [`Canonical::fill`] fits
//! back into the module at hand, and a [`Splicer`] joins it with the untouched text.
//!
//! [`bitcode`] is turned into such text and back. This crate does no I/O.

mod attributes;
pub mod bitcode;
mod canonical;
mod error;
mod function;
mod header;
mod index;
mod lex;
mod mentions;
mod parse;
mod print;
mod scan;
mod slot;
mod splice;
mod verify;

pub use attributes::{Facts, Intrinsic};
pub use canonical::Canonical;
pub use error::{Error, ErrorKind, Location, Result};
pub use function::{
    Block, DebugKind, Flags, Function, IntPredicate, Opcode, Type, TypeKind, Use, Value,
};
pub use header::{Header, Linkage, SymbolKind};
pub use index::{Module, base_name, list_entities};
pub use lex::unescape;
pub use mentions::{Mention, find_mentions};
pub use print::Printed;
pub use splice::{MovedLabels, Patch, Splicer};
pub use verify::verify;

/// The deepest nesting of types that is accepted.
const MAX_NESTING: usize = 256;
/// The largest function that is accepted, in bytes. Offsets within one must fit 32 bits even
/// after passes have added text.
const MAX_FUNCTION_BYTES: usize = 1 << 29;
