//! Text as people write it, and text that is wrong.

use std::io::Write;
use std::process::{Command, Stdio};

use phid_ir::{Canonical, ErrorKind, Location, Module};
use phid_passes::{Pipeline, optimize_text};

fn optimize(text: &str) -> String {
    let optimized = optimize_text(text.as_bytes(), &Pipeline::default(), None).unwrap();
    assert_eq!(optimized.skipped, 0);
    String::from_utf8(optimized.text).unwrap()
}

fn llvm_accepts(version: u32, text: &str) -> bool {
    let mut opt = Command::new(format!("opt-{version}"));
    opt.args(["-passes=verify", "-disable-output"]).stdin(Stdio::piped()).stderr(Stdio::null());
    let mut opt = opt.spawn().expect("LLVM is needed; `cargo xtask test` installs it");
    opt.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    opt.wait().unwrap().success()
}

const SLOT: &str = "define i32 @f(i32 %x) {\n  %s = alloca i32\n  store i32 %x, ptr %s\n  \
                    %v = load i32, ptr %s ; read\n  ret i32 %v\n}\n";

#[test]
fn layout_does_not_change_the_result() {
    let clean = optimize(SLOT);
    assert_eq!(clean, "define i32 @f(i32 %x) {\n  ret i32 %x\n}\n");
    assert_eq!(optimize(&format!("\u{feff}{SLOT}")), clean);
    assert_eq!(optimize(&SLOT.replace('\n', "\r\n")), clean.replace('\n', "\r\n"));
    assert_eq!(optimize(&SLOT.replace("  ", "\t")), clean);
    assert_eq!(optimize(&SLOT.replace("; read", "/* } */").replace("\n  ", " ")), clean);
    assert_eq!(optimize(&SLOT.replace("load i32, ptr %s", "load\ni32 ,ptr %\"\\73\"")), clean);
    assert_eq!(optimize(SLOT.trim_end()), clean.trim_end());
}

#[test]
fn a_value_or_block_may_share_the_name_of_a_type() {
    let text = "%a.b = type { i32 }\n%0 = type { i8 }\ndefine %a.b @f(%0, i1 %c) {\n\
        %s = alloca %a.b\n br i1 %c, label %a.b, label %out\n\
        a.b: store %a.b zeroinitializer, ptr %s\n br label %out\n\
        out: %v = load %a.b, ptr %s\n call void @f(%0 %0)\n ret %a.b %v }";
    let output = optimize(text);
    assert!(llvm_accepts(22, &output) && !output.contains("alloca"), "{output}");
}

#[test]
fn a_label_that_starts_with_a_digit_is_quoted_when_used() {
    let output = optimize(
        "define i32 @f(i1 %c) {\n0a: %s = alloca i32\n store i32 1, ptr %s\n br i1 %c, label %b, label %c.\n\
         b: store i32 2, ptr %s\n br label %c.\nc.: %v = load i32, ptr %s\n ret i32 %v }",
    );
    assert!(llvm_accepts(22, &output) && output.contains("%\"0a\""), "{output}");
}

#[test]
fn an_operand_is_not_glued_to_its_neighbours() {
    let output = optimize(
        "define i64 @f(i32 %a) {\n%s = alloca i32\nstore i32 1, ptr%s\n%x = load i32, ptr%s\n\
         %\"r\" = add i32%x,%a\n%w = zext i32%\"r\"to i64\nret i64%w }",
    );
    assert!(llvm_accepts(22, &output) && output.contains("add i32 1,%a"), "{output}");
}

#[test]
fn only_a_constant_that_really_divides_stops_the_passes() {
    let with =
        |line: &str| optimize(&SLOT.replace("ret", &format!("{line}\n ret"))).contains("alloca");
    assert!(!with("call void asm \"udiv x0, x1, x2\", \"\"()"));
    assert!(with("%q = add i32 udiv (i32 1, i32 ptrtoint (i32 (i32)* @f to i32)), 1"));
}

#[test]
fn strings_keep_bytes_that_look_like_slots_or_comments() {
    let call = "call void asm \"a;b \x01\x02 @g !0 #0 \\\n }\", \"\"()\n  ret";
    let output = optimize(&SLOT.replace("ret", call));
    assert!(output.contains("\"a;b \\01\\02 @g !0 #0 \\\\\\0A }\""), "{output}");
}

#[test]
fn debug_intrinsics_get_their_declaration() {
    let text = r#"declare void @llvm.dbg.declare(metadata, metadata, metadata)
define i32 @f(i32 %x) !dbg !3 {
  %s = alloca i32
  call void @llvm.dbg.declare(metadata i32* %s, metadata !4, metadata !DIExpression()), !dbg !5
  store i32 %x, i32* %s
  %v = load i32, i32* %s
  ret i32 %v
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1)
!1 = !DIFile(filename: "f.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", unit: !0, spFlags: DISPFlagDefinition)
!4 = !DILocalVariable(name: "s", scope: !3)
!5 = !DILocation(line: 1, scope: !3)
"#;
    let output = optimize(text);
    assert!(output.contains("call void @llvm.dbg.value(metadata i32 %x, metadata !4,"), "{output}");
    assert!(llvm_accepts(14, &output), "{output}");
}

#[test]
fn an_unknown_instruction_skips_only_its_function() {
    let future = "define i32 @g(i32 %x) {\n  %y = frobnicate i32 %x\n  ret i32 %y\n}\n";
    let optimized =
        optimize_text(format!("{future}{SLOT}").as_bytes(), &Pipeline::default(), None).unwrap();
    assert_eq!(optimized.skipped, 1);
    assert_eq!(optimized.text, format!("{future}{}", optimize(SLOT)).as_bytes());
}

/// `^` marks where the error must point.
#[test]
fn faults_are_found_where_llvm_finds_them_too() {
    let bodies = [
        ("%a = add i32 ^%nope, 1\nret void", "never defined"),
        ("%a = add i32 %x, 1\n^%a = add i32 %x, 2\nret void", "defined twice"),
        ("%a = add i64 ^%x, 1\nret void", "has the type `i64` here"),
        ("%a = icmp eq i8** ^%c, null\nret void", "has the type `i8**` here"),
        ("%a = add i32 %^\x01abc, 1\nret void", "binary data"),
        ("%a = add i32 %x ^1\nret void", "expected `,`"),
        ("%a = add i32 %x, ^1.5\nret void", "not a constant of the type"),
        ("%a = ^fadd i32 %x, %x\nret void", "floating-point operands"),
        ("%a = ^zext i32 %x to i8\nret void", "does not suit"),
        ("%a = ^add i32 %a, 1\nret void", "not defined on every path"),
        ("%a = icmp ^oeq i32 %x, 1\nret void", "a predicate"),
        ("%a = load i32, ptr ^@nope\nret void", "never defined"),
        ("%a = alloca ^%Nope\nret void", "never defined"),
        ("^%a = store i32 0, ptr null\nret void", "no result to name"),
        ("%1 = add i32 %x, 1\n^%1 = add i32 %x, 1\nret void", "expected the number 2"),
        ("ret void, !k ^!7", "never defined"),
        ("^ret i32 %x", "type that the function returns"),
        ("%a = add i32 %x, 1\n^}", "no terminator"),
        ("br label ^%nope", "never defined"),
        ("top: ^br label %top", "entry block"),
        ("^br i32 %x, label %a, label %a\na: ret void", "needs an `i1`"),
        ("^switch i32 %x, label %a [ i32 1, label %a i32 1, label %a ]\na: ret void", "twice"),
        (
            "br i1 %c, label %a, label %b\na: %v = add i32 %x, 1\nbr label %b\nb: %w = ^add i32 %v, 1\nret void",
            "every path",
        ),
        (
            "br i1 %c, label %a, label %b\na: br label %b\nb: %p = ^phi i32 [ 1, %a ]\nret void",
            "one entry for each edge",
        ),
        (
            "br i1 %c, label %b, label %b\nb: %p = ^phi i32 [ 1, %0 ], [ 2, %0 ]\nret void",
            "same value",
        ),
        (
            "br label %b\nb: %a = add i32 %x, 1\n%p = ^phi i32 [ 1, %0 ]\nret void",
            "must come before",
        ),
        (
            "^invoke void @f(i32 0, i1 0) to label %a unwind label %b\na: ret void\nb: ret void",
            "lead to a pad",
        ),
        ("^br label %b\nb: %e = landingpad i32 cleanup\nret void", "only an unwind edge"),
        (
            "%r = invoke i32 @f() to label %a unwind label %b\na: ret void\nb: %e = landingpad i32 cleanup\n%w = ^add i32 %r, 1\nret void",
            "every path",
        ),
    ];
    let wrap = |body: &str| {
        format!(
            "define void @f(i32 %x, i1 %c) personality ptr null {{ ; é\n{}\n}}\n",
            body.trim_end_matches('}')
        )
    };
    let bodies = bodies.map(|(body, cause)| (wrap(body).replace("^\n}", "^}"), cause));
    let modules = [
        ("^hello world\n", "top-level entity"),
        ("@a = global i32 0\n^@a = global i32 1\n", "defined twice"),
        ("@a = global ptr ^@b\n", "never defined"),
        ("@a = global [2 x i8] c^\"a\n", "never closed"),
        ("@a = global i32^", "a value"),
        ("!0 = !{^!1}\n", "never defined"),
        ("!0 = !{}\n^!0 = !{}\n", "defined twice"),
        ("!0 = !^{i32 1\n", "never closed"),
        ("define void @f() ^{\n  ret void\n", "never closed"),
        ("@a = global i32 0 ^/*/", "top-level entity"),
        ("define void @f() {^}\n", "at least one block"),
    ];
    for (marked, cause) in
        bodies.into_iter().chain(modules.map(|(text, cause)| (text.to_owned(), cause)))
    {
        let text = marked.replace('^', "");
        let error = optimize_text(text.as_bytes(), &Pipeline::default(), None).err().expect(&text);
        assert!(error.message().contains(cause), "{error} in\n{text}");
        assert_eq!(Some(error.offset()), marked.find('^'), "{error} in\n{text}");
        assert!(!llvm_accepts(22, &text), "LLVM accepts\n{text}");
    }
    assert!(llvm_accepts(22, &wrap("ret void")));
}

#[test]
fn every_cut_inside_an_entity_is_an_error() {
    let text = format!("@g = global [2 x ptr] [ptr @f, ptr null]\n{SLOT}");
    for length in 1..text.trim_end().len() {
        let cut = &text.as_bytes()[..length];
        let error = optimize_text(cut, &Pipeline::default(), None).err().expect(&text[..length]);
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(Location::of(cut, error.offset()).line >= 1);
    }
}

#[test]
fn canonical_bytes_ignore_numbering_and_follow_facts() {
    let text = "%T.1 = type { i32, i32 }\n@.str.1 = constant i8 0\ndeclare void @g(ptr) #1\n\
        define void @f() #2 {\n  %a = insertvalue %T.1 poison, i32 0, 0 ; note\n\
        call void @g(ptr @.str.1), !k !1\n  ret void\n}\n\
        attributes #1 = { nounwind }\nattributes #2 = { cold }\n!1 = !{}\n";
    let canonical = |text: &str| {
        let mut canonical = Canonical::default();
        canonical.load(&Module::index(text.as_bytes()).unwrap(), 0).unwrap();
        canonical.bytes().to_vec()
    };
    for (old, new) in [
        (".1", ".27"),
        ("!1", "!80"),
        ("#1", "#9"),
        ("@g", "@h"),
        ("note", "other"),
        ("\n", "\r\n"),
        ("cold", "hot"),
    ] {
        assert_eq!(canonical(&text.replace(old, new)), canonical(text), "{old:?} to {new:?}");
    }
    for (old, new) in [
        ("nounwind", "cold"),
        ("cold", "optnone"),
        ("i32, i32", "i32"),
        ("constant i8 0", "extern_weak global i8"),
        ("i32 0", "i32 1"),
    ] {
        assert_ne!(canonical(&text.replace(old, new)), canonical(text), "{old:?} to {new:?}");
    }
}
