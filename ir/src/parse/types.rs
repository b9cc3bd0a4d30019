//! Types, with typed or opaque pointers.

use smallvec::{SmallVec, smallvec};

use super::Parser;
use crate::error::{Error, ErrorKind, Result};
use crate::function::Span;
use crate::{MAX_NESTING, Type, TypeKind, lex, slot};

/// LLVM's widest integer.
const MAX_INT_BITS: u64 = 1 << 23;

impl Parser<'_> {
    #[inline(always)]
    pub(super) fn ty(&mut self) -> Result<Type> {
        let start = self.cursor.at;
        let ty = match self.cursor.peek() {
            b'i' if let Some((bits @ 1..=MAX_INT_BITS, end)) =
                lex::decimal(self.cursor.text, start + 1) =>
            {
                self.cursor.advance_to(end);
                Type::int(bits as u32)
            }
            b'p' if self.cursor.eat_word("ptr") => Type::PTR,
            b'v' if self.cursor.eat_word("void") => Type::VOID,
            _ => self.other_type()?,
        };
        match (self.cursor.peek(), self.cursor.byte(1)) {
            (b'*' | b'(', _) | (b'a', b'd') => self.type_suffixes(ty, start),
            _ => Ok(ty),
        }
    }

    fn other_type(&mut self) -> Result<Type> {
        let start = self.cursor.at;
        if self.module_has_aliases && self.cursor.peek() == b'%' {
            self.give_up_on_types();
        }
        match self.cursor.peek() {
            b'%' => match self.cursor.name()? {
                name @ [slot::PLAIN, ..] => Ok(Type::from_slot(slot::index(name))),
                name if lex::is_number(name) => Ok(self.named_by_text(TypeKind::Named, start)),
                name => {
                    let message =
                        format!("the type {} is never defined", crate::error::quote(name));
                    Err(Error::invalid(start, message))
                }
            },
            b'{' => self.structure(start, false),
            b'<' | b'[' => {
                let is_vector = self.cursor.peek() == b'<';
                self.cursor.skip(1);
                if is_vector && self.cursor.peek() == b'{' {
                    return self.structure(start, true);
                }
                let scalable = is_vector && self.cursor.eat_word("vscale");
                if scalable {
                    self.cursor.expect(b'x')?;
                }
                let length = self.cursor.number()?;
                self.cursor.expect(b'x')?;
                let element = smallvec![self.nested_type()?];
                self.cursor.expect(if is_vector { b'>' } else { b']' })?;
                let kind = if is_vector { TypeKind::Vector } else { TypeKind::Array };
                Ok(self.intern(kind, length | u64::from(scalable) << 63, element, start))
            }
            _ if self.cursor.eat_word("target") => {
                self.cursor.skip_group()?;
                Ok(self.named_by_text(TypeKind::Other, start))
            }
            _ => {
                let word = self.cursor.peek_word();
                let ty = Type::keyword(word).ok_or_else(|| match word {
                    [b'i', width @ ..] if lex::is_number(width) => Error::invalid(
                        start,
                        format!("an integer may have 1 to {MAX_INT_BITS} bits"),
                    ),
                    _ => self.cursor.expected("a type"),
                })?;
                self.cursor.skip(word.len());
                Ok(ty)
            }
        }
    }

    /// Where one type may have two spellings, types cannot be checked, so no pass may run.
    fn give_up_on_types(&mut self) {
        self.function.has_type_aliases = true;
        self.function.is_immovable = true;
    }

    fn nested_type(&mut self) -> Result<Type> {
        if self.nesting == MAX_NESTING {
            let message = format!("types may be nested at most {MAX_NESTING} deep");
            return Err(Error::new(ErrorKind::Limit, self.cursor.at, message));
        }
        self.nesting += 1;
        let ty = self.ty();
        self.nesting -= 1;
        ty
    }

    /// Reads types up to `closer`, and says whether they end in `...`.
    fn type_list(&mut self, closer: u8, types: &mut SmallVec<[Type; 4]>) -> Result<bool> {
        self.cursor.skip(1);
        let mut is_variadic = false;
        while self.cursor.peek() != closer {
            is_variadic = self.cursor.eat_word("...");
            if !is_variadic {
                types.push(self.nested_type()?);
            }
            if is_variadic || !self.cursor.eat(b',') {
                break;
            }
        }
        self.cursor.expect(closer).map(|()| is_variadic)
    }

    fn structure(&mut self, start: usize, is_packed: bool) -> Result<Type> {
        let mut fields = SmallVec::new();
        self.type_list(b'}', &mut fields)?;
        if is_packed {
            self.cursor.expect(b'>')?;
        }
        Ok(self.intern(TypeKind::Struct, u64::from(is_packed), fields, start))
    }

    fn type_suffixes(&mut self, mut ty: Type, start: usize) -> Result<Type> {
        loop {
            if self.cursor.peek() == b'(' {
                // This would also nest types without the parser recursing, and so past its limit.
                if self.function.type_kind(ty) == TypeKind::Function {
                    return Err(Error::invalid(
                        self.cursor.at,
                        "a function cannot return a function",
                    ));
                }
                let mut parts = smallvec![ty];
                let is_variadic = self.type_list(b')', &mut parts)?;
                ty = self.intern(TypeKind::Function, u64::from(is_variadic), parts, start);
            } else if self.cursor.eat(b'*') {
                ty = self.intern(TypeKind::Pointer, 0, smallvec![ty], start);
            } else if self.cursor.eat_word("addrspace") {
                let space = self.address_space()?;
                ty = match space {
                    _ if self.cursor.eat(b'*') => {
                        self.intern(TypeKind::Pointer, space, smallvec![ty], start)
                    }
                    0 if ty == Type::PTR => ty,
                    _ => self.intern(TypeKind::Pointer, space, SmallVec::new(), start),
                };
            } else {
                return Ok(ty);
            }
        }
    }

    fn address_space(&mut self) -> Result<u64> {
        self.cursor.expect(b'(')?;
        let space = if self.cursor.peek() == b'"' {
            // The data layout says which number this stands for, so one type has two spellings.
            self.give_up_on_types();
            self.cursor
                .string()?
                .iter()
                .fold(1 << 24, |code: u64, &byte| code.wrapping_mul(257) ^ u64::from(byte))
        } else {
            self.cursor.number()?
        };
        self.cursor.expect(b')').map(|()| space)
    }

    fn intern(
        &mut self,
        kind: TypeKind,
        number: u64,
        parts: SmallVec<[Type; 4]>,
        start: usize,
    ) -> Type {
        self.function.types.intern(kind, number, parts, Span::new(start, self.cursor.end))
    }

    fn named_by_text(&mut self, kind: TypeKind, start: usize) -> Type {
        let text = Span::new(start, self.cursor.end);
        self.function.types.intern_name(kind, &self.cursor.text[text.range()], text)
    }
}
