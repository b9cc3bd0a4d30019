//! Each folder of `programs/` is built whole and in shards, in many ways, and must print the same.

use phid_harness::llvm::Llvm;
use phid_harness::{differential, elf};

use crate::workshop::Workshop;

const PROGRAMS: [&str; 6] =
    ["symbols", "sections", "control", "exceptions", "templates", "lifetimes"];
const LINKERS: [&str; 2] =
    ["-fuse-ld=bfd -Wl,--gc-sections", "-fuse-ld=lld-22 -Wl,--gc-sections,--icf=safe"];
const AARCH64: &str = "--target=aarch64-linux-gnu";

/// `flags` are for compiling and linking alike. With `-fPIC`, all the code goes in a shared library.
fn check(llvm: Llvm, flags: &str) {
    let mut shop = Workshop::new();
    shop.llvm = llvm;
    for program in PROGRAMS {
        let sources = shop.add_program(program);
        let (mut whole, mut cut) = (String::new(), String::new());
        for source in &sources {
            let objects = [shop.compile_whole(source, flags), shop.compile_cut(source, flags)];
            elf::ensure_same_exports(&shop.path(&objects[0]), &shop.path(&objects[1])).unwrap();
            if flags.contains(" -g") {
                shop.verify_dwarf(&objects[1]);
            }
            whole += &format!(" {}", objects[0]);
            cut += &format!(" {}", objects[1]);
        }
        let link_and_run = |objects: &str, linker: &str| {
            let link =
                format!("{} {flags} {linker} -Wl,--fatal-warnings", shop.driver(&sources[0]));
            if flags.contains("-fPIC") {
                shop.run(&format!("{link} -shared -Wl,-z,defs,-z,text {objects} -o library.so"));
                shop.run(&format!("{link} ./library.so -o program"));
            } else {
                shop.run(&format!("{link} {objects} -o program"));
            }
            let is_foreign = flags.contains(AARCH64);
            let emulator = if is_foreign { "qemu-aarch64 -L /usr/aarch64-linux-gnu" } else { "" };
            shop.run(&format!("{emulator} ./program"))
        };
        let expected = link_and_run(&whole, "");
        assert!(!expected.is_empty());
        // Without --gc-sections, a reference from dead code is an error.
        for linker in [""].into_iter().chain(LINKERS) {
            assert_eq!(link_and_run(&cut, linker), expected, "{program} {flags} {linker}");
        }
    }
}

macro_rules! builds {
    ($($name:ident: $llvm:literal, $flags:expr;)*) => {$(
        #[test]
        fn $name() {
            check(Llvm($llvm), &$flags);
        }
    )*};
}

builds! {
    o0: 22, "-O0";
    o1_with_dwarf_4: 22, "-O1 -gdwarf-4";
    o2_with_debug_information: 22, "-O2 -g";
    o3_at_a_fixed_address: 22, "-O3 -fno-pic -no-pie -fcf-protection -fstack-protector-all";
    os_with_sections: 22, "-Os -ffunction-sections -fdata-sections";
    shared_library: 22, "-O2 -fPIC";
    shared_library_without_interposition: 22, "-O2 -fPIC -fno-semantic-interposition";
    shared_library_with_hidden_symbols: 22, "-O2 -fPIC -fvisibility=hidden -ffunction-sections";
    clang_19_o0_with_debug_information: 19, "-O0 -g";
    clang_19_o2: 19, "-O2";
    aarch64: 22, format!("-O3 -g -mbranch-protection=standard {AARCH64}");
    aarch64_shared_library_with_clang_19: 19, format!("-Os -fPIC {AARCH64}");
}

#[test]
fn csmith_programs_keep_their_checksums() {
    let shop = Workshop::new();
    let findings = differential::sharded(&shop.daemon, 1..5).unwrap();
    findings.conclude(env!("CARGO_TARGET_TMPDIR").as_ref()).unwrap();
    assert_eq!(findings.checks, 4);
}
