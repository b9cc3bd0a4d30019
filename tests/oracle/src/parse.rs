//! Reads a module of global variables, declarations and one function.
//!
//! Whatever is not understood is an error, so that nothing an optimiser adds goes unchecked.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use crate::syntax::*;
use crate::value::Value;

const FLAGS: &[&str] = &["nuw", "nsw", "exact", "disjoint", "nneg", "samesign"];

/// Parses the first function that `module` defines.
pub fn parse(module: &str) -> Result<Function> {
    let (before, definition) = module.split_once("define ").context("no function")?;
    let mut parser = Parser::default();
    let mut globals = Vec::new();
    for line in before.lines().filter(|line| line.starts_with('@')) {
        parser.read(line);
        let name = parser.next()?;
        parser.globals.insert(name, globals.len());
        parser.skip_past("global")?;
        globals.push(parser.ty()?);
    }
    parser.read(definition);
    parser.function(globals).with_context(|| {
        let upcoming: Vec<_> = parser.tokens.iter().rev().take(12).copied().collect();
        format!("the oracle cannot parse what comes before `{}`", upcoming.join(" "))
    })
}

#[derive(Default)]
struct Parser<'a> {
    /// The next token is the last.
    tokens: Vec<&'a str>,
    names: HashMap<&'a str, Name>,
    globals: HashMap<&'a str, usize>,
}

impl<'a> Parser<'a> {
    fn function(&mut self, globals: Vec<Type>) -> Result<Function> {
        self.skip_past("(")?;
        let parameters = self.list(")", |parser| {
            let (ty, noundef) = (parser.ty()?, parser.eat("noundef"));
            Ok(Parameter { ty, noundef, name: parser.local()? })
        })?;
        self.skip_past("{")?;
        let mut labelled = Vec::new();
        while !self.eat("}") {
            let label = self.next()?.strip_suffix(':').context("expected a label")?;
            labelled.push((self.name(label), self.block()?));
        }
        let entry = labelled.first().context("no blocks")?.0;
        let mut blocks: Vec<_> = self.names.iter().map(|_| None).collect();
        for (name, block) in labelled {
            ensure!(blocks[name].replace(block).is_none(), "two blocks have one name");
        }
        Ok(Function { parameters, entry, blocks, globals })
    }

    fn block(&mut self) -> Result<Block> {
        let (mut phis, mut instructions) = (Vec::new(), Vec::new());
        while self.peek() != "}" && !self.peek().ends_with(':') {
            let result = self.peek().starts_with('%').then(|| self.local()).transpose()?;
            ensure!(self.eat("=") == result.is_some(), "expected an instruction");
            if self.eat("phi") {
                ensure!(instructions.is_empty(), "a PHI below another instruction");
                phis.push(self.phi(result.context("a PHI without a name")?)?);
            } else {
                instructions.push(Instruction { result, operation: self.operation()? });
            }
            if self.eat("align") {
                self.next()?;
            }
        }
        Ok(Block { phis, instructions })
    }

    fn phi(&mut self, result: Name) -> Result<Phi> {
        let ty = self.ty()?;
        let mut inputs = Vec::new();
        while self.eat("[") {
            inputs.push((self.operand_of(&ty)?, self.local()?));
            self.expect("]")?;
        }
        Ok(Phi { result, inputs })
    }

    fn operation(&mut self) -> Result<Operation> {
        let name = self.next()?;
        let mut opcode = Opcode { name: name.into(), flags: Vec::new() };
        while FLAGS.contains(&self.peek()) {
            opcode.flags.push(self.next()?.into());
        }
        Ok(match name {
            "add" | "sub" | "mul" | "udiv" | "sdiv" | "urem" | "srem" | "and" | "or" | "xor"
            | "shl" | "lshr" | "ashr" | "icmp" => {
                if name == "icmp" {
                    opcode.name = self.next()?.into();
                }
                let left = self.operand()?;
                let right = self.operand_of(&left.ty)?;
                Operation::Binary(opcode, left, right)
            }
            "trunc" | "zext" | "sext" => {
                let operand = self.operand()?;
                self.expect("to")?;
                Operation::Cast(opcode, operand, self.ty()?)
            }
            "select" => Operation::Select(self.operand()?, self.operand()?, self.operand()?),
            "freeze" => Operation::Freeze(self.operand()?),
            "extractvalue" => Operation::Extract(self.operand()?, self.path()),
            "insertvalue" => Operation::Insert(self.operand()?, self.operand()?, self.path()),
            "alloca" => Operation::Alloca(self.ty()?),
            "load" => {
                self.ty()?;
                Operation::Load(self.operand()?)
            }
            "store" => {
                let volatile = self.eat("volatile");
                Operation::Store { volatile, value: self.operand()?, address: self.operand()? }
            }
            "call" => intrinsic_or_call(self.call()?)?,
            "invoke" => {
                let call = self.call()?;
                self.expect("to")?;
                let normal = self.label()?;
                self.expect("unwind")?;
                Operation::Invoke { call, normal, unwind: self.label()? }
            }
            "landingpad" => {
                self.ty()?;
                self.eat("cleanup");
                while self.eat("catch") {
                    self.operand()?;
                }
                Operation::LandingPad
            }
            "br" if self.peek() == "label" => Operation::Jump(self.label()?),
            "br" => {
                let (on, taken, default) = (self.operand()?, self.label()?, self.label()?);
                Operation::Switch { on, default, cases: vec![(Value::Int(1), taken)] }
            }
            "switch" => {
                let (on, default) = (self.operand()?, self.label()?);
                self.expect("[")?;
                let cases =
                    self.list("]", |parser| Ok((parser.typed_constant()?, parser.label()?)))?;
                Operation::Switch { on, default, cases }
            }
            "ret" => Operation::Return(self.operand()?),
            "resume" => Operation::Resume(self.operand()?),
            "unreachable" => Operation::Unreachable,
            _ => bail!("unknown instruction `{name}`"),
        })
    }

    fn call(&mut self) -> Result<Call> {
        let (noundef, result) = (self.eat("noundef"), self.ty()?);
        if self.eat("(") {
            self.skip_past(")")?;
        }
        let callee = self.next()?.strip_prefix('@').context("expected a callee")?.into();
        self.expect("(")?;
        let arguments = self.list(")", Self::operand)?;
        Ok(Call { callee, result, arguments, noundef, nounwind: self.eat("nounwind") })
    }

    fn ty(&mut self) -> Result<Type> {
        Ok(match self.next()? {
            "void" => Type::Void,
            "ptr" => Type::Pointer,
            "{" => Type::Struct(self.list("}", Self::ty)?),
            "[" => {
                let length = self.next()?.parse()?;
                self.expect("x")?;
                let element = self.ty()?;
                self.expect("]")?;
                Type::Array(vec![element; length])
            }
            other => match other.strip_prefix('i').map(str::parse) {
                Some(Ok(bits @ 1..=128)) => Type::Int(bits),
                _ => bail!("unknown type `{other}`"),
            },
        })
    }

    fn operand(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        self.operand_of(&ty)
    }

    fn operand_of(&mut self, ty: &Type) -> Result<Operand> {
        let source = if self.peek().starts_with('%') {
            Source::Local(self.local()?)
        } else {
            Source::Constant(self.constant(ty)?)
        };
        Ok(Operand { ty: ty.clone(), source })
    }

    fn typed_constant(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.constant(&ty)
    }

    fn constant(&mut self, ty: &Type) -> Result<Value> {
        Ok(match self.next()? {
            "poison" => Value::poison(ty),
            "undef" => Value::undef(ty),
            "true" => Value::Int(1),
            "false" | "null" | "zeroinitializer" => Value::filled(ty, &mut |ty| match ty {
                Type::Pointer => Value::NULL,
                _ => Value::Int(0),
            }),
            "{" => Value::Aggregate(self.list("}", Self::typed_constant)?),
            "[" => Value::Aggregate(self.list("]", Self::typed_constant)?),
            name if name.starts_with('@') => {
                Value::Pointer(*self.globals.get(name).context("unknown global")?)
            }
            number => {
                let signed = || number.parse().map(i128::cast_unsigned);
                Value::int(ty.bits(), number.parse().or_else(|_| signed())?)
            }
        })
    }

    /// The indices of a field. A block's number ends in a colon, so it is not taken for one.
    fn path(&mut self) -> Vec<usize> {
        std::iter::from_fn(|| {
            let index = self.peek().parse().ok()?;
            self.tokens.pop();
            Some(index)
        })
        .collect()
    }

    fn label(&mut self) -> Result<Name> {
        self.expect("label")?;
        self.local()
    }

    fn local(&mut self) -> Result<Name> {
        let name = self.next()?.strip_prefix('%').context("expected a local name")?;
        Ok(self.name(name))
    }

    fn name(&mut self, text: &'a str) -> Name {
        let fresh = self.names.len();
        *self.names.entry(text).or_insert(fresh)
    }

    fn list<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Splits `text` into tokens. Commas say nothing in this subset, and count as space.
    fn read(&mut self, text: &'a str) {
        let is_bracket = |c| matches!(c, '(' | ')' | '[' | ']' | '{' | '}');
        self.tokens = text
            .lines()
            .map(|line| line.split_once(';').map_or(line, |(code, _)| code))
            .flat_map(|code| code.split([' ', '\t', ',']))
            .flat_map(|word| word.split_inclusive(is_bracket))
            .flat_map(|piece| {
                <[_; 2]>::from(piece.split_at(piece.trim_end_matches(is_bracket).len()))
            })
            .filter(|token| !token.is_empty())
            .collect();
        self.tokens.reverse();
    }

    fn peek(&self) -> &'a str {
        self.tokens.last().copied().unwrap_or_default()
    }

    fn next(&mut self) -> Result<&'a str> {
        self.tokens.pop().context("the text ends early")
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.pop_if(|next| *next == token).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        ensure!(self.eat(token), "expected `{token}`");
        Ok(())
    }

    fn skip_past(&mut self, token: &str) -> Result<()> {
        while self.next()? != token {}
        Ok(())
    }
}

/// The only intrinsics are the minima and maxima, which are binary operations in all but spelling.
fn intrinsic_or_call(call: Call) -> Result<Operation> {
    let Some(intrinsic) = call.callee.strip_prefix("llvm.") else {
        return Ok(Operation::Call(call));
    };
    let name = intrinsic.split('.').next().unwrap_or_default().into();
    let Ok([left, right]) = <[_; 2]>::try_from(call.arguments) else {
        bail!("unknown intrinsic `{intrinsic}`");
    };
    Ok(Operation::Binary(Opcode { name, flags: Vec::new() }, left, right))
}
