//! Random instructions other than PHIs and terminators.

use super::{Generator, Typed};
use crate::syntax::Type;

pub const INTRINSICS: &[&str] = &["umin", "umax", "smin", "smax"];
const PREDICATES: &[&str] =
    &["eq", "eq", "ne", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const TOTAL: &[&str] = &["add", "add", "sub", "mul", "and", "or", "xor"];
/// Those that some operands make poison or undefined, even without a flag.
const PARTIAL: &[&str] = &["shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem"];

impl Generator {
    pub(super) fn instruction(&mut self) {
        let word = self.word.clone();
        let result = match self.rng.u8(..16) {
            0..=2 => {
                let (ty, address) = self.address();
                return self.store(&ty, &address);
            }
            3..=5 => {
                let (ty, address) = self.address();
                self.define(&ty, format!("load {ty}, ptr {address}"))
            }
            6 => {
                let ty = self.integer_type();
                let shown = self.operand(&ty);
                return self.show(&[shown]);
            }
            7 if self.chance(30) => {
                let address = self.operand(&Type::Pointer);
                self.define(&word, format!("call {word} @poke.{word}({address})"))
            }
            7 => {
                let call = self.call();
                self.define(&word, format!("call {call}"))
            }
            _ => {
                let ty = self.any_type();
                let operand = self.operand(&ty);
                self.operate_on(&operand)
            }
        };
        self.offer(result);
    }

    /// Emits an instruction that uses `value` and touches no memory.
    pub(super) fn operate_on(&mut self, value: &Typed) -> Typed {
        let ty = &value.ty;
        match (ty, self.rng.u8(..16)) {
            (Type::Pointer, ..8) => self.compare(value),
            (Type::Pointer, _) | (_, 0) => {
                let (condition, other) = (self.operand(&Type::Int(1)), self.partner(ty));
                let (yes, no) = self.either_order(value, &other);
                self.define(ty, format!("select {condition}, {yes}, {no}"))
            }
            (_, 1) => self.freeze(value),
            (Type::Int(1), 2..8) => {
                let word = self.word.clone();
                let (yes, no) = (self.partner(&word), self.partner(&word));
                self.define(&word, format!("select {value}, {yes}, {no}"))
            }
            (Type::Int(_), 2..5) => self.compare(value),
            (Type::Int(_), 8..10) => self.cast(value),
            (Type::Int(_), 10) if *ty == self.word => {
                let (name, other) = (self.pick(INTRINSICS), self.partner(ty));
                self.define(ty, format!("call {ty} @llvm.{name}.{ty}({value}, {other})"))
            }
            (Type::Int(_), _) => {
                let (opcode, other) = (self.arithmetic(), self.partner(ty));
                let (left, right) = self.either_order(value, &other);
                self.binary(opcode, left, right)
            }
            (_, ..8) => {
                let field = self.field(ty);
                self.extract(value, &field)
            }
            _ => {
                let field = self.field(ty);
                let inserted = self.operand(&field.ty);
                self.insert(value, &inserted, &field)
            }
        }
    }

    pub(super) fn arithmetic(&mut self) -> &'static str {
        let opcodes = if self.chance(20) { PARTIAL } else { TOTAL };
        self.pick(opcodes)
    }

    pub(super) fn binary(&mut self, opcode: &str, left: &Typed, right: &Typed) -> Typed {
        let flags = self.flags(match opcode {
            "add" | "sub" | "mul" | "shl" => &[" nuw", " nsw"],
            "lshr" | "ashr" | "udiv" | "sdiv" => &[" exact"],
            "or" => &[" disjoint"],
            _ => &[],
        });
        self.define(&left.ty, format!("{opcode}{flags} {left}, {}", right.text))
    }

    pub(super) fn compare(&mut self, value: &Typed) -> Typed {
        let (flags, predicate) = match value.ty {
            // Addresses have no order that the interpreter could know.
            Type::Pointer => (String::new(), self.pick(&["eq", "ne"])),
            _ if self.chance(30) => (self.flags(&[" samesign"]), self.pick(PREDICATES)),
            _ => (String::new(), self.pick(PREDICATES)),
        };
        let other = self.partner(&value.ty);
        let (left, right) = self.either_order(value, &other);
        self.define(&Type::Int(1), format!("icmp{flags} {predicate} {left}, {}", right.text))
    }

    fn cast(&mut self, value: &Typed) -> Typed {
        let mut types = vec![Type::Int(1), self.word.clone(), self.other.clone()];
        types.retain(|ty| *ty != value.ty);
        let to = self.pick(&types);
        let (opcode, flags) = match (to.bits() < value.ty.bits(), self.rng.bool()) {
            (true, _) => ("trunc", self.flags(&[" nuw", " nsw"])),
            (false, true) => ("zext", self.flags(&[" nneg"])),
            (false, false) => ("sext", String::new()),
        };
        self.define(&to, format!("{opcode}{flags} {value} to {to}"))
    }

    pub(super) fn freeze(&mut self, value: &Typed) -> Typed {
        self.define(&value.ty, format!("freeze {value}"))
    }

    pub(super) fn extract(&mut self, aggregate: &Typed, field: &Field) -> Typed {
        self.define(&field.ty, format!("extractvalue {aggregate}{}", field.path))
    }

    pub(super) fn insert(&mut self, aggregate: &Typed, value: &Typed, field: &Field) -> Typed {
        self.define(&aggregate.ty, format!("insertvalue {aggregate}, {value}{}", field.path))
    }

    /// Any field of `aggregate`, at any depth.
    pub(super) fn field(&mut self, aggregate: &Type) -> Field {
        let is_deep = self.rng.bool();
        self.pick(&Field::all(aggregate, is_deep))
    }

    pub(super) fn store(&mut self, ty: &Type, address: &str) {
        let volatile = if self.chance(4) { " volatile" } else { "" };
        let value = self.operand(ty);
        self.emit(format!("store{volatile} {value}, ptr {address}"));
    }

    /// A cell's type and its address, either direct or computed.
    pub(super) fn address(&mut self) -> (Type, String) {
        if self.chance(15) {
            return (self.word.clone(), self.operand(&Type::Pointer).text);
        }
        let cell = self.pick(&self.cells.clone());
        (cell.ty, cell.text)
    }

    /// What follows `call` or `invoke`.
    pub(super) fn call(&mut self) -> String {
        let word = self.word.clone();
        let noundef = if self.rng.bool() { "noundef " } else { "" };
        let (callee, attribute) = match self.rng.u8(..10) {
            0..3 => ("quiet", ""),
            3 if self.chance(30) => ("work", " nounwind"),
            _ => ("work", ""),
        };
        format!("{noundef}{word} @{callee}.{word}({}){attribute}", self.operand(&word))
    }

    pub(super) fn show(&mut self, values: &[Typed]) {
        let arguments: Vec<_> = values.iter().map(Typed::to_string).collect();
        self.emit(format!("call void (...) @show({})", arguments.join(", ")));
    }

    /// A condition that changes from one trip round a loop to the next.
    pub(super) fn flip(&mut self) -> String {
        self.define(&Type::Int(1), "call noundef i1 @flip()".into()).text
    }

    pub(super) fn condition(&mut self) -> String {
        let mut tested = self.available(&Type::Int(1));
        tested.retain(|value| self.conditions.contains(&value.text));
        let condition = match self.rng.u8(..10) {
            0..2 if !tested.is_empty() => self.pick(&tested),
            0..6 => self.operand(&Type::Int(1)),
            _ => {
                let operand = self.operand(&self.word.clone());
                let compared = self.compare(&operand);
                // Branching on poison is undefined, which would excuse any output.
                let compared =
                    if self.chance(self.hazard) { self.freeze(&compared) } else { compared };
                self.offer(compared.clone());
                compared
            }
        };
        self.conditions.push(condition.text.clone());
        condition.text
    }

    /// The other operand of a binary instruction.
    pub(super) fn partner(&mut self, ty: &Type) -> Typed {
        if self.chance(55) { self.constant(ty) } else { self.operand(ty) }
    }

    fn either_order<'a>(&mut self, first: &'a Typed, second: &'a Typed) -> (&'a Typed, &'a Typed) {
        if self.chance(75) { (first, second) } else { (second, first) }
    }

    fn flags(&mut self, allowed: &[&str]) -> String {
        allowed.iter().copied().filter(|_| self.chance(self.hazard)).collect()
    }
}

#[derive(Clone)]
pub(super) struct Field {
    pub ty: Type,
    /// As it ends an instruction: `, 0, 1`.
    pub path: String,
}

impl Field {
    /// Fields that cover `aggregate`: its own, or if `is_deep` the scalars inside them.
    pub fn all(aggregate: &Type, is_deep: bool) -> Vec<Field> {
        let mut all = Vec::new();
        for (index, ty) in aggregate.fields().iter().enumerate() {
            let inner = if is_deep { Field::all(ty, true) } else { Vec::new() };
            if inner.is_empty() {
                all.push(Field { ty: ty.clone(), path: format!(", {index}") });
            }
            all.extend(
                inner.into_iter().map(|it| Field { path: format!(", {index}{}", it.path), ..it }),
            );
        }
        all
    }
}
