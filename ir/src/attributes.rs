//! The facts that passes may use about functions, calls and globals, and how attributes give them.

use std::sync::LazyLock;

use hashbrown::HashSet;

use crate::error::Result;
use crate::lex::{self, Cursor};
use crate::{Opcode, slot};

bitflags::bitflags! {
    /// Must fit the 28 bits of a slot, whose top four hold an [`Intrinsic`].
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Facts: u32 {
        const NOUNWIND = 1;
        const WILLRETURN = 1 << 1;
        const NO_MEMORY = 1 << 2;
        const SPECULATABLE = 1 << 3;
        /// Convergent, `noduplicate`, or otherwise unsafe to copy.
        const UNIQUE = 1 << 4;
        /// `optnone` or `naked`.
        const OPTNONE = 1 << 5;
        /// `optsize` or `minsize`.
        const OPTSIZE = 1 << 6;
        /// The result or argument is neither undef nor poison.
        const NOUNDEF = 1 << 7;
        const NULL_IS_VALID = 1 << 8;
        /// A function or variable that must exist: no alias, ifunc or `extern_weak` symbol.
        const NOT_NULL = 1 << 9;
        /// An alias or ifunc, which may stand for anything.
        const INDIRECT = 1 << 10;
        /// As a personality, it also catches hardware faults, which `nounwind` does not rule out.
        const ASYNCHRONOUS = 1 << 11;
        /// The call itself reads what this argument points to, whatever the callee does.
        const BY_VALUE = 1 << 12;
    }
}

/// The intrinsics that passes tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    DebugDeclare = 1,
    DebugValue,
    DebugOther,
    Lifetime,
    AddWithOverflow,
    SubWithOverflow,
    MulWithOverflow,
    MinMax,
    FunnelShift,
    Other,
}

impl Intrinsic {
    const SHIFT: u32 = 24;
    const ALL: [Self; 10] = [
        Self::DebugDeclare,
        Self::DebugValue,
        Self::DebugOther,
        Self::Lifetime,
        Self::AddWithOverflow,
        Self::SubWithOverflow,
        Self::MulWithOverflow,
        Self::MinMax,
        Self::FunnelShift,
        Self::Other,
    ];
}

impl Facts {
    pub fn intrinsic(self) -> Option<Intrinsic> {
        let number = (self.bits() >> Intrinsic::SHIFT) as usize;
        Intrinsic::ALL.get(number.checked_sub(1)?).copied()
    }

    #[inline]
    pub(crate) fn of_attribute(word: &[u8]) -> Self {
        match word {
            b"noundef" => Self::NOUNDEF,
            b"byval" | b"inalloca" | b"preallocated" => Self::BY_VALUE,
            b"nounwind" => Self::NOUNWIND,
            b"willreturn" => Self::WILLRETURN,
            b"readnone" => Self::NO_MEMORY,
            b"speculatable" => Self::SPECULATABLE,
            b"convergent" | b"noduplicate" | b"returns_twice" => Self::UNIQUE,
            b"optnone" | b"naked" => Self::OPTNONE,
            b"optsize" | b"minsize" => Self::OPTSIZE,
            b"null_pointer_is_valid" => Self::NULL_IS_VALID,
            _ => Self::empty(),
        }
    }

    /// Adds what a symbol's name says about it to the facts that it was declared with.
    pub(crate) fn with_name(self, name: &[u8]) -> Self {
        let Some(name) = name.strip_prefix(b"llvm.") else {
            return match name {
                b"__C_specific_handler" | b"_except_handler3" | b"_except_handler4" => {
                    self | Self::ASYNCHRONOUS
                }
                _ => self,
            };
        };
        let pure = Self::NOUNWIND | Self::WILLRETURN | Self::NO_MEMORY | Self::SPECULATABLE;
        let mut parts = name.split(|&byte| byte == b'.');
        let mut part = || parts.next().unwrap_or_default();
        let (intrinsic, implied) = match (part(), part()) {
            (b"dbg", b"declare") => (Intrinsic::DebugDeclare, pure),
            (b"dbg", b"value") => (Intrinsic::DebugValue, pure),
            (b"dbg", _) => (Intrinsic::DebugOther, pure),
            (b"lifetime", _) => (Intrinsic::Lifetime, Self::NOUNWIND),
            (b"sadd" | b"uadd", b"with") => (Intrinsic::AddWithOverflow, pure),
            (b"ssub" | b"usub", b"with") => (Intrinsic::SubWithOverflow, pure),
            (b"smul" | b"umul", b"with") => (Intrinsic::MulWithOverflow, pure),
            (b"smin" | b"smax" | b"umin" | b"umax", _) => (Intrinsic::MinMax, pure),
            (b"fshl" | b"fshr", _) => (Intrinsic::FunnelShift, pure),
            (b"assume" | b"expect" | b"donothing" | b"memcpy" | b"memmove" | b"memset", _) => {
                (Intrinsic::Other, Self::NOUNWIND)
            }
            (b"coro", _) | (b"experimental", b"noalias") => (Intrinsic::Other, Self::UNIQUE),
            _ if self.contains(Self::NOUNWIND) => (Intrinsic::Other, Self::empty()),
            // LLVM gives a bare declaration its true attributes, which may include `convergent`.
            _ => (Intrinsic::Other, Self::UNIQUE),
        };
        self | implied | Self::from_bits_retain((intrinsic as u32) << Intrinsic::SHIFT)
    }
}

/// Whether a symbol may be an intrinsic or a personality, of which [`Facts::with_name`] knows.
#[inline]
pub(crate) fn has_telling_name(name: &[u8]) -> bool {
    [&b"llvm."[..], b"__C", b"_except"].iter().any(|start| name.starts_with(start))
}

impl Cursor<'_> {
    /// Reads the attribute `word`, which is here, with its argument.
    #[inline]
    pub(crate) fn attribute(&mut self, word: &[u8]) -> Result<Facts> {
        self.skip(word.len());
        match self.peek() {
            b'(' if word != b"memory" => self.skip_group()?,
            b'(' => {
                let mut inside = Cursor::new(self.text, self.at + 1);
                self.skip_group()?;
                let none = inside.eat_word("none") && inside.peek() == b')';
                return Ok(if none { Facts::NO_MEMORY } else { Facts::empty() });
            }
            b'=' if self.at == self.end => {
                self.skip(1);
                self.number()?;
            }
            b'0'..=b'9' if matches!(word, b"align" | b"cc") => drop(self.number()?),
            _ => {}
        }
        Ok(Facts::of_attribute(word))
    }

    fn string_attribute(&mut self) -> Result<()> {
        self.string()?;
        if self.eat(b'=') {
            self.string()?;
        }
        Ok(())
    }

    /// Reads the words before a type or an argument's value, up to one that `ends` them.
    /// Few of them are kept: `readnone` on a pointer says nothing about the function.
    #[inline]
    pub(crate) fn value_attributes(&mut self, ends: impl Fn(&[u8]) -> bool) -> Result<Facts> {
        let mut facts = Facts::empty();
        loop {
            match self.peek() {
                b'"' => self.string_attribute()?,
                // The commonest words are tried whole, which is quicker than finding their end.
                b'n' if self.eat_word("noundef") => facts |= Facts::NOUNDEF,
                b'n' if self.eat_word("nonnull") => {}
                b'd' if self.eat_word("dereferenceable") => self.skip_group()?,
                b'd' if self.eat_word("dso_local") => {}
                b'l' if self.eat_word("linkonce_odr") => {}
                b'i' if self.byte(1).is_ascii_digit() => break,
                b'p' if self.at_word("ptr") => break,
                b'v' if self.at_word("void") => break,
                b'a' if self.byte(5) == b' ' && self.eat_word("align") => drop(self.number()?),
                b'a'..=b'z' => match self.peek_word() {
                    word if ends(word) => break,
                    word => facts |= self.attribute(word)?,
                },
                _ => break,
            }
        }
        Ok(facts & (Facts::NOUNDEF | Facts::BY_VALUE))
    }

    /// Reads the attributes after an argument list. Groups that are still numbers go to `group`.
    pub(crate) fn function_attributes(&mut self, mut group: impl FnMut(u64)) -> Result<Facts> {
        let mut facts = Facts::empty();
        loop {
            match (self.peek(), self.byte(1)) {
                (b'#', slot::WITH_FACTS) => facts |= slot::facts(self.name()?),
                (b'#', b'0'..=b'9') => {
                    self.skip(1);
                    group(self.number()?);
                }
                (b'"', _) if self.text.get(lex::string_end(self.text, self.at)?) != Some(&b':') => {
                    self.string_attribute()?;
                }
                (b'a'..=b'z', _) => match self.peek_word() {
                    word if self.is_function_attribute(word) => facts |= self.attribute(word)?,
                    _ => break,
                },
                _ => break,
            }
        }
        Ok(facts - Facts::NOUNDEF)
    }

    /// Nothing marks the end of the list, so an unknown word counts only on the same line.
    fn is_function_attribute(&self, word: &[u8]) -> bool {
        if self.byte(word.len()) == b':' {
            return false;
        }
        if self.starts_line() {
            return KNOWN_FUNCTION_ATTRIBUTES.contains(word);
        }
        Opcode::named(word).is_none()
            && !matches!(
                word,
                b"to"
                    | b"tail"
                    | b"musttail"
                    | b"notail"
                    | b"personality"
                    | b"prefix"
                    | b"prologue"
                    | b"define"
                    | b"declare"
                    | b"attributes"
                    | b"target"
                    | b"source_filename"
                    | b"module"
                    | b"uselistorder"
                    | b"uselistorder_bb"
            )
    }
}

static KNOWN_FUNCTION_ATTRIBUTES: LazyLock<HashSet<&[u8]>> =
    LazyLock::new(|| FUNCTION_ATTRIBUTES.split(' ').map(str::as_bytes).collect());

const FUNCTION_ATTRIBUTES: &str = "addrspace align alignstack allockind allocsize alwaysinline \
    argmemonly builtin cold comdat convergent gc hot inaccessiblemem_or_argmemonly \
    inaccessiblememonly inlinehint jumptable local_unnamed_addr memory minsize mustprogress naked \
    nobuiltin nocallback nocf_check noduplicate nofree noimplicitfloat noinline nomerge \
    nonlazybind noprofile norecurse noredzone noreturn nosync nounwind null_pointer_is_valid \
    optdebug optforfuzzing optnone optsize partition presplitcoroutine readnone readonly \
    returns_twice safestack sanitize_address sanitize_hwaddress sanitize_memory sanitize_memtag \
    sanitize_thread section shadowcallstack speculatable speculative_load_hardening ssp sspreq \
    sspstrong strictfp unnamed_addr uwtable vscale_range willreturn writeonly";
