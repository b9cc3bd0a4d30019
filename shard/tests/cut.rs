//! What an edit does to the shards. `tests/shards` compiles and runs them.

use std::collections::BTreeSet;
use std::fmt::Write;

use phid_shard::{Shard, cut};

const FUNCTIONS: usize = 400;
const SHARD_SIZE: Option<u32> = Some(1000);

/// A function as clang would write it, too large to be inlined.
#[derive(Clone)]
struct Function {
    name: String,
    message: String,
    /// Passed to `fail`, as `__LINE__` would be.
    line: Option<usize>,
}

fn functions() -> Vec<Function> {
    let function = |n: usize| Function {
        name: format!("f{n}"),
        message: format!("m{n}"),
        line: n.is_multiple_of(20).then_some(100 + n),
    };
    (0..FUNCTIONS).map(function).collect()
}

/// Strings, types and metadata are numbered in text order, so an early edit shifts them all.
fn module(functions: &[Function]) -> String {
    let mut text = String::from("source_filename = \"a.c\"\ndeclare void @fail(i32)\n");
    for (n, Function { name, message, line }) in functions.iter().enumerate() {
        let length = message.len();
        writeln!(text, "%struct.anon.{n} = type {{ i32, i8 }}").unwrap();
        writeln!(text, "@.str.{n} = private constant [{length} x i8] c\"{message}\"").unwrap();
        writeln!(text, "define void @{name}(ptr %0) {{").unwrap();
        writeln!(text, "  %2 = alloca %struct.anon.{n}").unwrap();
        text += &format!("  store volatile ptr @.str.{n}, ptr %0, !tag !{n}\n").repeat(100);
        if let Some(line) = line {
            writeln!(text, "  call void @fail(i32 noundef {line})").unwrap();
        }
        text += "  ret void\n}\n";
    }
    for (n, Function { name, .. }) in functions.iter().enumerate() {
        writeln!(text, "!{n} = !{{!\"{name}\"}}").unwrap();
    }
    text
}

fn shards(text: &str) -> Vec<Shard> {
    cut(text.as_bytes(), SHARD_SIZE).unwrap().shards
}

/// The shards of `after` that `before` lacks.
fn missed(before: &[Function], after: &[Function]) -> Vec<Shard> {
    let known: BTreeSet<_> = shards(&module(before)).iter().map(Shard::text).collect();
    assert!(known.len() > 40, "only {} shards", known.len());
    shards(&module(after)).into_iter().filter(|shard| !known.contains(&shard.text())).collect()
}

#[test]
fn every_function_has_one_home() {
    let mut homed: Vec<_> =
        shards(&module(&functions())).into_iter().flat_map(|shard| shard.functions).collect();
    let mut all: Vec<_> = functions().into_iter().map(|function| function.name).collect();
    homed.sort();
    all.sort();
    assert_eq!(homed, all);
}

#[test]
fn an_edit_misses_one_shard() {
    for edited in (0..FUNCTIONS).step_by(57) {
        let mut after = functions();
        after[edited].message += "!";
        let [shard] = &missed(&functions(), &after)[..] else { panic!("f{edited}") };
        assert!(shard.functions.contains(&after[edited].name));
    }
}

#[test]
fn a_new_function_renumbers_all_but_misses_only_its_neighbours() {
    for name in ["a", "f123x", "f7x", "z"] {
        let new = Function { name: name.into(), message: "new".into(), line: None };
        let missed = missed(&functions(), &[vec![new], functions()].concat());
        assert!((1..=3).contains(&missed.len()), "{name} misses {}", missed.len());
    }
}

#[test]
fn the_order_of_the_text_does_not_matter() {
    let reversed: Vec<_> = functions().into_iter().rev().collect();
    assert!(missed(&functions(), &reversed).is_empty());
}

#[test]
fn a_new_line_misses_only_the_users_of_line_numbers() {
    let mut after = functions();
    after.iter_mut().flat_map(|function| &mut function.line).for_each(|line| *line += 1);
    let again: usize = missed(&functions(), &after).iter().map(|s| s.functions.len()).sum();
    assert_eq!(again, FUNCTIONS / 20);
}

#[test]
fn positions_and_checksums_are_not_part_of_the_code() {
    let only_shard = |line: u32, checksum: &str, offset: u32| {
        let text = format!(
            "define void @f() {{\n  call void asm \"nop\", \"\"(), !dbg !0, !srcloc !2\n  ret void\n}}\n\
             !0 = !DILocation(line: {line}, column: 3, scope: !1)\n\
             !1 = !DIFile(filename: \"a.c\", checksumkind: CSK_MD5, checksum: \"{}\")\n\
             !2 = !{{i64 {offset}}}\n",
            checksum.repeat(16)
        );
        let mut cut = cut(text.as_bytes(), None).unwrap();
        (cut.shards.remove(0), cut.linking.checksums[0].1)
    };
    let (first, checksum) = only_shard(7, "ab", 10);
    assert_eq!(checksum, [0xab; 16]);
    assert!(String::from_utf8(first.text()).unwrap().contains("(line: 7, column: 3, scope"));
    assert_eq!(only_shard(7, "cd", 11).0.text(), first.text());
    let (moved, _) = only_shard(8, "ab", 10);
    assert_eq!(moved.code, first.code);
    assert_ne!(moved.positions, first.positions);
}

#[test]
fn what_cannot_be_moved_is_refused_with_a_reason() {
    let cases = [
        ("module asm \".incbin \\22data\\22\"", "assembly"),
        ("define void @f() {\n  call void asm \"here: nop\", \"\"()\n  ret void\n}", "assembly"),
        ("define internal void @memcpy() {\n  ret void\n}", "assembly"),
        ("@x.phid = global i32 0", "unusual-ir"),
        ("@x = global ptr @missing", "unusual-ir"),
        ("%0 = type { i8 }", "unusual-ir"),
        ("define void @f() {", "unusual-ir"),
    ];
    for (text, reason) in cases {
        assert_eq!(
            cut(text.as_bytes(), None).err().map(|uncut| uncut.reason),
            Some(reason),
            "{text}"
        );
    }
}

#[test]
fn a_shared_table_is_constant_unless_its_address_reaches_more_than_loads() {
    let cases = [
        ("%v = load i8, ptr %q", true),
        ("  #dbg_value(ptr %q, !{}, !DIExpression(), !{})", true),
        ("store i8 0, ptr %qq", true),
        ("store i8 0, ptr %q", false),
        ("store ptr %p, ptr %qq", false),
        ("%v = load volatile i8, ptr %q", false),
        ("%v = load atomic i128, ptr %q seq_cst, align 16", false),
        ("%v = phi ptr [ %q, %0 ]", false),
        ("%\"a b\" = getelementptr i8, ptr %q, i64 1", false),
        ("%\"a = load b\" = call ptr %qq(ptr %q)", false),
    ];
    for (instruction, is_constant) in cases {
        let user = |name| {
            format!(
                "define void @{name}(i64 %i, ptr %qq) {{\n  {instruction}\n  \
                 %q = getelementptr i8, ptr %p, i64 %i\n  \
                 %p = getelementptr i8, ptr @table, i64 %i\n  ret void\n}}\n"
            )
        };
        let table = "@table = internal global [2 x i8] c\"ab\"\n";
        let cut = cut([table, &user("f"), &user("g")].concat().as_bytes(), Some(1)).unwrap();
        let home = String::from_utf8(cut.shards[0].text()).unwrap();
        let keyword = if is_constant { "constant" } else { "global" };
        assert!(home.contains(&format!("= hidden {keyword} [2 x i8] c")), "{instruction}: {home}");
    }
}

#[test]
fn a_new_line_above_assertions_misses_only_data() {
    let with_lines_from = |first: usize| {
        let mut all = functions();
        all.iter_mut().zip(first..).for_each(|(function, line)| function.line = Some(line));
        let text = module(&all).replace("@fail(i32)", "@fail(i32) #0");
        shards(&(text + "attributes #0 = { noreturn }\n"))
    };
    let known: BTreeSet<_> = with_lines_from(100).iter().map(Shard::text).collect();
    let mut missed = with_lines_from(101);
    missed.retain(|shard| !known.contains(&shard.text()));
    assert!(missed.len() == 1 && missed[0].functions.is_empty());
}
