//! After any sequence of edits, the object is the one that an empty cache gives.

use std::fmt::Write;

use fastrand::Rng;

use crate::workshop::Workshop;

const EDITS: usize = 8;

/// A function calls only those before it.
struct Function {
    name: usize,
    qualifiers: &'static str,
    blank_lines: usize,
    statements: Vec<String>,
}

struct Program {
    random: Rng,
    functions: Vec<Function>,
}

impl Program {
    fn new(seed: u64) -> Self {
        let mut program = Self { random: Rng::with_seed(seed), functions: Vec::new() };
        for position in 0..10 {
            program.add_function(position);
        }
        program
    }

    fn add_function(&mut self, position: usize) {
        let (name, qualifiers) = (self.functions.len(), self.qualifiers());
        let statements = (0..self.random.usize(1..5)).map(|_| self.statement(position)).collect();
        self.functions.insert(position, Function { name, qualifiers, blank_lines: 0, statements });
    }

    fn qualifiers(&mut self) -> &'static str {
        let all = ["", "static", "static", "static inline", "static __attribute__((noinline))"];
        self.random.choice(all).unwrap()
    }

    fn statement(&mut self, position: usize) -> String {
        let (number, small) = (self.random.u8(1..), self.random.u8(..3));
        let callee = self.random.choice(&self.functions[..position]).map(|callee| callee.name);
        match (self.random.u8(..9), callee) {
            (0..3, Some(callee)) => format!("x += f{callee}(x ^ {number});"),
            (3, Some(callee)) => {
                format!("{{ unsigned (*volatile p)(unsigned) = f{callee}; x = p(x); }}")
            }
            (4, _) => format!("x += printf(\"text {small} %u\\n\", x);"),
            (5, _) => format!("{{ static unsigned count = {number}; x += count++; }}"),
            (6, _) => format!("shared{small} += x + table[x % 3];"),
            (7, _) => "x += __LINE__;".to_owned(),
            _ => format!("for (unsigned i = x % 5; i--;) x = x * {number} + shared{small};"),
        }
    }

    fn edit(&mut self) {
        let position = self.random.usize(..self.functions.len());
        let (statement, qualifiers) = (self.statement(position), self.qualifiers());
        let function = &mut self.functions[position];
        let at = self.random.usize(..function.statements.len());
        match self.random.u8(..6) {
            0 => function.blank_lines += 1,
            1 => function.qualifiers = qualifiers,
            2 if at > 0 => drop(function.statements.remove(at)),
            3 => function.statements.insert(at, statement),
            4 => self.add_function(position),
            _ => function.statements[at] = statement,
        }
    }

    fn text(&self) -> String {
        let mut text = "int printf(const char *, ...);
            static unsigned shared0, shared1 = 5; unsigned shared2;
            static const unsigned table[] = {3, 1, 4};\n"
            .to_owned();
        let mut calls = String::new();
        for Function { name, qualifiers, blank_lines, statements } in &self.functions {
            let (above, body) = ("\n".repeat(*blank_lines), statements.join("\n"));
            writeln!(
                text,
                "{above}{qualifiers} unsigned f{name}(unsigned x) {{\n{body}\nreturn x; }}"
            )
            .unwrap();
            if name % 3 != 0 {
                write!(calls, "printf(\"%u\\n\", f{name}(n));").unwrap();
            }
        }
        text + &format!("int main(int n, char **words) {{ {calls} }}\n")
    }
}

fn check(seed: u64, shard_size: u32, flags: &str) {
    let settings = format!("shard_size = {shard_size}");
    let (shop, empty) = (Workshop::configured(&settings), Workshop::configured(&settings));
    let flags = format!("{flags} -fdebug-compilation-dir=.");
    let (mut program, mut reused) = (Program::new(seed), 0);
    for step in 0..=EDITS {
        // A comment, so that an edit which changes nothing is not a hit for the whole file.
        let text = program.text() + &format!("// {step}\n");
        empty.run("phid cache clear");
        let [(warm, shards), (cold, _)] = [&shop, &empty].map(|shop| {
            shop.write("edited.c", &text);
            let object = shop.compile_cut("edited.c", &flags);
            (shop.read(&object), shop.shards(&object))
        });
        assert!(warm == cold, "the objects differ after {step} edits:\n{text}");
        reused += shards.all - shards.compiled;
        program.edit();
    }
    assert!(reused >= EDITS, "only {reused} shards were reused");
    let [expected, printed] = ["edited.c", "edited.c.o"].map(|input| {
        shop.run(&format!("clang-22 {input} -o program"));
        shop.run("./program")
    });
    assert_eq!(printed, expected);
}

#[test]
fn in_the_smallest_shards() {
    check(1, 1, "-O2");
}

#[test]
fn in_shards_that_split_and_join() {
    check(2, 60, "-O2");
    check(3, 100, "-O0");
}

#[test]
fn with_debug_information() {
    check(4, 60, "-O2 -g");
}
