//! Constants and index lists, interned so that equal ones have equal handles.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use smallvec::SmallVec;

use super::{Function, Name, Opcode, Span, Type, TypeKind, Value};
use crate::{lex, slot};

#[derive(Default)]
pub(crate) struct Constants {
    table: HashTable<(u64, Value)>,
    hasher: DefaultHashBuilder,
    /// The bits of integers and floats.
    numbers: Vec<u128>,
    index_lists: Vec<SmallVec<[u32; 4]>>,
    index_list_numbers: HashMap<SmallVec<[u32; 4]>, u32>,
}

/// The low `bits` bits of `number`.
#[inline]
fn truncate(number: u128, bits: u32) -> u128 {
    number & u128::MAX >> (128 - bits)
}

impl Function {
    /// The integer `number`, cut to the width of `ty`, which may be at most 128 bits.
    pub fn int(&mut self, ty: Type, number: u128) -> Value {
        self.int_spelled(ty, number, None)
    }

    #[inline]
    pub(crate) fn int_spelled(&mut self, ty: Type, number: u128, text: Option<Span>) -> Value {
        let bits = ty.int_bits().expect("an integer type");
        let number = truncate(number, bits);
        self.number(Opcode::Int, ty, number, |function| {
            text.unwrap_or_else(|| match (bits, number) {
                (1, 0) => function.add_text(b"false"),
                (1, _) => function.add_text(b"true"),
                _ => {
                    let signed = (number << (128 - bits)) as i128 >> (128 - bits);
                    function.add_text(itoa::Buffer::new().format(signed).as_bytes())
                }
            })
        })
    }

    pub fn bool(&mut self, truth: bool) -> Value {
        self.int(Type::BOOL, u128::from(truth))
    }

    /// A `float` or `double`. A `float` must be exactly representable.
    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        self.float_spelled(ty, number.to_bits(), None)
    }

    pub(crate) fn float_spelled(&mut self, ty: Type, bits: u64, text: Option<Span>) -> Value {
        self.number(Opcode::Float, ty, u128::from(bits), |function| {
            text.unwrap_or_else(|| function.add_text(format!("0x{bits:016X}").as_bytes()))
        })
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.number(Opcode::Undef, ty, 0, |function| function.add_text(b"undef"))
    }

    pub fn poison(&mut self, ty: Type) -> Value {
        self.number(Opcode::Poison, ty, 0, |function| function.add_text(b"poison"))
    }

    pub(crate) fn null(&mut self, ty: Type) -> Value {
        self.number(Opcode::Null, ty, 0, |function| function.add_text(b"null"))
    }

    /// The zero of a scalar type that has constants of its own.
    pub fn zero(&mut self, ty: Type) -> Option<Value> {
        match self.type_kind(ty) {
            TypeKind::Int if ty.int_bits() <= Some(128) => Some(self.int(ty, 0)),
            TypeKind::Float if ty == Type::FLOAT || ty == Type::DOUBLE => Some(self.float(ty, 0.0)),
            TypeKind::Pointer => Some(self.null(ty)),
            _ => None,
        }
    }

    #[inline]
    fn number(
        &mut self,
        op: Opcode,
        ty: Type,
        number: u128,
        text: impl FnOnce(&mut Self) -> Span,
    ) -> Value {
        let hash = self
            .constants
            .hasher
            .hash_one((number as u64, (number >> 64) as u64 ^ u64::from(ty.0) << 8 ^ op as u64));
        let is_it = |&(_, known): &(u64, Value)| {
            let node = self.node(known);
            node.op == op && node.ty == ty && self.constants.numbers[node.detail as usize] == number
        };
        if let Some(&(_, known)) = self.constants.table.find(hash, is_it) {
            return known;
        }
        let text = text(self);
        self.constants.numbers.push(number);
        self.add_constant(hash, op, ty, self.constants.numbers.len() as u32 - 1, text)
    }

    /// A global, or a constant that is known only by its text.
    pub(crate) fn spelled_constant(&mut self, ty: Type, text: Span) -> Value {
        let spelling = self.slice(text);
        let hash = self.constants.hasher.hash_one((spelling, ty));
        let is_it = |&(_, known): &(u64, Value)| {
            self.ty(known) == ty && self.constant_text(known) == spelling
        };
        if let Some(&(_, known)) = self.constants.table.find(hash, is_it) {
            return known;
        }
        match spelling {
            [b'@', name @ ..] => {
                self.add_constant(hash, Opcode::Global, ty, slot::facts(name).bits(), text)
            }
            _ => self.add_constant(hash, Opcode::Constant, ty, 0, text),
        }
    }

    #[inline]
    fn add_constant(&mut self, hash: u64, op: Opcode, ty: Type, detail: u32, text: Span) -> Value {
        let constant = self.add_node(op, ty, Name::Text(text));
        self.node_mut(constant).detail = detail;
        self.constants.table.insert_unique(hash, (hash, constant), |&(hash, _)| hash);
        constant
    }

    pub(crate) fn reserve_constants(&mut self, count: usize) {
        self.constants.table.reserve(count, |&(hash, _)| hash);
        self.constants.numbers.reserve(count);
    }

    fn constant_text(&self, constant: Value) -> &[u8] {
        match self.node(constant).name {
            Name::Text(text) => self.slice(text),
            Name::Number(_) => &[],
        }
    }

    /// An integer constant, extended with zeros.
    #[inline]
    pub fn unsigned(&self, value: Value) -> Option<u128> {
        let node = self.node(value);
        (node.op == Opcode::Int).then(|| self.constants.numbers[node.detail as usize])
    }

    /// An integer constant, extended with its sign.
    #[inline]
    pub fn signed(&self, value: Value) -> Option<i128> {
        let (number, spare) = (self.unsigned(value)?, 128 - self.ty(value).int_bits()?);
        Some((number << spare) as i128 >> spare)
    }

    pub fn float_value(&self, value: Value) -> Option<f64> {
        let node = self.node(value);
        (node.op == Opcode::Float)
            .then(|| f64::from_bits(self.constants.numbers[node.detail as usize] as u64))
    }

    /// Whether `value` is `zeroinitializer`.
    pub fn is_zero_aggregate(&self, value: Value) -> bool {
        self.op(value) == Opcode::Constant && self.constant_text(value) == b"zeroinitializer"
    }

    /// Whether an [`Opcode::Constant`] is made of plain numbers: no undef, poison, global or
    /// expression anywhere in it.
    pub fn is_plain_data(&self, constant: Value) -> bool {
        let mut cursor = lex::Cursor::new(self.constant_text(constant), 0);
        while !cursor.is_done() {
            match (cursor.peek(), cursor.word()) {
                (b'@' | b'"', _) | (_, b"undef" | b"poison") => return false,
                (_, []) => cursor.skip(1),
                (_, word) if word != b"splat" && lex::is_expression_word(word) => return false,
                _ => {}
            }
        }
        true
    }

    pub(crate) fn intern_indices(&mut self, indices: SmallVec<[u32; 4]>) -> u32 {
        let Constants { index_lists, index_list_numbers, .. } = &mut self.constants;
        *index_list_numbers.entry(indices).or_insert_with_key(|indices| {
            index_lists.push(indices.clone());
            index_lists.len() as u32 - 1
        })
    }

    /// The index list of an `extractvalue` or `insertvalue`.
    pub fn indices(&self, instruction: Value) -> &[u32] {
        debug_assert!(matches!(self.op(instruction), Opcode::ExtractValue | Opcode::InsertValue));
        &self.constants.index_lists[self.node(instruction).detail as usize]
    }
}
