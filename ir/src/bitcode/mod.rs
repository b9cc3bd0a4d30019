//! Optimising bitcode without LLVM's tools, which take longer than `opt` itself.
//!
//! ```text
//! bitcode ──decode──► records ──sketch──► text ──the passes──► new bodies
//!    │                                                             │
//!    └──────────────splice◄──encode◄── records ◄──reread◄──────────┘
//! ```
//!
//! A *sketch* is text IR that only phid reads. It spells what the passes look at. Everything else
//! is a reference, `#12`, to one of the module's tables, and those are copied as they are, as is
//! each function that no pass changes. So there is one parser, one set of passes and one cache for
//! both formats. [`record_layout`] and [`text_layout`] each describe an instruction once, for both
//! directions.
//!
//! Whatever is not understood, damage included, is [`Unsupported`], and left to LLVM's tools.

mod attributes;
mod body;
mod codes;
mod decode;
mod emit;
mod encode;
mod metadata;
mod module;
mod operations;
mod record_layout;
mod reread;
mod sketch;
mod splice;
mod stream;
mod text_layout;
mod types;
mod values;
mod wrapper;

pub use self::module::{Bitcode, is_bitcode, llvm_version, module_count};

/// What the module has that only LLVM's tools can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unsupported(pub &'static str);

const MALFORMED: Unsupported = Unsupported("damage");

type Result<T> = std::result::Result<T, Unsupported>;

#[inline(always)]
fn require(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(MALFORMED) }
}

/// The entry of a table that the input names.
#[inline(always)]
fn entry<T>(table: &[T], index: impl TryInto<usize>) -> Result<&T> {
    index.try_into().ok().and_then(|index| table.get(index)).ok_or(MALFORMED)
}

#[inline(always)]
fn narrow(number: u64) -> Result<u32> {
    number.try_into().map_err(|_| MALFORMED)
}
