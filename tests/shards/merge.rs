//! The merge alone, on objects that no cut of a small program gives.

use std::fmt::Write;
use std::fs;

use phid_harness::elf::Elf;
use phid_harness::llvm::Llvm;
use phid_harness::process;
use phid_shard::{Layout, Linking, MergeError};

fn object(flags: &str, source: &str) -> Vec<u8> {
    let arguments = flags.split(' ').chain(["-c", "-", "-o", "-"]);
    process::output(&Llvm::NEWEST.tool("clang", arguments).stdin_bytes(source)).unwrap()
}

fn merge_with(layout: Layout, sources: &[&str]) -> Result<Vec<u8>, MergeError> {
    let objects: Vec<_> = sources.iter().map(|source| object("-x assembler", source)).collect();
    let objects: Vec<_> = objects.iter().map(Vec::as_slice).collect();
    phid_shard::merge(&objects, &Linking::default(), layout)
}

fn merge(sources: &[&str]) -> Result<Elf, MergeError> {
    merge_with(Layout::default(), sources).map(|merged| Elf::parse(&merged).unwrap())
}

/// A function in a section of its own.
fn function(binding: &str, name: &str, body: &str) -> String {
    format!(
        ".section .text.{name},\"ax\"; .{binding} {name}; .type {name},@function; {name}: {body}\n"
    )
}

#[test]
fn symbols_resolve_as_in_a_link() {
    let merged = merge(&[
        &(function("weak", "f", "call g; call h; call i") + ".weak g, h; .hidden i; .comm c,4,4"),
        &(function("globl", "f", "call h; ret") + ".protected i; .comm c,16,4"),
        &(function("globl", "i", "ret") + ".globl answer; answer = 42"),
    ]);
    let merged = merged.unwrap();
    let traits = |name| &merged.symbol(name).unwrap().traits;
    assert_eq!(traits("f"), "GLOBAL FUNC DEFAULT");
    assert_eq!(traits("h"), "GLOBAL NOTYPE DEFAULT");
    assert_eq!(traits("i"), "GLOBAL FUNC HIDDEN");
    assert!(merged.symbol("g").is_none(), "only the weak f called it");
    assert_eq!(merged.symbol("c").unwrap().size, 16);
    assert!(merged.symbol("answer").unwrap().is_defined);
}

#[test]
fn what_cannot_be_merged_is_an_error() {
    let f = function("globl", "f", "ret");
    let error = |sources: &[&str]| merge(sources).err().unwrap().to_string();
    assert_eq!(error(&[&f, &f]), "`f` is defined twice");
    assert!(error(&[&function("globl", "f", "jmp g.phid")]).contains("`g.phid` is used"));
    assert!(merge(&[&function("local", "f", "jmp g.phid")]).is_ok(), "nothing calls f");
    let by_name = [&*function("globl", "f", "jmp g"), &function("local", "g", "ret")];
    assert!(error(&by_name).contains("the local `g`"));
    assert!(error(&[".section .odd,\"\",@0x6fff0000; .byte 1"]).contains("the section `.odd`"));
    assert!(error(&[&f, ".section .note.gnu.property,\"a\",@note; .long 0"]).contains("differ"));

    for target in ["i386-linux-gnu", "riscv64-linux-gnu", "aarch64_be-linux-gnu", "arm64-macos"] {
        let foreign = object(&format!("-x c --target={target}"), "int x;");
        let merged = phid_shard::merge(&[&foreign], &Linking::default(), Layout::default());
        assert!(merged.is_err(), "{target}");
    }
}

#[test]
fn the_stack_is_executable_if_any_shard_needs_that() {
    let note = |flags| format!(".section .note.GNU-stack,\"{flags}\",@progbits");
    for (flags, expected) in [("", false), ("x", true)] {
        let merged = merge(&[&note(""), &note(flags), &note("")]).unwrap();
        let notes = merged.sections.iter().filter(|section| section.name == ".note.GNU-stack");
        assert_eq!(notes.map(|note| note.is_code).collect::<Vec<_>>(), [expected]);
    }
}

#[test]
fn significant_addresses_are_renumbered() {
    let merged = merge(&[
        &(function("globl", "f", "lea g.phid(%rip), %rax; jmp h")
            + ".addrsig; .addrsig_sym g.phid"),
        &(function("globl", "g.phid", "ret") + &function("globl", "h", "ret") + ".addrsig"),
    ]);
    let merged = merged.unwrap();
    let table = merged.section(".llvm_addrsig").unwrap();
    let [index] = table.data[..] else { panic!("{:?}", table.data) };
    let symbol = &merged.symbols[usize::from(index)];
    assert_eq!((&*symbol.name, &*symbol.traits), ("g", "LOCAL FUNC DEFAULT"));
    assert_eq!(merged.sections[table.link].name, ".symtab");
}

#[test]
fn a_table_that_follows_functions_loses_the_dead_ones() {
    let listed = |binding, name| {
        let entry = format!("ret; .section table,\"ao\",@progbits,{name}; .quad {name}");
        function(binding, name, &entry)
    };
    let merged = merge(&[&(listed("globl", "f") + &listed("local", "g")), &listed("globl", "h")]);
    let merged = merged.unwrap();
    let table = merged.section("table").unwrap();
    assert_eq!((table.data.len(), &*merged.sections[table.link].name), (16, ".text"));
    assert!(merged.symbol("g").is_none());
}

#[test]
fn more_sections_than_sixteen_bits_can_count() {
    const COUNT: usize = 40_000;
    let mut chain = function("globl", "main", "xor %eax, %eax; jmp f0");
    for n in 0..COUNT {
        chain += &function("local", &format!("f{n}"), &format!("inc %eax; jmp f{}", n + 1));
    }
    write!(chain, "f{COUNT}: jmp last.phid").unwrap();
    let last = function("globl", "last.phid", &format!("sub ${COUNT}, %eax; ret"));
    let layout = Layout { function_sections: true, data_sections: true };
    let merged = merge_with(layout, &[&chain, &last]).unwrap();
    let parsed = Elf::parse(&merged).unwrap();
    let section = parsed.symbol("last").unwrap().section.unwrap();
    assert!(section > 1 << 16 && parsed.sections[section].name == ".text.last");

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("many.o"), merged).unwrap();
    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld-22"] {
        let link = Llvm::NEWEST.tool("clang", [linker, "many.o", "-o", "many"]);
        process::output(&link.dir(folder.path())).unwrap();
        process::output(&duct::cmd!(folder.path().join("many"))).unwrap();
    }
}

#[test]
fn a_damaged_object_never_causes_a_panic() {
    let source = "template <class T> __attribute__((noinline)) T twice(T x) { return x + x; }
        void say(const char *, double);
        __attribute__((visibility(\"hidden\"))) void dead() __asm__(\"dead.phid\");
        void dead() { say(\"dead\", 1.5); }
        int f(int x) try { say(\"text\", 2.5); return twice(x); } catch (int) { return 0; }";
    let mut random = fastrand::Rng::with_seed(1);
    for version in [4, 5] {
        let flags = format!("-x c++ -O1 -fPIC -ffunction-sections -gdwarf-{version}");
        let intact = object(&flags, source);
        let mut refused = 0;
        for _ in 0..20_000 {
            let mut damaged = intact.clone();
            for _ in 0..random.u8(1..4) {
                let any = random.u8(..);
                damaged[random.usize(..intact.len())] = random.choice([0, 1, 8, 255, any]).unwrap();
            }
            let merged = phid_shard::merge(&[&damaged], &Linking::default(), Layout::default());
            refused += usize::from(merged.is_err());
        }
        assert!((1..20_000).contains(&refused));
    }
}
