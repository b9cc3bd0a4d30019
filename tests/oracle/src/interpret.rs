//! Runs a function once, and records all that the outside world could see.
//!
//! The world is a seed. It supplies the arguments and the first contents of the globals, and it
//! plays every callee: a callee sees its arguments and the globals, and returns something
//! arbitrary. Two of them do more: `work.*` may throw, and `poke.*` reads and overwrites the cell
//! it is given. Memory is whole cells, each accessed with one type.

use fastrand::Rng;

use crate::arithmetic;
use crate::syntax::*;
use crate::value::{NARROW_BITS, Stop, Value};

/// A call, a volatile store, or the function's end, with the values that it exposes.
#[derive(Debug)]
pub struct Event {
    pub kind: String,
    pub values: Vec<Value>,
}

pub struct Run {
    pub events: Vec<Event>,
    pub end: Result<(), Stop>,
    /// Each pick that a `freeze` made.
    pub picks: Vec<Pick>,
    /// Whether some `freeze` had more options than were offered.
    pub is_sampled: bool,
}

#[derive(Clone, Copy)]
pub struct Pick {
    pub taken: usize,
    pub options: usize,
}

/// Runs `function` through at most `fuel` blocks. Freezes follow `picks`, and after those take
/// their first option.
pub fn run(function: &Function, world: u64, picks: Vec<Pick>, fuel: u32) -> Run {
    let mut machine = Machine {
        function,
        world: Rng::with_seed(world),
        locals: vec![None; function.blocks.len()],
        memory: Vec::new(),
        exception: None,
        picked: 0,
        run: Run { events: Vec::new(), end: Ok(()), picks, is_sampled: false },
    };
    machine.run.end = machine.execute(fuel);
    machine.run
}

struct Machine<'a> {
    function: &'a Function,
    world: Rng,
    locals: Vec<Option<Value>>,
    /// The globals, then the allocas.
    memory: Vec<Value>,
    /// The exception on its way to a landing pad.
    exception: Option<Value>,
    picked: usize,
    run: Run,
}

enum Flow {
    Next,
    Jump(Name),
    Leave(&'static str, Value),
}

impl Machine<'_> {
    fn execute(&mut self, fuel: u32) -> Result<(), Stop> {
        let function = self.function;
        self.memory = function.globals.iter().map(|ty| self.arbitrary(ty, true)).collect();
        for parameter in &function.parameters {
            self.locals[parameter.name] = Some(self.arbitrary(&parameter.ty, parameter.noundef));
        }
        let (mut previous, mut current) = (None, function.entry);
        'blocks: for _ in 0..fuel {
            let block = function.blocks[current].as_ref().ok_or(Stop::Invalid("no such block"))?;
            self.enter(block, previous)?;
            for instruction in &block.instructions {
                match self.step(instruction)? {
                    Flow::Next => {}
                    Flow::Jump(next) => {
                        (previous, current) = (Some(current), next);
                        continue 'blocks;
                    }
                    Flow::Leave(how, value) => {
                        self.expose(how, vec![value]);
                        return Ok(());
                    }
                }
            }
            return Err(Stop::Invalid("a block without a terminator"));
        }
        Err(Stop::OutOfFuel)
    }

    /// Reads the inputs of all the block's PHIs before writing any of them.
    fn enter(&mut self, block: &Block, previous: Option<Name>) -> Result<(), Stop> {
        let incoming = block.phis.iter().map(|phi| {
            let input = phi.inputs.iter().find(|(_, from)| Some(*from) == previous);
            self.read(&input.ok_or(Stop::Invalid("a PHI without an entry for this edge"))?.0)
        });
        for (phi, value) in block.phis.iter().zip(incoming.collect::<Result<Vec<_>, _>>()?) {
            self.locals[phi.result] = Some(value);
        }
        Ok(())
    }

    fn step(&mut self, instruction: &Instruction) -> Result<Flow, Stop> {
        let mut flow = Flow::Next;
        let value = match &instruction.operation {
            Operation::Binary(opcode, left, right) => {
                arithmetic::binary(opcode, left.ty.bits(), &self.read(left)?, &self.read(right)?)?
            }
            Operation::Cast(opcode, operand, to) => {
                arithmetic::cast(opcode, operand.ty.bits(), to.bits(), &self.read(operand)?)?
            }
            Operation::Select(condition, yes, no) => match self.read(condition)? {
                Value::Poison => Value::poison(&yes.ty),
                Value::Int(0) => self.read(no)?,
                Value::Int(_) => self.read(yes)?,
                _ => self.read(yes)?.or(self.read(no)?)?,
            },
            Operation::Freeze(operand) => self.freeze(&operand.ty, self.read(operand)?)?,
            Operation::Extract(aggregate, path) => self.read(aggregate)?.field(path)?.clone(),
            Operation::Insert(aggregate, field, path) => {
                let mut aggregate = self.read(aggregate)?;
                *aggregate.field(path)? = self.read(field)?;
                aggregate
            }
            Operation::Alloca(ty) => {
                self.memory.push(Value::undef(ty));
                Value::Pointer(self.memory.len() - 1)
            }
            Operation::Load(address) => self.cell(address)?.clone(),
            Operation::Store { value, address, volatile } => {
                let value = self.read(value)?;
                *self.cell(address)? = value.clone();
                if *volatile {
                    self.record("volatile store", vec![value]);
                }
                return Ok(Flow::Next);
            }
            Operation::Call(call) => match self.call(call)? {
                Ok(value) => value,
                Err(exception) => return Ok(Flow::Leave("throw", exception)),
            },
            Operation::Invoke { call, normal, unwind } => match self.call(call)? {
                Ok(value) => {
                    flow = Flow::Jump(*normal);
                    value
                }
                Err(exception) => {
                    self.exception = Some(exception);
                    return Ok(Flow::Jump(*unwind));
                }
            },
            Operation::LandingPad => {
                self.exception.take().ok_or(Stop::Invalid("a pad without an exception"))?
            }
            Operation::Jump(target) => return Ok(Flow::Jump(*target)),
            Operation::Switch { on, default, cases } => {
                let on = self.read(on)?;
                if !on.is_defined() {
                    return Err(Stop::Undefined("a branch on undef or poison"));
                }
                let case = cases.iter().find(|(case, _)| *case == on);
                return Ok(Flow::Jump(case.map_or(*default, |(_, target)| *target)));
            }
            Operation::Return(value) => return Ok(Flow::Leave("return", self.read(value)?)),
            Operation::Resume(value) => return Ok(Flow::Leave("throw", self.read(value)?)),
            Operation::Unreachable => return Err(Stop::Undefined("`unreachable` is reached")),
        };
        if let Some(result) = instruction.result {
            self.locals[result] = Some(value);
        }
        Ok(flow)
    }

    /// The call's result, or the exception that it throws.
    fn call(&mut self, call: &Call) -> Result<Result<Value, Value>, Stop> {
        let mut seen: Vec<_> =
            call.arguments.iter().map(|it| self.read(it)).collect::<Result<_, _>>()?;
        if let (true, [address]) = (call.callee.starts_with("poke."), &call.arguments[..]) {
            // Allocas move when others are promoted, so the callee sees the contents instead.
            let contents = self.arbitrary(&call.result, true);
            seen = vec![std::mem::replace(self.cell(address)?, contents)];
        }
        self.expose(&call.callee, seen);
        if call.callee.starts_with("work.") && self.world.u8(..3) == 0 {
            if call.nounwind {
                return Err(Stop::Undefined("a `nounwind` call throws"));
            }
            return Ok(Err(Value::Aggregate(vec![
                Value::THROWN,
                Value::Int(self.world.u128(..9)),
            ])));
        }
        Ok(Ok(self.arbitrary(&call.result, call.noundef)))
    }

    fn expose(&mut self, kind: &str, mut values: Vec<Value>) {
        values.extend_from_slice(&self.memory[..self.function.globals.len()]);
        self.record(kind, values);
    }

    /// Allocas move when others are promoted, so their addresses all look alike from outside.
    fn record(&mut self, kind: &str, mut values: Vec<Value>) {
        let mut pending: Vec<&mut Value> = values.iter_mut().collect();
        while let Some(value) = pending.pop() {
            match value {
                Value::Pointer(cell) if *cell < self.memory.len() => {
                    *cell = self.function.globals.len().min(*cell)
                }
                Value::Aggregate(fields) => pending.extend(fields),
                _ => {}
            }
        }
        self.run.events.push(Event { kind: kind.into(), values });
    }

    fn freeze(&mut self, ty: &Type, value: Value) -> Result<Value, Stop> {
        let options = match value {
            Value::Aggregate(fields) => {
                let frozen =
                    ty.fields().iter().zip(fields).map(|(ty, field)| self.freeze(ty, field));
                return Ok(Value::Aggregate(frozen.collect::<Result<_, _>>()?));
            }
            Value::Int(_) | Value::Pointer(_) => return Ok(value),
            _ if *ty == Type::Pointer => return Err(Stop::Inexpressible),
            Value::Several(_) => value.numbers()?,
            _ if ty.bits() <= NARROW_BITS => Value::undef(ty).numbers()?,
            _ => {
                self.run.is_sampled = true;
                vec![0, 1, u128::MAX]
            }
        };
        if self.picked == self.run.picks.len() {
            self.run.picks.push(Pick { taken: 0, options: options.len() });
        }
        self.picked += 1;
        Ok(Value::int(ty.bits(), options[self.run.picks[self.picked - 1].taken]))
    }

    fn read(&self, operand: &Operand) -> Result<Value, Stop> {
        match &operand.source {
            Source::Constant(value) => Ok(value.clone()),
            Source::Local(name) => {
                self.locals[*name].clone().ok_or(Stop::Invalid("a use before its definition"))
            }
        }
    }

    fn cell(&mut self, address: &Operand) -> Result<&mut Value, Stop> {
        match self.read(address)? {
            Value::Pointer(cell) if cell < self.memory.len() => Ok(&mut self.memory[cell]),
            _ => Err(Stop::Undefined("an access through a bad pointer")),
        }
    }

    /// A value from the world: mostly small numbers and extremes, which the code is likely to test.
    fn arbitrary(&mut self, ty: &Type, noundef: bool) -> Value {
        Value::filled(ty, &mut |ty| match self.world.u8(..16) {
            0 if !noundef => Value::Poison,
            1 if !noundef && ty.bits() <= NARROW_BITS => Value::undef(ty),
            _ => Value::int(
                ty.bits(),
                crate::generate::number(&mut self.world, ty.bits()).cast_unsigned(),
            ),
        })
    }
}
