//! The object looks like clang's, and the compiler says what clang says.

use std::collections::BTreeSet;

use phid_harness::elf::Elf;

use crate::workshop::Workshop;

/// Clang's object, and ours.
fn both(shop: &Workshop, source: &str, flags: &str) -> [Elf; 2] {
    let objects = [shop.compile_whole(source, flags), shop.compile_cut(source, flags)];
    objects.map(|object| Elf::read(&shop.path(&object)).unwrap())
}

/// Each named symbol that is defined, with its traits and its section.
fn definitions(object: &Elf) -> BTreeSet<String> {
    let named = object.symbols.iter().filter(|symbol| {
        !symbol.name.is_empty()
            && !symbol.name.starts_with(".L")
            && !symbol.traits.contains("NOTYPE")
    });
    let defined = named.filter(|symbol| symbol.is_defined).map(|symbol| {
        let section = symbol.section.map_or("", |index| &object.sections[index].name);
        // The cut renumbers locals of one name.
        let stem = symbol.name.trim_end_matches(|c: char| c.is_ascii_digit());
        let name = stem.strip_suffix('.').unwrap_or(&symbol.name);
        format!("{name} {} {section}", symbol.traits)
    });
    defined.collect()
}

#[test]
fn without_optimisation_every_symbol_has_the_name_and_section_that_clang_gives_it() {
    let shop = Workshop::new();
    for flags in ["", "-ffunction-sections", "-fdata-sections"] {
        for source in
            ["symbols", "sections", "templates"].map(|name| shop.add_program(name).remove(0))
        {
            let [whole, cut] = both(&shop, &source, flags);
            assert_eq!(&definitions(&cut) ^ &definitions(&whole), [].into(), "{source} {flags}");
            let names = |object: &Elf| -> BTreeSet<String> {
                let names = object.sections.iter().map(|section| section.name.clone());
                names.filter(|name| !name.contains("..L")).collect()
            };
            assert_eq!(&names(&cut) ^ &names(&whole), [].into(), "{source} {flags}");
            assert_eq!(
                cut.section(".comment").unwrap().data,
                whole.section(".comment").unwrap().data
            );
        }
    }
}

#[test]
fn what_is_marked_used_stays_and_what_is_dead_goes() {
    let shop = Workshop::new();
    let [_, cut] = both(&shop, &shop.add_program("sections")[0], "-O2");
    assert!(cut.symbol("marker").is_some() && cut.symbol("only_used").is_some());

    let object = shop.compile_cut(&shop.add_program("control")[0], "-O2");
    let bytes = shop.read(&object).escape_ascii().to_string();
    for gone in ["nowhere", "dead_table", "dead %d", ".phid"] {
        assert!(!bytes.contains(gone), "{gone}");
    }
}

#[test]
fn a_dead_catch_goes_though_a_live_one_is_in_its_shard() {
    let shop = Workshop::configured("shard_size = 120");
    let [_, cut] = both(&shop, &shop.add_program("exceptions")[0], "-O2 -fPIC");
    assert!(cut.symbol("_ZTI7Nowhere").is_none());
}

#[test]
fn a_program_whose_assembly_joins_functions_still_works() {
    let shop = Workshop::new();
    shop.write(
        "joined.c",
        r#"__attribute__((used)) static int counter = 40;
        __attribute__((noinline)) void define(void) { __asm__("jmp 1f; bump: incl counter(%rip); ret; 1:"); }
        __attribute__((noinline)) void use(void) { __asm__("call bump" ::: "memory"); }
        int printf(const char *, ...);
        int main(void) { define(); use(); use(); printf("%d", counter); }"#,
    );
    shop.run("phid clang-22 -O2 -mno-red-zone -c joined.c");
    shop.run("clang-22 joined.o -o joined");
    assert_eq!(shop.run("./joined"), "42");
}

#[test]
fn the_back_ends_diagnostics_come_once_and_with_true_positions() {
    let shop = Workshop::new();
    let cases = [
        (r#"warning("do not")"#, 10, "do not", true),
        (r#"error("do not")"#, 10, "do not", false),
        ("nothrow", 5000, "stack frame size", true),
    ];
    for (attribute, bytes, message, succeeds) in cases {
        // The second time is a hit, and the third has the same shards at other positions.
        for above in ["", "", "\n\n\n"] {
            let source = format!(
                "{above}void risky(char *) __attribute__(({attribute}));
                static inline void helper(char *buffer) {{ risky(buffer); }}
                int quiet(int x) {{ return x + 1; }}
                void loud(void) {{ char buffer[{bytes}]; helper(buffer); }}\n"
            );
            shop.write("loud.c", source);
            let [expected, said] = ["", "phid"].map(|launcher| {
                let line = format!("{launcher} clang-22 -O2 -Wframe-larger-than=1000 -c loud.c");
                let output = shop.command(&line).stderr_capture().unchecked().run().unwrap();
                assert_eq!(output.status.success(), succeeds);
                String::from_utf8(output.stderr).unwrap()
            });
            assert!(expected.contains(message), "{expected}");
            assert_eq!(said, expected);
        }
    }
}

/// What a program of these files prints at `-O2`, when the last is cut. It must be clang's too.
fn printed(files: &[(&str, &str)]) -> String {
    let shop = Workshop::new();
    files.iter().for_each(|(name, text)| shop.write(name, text));
    let ((last, _), others) = files.split_last().unwrap();
    let others: String =
        others.iter().map(|(name, _)| shop.compile_whole(name, "-O2") + " ").collect();
    let [whole, cut] =
        [shop.compile_whole(last, "-O2"), shop.compile_cut(last, "-O2")].map(|object| {
            shop.run(&format!("clang++-22 {others} {object} -o program"));
            shop.run("./program")
        });
    assert_eq!(cut, whole);
    cut
}

#[test]
fn a_function_that_replaces_the_c_librarys_is_not_taken_for_it() {
    let source = r#"int printf(const char *, ...);
        static int calls;
        __attribute__((noinline)) char *getenv(const char *name) { calls++; return 0; }
        char *volatile kept;
        __attribute__((noinline)) int count(void) { int before = calls; kept = getenv(""); return calls - before; }
        int main(void) { printf("%d", count()); }"#;
    assert_eq!(printed(&[("a.c", source)]), "1");
}

#[test]
fn a_simple_static_initialiser_still_runs_at_compile_time() {
    let early = "int get(); int seen = get();";
    let late = r#"extern "C" int printf(const char *, ...);
        struct Setting { int value; Setting(int value) : value(value) {} } setting(42);
        __attribute__((noinline)) int get() { return setting.value; }
        extern int seen;
        int main() { printf("%d", seen); }"#;
    assert_eq!(printed(&[("early.cc", early), ("late.cc", late)]), "42");
}

#[test]
fn data_from_assembly_outside_functions_is_kept() {
    let shop = Workshop::new();
    let source = r#"
        __asm__(".section .version, \"aG\", @progbits, tag, comdat\n.align 8\n.quad tag@GOT\n.long 5\n.previous");
        __asm__(".pushsection \".debug_gdb_scripts\", \"MS\", @progbits, 1\n"
                ".ascii \"\\4x\\nif a: b; f()\"\n.byte 0\n.popsection");
        int f(int x) { return x + 1; } int g(int x) { return x * 3; }"#;
    shop.write("a.c", source);
    let dump = |object: String| {
        let bytes =
            shop.run(&format!("llvm-objdump-22 -s -j .version -j .debug_gdb_scripts {object}"));
        let relocations = shop.run(&format!("llvm-objdump-22 -r -j .rela.version {object}"));
        (bytes + &relocations).replace(&object, "")
    };
    let [whole, cut] = [shop.compile_whole("a.c", "-O2"), shop.compile_cut("a.c", "-O2")].map(dump);
    let contents = |dump: &str| dump.lines().skip(2).map(String::from).collect::<BTreeSet<_>>();
    assert!(cut.contains("tag") && cut.contains("if a: b;"), "{cut}");
    assert_eq!(contents(&cut), contents(&whole));
}

#[test]
fn always_inline_holds_for_a_function_that_cannot_be_moved() {
    let source = r#"int printf(const char *, ...);
        #define FORCED static inline __attribute__((always_inline))
        #define CHECK(name, f) __attribute__((noinline)) int name(void) { return f() == __builtin_frame_address(0); }
        FORCED __attribute__((section(".early"))) void *placed(void) { return __builtin_frame_address(0); }
        int target; extern int alias __attribute__((alias("target")));
        FORCED void *aliasing(void) { alias++; return __builtin_frame_address(0); }
        FORCED void *outer(void) { return aliasing(); }
        CHECK(a, placed) CHECK(b, placed) CHECK(c, outer) CHECK(d, outer)
        int main(void) { printf("%d%d%d%d", a(), b(), c(), d()); }"#;
    assert_eq!(printed(&[("a.c", source)]), "1111");
}

#[test]
fn a_failed_assertion_reports_its_own_line() {
    let shop = Workshop::new();
    let code = "#include <assert.h>
        #line 500
        static inline void small(int n) { assert(n != 1); }
        __attribute__((noinline)) void apart(int n) { small(n); assert(n != 2);
            assert(n != 3); }
        int main(int count, char **) { small(count + 9); apart(count); }";
    for source in ["a.c", "a.cc"] {
        shop.write(source, code);
        let object = shop.compile_cut(source, "-O2 -w -fPIC");
        shop.run(&format!("{} {object} -o program", shop.driver(source)));
        for (arguments, line) in [("", 500), ("a", 501), ("a b", 502)] {
            let program = shop.command(&format!("./program {arguments}"));
            let said = program.stderr_to_stdout().unchecked().read().unwrap();
            assert!(said.contains(&format!("{source}:{line}: ")), "{said}");
        }
    }
}

#[test]
fn a_callback_is_inlined_with_the_function_that_takes_it() {
    let shop = Workshop::new();
    let code = "static int less(int a, int b) { return a < b; }
        static int pick(int a, int b, int (*first)(int, int)) { return first(a, b) ? a : b; }
        int least(int a, int b) { return pick(a, b, less); }
        int at_most_nine(int a) { return pick(a, 9, less); }";
    shop.write("a.c", code);
    let [whole, cut] = both(&shop, "a.c", "-O2");
    assert_eq!(definitions(&cut), definitions(&whole));
}

#[test]
fn a_table_of_zeros_that_is_only_read_takes_no_room() {
    let workshop = Workshop::new();
    let source = "static char big[1 << 24];
        __attribute__((optnone, noinline)) int f(int i) { return big[i]; }
        int g(int i) { return big[i + 1] * 3; }";
    workshop.write("zeros.c", source);
    let object = workshop.compile_cut("zeros.c", "-O2");
    assert!(workshop.read(&object).len() < 1 << 16);
}
