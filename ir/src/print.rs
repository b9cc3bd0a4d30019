//! Prints a function's body as canonical text, numbering its unnamed values afresh.

use crate::error::{Error, ErrorKind, Result};
use crate::function::{Name, Node, Span};
use crate::{Block, Function, Opcode, Type, Value, scan, slot};

/// A long constant or name is written again at each use that a pass gives it, which can square the
/// text. A body may grow to this many times its input, and some more.
const MOST_GROWTH: usize = 32;
const ASSURED_BYTES: usize = 16 << 20;
/// A wide switch may be the subject of a remark for each of its cases.
const LONGEST_EXCERPT: usize = 1 << 10;

/// A body with slots, and what the rest of the module must know about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Printed {
    /// All that stands between the braces.
    pub body: Vec<u8>,
    /// The old and new number of each block whose address is taken and whose number changed.
    pub moved_labels: Vec<(u32, u32)>,
    /// Whether it calls `llvm.dbg.value` by name, which the module may not declare yet.
    pub calls_debug_value: bool,
}

impl Function {
    pub fn print(&self) -> Result<Printed> {
        let unprintable = |why| Error::new(ErrorKind::Unsupported, 0, why);
        if self.first_number.checked_add(self.nodes.len() as u32).is_none() {
            return Err(unprintable("the arguments leave too few numbers for other values"));
        }
        let mut numbers = vec![0; self.nodes.len()];
        let mut moved_labels = Vec::new();
        let mut next = self.first_number;
        for block in self.blocks() {
            let label = self.label(block);
            if let Name::Number(Some(old)) = self.node(label).name
                && self.is_pinned(block)
                && old != next
            {
                moved_labels.push((old, next));
            }
            for value in [label].into_iter().chain(self.instructions(block)) {
                let node = self.node(value);
                if matches!(node.name, Name::Number(_)) && node.ty != Type::VOID {
                    numbers[value.index()] = next;
                    next += 1;
                }
            }
        }

        let out = Vec::with_capacity(self.text.len() + self.text.len() / 8 + 128);
        let limit = growth_limit(self.text.len());
        let mut printer = Printer { function: self, numbers: Some(&numbers), out, limit };
        for block in self.blocks() {
            printer.label(block);
            for instruction in self.instructions(block) {
                printer.out.extend_from_slice(b"  ");
                printer.instruction(instruction);
                printer.out.push(b'\n');
                if printer.is_full() {
                    return Err(outgrown());
                }
            }
        }
        Ok(Printed { body: printer.out, moved_labels, calls_debug_value: self.calls_debug_value })
    }

    /// An instruction or operand as canonical text, with the names that the input gave.
    pub fn describe(&self, value: Value) -> Vec<u8> {
        self.describe_within(value, usize::MAX)
    }

    /// The start of [`Self::describe`].
    pub fn excerpt(&self, value: Value) -> Vec<u8> {
        let mut text = self.describe_within(value, LONGEST_EXCERPT);
        if text.len() >= LONGEST_EXCERPT {
            slot::truncate(&mut text, LONGEST_EXCERPT);
            text.extend_from_slice(b" ...");
        }
        text
    }

    fn describe_within(&self, value: Value, limit: usize) -> Vec<u8> {
        let mut printer = Printer { function: self, numbers: None, out: Vec::new(), limit };
        if self.op(value).is_instruction() {
            printer.instruction(value);
        } else {
            printer.operand(value);
        }
        printer.out
    }

    /// A value as an operand, with the name that the input gave.
    pub(crate) fn describe_name(&self, value: Value) -> Vec<u8> {
        let mut printer =
            Printer { function: self, numbers: None, out: Vec::new(), limit: usize::MAX };
        printer.operand(value);
        printer.out
    }

    pub fn describe_block(&self, block: Block) -> Vec<u8> {
        self.describe_name(self.label(block))
    }
}

pub(crate) fn growth_limit(input_bytes: usize) -> usize {
    ASSURED_BYTES + MOST_GROWTH * input_bytes
}

pub(crate) fn outgrown() -> Error {
    Error::new(
        ErrorKind::Unsupported,
        0,
        "the passes would repeat a long constant or name too often",
    )
}

struct Printer<'a> {
    function: &'a Function,
    /// By value. Without them, values keep the numbers that they came with.
    numbers: Option<&'a [u32]>,
    out: Vec<u8>,
    /// Past this length, `out` is incomplete.
    limit: usize,
}

impl Printer<'_> {
    #[inline(always)]
    fn is_full(&self) -> bool {
        self.out.len() >= self.limit
    }

    fn label(&mut self, block: Block) {
        let label = self.function.label(block);
        self.out.push(b'\n');
        if block != self.function.entry() || matches!(self.function.node(label).name, Name::Text(_))
        {
            self.name(label);
            self.out.extend_from_slice(b":\n");
        }
    }

    #[inline]
    fn instruction(&mut self, instruction: Value) {
        let function = self.function;
        let node = function.node(instruction);
        if node.ty != Type::VOID {
            self.out.push(b'%');
            self.name(instruction);
            self.out.extend_from_slice(b" = ");
        } else if node.op == Opcode::Debug && function.text[node.text.start as usize] == b'#' {
            self.out.extend_from_slice(b"  ");
        }
        if node.op == Opcode::Phi {
            return self.phi(instruction, node);
        }
        let mut from = node.text.start;
        for operand in function.operand_slice(instruction) {
            if self.is_full() {
                return;
            }
            self.text(Span { start: from, end: node.text.start + operand.hole.start });
            // `i32%x` and `%"x"to` need no spaces, but what replaces the operand may.
            let hole = node.text.start + operand.hole.start..node.text.start + operand.hole.end;
            self.separate(hole.start - 1);
            self.operand(operand.value);
            from = hole.end;
            if from < node.text.end {
                self.separate(from);
            }
        }
        self.text(Span { start: from, end: node.text.end });
    }

    /// Writes a space if the text has part of a word or slot at `at`.
    #[inline(always)]
    fn separate(&mut self, at: u32) {
        let byte = self.function.text[at as usize];
        if byte > b',' && (scan::is_name_byte(byte) || !byte.is_ascii()) || byte == b'$' {
            self.out.push(b' ');
        }
    }

    fn phi(&mut self, phi: Value, node: &Node) {
        self.out.extend_from_slice(b"phi");
        node.flags.write(&mut self.out);
        self.out.push(b' ');
        self.function.write_type(node.ty, &mut self.out);
        for (edge, (source, value)) in self.function.entries(phi).enumerate() {
            if self.is_full() {
                return;
            }
            if edge > 0 {
                self.out.push(b',');
            }
            self.out.extend_from_slice(b" [ ");
            self.operand(value);
            self.out.extend_from_slice(b", %");
            self.name(self.function.label(source));
            self.out.extend_from_slice(b" ]");
        }
        self.text(node.text);
    }

    #[inline(always)]
    fn operand(&mut self, value: Value) {
        if !self.function.op(value).is_constant() {
            self.out.push(b'%');
        }
        self.name(value);
    }

    #[inline(always)]
    fn name(&mut self, value: Value) {
        let node = self.function.node(value);
        let number = match (node.name, self.numbers) {
            (Name::Text(text), _) => return self.text(text),
            (Name::Number(_), Some(numbers)) if node.op != Opcode::Argument => {
                numbers[value.index()]
            }
            (Name::Number(Some(number)), _) => number,
            (Name::Number(None), _) => {
                self.out.extend_from_slice(b"new.");
                value.0
            }
        };
        write_number(&mut self.out, number);
    }

    #[inline(always)]
    fn text(&mut self, span: Span) {
        scan::append(&mut self.out, &self.function.text, span.range());
    }
}

/// Without a branch on the length for the numbers of all but the largest functions.
#[inline(always)]
pub(crate) fn write_number(out: &mut Vec<u8>, number: u32) {
    if number >= 10_000 {
        return out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }
    let digits = [1000, 100, 10, 1].map(|place| b'0' + (number / place % 10) as u8);
    let zeros = usize::from(number < 1000) + usize::from(number < 100) + usize::from(number < 10);
    let end = out.len() + digits.len() - zeros;
    out.extend_from_slice(&(u32::from_le_bytes(digits) >> (8 * zeros)).to_le_bytes());
    out.truncate(end);
}
