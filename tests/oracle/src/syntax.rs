//! A parsed function.

use std::fmt;

use crate::value::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    Int(u32),
    Pointer,
    Struct(Vec<Type>),
    Array(Vec<Type>),
}

/// The index of a local value or a block. They share one name space, as they do in the text.
pub type Name = usize;

/// One function definition.
pub struct Function {
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) entry: Name,
    /// By name; `None` where the name is a value's.
    pub(crate) blocks: Vec<Option<Block>>,
    /// The type of each global variable.
    pub(crate) globals: Vec<Type>,
}

pub struct Parameter {
    pub name: Name,
    pub ty: Type,
    pub noundef: bool,
}

pub struct Block {
    pub phis: Vec<Phi>,
    pub instructions: Vec<Instruction>,
}

pub struct Phi {
    pub result: Name,
    pub inputs: Vec<(Operand, Name)>,
}

pub struct Instruction {
    pub result: Option<Name>,
    pub operation: Operation,
}

pub struct Operand {
    pub ty: Type,
    pub source: Source,
}

pub enum Source {
    Local(Name),
    Constant(Value),
}

pub enum Operation {
    /// Arithmetic, a comparison (by its predicate) or a minimum or maximum.
    Binary(Opcode, Operand, Operand),
    Cast(Opcode, Operand, Type),
    Select(Operand, Operand, Operand),
    Freeze(Operand),
    Extract(Operand, Vec<usize>),
    Insert(Operand, Operand, Vec<usize>),
    Alloca(Type),
    Load(Operand),
    Store {
        value: Operand,
        address: Operand,
        volatile: bool,
    },
    Call(Call),
    Invoke {
        call: Call,
        normal: Name,
        unwind: Name,
    },
    LandingPad,
    Jump(Name),
    /// A `switch`, or a conditional branch as a switch on one bit.
    Switch {
        on: Operand,
        default: Name,
        cases: Vec<(Value, Name)>,
    },
    Return(Operand),
    Resume(Operand),
    Unreachable,
}

pub struct Opcode {
    pub name: String,
    /// `nsw`, `exact` and the like.
    pub flags: Vec<String>,
}

pub struct Call {
    pub callee: String,
    pub result: Type,
    pub arguments: Vec<Operand>,
    pub noundef: bool,
    pub nounwind: bool,
}

impl Type {
    /// What a landing pad yields.
    pub fn exception() -> Type {
        Type::Struct(vec![Type::Pointer, Type::Int(32)])
    }

    /// The fields of an aggregate; none for any other type.
    pub fn fields(&self) -> &[Type] {
        match self {
            Type::Struct(fields) | Type::Array(fields) => fields,
            _ => &[],
        }
    }

    pub fn bits(&self) -> u32 {
        match self {
            Type::Int(bits) => *bits,
            _ => 64,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Void => write!(f, "void"),
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::Pointer => write!(f, "ptr"),
            Type::Struct(fields) => {
                let fields: Vec<_> = fields.iter().map(Type::to_string).collect();
                write!(f, "{{ {} }}", fields.join(", "))
            }
            Type::Array(elements) => write!(f, "[{} x {}]", elements.len(), elements[0]),
        }
    }
}

impl Opcode {
    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|present| present == flag)
    }
}
