//! What a value is.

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

            /// Empty for what is no instruction.
            #[inline]
            pub(crate) fn word(self) -> &'static [u8] {
                match self {
                    $(Self::$instruction => $word,)*
                    _ => b"",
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
