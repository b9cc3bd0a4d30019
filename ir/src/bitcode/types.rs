//! The module's table of types, each with its spelling in a sketch.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::codes::ty as code;
use super::stream::Block;
use super::text_layout::Table;
use super::{MALFORMED, Result, Unsupported, entry, narrow, require};

/// Types share their parts, so a few records could spell any amount of text.
const LONGEST_SPELLING: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Void,
    Int { bits: u64 },
    Float,
    Double,
    OtherFloat,
    Vector { length: u64, is_scalable: bool },
    Array,
    Struct,
    Function { is_variadic: bool },
    Metadata,
    Label,
    Other,
}

pub struct Type {
    pub kind: Kind,
    /// An element, the fields, or a result and the parameters.
    pub parts: SmallVec<[u32; 4]>,
    /// Empty for a function's, which a sketch gives by reference.
    pub spelling: String,
}

#[derive(Default)]
pub struct Types {
    all: Vec<Type>,
    by_spelling: HashMap<Vec<u8>, u32>,
    /// The lines of a sketch that define the named ones.
    pub definitions: String,
    pointer: Option<u32>,
    boolean: Option<u32>,
}

impl Types {
    pub fn read(mut block: Block, budget: usize) -> Result<Self> {
        let (mut types, mut fields, mut spelled) = (Self::default(), Vec::new(), 0);
        while let Some(code) = block.record(&mut fields)? {
            if code != code::COUNT && code != code::NAME {
                let ty = types.describe(code, &fields)?;
                spelled += ty.spelling.len();
                if ty.spelling.len() > LONGEST_SPELLING || spelled > budget {
                    return Err(Unsupported("a very long type"));
                }
                types.by_spelling.insert(ty.spelling.clone().into(), types.all.len() as u32);
                types.all.push(ty);
            }
            require(types.definitions.len() <= budget)?;
        }
        types.pointer = types.spelled(b"ptr").ok();
        types.boolean = types.spelled(b"i1").ok();
        Ok(types)
    }

    fn describe(&mut self, code: u32, fields: &[u64]) -> Result<Type> {
        let id = self.all.len() as u32;
        let keyword = |kind, word: &str| (kind, &[][..], word.to_owned());
        let (kind, parts, spelling) = match (code, fields) {
            (code::VOID, []) => keyword(Kind::Void, "void"),
            (code::FLOAT, []) => keyword(Kind::Float, "float"),
            (code::DOUBLE, []) => keyword(Kind::Double, "double"),
            (code::HALF, []) => keyword(Kind::OtherFloat, "half"),
            (code::BFLOAT, []) => keyword(Kind::OtherFloat, "bfloat"),
            (code::X86_FP80, []) => keyword(Kind::OtherFloat, "x86_fp80"),
            (code::FP128, []) => keyword(Kind::OtherFloat, "fp128"),
            (code::PPC_FP128, []) => keyword(Kind::OtherFloat, "ppc_fp128"),
            (code::LABEL, []) => keyword(Kind::Label, "label"),
            (code::METADATA, []) => keyword(Kind::Metadata, "metadata"),
            (code::TOKEN, []) => keyword(Kind::Other, "token"),
            (code::X86_MMX, []) => keyword(Kind::Other, "x86_mmx"),
            (code::X86_AMX, []) => keyword(Kind::Other, "x86_amx"),
            (code::INTEGER, &[bits @ 1..=u64::MAX]) => {
                keyword(Kind::Int { bits }, &format!("i{bits}"))
            }
            (code::POINTER, &[space]) => keyword(Kind::Other, &pointer_spelling(space)),
            (code::TARGET, _) => {
                keyword(Kind::Other, &format!("target(#{})", Table::Types.number(id)))
            }
            (code::ARRAY, &[length, element]) => {
                let element = &entry(&self.all, element)?.spelling;
                (Kind::Array, &fields[1..], format!("[{length} x {element}]"))
            }
            (code::VECTOR, &[length, element, ref scalable @ ..]) => {
                let is_scalable = scalable.first().is_some_and(|&flag| flag != 0);
                let spelling = self.vector_spelling(length, is_scalable, narrow(element)?)?;
                (Kind::Vector { length, is_scalable }, &fields[1..2], spelling)
            }
            (code::STRUCT, [packed, parts @ ..]) => {
                (Kind::Struct, parts, self.struct_spelling(*packed != 0, parts)?)
            }
            (code::NAMED_STRUCT | code::OPAQUE, [packed, parts @ ..]) => {
                let body = match code {
                    code::OPAQUE => "opaque".to_owned(),
                    _ => self.struct_spelling(*packed != 0, parts)?,
                };
                self.definitions += &format!("%T{id} = type {body}\n");
                (Kind::Struct, parts, format!("%T{id}"))
            }
            (code::FUNCTION, [variadic, parts @ ..]) if !parts.is_empty() => {
                (Kind::Function { is_variadic: *variadic != 0 }, parts, String::new())
            }
            _ => return Err(Unsupported("an unknown type")),
        };
        require(parts.iter().all(|&part| part < id.into()))?;
        Ok(Type { kind, parts: parts.iter().map(|&part| part as u32).collect(), spelling })
    }

    fn struct_spelling(&self, is_packed: bool, fields: &[u64]) -> Result<String> {
        let mut spelling = String::from(if is_packed { "<{" } else { "{" });
        for (index, &field) in fields.iter().enumerate() {
            spelling += if index == 0 { " " } else { ", " };
            spelling += &entry(&self.all, field)?.spelling;
            require(spelling.len() <= LONGEST_SPELLING + 64 * fields.len())?;
        }
        Ok(spelling + if is_packed { " }>" } else { " }" })
    }

    fn vector_spelling(&self, length: u64, is_scalable: bool, element: u32) -> Result<String> {
        let scale = if is_scalable { "vscale x " } else { "" };
        Ok(format!("<{scale}{length} x {}>", self.get(element)?.spelling))
    }

    #[inline(always)]
    pub fn get(&self, id: u32) -> Result<&Type> {
        entry(&self.all, id)
    }

    /// LLVM lists the type of every value, so those of results are all there to be found.
    #[inline]
    pub fn spelled(&self, spelling: &[u8]) -> Result<u32> {
        let known = self.pointer.filter(|_| spelling == b"ptr");
        let found = known.or_else(|| self.by_spelling.get(spelling).copied());
        found.ok_or(Unsupported("a type that is not listed"))
    }

    pub fn pointer(&self, space: u64) -> Result<u32> {
        match space {
            0 => self.pointer.ok_or(MALFORMED),
            _ => self.spelled(pointer_spelling(space).as_bytes()),
        }
    }

    pub fn boolean(&self) -> Result<u32> {
        self.boolean.ok_or(MALFORMED)
    }

    /// The literal struct of these fields.
    pub fn pair(&self, first: u32, second: u32) -> Result<u32> {
        self.spelled(self.struct_spelling(false, &[first.into(), second.into()])?.as_bytes())
    }

    /// The type of a vector's lanes, or else the type itself.
    pub fn scalar(&self, id: u32) -> Result<u32> {
        let ty = self.get(id)?;
        Ok(if matches!(ty.kind, Kind::Vector { .. }) { ty.parts[0] } else { id })
    }

    /// `scalar`, with as many lanes as `model` if that is a vector.
    pub fn shaped_like(&self, model: u32, scalar: u32) -> Result<u32> {
        match self.get(model)?.kind {
            Kind::Vector { length, is_scalable } => {
                self.spelled(self.vector_spelling(length, is_scalable, scalar)?.as_bytes())
            }
            _ => Ok(scalar),
        }
    }

    pub fn member(&self, aggregate: u32, index: u32) -> Result<u32> {
        let ty = self.get(aggregate)?;
        entry(&ty.parts, if ty.kind == Kind::Array { 0 } else { index }).copied()
    }

    /// The result and the parameters of a function type, and whether more may follow.
    #[inline]
    pub fn signature(&self, id: u32) -> Result<(u32, &[u32], bool)> {
        match self.get(id)? {
            Type { kind: Kind::Function { is_variadic }, parts, .. } => {
                Ok((parts[0], &parts[1..], *is_variadic))
            }
            _ => Err(MALFORMED),
        }
    }
}

fn pointer_spelling(space: u64) -> String {
    if space == 0 { "ptr".to_owned() } else { format!("ptr addrspace({space})") }
}
