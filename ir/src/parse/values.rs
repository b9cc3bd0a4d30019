//! Operands: local values, constants and labels.

use super::Parser;
use crate::error::{Error, Result, quote};
use crate::function::Span;
use crate::{Block, Opcode, Type, TypeKind, Value, lex};

impl Parser<'_> {
    /// Reads a type and a value as the next operand, and returns the type.
    #[inline]
    pub(super) fn typed_operand(&mut self) -> Result<Type> {
        let ty = self.ty()?;
        self.operand(ty).map(|()| ty)
    }

    /// Reads a comma, a type and a value.
    #[inline]
    pub(super) fn next_operand(&mut self) -> Result<Type> {
        self.cursor.expect(b',')?;
        self.typed_operand()
    }

    #[inline]
    pub(super) fn operand(&mut self, ty: Type) -> Result<()> {
        let start = self.cursor.at;
        let value = self.value(ty)?;
        self.push(value, Block::NONE, start);
        Ok(())
    }

    /// Reads `label %name` as an edge.
    #[inline]
    pub(super) fn edge(&mut self) -> Result<()> {
        self.cursor.expect_word("label")?;
        let start = self.cursor.at;
        let target = self.block_name()?;
        self.push(self.function.label(target), target, start);
        Ok(())
    }

    /// Adds the operand that was just read from `start` on.
    #[inline(always)]
    fn push(&mut self, value: Value, block: Block, start: usize) {
        let hole = Span::new(start - self.current_start, self.cursor.end - self.current_start);
        self.function.push_operand(self.current, value, block, hole);
    }

    #[inline(always)]
    pub(super) fn value(&mut self, ty: Type) -> Result<Value> {
        if self.cursor.peek() != b'%' {
            return self.constant(ty);
        }
        let at = self.cursor.at;
        let name = self.local_name()?;
        let value = self.mention(name, at);
        if self.function.ty(value) != ty || ty == Type::LABEL {
            self.settle_type(value, ty, at)?;
        }
        Ok(value)
    }

    fn settle_type(&mut self, value: Value, ty: Type, at: usize) -> Result<()> {
        if ty == Type::LABEL || self.function.op(value) == Opcode::Label {
            return Err(match ty {
                Type::LABEL => {
                    Error::new(crate::ErrorKind::Unsupported, at, "a block is used as a value")
                }
                _ => self.about(value, at, "is a block, not a value"),
            });
        }
        match self.function.ty(value) {
            // A debug use must not teach us anything, or `-g` could change a decision.
            Type::UNKNOWN if self.function.op(self.current) == Opcode::Debug => Ok(()),
            Type::UNKNOWN => {
                self.function.node_mut(value).ty = ty;
                Ok(())
            }
            known => self.check_type(value, known, ty, at),
        }
    }

    #[inline]
    pub(super) fn check_type(&self, value: Value, known: Type, ty: Type, at: usize) -> Result<()> {
        if known == ty || ty == Type::UNKNOWN || self.function.may_be_same_type(known, ty) {
            return Ok(());
        }
        let [known, ty] = [known, ty].map(|ty| quote(&self.function.type_text(ty)));
        Err(self.about(value, at, &format!("has the type {ty} here, but {known} elsewhere")))
    }

    fn constant(&mut self, ty: Type) -> Result<Value> {
        let start = self.cursor.at;
        match self.cursor.peek() {
            b'0'..=b'9' | b'-' | b'+' => return self.number(ty),
            b'@' => drop(self.cursor.name()?),
            _ => {
                let word = self.cursor.peek_word();
                self.cursor.skip_constant(|_| ())?;
                let is_pointer = self.function.type_kind(ty) == TypeKind::Pointer;
                match word {
                    b"null" if is_pointer => return Ok(self.function.null(ty)),
                    b"true" | b"false" if ty == Type::BOOL => {
                        return Ok(self.function.bool(word == b"true"));
                    }
                    b"undef" => return Ok(self.function.undef(ty)),
                    b"poison" => return Ok(self.function.poison(ty)),
                    b"zeroinitializer" if let Some(zero) = self.function.zero(ty) => {
                        return Ok(zero);
                    }
                    b"null" | b"true" | b"false" => self.check_constant_type(ty, start, false)?,
                    _ if may_trap(&self.cursor.text[start..self.cursor.end]) => {
                        self.function.is_immovable = true
                    }
                    _ => {}
                }
            }
        }
        Ok(self.function.spelled_constant(ty, Span::new(start, self.cursor.end)))
    }

    #[inline]
    fn number(&mut self, ty: Type) -> Result<Value> {
        let (source, start) = (self.cursor.text, self.cursor.at);
        let is_negative = self.cursor.peek() == b'-';
        let fits = matches!(ty.int_bits(), Some(1..=128));
        if fits
            && let Some((magnitude, end)) = lex::decimal(source, start + usize::from(is_negative))
            && !source.get(end).is_some_and(|&byte| crate::scan::is_name_byte(byte))
        {
            self.cursor.advance_to(end);
            let number = if is_negative {
                u128::from(magnitude).wrapping_neg()
            } else {
                u128::from(magnitude)
            };
            return Ok(self.function.int_spelled(ty, number, Some(Span::new(start, end))));
        }
        let numeral = self.cursor.numeral();
        let text = Span::new(start, self.cursor.end);
        let digits = &numeral[usize::from(is_negative)..];
        if lex::is_number(digits) {
            self.check_constant_type(ty, start, ty.int_bits().is_some())?;
            if fits {
                let add_digit = |number: u128, digit: &u8| {
                    number.wrapping_mul(10).wrapping_add(u128::from(digit - b'0'))
                };
                let magnitude = digits.iter().fold(0, add_digit);
                let number = if is_negative { magnitude.wrapping_neg() } else { magnitude };
                return Ok(self.function.int_spelled(ty, number, Some(text)));
            }
        } else {
            let numeral = str::from_utf8(numeral).unwrap_or_default();
            let bits = match numeral.strip_prefix("0x") {
                Some(hex) if hex.starts_with(['H', 'K', 'L', 'M', 'R']) => None,
                Some(hex) => Some(u64::from_str_radix(hex, 16).ok()),
                None => Some(numeral.parse().ok().map(f64::to_bits)),
            };
            self.check_constant_type(
                ty,
                start,
                self.function.type_kind(ty) == TypeKind::Float && bits != Some(None),
            )?;
            if let (Type::FLOAT | Type::DOUBLE, Some(Some(bits))) = (ty, bits) {
                return Ok(self.function.float_spelled(ty, bits, Some(text)));
            }
        }
        Ok(self.function.spelled_constant(ty, text))
    }

    fn check_constant_type(&self, ty: Type, start: usize, fits: bool) -> Result<()> {
        if fits || self.function.has_type_aliases || ty == Type::UNKNOWN {
            return Ok(());
        }
        let (constant, ty) =
            (quote(&self.cursor.text[start..self.cursor.end]), quote(&self.function.type_text(ty)));
        Err(Error::invalid(start, format!("{constant} is not a constant of the type {ty}")))
    }
}

/// LLVM 14 has constant expressions that divide. Any use of one may trap, wherever it is moved,
/// so a function that has one is left alone.
fn may_trap(constant: &[u8]) -> bool {
    let mut outside_strings = constant.split(|&byte| byte == b'"').step_by(2);
    outside_strings.any(|part| {
        part.windows(4).any(|word| matches!(word, b"udiv" | b"sdiv" | b"urem" | b"srem"))
    })
}
