//! What an instruction is, as far as its price goes.

use phid_ir::{Function, Intrinsic, Opcode, TypeKind, Value};

use super::Cost;

/// Instructions, grouped as coarsely as their prices allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    /// Integer division and remainder.
    Divide,
    And,
    Or,
    Xor,
    Shift,
    /// Integer comparison.
    Compare,
    Select,
    Truncate,
    ZeroExtend,
    SignExtend,
    /// A cast that leaves the register as it is.
    NoOpCast,
    /// `getelementptr`.
    Address {
        constant_offset: bool,
    },
    Float,
    /// `extractvalue` and `insertvalue`.
    Aggregate,
    Vector,
    Freeze,
    AddWithOverflow,
    SubWithOverflow,
    MulWithOverflow,
    MinMax,
    FunnelShift,
    OtherIntrinsic,
    Other,
}

impl Operation {
    pub(crate) fn of(function: &Function, instruction: Value) -> Self {
        use Opcode::*;
        match function.op(instruction) {
            _ if function.type_kind(function.ty(instruction)) == TypeKind::Vector => Self::Vector,
            Add => Self::Add,
            Sub => Self::Sub,
            Mul => Self::Mul,
            And => Self::And,
            Or => Self::Or,
            Xor => Self::Xor,
            op if op.is_division() => Self::Divide,
            op if op.is_shift() => Self::Shift,
            ICmp => Self::Compare,
            Select => Self::Select,
            Trunc => Self::Truncate,
            ZExt => Self::ZeroExtend,
            SExt => Self::SignExtend,
            PtrToInt | PtrToAddr | IntToPtr | BitCast => Self::NoOpCast,
            GetElementPtr => Self::Address {
                constant_offset: function
                    .operands(instruction)
                    .skip(1)
                    .all(|index| function.op(index) == Int),
            },
            FAdd | FSub | FMul | FDiv | FRem | FNeg | FCmp | FPTrunc | FPExt | FPToUI | FPToSI
            | UIToFP | SIToFP => Self::Float,
            ExtractValue | InsertValue => Self::Aggregate,
            ExtractElement => Self::Vector,
            Freeze => Self::Freeze,
            Call => match function.facts_of(instruction).intrinsic() {
                Some(Intrinsic::AddWithOverflow) => Self::AddWithOverflow,
                Some(Intrinsic::SubWithOverflow) => Self::SubWithOverflow,
                Some(Intrinsic::MulWithOverflow) => Self::MulWithOverflow,
                Some(Intrinsic::MinMax) => Self::MinMax,
                Some(Intrinsic::FunnelShift) => Self::FunnelShift,
                _ => Self::OtherIntrinsic,
            },
            _ => Self::Other,
        }
    }

    /// Its price on most architectures.
    pub(super) fn typical_cost(self) -> Cost {
        use Operation::*;
        match self {
            // These only rename registers, or become the displacement of a load or store.
            Truncate | NoOpCast | Aggregate | Freeze | Address { constant_offset: true } => 0,
            Add | Sub | Mul | And | Or | Xor | Shift | Select | ZeroExtend | SignExtend => 1,
            Address { constant_offset: false } | Float | Vector => 1,
            // A copy's result goes through a PHI, so a flag has to be moved into a register.
            Compare | AddWithOverflow | SubWithOverflow | MulWithOverflow => 2,
            MinMax | FunnelShift => 2,
            Divide | OtherIntrinsic | Other => 4,
        }
    }
}
