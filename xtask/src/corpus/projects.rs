//! The programs of the corpus. Their sources come from crates, at pinned versions.

use phid_harness::llvm::Llvm;

pub struct Project {
    pub name: &'static str,
    pub package: &'static str,
    pub version: &'static str,
    pub language: Language,
    /// The LLVM versions that make its IR.
    pub compilers: &'static [Llvm],
    /// Files, or folders of `.c` files, within the package.
    pub sources: &'static [&'static str],
    pub flags: &'static [&'static str],
    /// A driver in `xtask/workloads`, and the file that it reads on standard input.
    pub workload: Option<(&'static str, Input)>,
    pub edit: Option<Edit>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
    Rust,
}

pub enum Input {
    /// In `xtask/workloads`.
    Script(&'static str),
    /// In the package.
    Source(&'static str),
}

/// A change to one function. It adds a string, which renumbers the later ones, but no line, which
/// would really change every later function that uses `__LINE__` or can panic.
pub struct Edit {
    pub file: &'static str,
    /// The text is inserted after the first occurrence of this.
    pub after: &'static str,
    pub insert: &'static str,
}

const EVERY_CLANG: &[Llvm] = &[Llvm::NEWEST, Llvm(19), Llvm(14)];

pub const ALL: &[&Project] = &[&LUA, &SQLITE, &ZSTD, &ROCKSDB, &REGEX];

pub const LUA: Project = Project {
    name: "lua",
    package: "lua-src",
    version: "551.1.1",
    language: Language::C,
    compilers: EVERY_CLANG,
    sources: &["lua-5.4.9"],
    flags: &["-Ilua-5.4.9", "-DLUA_USE_POSIX"],
    workload: Some(("lua.c", Input::Script("workload.lua"))),
    edit: None,
};

pub const SQLITE: Project = Project {
    name: "sqlite",
    package: "libsqlite3-sys",
    version: "0.41.0",
    language: Language::C,
    compilers: EVERY_CLANG,
    sources: &["sqlite3/sqlite3.c"],
    flags: &["-Isqlite3"],
    workload: Some(("sqlite.c", Input::Script("workload.sql"))),
    edit: Some(Edit {
        file: "sqlite3/sqlite3.c",
        after: "int sqlite3Strlen30(const char *z){",
        insert: r#" if( z && z[0]==1 ) sqlite3_log(SQLITE_NOTICE, "edited");"#,
    }),
};

pub const ZSTD: Project = Project {
    name: "zstd",
    package: "zstd-sys",
    version: "2.2.1",
    language: Language::C,
    compilers: &[Llvm::NEWEST],
    sources: &["zstd/lib/common", "zstd/lib/compress", "zstd/lib/decompress"],
    flags: &["-Izstd/lib", "-DZSTD_DISABLE_ASM"],
    workload: Some(("zstd.c", Input::Source("zstd/lib/compress/zstd_compress.c"))),
    edit: None,
};

pub const ROCKSDB: Project = Project {
    name: "rocksdb",
    package: "librocksdb-sys",
    version: "0.19.0",
    language: Language::Cxx,
    compilers: &[Llvm::NEWEST],
    sources: &["rocksdb/db/version_set.cc"],
    flags: &[
        "-std=c++20",
        "-DNDEBUG",
        "-DROCKSDB_PLATFORM_POSIX",
        "-DOS_LINUX",
        "-Irocksdb",
        "-Irocksdb/include",
    ],
    workload: None,
    edit: Some(Edit {
        file: "rocksdb/db/version_set.cc",
        after: "Version::~Version() {",
        insert: r#" if (refs_ == 7) puts("edited");"#,
    }),
};

pub const REGEX: Project = Project {
    name: "regex-automata",
    package: "regex-automata",
    version: "0.4.19",
    language: Language::Rust,
    compilers: &[Llvm::NEWEST],
    sources: &["src/lib.rs"],
    flags: &["-Cno-prepopulate-passes", "-Ccodegen-units=1"],
    workload: None,
    edit: Some(Edit {
        file: "src/nfa/thompson/pikevm.rs",
        after: "pub fn reset(&mut self, re: &PikeVM) {",
        insert: r#" if self.stack.len() == 7 { core::hint::black_box("edited"); }"#,
    }),
};

// The rest are for benchmarks alone, as code that phid was not designed on.

/// A library in one header, which a short source includes.
pub const MINIAUDIO: Project = Project {
    name: "miniaudio",
    package: "ep-miniaudio-sys",
    version: "2.4.0",
    language: Language::C,
    compilers: &[Llvm::NEWEST],
    sources: &["miniaudio-wrapper.c"],
    flags: &["-DMINIAUDIO_IMPLEMENTATION"],
    workload: None,
    edit: Some(Edit {
        file: "miniaudio/miniaudio.h",
        after: "const char* ma_result_description(ma_result result)\n{",
        insert: r#" if (result == 77) return "edited";"#,
    }),
};

pub const LIBWEBP: Project = Project {
    name: "libwebp",
    package: "libwebp-sys",
    version: "0.14.5",
    language: Language::C,
    compilers: &[Llvm::NEWEST],
    sources: &["vendor/src/dec", "vendor/src/dsp", "vendor/src/enc", "vendor/src/utils"],
    flags: &["-Ivendor"],
    workload: None,
    edit: None,
};

/// A unity build.
pub const HARFBUZZ: Project = Project {
    name: "harfbuzz",
    package: "harfbuzz-sys",
    version: "0.8.0",
    language: Language::Cxx,
    compilers: &[Llvm::NEWEST],
    sources: &["harfbuzz/src/harfbuzz.cc"],
    flags: &["-std=c++11", "-DHAVE_PTHREAD"],
    workload: None,
    edit: Some(Edit {
        file: "harfbuzz/src/hb-ot-layout.cc",
        after: "hb_ot_layout_has_glyph_classes (hb_face_t *face)\n{",
        insert: r#" if (!face) puts("edited");"#,
    }),
};

pub const SYN: Project = Project {
    name: "syn",
    package: "syn",
    version: "3.0.15",
    language: Language::Rust,
    compilers: &[Llvm::NEWEST],
    sources: &["src/lib.rs"],
    flags: &[
        "-Cno-prepopulate-passes",
        "-Ccodegen-units=1",
        r#"--cfg=feature="full""#,
        r#"--cfg=feature="extra-traits""#,
    ],
    workload: None,
    edit: Some(Edit {
        file: "src/parse.rs",
        after: "pub fn is_empty(&self) -> bool {",
        insert: r#" core::hint::black_box("edited");"#,
    }),
};
