//! Checks what passes rely on: well-formed blocks, PHIs that mirror their edges, types that suit
//! their instructions, and definitions that dominate their uses. It is not all that LLVM checks.

use hashbrown::HashMap;

use crate::error::{Error, Result, quote};
use crate::{Block, Flags, Function, Opcode, Type, TypeKind, Value};

/// Checks everything. `dominates(a, b)` must hold for any `a`, even [`Block::NONE`], when `b` is
/// unreachable.
pub fn verify(function: &Function, dominates: impl Fn(Block, Block) -> bool) -> Result<()> {
    let mut verifier = Verifier {
        function,
        is_defined: vec![false; function.value_count()],
        edges_from: Vec::new(),
        is_only_way_in: HashMap::new(),
    };
    for block in function.blocks() {
        verifier.block(block, &dominates)?;
    }
    Ok(())
}

struct Verifier<'a> {
    function: &'a Function,
    /// By value: whether the walk has passed it.
    is_defined: Vec<bool>,
    /// By block: edges into the current block that the current PHI has yet to list, and its value.
    edges_from: Vec<(u32, Value)>,
    /// By invoke: whether every other edge to its normal block comes round from there.
    is_only_way_in: HashMap<Value, bool>,
}

impl Verifier<'_> {
    fn block(&mut self, block: Block, dominates: &impl Fn(Block, Block) -> bool) -> Result<()> {
        let function = self.function;
        let mut previous = None;
        for instruction in function.instructions(block) {
            let op = function.op(instruction);
            match op {
                Opcode::Debug => continue,
                Opcode::Phi => {
                    let is_grouped = function
                        .previous(instruction)
                        .is_none_or(|before| function.op(before) == Opcode::Phi);
                    self.require(
                        is_grouped,
                        instruction,
                        "a PHI must come before the other instructions of its block",
                    )?;
                    self.entries(instruction, block)?;
                }
                _ if op.is_pad() => {
                    let is_first = previous.is_none_or(|op| op == Opcode::Phi);
                    self.require(
                        is_first,
                        instruction,
                        "a pad must come first after the PHIs of its block",
                    )?;
                }
                _ => {}
            }
            let is_last = instruction == function.terminator(block);
            self.require(
                op.is_terminator() == is_last,
                instruction,
                "a block must end in its only terminator",
            )?;
            self.types(instruction, op)?;
            self.dominance(instruction, block, dominates)?;
            self.is_defined[instruction.index()] = true;
            previous = Some(op);
        }
        self.edges(block)
    }

    fn edges(&self, block: Block) -> Result<()> {
        let function = self.function;
        let terminator = function.terminator(block);
        let op = function.op(terminator);
        let count = function.successors(block).count();
        for (index, target) in function.successors(block).enumerate() {
            self.require(
                target != function.entry(),
                terminator,
                "nothing may branch to the entry block",
            )?;
            let unwinds = matches!(op, Opcode::CatchSwitch | Opcode::CleanupRet)
                || op == Opcode::Invoke && index + 1 == count;
            let complaint = if unwinds {
                "an unwind edge must lead to a pad"
            } else {
                "only an unwind edge may lead to a pad"
            };
            self.require(function.is_pad(target) == unwinds, terminator, complaint)?;
        }
        Ok(())
    }

    fn entries(&mut self, phi: Value, block: Block) -> Result<()> {
        let function = self.function;
        let complaint = "a PHI needs exactly one entry for each edge into its block";
        self.require(function.operand_count(phi) == function.edge_count(block), phi, complaint)?;
        self.edges_from.resize(function.block_count(), (0, Value::NONE));
        for edge in function.incoming_edges(block) {
            let (count, value) = &mut self.edges_from[function.source(edge).index()];
            (*count, *value) = (*count + 1, Value::NONE);
        }
        for (source, value) in function.entries(phi) {
            let (count, earlier) = self.edges_from[source.index()];
            self.require(count > 0, phi, complaint)?;
            // Constants that we know only by their text may be one value spelled in two ways.
            let agrees = earlier == Value::NONE
                || earlier == value
                || [earlier, value].iter().any(|&value| function.op(value) == Opcode::Constant);
            self.require(agrees, phi, "a PHI's entries for one block must have the same value")?;
            self.edges_from[source.index()] = (count - 1, value);
        }
        Ok(())
    }

    #[inline]
    fn dominance(
        &mut self,
        user: Value,
        block: Block,
        dominates: &impl Fn(Block, Block) -> bool,
    ) -> Result<()> {
        let function = self.function;
        let is_phi = function.op(user) == Opcode::Phi;
        for operand in function.operand_slice(user) {
            let definition = function.node(operand.value);
            let is_available = match definition.op {
                Opcode::Erased | Opcode::Pending => false,
                op if !op.is_instruction() => true,
                Opcode::Invoke => self.invoke_reaches(
                    operand.value,
                    block,
                    is_phi.then_some(operand.block),
                    dominates,
                ),
                _ if is_phi => dominates(definition.block, operand.block),
                _ if definition.block == block => {
                    self.is_defined[operand.value.index()] || is_unreachable(block, dominates)
                }
                _ => dominates(definition.block, block),
            };
            if !is_available && !function.flags(user).contains(Flags::WRAPS_VALUES) {
                let name = quote(&function.describe_name(operand.value));
                return Err(self.error(
                    user,
                    &format!("{name} is used here, but is not defined on every path to here"),
                ));
            }
        }
        Ok(())
    }

    /// The result of an invoke exists only past its normal edge. `source` is given for a PHI.
    fn invoke_reaches(
        &mut self,
        invoke: Value,
        block: Block,
        source: Option<Block>,
        dominates: &impl Fn(Block, Block) -> bool,
    ) -> bool {
        let function = self.function;
        let home = function.block_of(invoke);
        let normal = function.successors(home).next().expect("an invoke has two edges");
        let place = source.unwrap_or(block);
        if source == Some(home) && block == normal || is_unreachable(place, dominates) {
            return true;
        }
        let is_only_way_in = function.edge_count(normal) == 1
            || *self.is_only_way_in.entry(invoke).or_insert_with(|| {
                function.incoming_edges(normal).all(|edge| {
                    function.user(edge) == invoke || dominates(normal, function.source(edge))
                })
            });
        is_only_way_in && dominates(normal, place)
    }

    #[inline]
    fn types(&self, instruction: Value, op: Opcode) -> Result<()> {
        use Opcode::*;
        let function = self.function;
        let ty = |index| function.ty(function.operand(instruction, index));
        let is = |ty: Type, kind| function.element_kind(ty) == kind;
        let same = |a, b| a == b || function.may_be_same_type(a, b);
        let (fits, complaint) = match op {
            _ if op.is_integer_binary() => {
                (is(ty(0), TypeKind::Int), "this instruction needs integer operands")
            }
            _ if op.is_float_binary() || op == FNeg || op == FCmp => {
                (is(ty(0), TypeKind::Float), "this instruction needs floating-point operands")
            }
            ICmp => (
                is(ty(0), TypeKind::Int) || is(ty(0), TypeKind::Pointer),
                "`icmp` needs integers or pointers",
            ),
            Trunc | ZExt | SExt => {
                let (from, to) = (ty(0), function.ty(instruction));
                let (narrow, wide) = if op == Trunc { (to, from) } else { (from, to) };
                let fits = match (narrow.int_bits(), wide.int_bits()) {
                    (Some(narrow), Some(wide)) => narrow < wide,
                    _ => [from, to].iter().all(|&ty| {
                        function.type_kind(ty) == TypeKind::Vector && is(ty, TypeKind::Int)
                    }),
                };
                (fits, "this cast does not suit its types")
            }
            Select => (
                same(ty(1), ty(2))
                    && (ty(0) == Type::BOOL || function.type_kind(ty(0)) == TypeKind::Vector),
                "`select` needs an `i1` and two values of one type",
            ),
            Load => (function.type_kind(ty(0)) == TypeKind::Pointer, "`load` needs a pointer"),
            Store => (function.type_kind(ty(1)) == TypeKind::Pointer, "`store` needs a pointer"),
            Phi => (
                !matches!(function.ty(instruction), Type::TOKEN | Type::VOID),
                "a PHI cannot have this type",
            ),
            Br if function.operand_count(instruction) == 3 => {
                (ty(0) == Type::BOOL, "a branch needs an `i1`")
            }
            Switch => return self.switch(instruction),
            Ret => {
                let returned =
                    if function.operand_count(instruction) == 0 { Type::VOID } else { ty(0) };
                (
                    function.result.is_some_and(|result| same(result, returned)),
                    "this is not the type that the function returns",
                )
            }
            _ => return Ok(()),
        };
        self.require(fits || function.has_type_aliases, instruction, complaint)
    }

    fn switch(&self, switch: Value) -> Result<()> {
        let function = self.function;
        let ty = function.ty(function.operand(switch, 0));
        let mut cases: Vec<Value> = function.operands(switch).skip(2).step_by(2).collect();
        let suits = |&case: &Value| {
            function.op(case).is_constant()
                && (function.has_type_aliases || function.ty(case) == ty)
        };
        let is_integer = ty.int_bits().is_some() || function.has_type_aliases;
        self.require(
            is_integer && cases.iter().all(suits),
            switch,
            "a switch needs an integer, and constants of its type",
        )?;
        cases.sort_unstable();
        self.require(
            cases.array_windows().all(|[a, b]| a != b),
            switch,
            "this switch lists a case twice",
        )
    }

    #[inline(always)]
    fn require(&self, holds: bool, instruction: Value, complaint: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.error(instruction, complaint)) }
    }

    #[cold]
    fn error(&self, instruction: Value, complaint: &str) -> Error {
        let node = self.function.node(instruction);
        let start = node.text.start as usize;
        // A PHI keeps only the text after its entries.
        let before = &self.function.text[..start];
        let phi = memchr::memmem::rfind(before, b"phi ").filter(|_| node.op == Opcode::Phi);
        Error::invalid(phi.unwrap_or(start), complaint)
    }
}

/// Nothing but an unreachable block is dominated by a block that does not exist.
fn is_unreachable(block: Block, dominates: &impl Fn(Block, Block) -> bool) -> bool {
    dominates(Block::NONE, block)
}
