//! Seeded random functions, dense in PHIs.
//!
//! The control-flow graph comes first, then each block's code, and last the inputs of the PHIs,
//! when every predecessor's values exist. Code drawn uniformly would almost never give a pass
//! anything to do, so most PHIs follow a pattern that some pass looks for, now and then spoilt in
//! one place so that the pass has to refuse.

mod graph;
mod instructions;
mod merges;

use std::fmt::Write;

use fastrand::Rng;

use crate::syntax::Type;
use crate::value::NARROW_BITS;
use graph::{Exit, Graph};
use merges::Merge;

/// The widths of a function's two integer types. Most are narrow, where undef is tracked exactly.
const WIDTHS: &[(u32, u32)] =
    &[(3, 2), (3, 2), (2, 3), (2, 4), (3, 4), (8, 32), (32, 64), (64, 13), (128, 8)];

/// A module with one function, `@f<seed>`.
pub fn module(seed: u64) -> String {
    let mut generator = Generator::new(seed);
    let definition = generator.function(seed);
    declarations(&[generator.word.bits()]) + &definition
}

/// One module with the functions of `modules`, which came from [`module`] with different seeds and
/// may have been optimised since.
pub fn concatenate<'a>(modules: impl IntoIterator<Item = &'a str>) -> String {
    let mut words: Vec<_> = WIDTHS.iter().map(|&(word, _)| word).collect();
    words.sort_unstable();
    words.dedup();
    let definitions =
        modules.into_iter().filter_map(|module| Some(&module[module.find("define ")?..]));
    definitions.fold(declarations(&words), |module, definition| module + definition)
}

fn declarations(words: &[u32]) -> String {
    let mut text = String::from(
        "target triple = \"x86_64-unknown-linux-gnu\"\n\
         declare i32 @__gxx_personality_v0(...)\n\
         declare void @show(...) nounwind\n\
         declare i1 @flip() nounwind\n",
    );
    for bits in words {
        let ty = Type::Int(*bits);
        text += &format!(
            "@first.{ty} = external global {ty}\n\
             @second.{ty} = external global {ty}\n\
             declare {ty} @work.{ty}({ty})\n\
             declare {ty} @quiet.{ty}({ty}) nounwind\n\
             declare {ty} @poke.{ty}(ptr) nounwind\n"
        );
        for name in instructions::INTRINSICS {
            text += &format!("declare {ty} @llvm.{name}.{ty}({ty}, {ty})\n");
        }
    }
    text
}

/// A signed `bits`-bit number, biased towards the small and the extreme.
pub(crate) fn number(rng: &mut Rng, bits: u32) -> i128 {
    let unused = 128 - bits;
    let number = match rng.u8(..12) {
        0 => i128::MIN >> unused,
        1 => i128::MAX >> unused,
        2 => bits.into(),
        3 | 4 => rng.i128(..),
        _ => rng.i128(-1..=4),
    };
    number << unused >> unused
}

/// An operand as it is written, with its type.
#[derive(Clone)]
struct Typed {
    ty: Type,
    text: String,
}

impl std::fmt::Display for Typed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.ty, self.text)
    }
}

#[derive(Clone, Default)]
struct Block {
    phis: Vec<String>,
    body: Vec<String>,
    terminator: String,
    /// What the blocks it dominates may use. A value left out keeps its single user.
    offered: Vec<Typed>,
    /// The result of the `invoke` that ends it.
    invoked: Option<Typed>,
}

struct Generator {
    rng: Rng,
    graph: Graph,
    blocks: Vec<Block>,
    /// The block that instructions are added to.
    current: usize,
    /// The type of most values, and of every cell that a pointer value may point to.
    word: Type,
    other: Type,
    aggregate: Type,
    parameters: Vec<Typed>,
    /// The address of each global and alloca, with the type of its contents.
    cells: Vec<Typed>,
    /// What has been branched on. Branching on it again is what makes an edge threadable.
    conditions: Vec<String>,
    /// PHIs that still lack their inputs.
    merges: Vec<Merge>,
    /// The percentage of operations with a poison flag; a third as many constants are undefined.
    hazard: u32,
    names: usize,
}

impl Generator {
    fn new(seed: u64) -> Generator {
        let mut rng = Rng::with_seed(seed);
        let (word, other) = WIDTHS[rng.usize(..WIDTHS.len())];
        let (word, other) = (Type::Int(word), Type::Int(other));
        let pair = Type::Struct(vec![word.clone(); 2]);
        let aggregate = match rng.u8(..5) {
            0 => Type::Array(vec![word.clone(); 3]),
            1 => Type::Struct(vec![word.clone(), other.clone(), Type::Int(1)]),
            2 => Type::Struct(vec![pair, word.clone()]),
            _ => pair,
        };
        let graph = Graph::random(&mut rng);
        Generator {
            blocks: vec![Block::default(); graph.exits.len()],
            hazard: [0, 10, 25, 50][rng.usize(..4)],
            current: 0,
            parameters: Vec::new(),
            cells: Vec::new(),
            conditions: Vec::new(),
            merges: Vec::new(),
            names: 0,
            rng,
            graph,
            word,
            other,
            aggregate,
        }
    }

    fn function(&mut self, seed: u64) -> String {
        let parameters = self.declare_parameters();
        self.declare_cells();
        for block in 0..self.blocks.len() {
            self.current = block;
            self.fill_block();
        }
        for merge in std::mem::take(&mut self.merges) {
            self.connect(merge);
        }
        let mut text = format!(
            "define {} @f{seed}({parameters}) personality ptr @__gxx_personality_v0 {{\n",
            self.word
        );
        // The order of blocks in the text means nothing, and no pass may rely on it.
        let mut order: Vec<_> = (0..self.blocks.len()).collect();
        if self.chance(20) {
            self.rng.shuffle(&mut order[1..]);
        }
        for index in order {
            let block = &self.blocks[index];
            writeln!(text, "b{index}:").unwrap();
            for line in block.phis.iter().chain(&block.body).chain([&block.terminator]) {
                writeln!(text, "  {line}").unwrap();
            }
        }
        text + "}\n"
    }

    fn declare_parameters(&mut self) -> String {
        let (word, aggregate, bit) = (&self.word, &self.aggregate, &Type::Int(1));
        let types = [word, word, &self.other, bit, bit, aggregate, aggregate].map(Type::clone);
        let declared = types.map(|ty| {
            let parameter = self.fresh(&ty);
            let attribute =
                if self.chance(if ty.bits() == 1 { 85 } else { 50 }) { " noundef" } else { "" };
            self.parameters.push(parameter.clone());
            format!("{ty}{attribute} {}", parameter.text)
        });
        declared.join(", ")
    }

    fn declare_cells(&mut self) {
        for name in ["first", "second"] {
            self.cells
                .push(Typed { ty: self.word.clone(), text: format!("@{name}.{}", self.word) });
        }
        for _ in 0..self.rng.usize(..4) {
            let ty = self.any_type();
            let cell = self.define(&ty, format!("alloca {ty}"));
            self.cells.push(cell.clone());
            if self.chance(80) || ty == Type::Pointer {
                self.store(&ty, &cell.text);
            }
        }
    }

    fn fill_block(&mut self) {
        let block = self.current;
        let incoming = &self.graph.predecessors[block];
        if let [from] = incoming[..]
            && !self.graph.is_pad[block]
        {
            let result = self.blocks[from].invoked.clone();
            self.blocks[block].offered.extend(result);
        }
        let merges = match incoming.len() {
            0 => 0,
            1 => usize::from(self.chance(15)),
            _ => self.rng.usize(1..=3),
        };
        if self.graph.is_pad[block] {
            let clause = if self.chance(80) { "cleanup" } else { "catch ptr null" };
            let caught = self
                .define(&Type::exception(), format!("landingpad {} {clause}", Type::exception()));
            self.offer(caught);
        }
        for _ in 0..merges {
            self.merge();
        }
        if block == 0 || self.chance(55) {
            for _ in 0..self.rng.usize(1..=3) {
                self.instruction();
            }
        }
        self.blocks[block].terminator = self.terminator();
    }

    fn terminator(&mut self) -> String {
        let word = self.word.clone();
        match self.graph.exits[self.current].clone() {
            Exit::Jump(target) => format!("br label %b{target}"),
            Exit::Branch(yes, no) => {
                // A loop whose condition never changes tells us nothing.
                let is_loop = yes.min(no) <= self.current;
                let condition = if self.chance(if is_loop { 80 } else { 10 }) {
                    self.flip()
                } else {
                    self.condition()
                };
                format!("br i1 {condition}, label %b{yes}, label %b{no}")
            }
            Exit::Switch(default, targets) => {
                let on = self.operand(&word);
                let cases = (-1..)
                    .zip(targets)
                    .map(|(case, target)| format!("{word} {case}, label %b{target} "));
                format!("switch {on}, label %b{default} [ {}]", cases.collect::<String>())
            }
            Exit::Invoke { normal, unwind } => {
                let (call, result) = (self.call(), self.fresh(&word));
                let text = format!(
                    "{} = invoke {call} to label %b{normal} unwind label %b{unwind}",
                    result.text
                );
                self.blocks[self.current].invoked = Some(result);
                text
            }
            Exit::Leave => self.leave(),
        }
    }

    fn leave(&mut self) -> String {
        if let Some(caught) = self.available(&Type::exception()).pop()
            && self.chance(75)
        {
            return format!("resume {caught}");
        }
        if self.chance(2) {
            return "unreachable".into();
        }
        // A wrong value matters only if it is seen, so show most of them.
        let mut shown: Vec<_> =
            self.in_scope().filter(|value| value.ty != Type::Pointer).cloned().collect();
        shown.drain(..self.parameters.len());
        shown.retain(|_| self.chance(70));
        self.show(&shown);
        format!("ret {}", self.operand(&self.word.clone()))
    }

    /// The values that the end of the current block may use, oldest first.
    fn in_scope(&self) -> impl Iterator<Item = &Typed> {
        let dominators =
            (0..self.blocks.len()).filter(|&block| self.graph.dominates(block, self.current));
        self.parameters.iter().chain(dominators.flat_map(|block| &self.blocks[block].offered))
    }

    fn available(&self, ty: &Type) -> Vec<Typed> {
        self.in_scope().filter(|value| value.ty == *ty).cloned().collect()
    }

    /// A recent value, or sometimes a constant.
    fn operand(&mut self, ty: &Type) -> Typed {
        let mut available = self.available(ty);
        if available.is_empty() || self.chance(15) {
            return self.constant(ty);
        }
        let index = self.rng.usize(..available.len()).max(self.rng.usize(..available.len()));
        available.swap_remove(index)
    }

    fn constant(&mut self, ty: &Type) -> Typed {
        let text = match ty {
            Type::Pointer => self.word_cell(),
            _ if self.chance(self.hazard / 3) => {
                let is_tracked = self.word.bits() <= NARROW_BITS || self.chance(20);
                if is_tracked && self.chance(60) { "undef" } else { "poison" }.into()
            }
            Type::Int(1) => self.rng.bool().to_string(),
            Type::Int(bits) => number(&mut self.rng, *bits).to_string(),
            _ if *ty == Type::exception() || self.chance(30) => "zeroinitializer".into(),
            _ => {
                let fields: Vec<_> =
                    ty.fields().iter().map(|ty| self.constant(ty).to_string()).collect();
                let (open, close) =
                    if matches!(ty, Type::Array(_)) { ("[", "]") } else { ("{ ", " }") };
                format!("{open}{}{close}", fields.join(", "))
            }
        };
        Typed { ty: ty.clone(), text }
    }

    fn word_cell(&mut self) -> String {
        let cells: Vec<_> = self.cells.iter().filter(|cell| cell.ty == self.word).collect();
        cells[self.rng.usize(..cells.len())].text.clone()
    }

    fn integer_type(&mut self) -> Type {
        match self.rng.u8(..8) {
            0 => Type::Int(1),
            1 => self.other.clone(),
            _ => self.word.clone(),
        }
    }

    fn any_type(&mut self) -> Type {
        match self.rng.u8(..12) {
            0 => Type::Pointer,
            1 | 2 => self.aggregate.clone(),
            _ => self.integer_type(),
        }
    }

    /// Names are not numbers, so that instructions may be added in any order.
    fn fresh(&mut self, ty: &Type) -> Typed {
        self.names += 1;
        Typed { ty: ty.clone(), text: format!("%v{}", self.names) }
    }

    fn define(&mut self, ty: &Type, operation: String) -> Typed {
        let result = self.fresh(ty);
        self.emit(format!("{} = {operation}", result.text));
        result
    }

    fn emit(&mut self, line: String) {
        self.blocks[self.current].body.push(line);
    }

    fn offer(&mut self, value: Typed) {
        self.blocks[self.current].offered.push(value);
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }
}
