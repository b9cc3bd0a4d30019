//! What a value is, and the flags that it can carry.

macro_rules! opcodes {
    ($($(#[$doc:meta])* $other:ident),*; $($instruction:ident = $word:literal),* $(,)?) => {
        /// Instructions are named as in LLVM. Constants, arguments and labels have opcodes too,
        /// so that one test says what any operand is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opcode {
            $($(#[$doc])* $other,)*
            $($instruction,)*
        }

        impl Opcode {
            #[inline]
            pub(crate) fn named(word: &[u8]) -> Option<Self> {
                match word {
                    $($word => Some(Self::$instruction),)*
                    _ => None,
                }
            }
        }
    };
}

// The order matters: each class below is a range of it.
opcodes! {
    /// An integer constant of up to 128 bits.
    Int,
    /// A `float` or `double` constant.
    Float,
    Null,
    Undef,
    Poison,
    Global,
    /// Any other constant, known only by its text.
    Constant,
    Argument,
    Label,
    /// Mentioned, but not yet defined.
    Pending,
    Erased,
    /// A debug record or a call of a debug intrinsic.
    Debug;

    Add = b"add", Sub = b"sub", Mul = b"mul", Shl = b"shl", LShr = b"lshr", AShr = b"ashr",
    And = b"and", Or = b"or", Xor = b"xor",
    UDiv = b"udiv", SDiv = b"sdiv", URem = b"urem", SRem = b"srem",
    FAdd = b"fadd", FSub = b"fsub", FMul = b"fmul", FDiv = b"fdiv", FRem = b"frem",
    FNeg = b"fneg", ICmp = b"icmp", FCmp = b"fcmp",

    Trunc = b"trunc", ZExt = b"zext", SExt = b"sext", FPTrunc = b"fptrunc", FPExt = b"fpext",
    FPToUI = b"fptoui", FPToSI = b"fptosi", UIToFP = b"uitofp", SIToFP = b"sitofp",
    PtrToInt = b"ptrtoint", PtrToAddr = b"ptrtoaddr", IntToPtr = b"inttoptr",
    BitCast = b"bitcast", AddrSpaceCast = b"addrspacecast",

    Select = b"select", GetElementPtr = b"getelementptr",
    ExtractValue = b"extractvalue", InsertValue = b"insertvalue",
    ExtractElement = b"extractelement", InsertElement = b"insertelement",
    ShuffleVector = b"shufflevector", Freeze = b"freeze", Phi = b"phi",

    Alloca = b"alloca", Load = b"load", Store = b"store", Fence = b"fence", CmpXchg = b"cmpxchg",
    AtomicRmw = b"atomicrmw", VaArg = b"va_arg", Call = b"call",
    LandingPad = b"landingpad", CatchPad = b"catchpad", CleanupPad = b"cleanuppad",

    CatchSwitch = b"catchswitch", Ret = b"ret", Br = b"br", Switch = b"switch",
    IndirectBr = b"indirectbr", Invoke = b"invoke", CallBr = b"callbr", Resume = b"resume",
    CatchRet = b"catchret", CleanupRet = b"cleanupret", Unreachable = b"unreachable",
}

impl Opcode {
    #[inline]
    const fn within(self, first: Self, last: Self) -> bool {
        first as u8 <= self as u8 && self as u8 <= last as u8
    }

    #[inline]
    pub const fn is_constant(self) -> bool {
        self.within(Self::Int, Self::Constant)
    }

    #[inline]
    pub const fn is_instruction(self) -> bool {
        self.within(Self::Debug, Self::Unreachable)
    }

    #[inline]
    pub const fn is_integer_binary(self) -> bool {
        self.within(Self::Add, Self::SRem)
    }

    #[inline]
    pub const fn is_float_binary(self) -> bool {
        self.within(Self::FAdd, Self::FRem)
    }

    #[inline]
    pub const fn is_division(self) -> bool {
        self.within(Self::UDiv, Self::SRem)
    }

    #[inline]
    pub const fn is_shift(self) -> bool {
        self.within(Self::Shl, Self::AShr)
    }

    #[inline]
    pub const fn is_cast(self) -> bool {
        self.within(Self::Trunc, Self::AddrSpaceCast)
    }

    /// Its result depends on its operands alone. A division may still trap.
    #[inline]
    pub const fn is_pure(self) -> bool {
        self.within(Self::Add, Self::ShuffleVector)
    }

    /// It can be erased when nothing uses it.
    #[inline]
    pub const fn is_removable(self) -> bool {
        self.within(Self::Add, Self::Phi)
    }

    #[inline]
    pub const fn is_pad(self) -> bool {
        self.within(Self::LandingPad, Self::CatchSwitch)
    }

    #[inline]
    pub const fn is_terminator(self) -> bool {
        self.within(Self::CatchSwitch, Self::Unreachable)
    }

    #[inline]
    pub const fn is_commutative(self) -> bool {
        use Opcode::*;
        matches!(self, Add | Mul | And | Or | Xor | FAdd | FMul)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugKind {
    /// Its operand is the address of a variable.
    Declare,
    Other,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        const INBOUNDS = 1 << 6;
        const NUSW = 1 << 7;
        const REASSOC = 1 << 8;
        const NNAN = 1 << 9;
        const NINF = 1 << 10;
        const NSZ = 1 << 11;
        const ARCP = 1 << 12;
        const CONTRACT = 1 << 13;
        const AFN = 1 << 14;
        /// The flags above: written after the opcode, and always safe to drop.
        const OPTIONAL = (1 << 15) - 1;
        const FAST = Self::OPTIONAL.bits() & !0xff;

        /// A volatile or atomic access; a call that is `musttail` or has bundles or `byval`; an alloca
        /// with a count, `inalloca` or `swifterror`; a landing pad with clauses.
        const SPECIAL = 1 << 15;
        /// A call with an argument or result for which poison is undefined behaviour.
        const NEEDS_DEFINED = 1 << 16;
        /// It carries `!fpmath`.
        const INEXACT = 1 << 17;
        /// A call, other than of a debug intrinsic, that passes local values as metadata.
        const WRAPS_VALUES = 1 << 18;
    }
}

const FLAG_WORDS: [(&str, Flags); 16] = [
    ("inbounds", Flags::INBOUNDS),
    ("nusw", Flags::NUSW),
    ("nuw", Flags::NUW),
    ("nsw", Flags::NSW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("nneg", Flags::NNEG),
    ("samesign", Flags::SAMESIGN),
    ("fast", Flags::FAST),
    ("reassoc", Flags::REASSOC),
    ("nnan", Flags::NNAN),
    ("ninf", Flags::NINF),
    ("nsz", Flags::NSZ),
    ("arcp", Flags::ARCP),
    ("contract", Flags::CONTRACT),
    ("afn", Flags::AFN),
];

impl Flags {
    /// Reads the optional flags after an opcode.
    #[inline]
    pub(crate) fn read(cursor: &mut crate::lex::Cursor) -> Self {
        let mut flags = Self::empty();
        loop {
            flags |= match cursor.peek() {
                // Most instructions go straight on to one of these types.
                b'p' | b'l' | b'v' => break,
                b'i' if cursor.byte(1) != b'n' => break,
                b'i' if cursor.eat_word("inbounds") => Self::INBOUNDS,
                b'n' if cursor.eat_word("nuw") => Self::NUW,
                b'n' if cursor.eat_word("nsw") => Self::NSW,
                _ => {
                    let is_here = |(word, _): &&(&str, _)| {
                        word.as_bytes()[0] == cursor.peek() && cursor.at_word(word)
                    };
                    let Some(&(word, flag)) = FLAG_WORDS.iter().find(is_here) else { break };
                    cursor.skip(word.len());
                    flag
                }
            };
        }
        flags
    }

    /// Writes each optional flag with a space before it.
    pub(crate) fn write(mut self, out: &mut Vec<u8>) {
        if self.is_empty() {
            return;
        }
        for (word, flag) in FLAG_WORDS {
            if self.contains(flag) {
                out.push(b' ');
                out.extend_from_slice(word.as_bytes());
                self -= flag;
            }
        }
    }
}

/// An integer comparison, as the set of outcomes for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntPredicate(pub(crate) u32);

impl IntPredicate {
    const LESS: u32 = 4;
    const GREATER: u32 = 2;
    const EQUAL: u32 = 1;
    const SIGNED: u32 = 8;
    pub const EQ: Self = Self(Self::EQUAL);
    pub const NE: Self = Self(Self::LESS | Self::GREATER);

    pub fn named(word: &[u8]) -> Option<Self> {
        let (sign, relation) = match word {
            b"eq" => return Some(Self::EQ),
            b"ne" => return Some(Self::NE),
            [b's', relation @ ..] => (Self::SIGNED, relation),
            [b'u', relation @ ..] => (0, relation),
            _ => return None,
        };
        Some(Self(sign | outcomes(relation)?))
    }

    pub fn is_signed(self) -> bool {
        self.0 & Self::SIGNED != 0
    }

    pub fn is_equality(self) -> bool {
        self == Self::EQ || self == Self::NE
    }

    pub fn holds(self, outcome: std::cmp::Ordering) -> bool {
        self.0 & outcome_bit(outcome) != 0
    }

    #[must_use]
    pub fn negated(self) -> Self {
        Self(self.0 ^ (Self::LESS | Self::GREATER | Self::EQUAL))
    }

    /// The same test with its operands exchanged.
    #[must_use]
    pub fn swapped(self) -> Self {
        if self.is_equality() { self } else { Self(self.0 ^ (Self::LESS | Self::GREATER)) }
    }
}

const UNORDERED: u32 = 8;

fn outcome_bit(outcome: std::cmp::Ordering) -> u32 {
    match outcome {
        std::cmp::Ordering::Less => IntPredicate::LESS,
        std::cmp::Ordering::Equal => IntPredicate::EQUAL,
        std::cmp::Ordering::Greater => IntPredicate::GREATER,
    }
}

fn outcomes(relation: &[u8]) -> Option<u32> {
    Some(match relation {
        b"lt" => IntPredicate::LESS,
        b"le" => IntPredicate::LESS | IntPredicate::EQUAL,
        b"gt" => IntPredicate::GREATER,
        b"ge" => IntPredicate::GREATER | IntPredicate::EQUAL,
        _ => return None,
    })
}

/// A floating-point comparison, as the set of outcomes for which it holds.
pub(crate) fn float_predicate(word: &[u8]) -> Option<u32> {
    let ordered = IntPredicate::NE.0 | IntPredicate::EQUAL;
    let (unordered, relation) = match word {
        b"false" => return Some(0),
        b"true" => return Some(ordered | UNORDERED),
        b"ord" => return Some(ordered),
        b"uno" => return Some(UNORDERED),
        [b'o', relation @ ..] => (0, relation),
        [b'u', relation @ ..] => (UNORDERED, relation),
        _ => return None,
    };
    let holds = match relation {
        b"eq" => IntPredicate::EQ.0,
        b"ne" => IntPredicate::NE.0,
        _ => outcomes(relation)?,
    };
    Some(unordered | holds)
}

pub(crate) fn float_predicate_holds(predicate: u32, outcome: Option<std::cmp::Ordering>) -> bool {
    predicate & outcome.map_or(UNORDERED, outcome_bit) != 0
}
