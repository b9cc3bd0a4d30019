//! Debug information, as LLVM's verifier and gdb see it.

use std::fs;

use crate::workshop::Workshop;

/// Each with the parts to verify. GNU ld lets strings share their ends, which the verifier takes for
/// a fault in clang's programs too.
const LINKERS: [(&str, &str); 2] =
    [("-fuse-ld=bfd", "--debug-abbrev --debug-info --debug-line"), ("-fuse-ld=lld-22", "")];

/// What gdb prints for `commands`, less what holds addresses and process ids.
fn gdb(shop: &Workshop, commands: &[String]) -> String {
    shop.write("commands", commands.join("\n"));
    let gdb = shop.command("timeout 120 gdb -nx -batch -x commands program");
    let said = gdb.env_remove("DEBUGINFOD_URLS").stderr_to_stdout().unchecked().read().unwrap();
    let is_stable = |word: &&str| !word.contains("0x");
    let lines = said.lines().filter(|line| !line.contains("process"));
    lines
        .map(|line| line.split(' ').filter(is_stable).collect::<Vec<_>>().join(" ") + "\n")
        .collect()
}

/// The place of the line with this comment.
fn marked(shop: &Workshop, source: &str, comment: &str) -> String {
    let text = fs::read_to_string(shop.path(source)).unwrap();
    format!("{source}:{}", 1 + text.lines().position(|line| line.ends_with(comment)).unwrap())
}

#[test]
fn gdb_shows_the_lines_locals_and_statics_that_it_shows_for_clang() {
    let shop = Workshop::new();
    let sources = shop.add_program("debug");
    let stops = [
        (0, "in step", "by; steps; level; origin"),
        (0, "in aloof", "colour; level; origin; exported; sizeof(struct point)"),
        (1, "in the other step", "steps; level; 'main.c'::level; 'other.c'::level"),
    ];
    // A call to another shard, like one to another file, does not record its arguments for gdb.
    let mut commands = vec!["set print entry-values no".to_owned()];
    for (source, comment, _) in stops {
        commands.push(format!("tbreak {}", marked(&shop, &sources[source], comment)));
    }
    for ((_, _, values), resume) in stops.into_iter().zip(["run", "continue", "continue"]) {
        commands.extend([resume, "backtrace", "info locals"].map(String::from));
        commands.extend(values.split("; ").map(|value| format!("print {value}")));
    }

    for flags in ["-O0 -g", "-O0 -gdwarf-4", "-O2 -g"] {
        let [expected, seen] = [Workshop::compile_whole, Workshop::compile_cut].map(|compile| {
            let objects: Vec<_> = sources.iter().map(|s| compile(&shop, s, flags)).collect();
            shop.run(&format!("clang-22 {} -o program", objects.join(" ")));
            gdb(&shop, &commands)
        });
        assert!(expected.ends_with("$12 = 11\n$13 = 20\n"), "{expected}");
        assert!(seen == expected, "{flags}: gdb says\n{seen}\nand not\n{expected}");
    }
}

#[test]
fn dropped_code_leaves_valid_debug_information() {
    // The dead function is alone in its shard, and then among live ones.
    for shard_size in [1, 150] {
        let shop = Workshop::configured(&format!("shard_size = {shard_size}"));
        let source = &shop.add_program("control")[0];
        for flags in ["-O2 -gdwarf-4", "-O2 -gdwarf-5", "-O1 -g -fno-asynchronous-unwind-tables"] {
            let object = shop.compile_cut(source, flags);
            shop.verify_dwarf(&object);
            let described = shop.run(&format!("llvm-dwarfdump-22 --name=dead {object}"));
            assert!(described.contains("dead code"), "nothing was dropped: {described}");
            for (linker, parts) in LINKERS {
                shop.run(&format!("clang-22 {linker} -Wl,--fatal-warnings {object} -o program"));
                shop.verify_dwarf(&format!("{parts} program"));
                let functions = ["avoid_dead", "add_apart", "get_twin", "pick", "main"];
                let mut commands = functions.map(|name| format!("break {name}")).to_vec();
                commands.extend(["info line *main".to_owned(), "info address dead".to_owned()]);
                let said = gdb(&shop, &commands);
                assert_eq!(said.matches("file control/main.c, line").count(), 5, "{said}");
                assert!(said.contains("of \"control/main.c\" starts at"), "{said}");
                assert!(!said.contains("is a function at"), "{said}");
            }
        }
    }
}

#[test]
fn the_line_tables_have_the_sources_real_checksums() {
    let shop = Workshop::new();
    let source = &shop.add_program("debug")[0];
    let checksums = |object: String| {
        let tables = shop.run(&format!("llvm-dwarfdump-22 --debug-line {object}"));
        let lines = tables.lines().filter(|line| line.contains("md5_checksum"));
        lines.map(String::from).collect::<std::collections::BTreeSet<_>>()
    };
    let expected = checksums(shop.compile_whole(source, "-g"));
    assert!(!expected.is_empty());
    assert_eq!(checksums(shop.compile_cut(source, "-g")), expected);
}

#[test]
fn an_edit_that_moves_no_line_misses_only_its_own_shard() {
    let shop = Workshop::new();
    let source = &shop.add_program("debug")[0];
    let original = fs::read_to_string(shop.path(source)).unwrap();
    let edits = [
        ("steps += by;", "steps += 3 * by;", "step"),
        ("\"%d\\n\", colour)", "\"%d\\n\", colour + 1)", "aloof"),
        ("total += aloof(GREEN);", "int more = aloof(RED); total += more;", "main"),
    ];
    for flags in ["-O2 -g", "-O0 -g"] {
        shop.write(source, &original);
        shop.compile_cut(source, flags);
        for (old, new, function) in edits {
            shop.write(source, original.replace(old, new));
            let shards = shop.shards(&shop.compile_cut(source, flags));
            assert_eq!((shards.compiled, &shards.functions[..]), (1, &[function.to_owned()][..]));
        }
    }
}

#[test]
fn gdb_follows_using_declarations_and_namespace_aliases() {
    let shop = Workshop::new();
    let source =
        "namespace ns { int shared = 4; static int own = 5; int twice() { return own++; } }
        using ns::shared; namespace alias = ns;
        __attribute__((noinline)) int aloof(int x) { __asm__ volatile(\"\"); return x; }
        int main() { return aloof(0) + shared + ns::twice(); }";
    shop.write("a.cc", source);
    shop.write("script", "break aloof\nrun\nprint shared\nprint alias::own\n");
    shop.run(&format!("clang++-22 {} -o program", shop.compile_cut("a.cc", "-O2 -g")));
    let said = shop.run("gdb -q -nx -batch -x script program");
    assert!(said.ends_with("$1 = 4\n$2 = 5\n"), "{said}");
}
