//! Types, interned per function so that equal types have equal handles.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Function, Span};
use crate::slot;

/// Integers, keywords and named types are coded in the handle. The rest index a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Unknown,
    Void,
    Int,
    Float,
    Pointer,
    Vector,
    Array,
    Struct,
    /// A struct, or an alias of any type.
    Named,
    Function,
    Other,
}

const KEYWORDS: [(&str, TypeKind); 15] = [
    ("?", TypeKind::Unknown),
    ("void", TypeKind::Void),
    ("ptr", TypeKind::Pointer),
    ("float", TypeKind::Float),
    ("double", TypeKind::Float),
    ("label", TypeKind::Other),
    ("token", TypeKind::Other),
    ("metadata", TypeKind::Other),
    ("half", TypeKind::Float),
    ("bfloat", TypeKind::Float),
    ("fp128", TypeKind::Float),
    ("x86_fp80", TypeKind::Float),
    ("ppc_fp128", TypeKind::Float),
    ("x86_mmx", TypeKind::Other),
    ("x86_amx", TypeKind::Other),
];

impl Type {
    /// The type of a result that its instruction does not spell out and that no use has shown.
    pub const UNKNOWN: Self = Self(0);
    pub const VOID: Self = Self(1);
    pub(crate) const PTR: Self = Self(2);
    pub const FLOAT: Self = Self(3);
    pub const DOUBLE: Self = Self(4);
    pub(crate) const LABEL: Self = Self(5);
    pub const TOKEN: Self = Self(6);
    pub(crate) const METADATA: Self = Self(7);
    pub const BOOL: Self = Self::int(1);

    const INT: u32 = 1 << 31;
    const SLOT: u32 = 1 << 30;

    pub(crate) const fn int(bits: u32) -> Self {
        Self(Self::INT | bits)
    }

    pub(crate) fn from_slot(index: u32) -> Self {
        Self(Self::SLOT | index)
    }

    #[inline]
    pub(crate) fn keyword(word: &[u8]) -> Option<Self> {
        KEYWORDS.iter().position(|(name, _)| name.as_bytes() == word).map(|at| Self(at as u32))
    }

    /// The width, if this is a scalar integer.
    #[inline]
    pub fn int_bits(self) -> Option<u32> {
        (self.0 & Self::INT != 0).then_some(self.0 & !Self::INT)
    }

    /// Different for different types of one function.
    pub fn number(self) -> u64 {
        u64::from(self.0)
    }

    fn slot(self) -> Option<u32> {
        (self.0 >> 30 == 1).then_some(self.0 & !Self::SLOT)
    }
}

/// What makes two compound types the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Structure {
    pub kind: u8,
    /// A length, an address space, or bits for packed, scalable and variadic.
    pub number: u64,
    /// Fields; the element; the pointee; or the result and then the parameters.
    pub parts: SmallVec<[Type; 4]>,
}

struct Compound {
    kind: TypeKind,
    structure: Structure,
    text: Span,
    /// How many scalars it holds in all.
    leaves: u64,
}

#[derive(Default)]
pub(crate) struct Types {
    compounds: Vec<Compound>,
    by_structure: HashMap<Structure, Type>,
    /// Target types and named types that have no slot.
    by_name: HashMap<Vec<u8>, Type>,
    /// From a named type to a literal type whose fields nest in the same way.
    pub shapes: HashMap<Type, Type>,
}

impl Types {
    #[inline]
    fn compound(&self, ty: Type) -> Option<&Compound> {
        self.compounds.get((ty.0 as usize).wrapping_sub(KEYWORDS.len()))
    }

    fn push(&mut self, kind: TypeKind, structure: Structure, text: Span) -> Type {
        let leaves_of = |part: &Type| self.compound(*part).map_or(1, |inner| inner.leaves);
        let sum = structure.parts.iter().map(leaves_of).fold(0, u64::saturating_add);
        let leaves = match kind {
            TypeKind::Struct => sum,
            TypeKind::Array => sum.saturating_mul(structure.number),
            _ => 1,
        };
        self.compounds.push(Compound { kind, structure, text, leaves });
        Type((KEYWORDS.len() + self.compounds.len() - 1) as u32)
    }

    pub fn intern(
        &mut self,
        kind: TypeKind,
        number: u64,
        parts: SmallVec<[Type; 4]>,
        text: Span,
    ) -> Type {
        let structure = Structure { kind: kind as u8, number, parts };
        if let Some(&known) = self.by_structure.get(&structure) {
            return known;
        }
        let ty = self.push(kind, structure.clone(), text);
        self.by_structure.insert(structure, ty);
        ty
    }

    pub fn intern_name(&mut self, kind: TypeKind, name: &[u8], text: Span) -> Type {
        if let Some(&known) = self.by_name.get(name) {
            return known;
        }
        let ty = self.push(
            kind,
            Structure { kind: kind as u8, number: 0, parts: SmallVec::new() },
            text,
        );
        self.by_name.insert(name.to_vec(), ty);
        ty
    }

    /// What a call of type `ty` returns: `ty` may be a whole signature or just its result.
    pub fn call_result(&self, ty: Type) -> Type {
        match self.compound(ty) {
            Some(signature) if signature.kind == TypeKind::Function => signature.structure.parts[0],
            _ => ty,
        }
    }

    fn shape(&self, ty: Type) -> Option<&Compound> {
        self.compound(self.shapes.get(&ty).copied().unwrap_or(ty))
    }
}

impl Function {
    #[inline]
    pub fn type_kind(&self, ty: Type) -> TypeKind {
        match KEYWORDS.get(ty.0 as usize) {
            Some(&(_, kind)) => kind,
            None if ty.int_bits().is_some() => TypeKind::Int,
            None => self.types.compound(ty).map_or(TypeKind::Named, |compound| compound.kind),
        }
    }

    /// Whether a pass may make a PHI of this type. Some target types are tokens in all but name.
    #[inline]
    pub fn can_be_joined(&self, ty: Type) -> bool {
        !matches!(self.type_kind(ty), TypeKind::Unknown | TypeKind::Other)
    }

    /// Whether `ty` is a pointer into address space 0.
    pub fn is_default_pointer(&self, ty: Type) -> bool {
        ty == Type::PTR
            || self.types.compound(ty).is_some_and(|pointer| {
                pointer.kind == TypeKind::Pointer && pointer.structure.number == 0
            })
    }

    /// The kind of a vector's elements, or of any other type itself.
    pub(crate) fn element_kind(&self, ty: Type) -> TypeKind {
        match self.types.compound(ty) {
            Some(vector) if vector.kind == TypeKind::Vector => {
                self.type_kind(vector.structure.parts[0])
            }
            _ => self.type_kind(ty),
        }
    }

    /// How many leaves the field of `aggregate` at `path` holds. A leaf is a field that cannot be
    /// looked into, so the leaves of an aggregate's fields add up to its own.
    pub fn leaves(&self, aggregate: Type, path: &[u32]) -> Option<u64> {
        let mut field = self.types.shapes.get(&aggregate).copied().unwrap_or(aggregate);
        for &index in path {
            let Compound { kind, structure, .. } = self.types.compound(field)?;
            field = match kind {
                TypeKind::Struct => *structure.parts.get(index as usize)?,
                TypeKind::Array if u64::from(index) < structure.number => structure.parts[0],
                _ => return None,
            };
        }
        Some(self.types.compound(field).map_or(1, |compound| compound.leaves))
    }

    /// Whether `memory` is `value`, or just the bytes for it. A pointer may have four or eight.
    pub fn fills(&self, value: Type, memory: Type) -> bool {
        let is_bytes = |array: &&Compound| {
            array.kind == TypeKind::Array && array.structure.parts[0] == Type::int(8)
        };
        match (
            value,
            self.types.compound(memory).filter(is_bytes).map(|array| array.structure.number),
        ) {
            (Type::PTR | Type::FLOAT, Some(4)) | (Type::PTR | Type::DOUBLE, Some(8)) => true,
            (_, Some(bytes)) if let Some(bits) = value.int_bits() => {
                u64::from(bits.div_ceil(8)) == bytes
            }
            _ => value == memory,
        }
    }

    /// Whether [`Self::leaves`] can look into `ty`.
    pub fn has_known_fields(&self, ty: Type) -> bool {
        self.types
            .shape(ty)
            .is_some_and(|shape| matches!(shape.kind, TypeKind::Struct | TypeKind::Array))
    }

    /// Whether LLVM may take two types that we tell apart for one. It reads every typed pointer as
    /// `ptr`, and sees through aliases. Recurses no deeper than the parser did.
    #[cold]
    pub(crate) fn may_be_same_type(&self, a: Type, b: Type) -> bool {
        let structure = |ty| self.types.compound(ty).map(|compound| &compound.structure);
        let number = |ty| structure(ty).map_or(0, |structure| structure.number);
        let squeezed =
            |ty| self.type_text(ty).into_iter().filter(|byte| !byte.is_ascii_whitespace());
        match (self.type_kind(a), self.type_kind(b)) {
            _ if a == b || self.has_type_aliases => true,
            (TypeKind::Pointer, TypeKind::Pointer) => number(a) == number(b),
            (TypeKind::Other, TypeKind::Other) => squeezed(a).eq(squeezed(b)),
            (TypeKind::Named, _) => false,
            _ => structure(a).zip(structure(b)).is_some_and(|(a, b)| {
                (a.kind, a.number, a.parts.len()) == (b.kind, b.number, b.parts.len())
                    && a.parts.iter().zip(&b.parts).all(|(&a, &b)| self.may_be_same_type(a, b))
            }),
        }
    }

    pub(crate) fn type_text(&self, ty: Type) -> Vec<u8> {
        let mut text = Vec::new();
        self.write_type(ty, &mut text);
        text
    }

    pub(crate) fn write_type(&self, ty: Type, out: &mut Vec<u8>) {
        if let Some(bits) = ty.int_bits() {
            out.push(b'i');
            out.extend_from_slice(itoa::Buffer::new().format(bits).as_bytes());
        } else if let Some(index) = ty.slot() {
            out.push(b'%');
            slot::write(out, index, None);
        } else if let Some(compound) = self.types.compound(ty) {
            out.extend_from_slice(self.slice(compound.text));
        } else {
            out.extend_from_slice(KEYWORDS[ty.0 as usize].0.as_bytes());
        }
    }
}
