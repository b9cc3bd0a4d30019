//! The module's lists of attributes, cut down to the words that give [`Facts`].

use hashbrown::HashMap;

use super::stream::Block;
use super::{MALFORMED, Result, Unsupported, entry, narrow, require};
use crate::Facts;

/// By their codes, from 1.
const NAMES: &str = "align alwaysinline byval inlinehint inreg minsize naked nest noalias \
    nobuiltin nocapture noduplicate noimplicitfloat noinline nonlazybind noredzone noreturn \
    nounwind optsize readnone readonly returned returns_twice signext alignstack ssp sspreq \
    sspstrong sret sanitize_address sanitize_thread sanitize_memory uwtable zeroext builtin cold \
    optnone inalloca nonnull jumptable dereferenceable dereferenceable_or_null convergent \
    safestack argmemonly swiftself swifterror norecurse inaccessiblememonly \
    inaccessiblemem_or_argmemonly allocsize writeonly speculatable strictfp sanitize_hwaddress \
    nocf_check optforfuzzing shadowcallstack speculative_load_hardening immarg willreturn nofree \
    nosync sanitize_memtag preallocated nomerge null_pointer_is_valid noundef byref mustprogress \
    nocallback hot noprofile vscale_range swiftasync nosanitize_coverage elementtype \
    disable_sanitizer_instrumentation nosanitize_bounds allocalign allocptr allockind \
    presplitcoroutine fn_ret_thunk_extern skipprofile memory nofpclass optdebug writable \
    coro_only_destroy_when_complete dead_on_unwind range sanitize_numerical_stability initializes \
    hybrid_patchable sanitize_realtime sanitize_realtime_blocking coro_elide_safe noext \
    nodivergencesource sanitize_type captures dead_on_return sanitize_alloc_token \
    nocreateundeforpoison";

/// The places in a list. Parameters count from [`RESULT`] + 1.
pub const FUNCTION: u32 = u32::MAX;
pub const RESULT: u32 = 0;

#[derive(Default)]
pub struct Attributes {
    /// Each group's place, and its words with a space after each.
    groups: HashMap<u64, (u32, usize)>,
    words: Vec<String>,
    /// Places in order, each with its index in `words`.
    lists: Vec<Vec<(u32, usize)>>,
}

impl Attributes {
    pub fn read_groups(&mut self, mut block: Block) -> Result<()> {
        let (names, mut fields): (Vec<_>, _) = (NAMES.split(' ').collect(), Vec::new());
        while block.record(&mut fields)?.is_some() {
            let &[id, place, ref attributes @ ..] = &fields[..] else { return Err(MALFORMED) };
            let words = telling_words(attributes, &names)?;
            if !words.is_empty() {
                self.groups.insert(id, (narrow(place)?, self.words.len()));
                self.words.push(words);
            }
        }
        Ok(())
    }

    pub fn read_lists(&mut self, mut block: Block) -> Result<()> {
        let mut fields = Vec::new();
        while block.record(&mut fields)?.is_some() {
            let mut list: Vec<_> =
                fields.iter().flat_map(|id| self.groups.get(id)).copied().collect();
            list.sort_unstable();
            require(list.is_sorted_by(|before, after| before.0 < after.0))?;
            self.lists.push(list);
        }
        Ok(())
    }

    /// Lists count from 1. List 0 is empty.
    pub fn count(&self) -> u32 {
        self.lists.len() as u32
    }

    #[inline]
    pub fn words(&self, list: u32, place: u32) -> Result<&str> {
        let Some(index) = list.checked_sub(1) else { return Ok("") };
        let list = entry(&self.lists, index)?;
        let found = list.binary_search_by_key(&place, |group| group.0);
        Ok(found.map_or("", |at| &self.words[list[at].1]))
    }
}

fn telling_words(mut fields: &[u64], names: &[&str]) -> Result<String> {
    let mut words = String::new();
    while let &[form, ref rest @ ..] = fields {
        let field = |at: usize| entry(rest, at).copied();
        let string = |from: usize| {
            let length = rest.get(from..).and_then(|rest| rest.iter().position(|&end| end == 0));
            length.map(|length| from + length + 1).ok_or(MALFORMED)
        };
        // Two bounds, which are lists of words if they are wider than one.
        let range = |bits: u64, from: usize| match bits {
            ..=64 => Ok(from + 2),
            _ => {
                field(from).map(|words| from + 1 + (words as u32 as usize) + (words >> 32) as usize)
            }
        };
        let length = match form {
            0 | 5 => 1,
            1 | 6 => 2,
            3 => string(0)?,
            4 => string(string(0)?)?,
            7 => range(field(1)?, 2)?,
            8 => (0..field(1)?.min(rest.len() as u64)).try_fold(3, |at, _| range(field(2)?, at))?,
            _ => return Err(Unsupported("an unknown form of attribute")),
        };
        if !matches!(form, 3 | 4) {
            let name = entry(names, field(0)?.wrapping_sub(1));
            let word = match *name.map_err(|_| Unsupported("an unknown attribute"))? {
                // The top byte is the version of the encoding.
                "memory" if field(1)? << 8 == 0 => Some("memory(none)"),
                name => (!Facts::of_attribute(name.as_bytes()).is_empty()).then_some(name),
            };
            if let Some(word) = word.filter(|word| !words.split(' ').any(|known| known == *word)) {
                words.extend([word, " "]);
            }
        }
        fields = rest.get(length..).ok_or(MALFORMED)?;
    }
    Ok(words)
}
