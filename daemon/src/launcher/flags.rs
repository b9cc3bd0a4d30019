//! What each flag of a `clang -cc1` line means to the launcher.
//!
//! The driver has already reduced thousands of spellings to these, and dropped whatever is
//! overridden. A flag that is not listed may have inputs or outputs that phid cannot see, so its
//! command goes to the real compiler.

use std::sync::LazyLock;

use foldhash::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its effect is all in the IR, or in the diagnostics.
    FrontEnd,
    /// Shards are compiled with it too.
    BackEnd,
    /// It changes how diagnostics look, and nothing else.
    Looks,
    /// Its value is a folder to look for headers in.
    SearchFolder,
    /// Its value is a header to read before the source.
    ForcedInclude,
    /// Its value is or begins with a path, which is not itself read.
    Path,
    /// Its value differs for each source, and has been taken out.
    PerFile,
    /// Shards would not add up to the same object.
    Whole(&'static str),
    /// The same, and its value is a file that the compiler reads.
    WholeWithFile(&'static str),
    PassThrough(&'static str),
}

use Role::*;

/// `-a:` takes the next argument as its value, and `-a*` the rest of its own. The longest wins.
const FLAGS: &[(Role, &str)] = &[
    (PerFile, "-o: -main-file-name: -dependency-file:"),
    (Looks, "-fcolor-diagnostics -fno-color-diagnostics -fdiagnostics-color* -fmessage-length=*"),
    (
        SearchFolder,
        "-I: -I* -isystem: -iquote: -idirafter: -internal-isystem: -internal-externc-isystem:
        -c-isystem: -cxx-isystem: -objc-isystem: -objcxx-isystem:",
    ),
    (ForcedInclude, "-include: -imacros:"),
    (
        Path,
        "-resource-dir: -isysroot: -fdebug-compilation-dir=* -fcoverage-compilation-dir=*
        -fdebug-prefix-map=* -fmacro-prefix-map=* -fcoverage-prefix-map=*",
    ),
    // The preprocessor and diagnostics.
    (
        FrontEnd,
        "-emit-obj -x: -D: -D* -U: -U* -undef -nostdsysteminc -nostdinc++ -nobuiltininc -pthread
        -sys-header-deps -MP -static-define -source-date-epoch: -fgnuc-version=* -ftrigraphs
        -fno-trigraphs -fdigraphs -fno-digraphs -fdollars-in-identifiers -fdeprecated-macro
        -fno-dollars-in-identifiers -fdefine-target-os-macros --system-header-prefix=*
        --no-system-header-prefix=* -fexec-charset: -ffile-reproducible -fno-file-reproducible
        -W* -pedantic -pedantic-errors -ferror-limit: -fdiagnostics-format: -fno-show-column
        -fdiagnostics-absolute-paths -fdiagnostics-show-* -fno-diagnostics-* -fno-caret-diagnostics
        -fdiagnostics-parseable-fixits -fdiagnostics-print-source-range-info -fno-elide-type
        -fcaret-diagnostics-max-lines=* -fmacro-backtrace-limit=* -ftemplate-backtrace-limit=*
        -fconstexpr-backtrace-limit=* -fno-spell-checking -fspell-checking-limit=* -ftabstop:
        -fshow-overloads=* -fno-show-source-location -fansi-escape-codes -fparse-all-comments
        -fcomment-block-commands=* -fretain-comments-from-system-headers -fno-pch-timestamp
        -discard-value-names -clear-ast-before-backend -fpch-instantiate-templates
        -fcrash-diagnostics-dir=*",
    ),
    // The language.
    (
        FrontEnd,
        "-std=* -fgnu89-inline -fgnu-keywords -fno-gnu-keywords -fms-extensions -fdeclspec -fblocks
        -fno-signed-char -fshort-enums -fwchar-type=* -fsigned-wchar -fno-signed-wchar -fchar8_t
        -fno-char8_t -fwrapv -fwrapv-pointer -ftrapv -fconst-strings -fwritable-strings -fcommon
        -fno-common -fpack-struct=* -fmax-type-align=* -mms-bitfields -flax-vector-conversions=*
        -fstrict-flex-arrays=* -fstrict-enums -fstrict-vtable-pointers -fno-strict-return
        -fno-rtti -fno-rtti-data -fno-threadsafe-statics -fno-use-cxa-atexit -fno-operator-names
        -fsized-deallocation -fno-sized-deallocation -faligned-allocation -fno-aligned-allocation
        -fnew-alignment=* -fcheck-new -fno-access-control -fno-elide-constructors -fcoroutines-ts
        -fcoroutines -fexperimental-library -fno-implicit-modules -fskip-odr-check-in-gmf
        -fno-cxx-modules -fmodules-reduced-bmi -fno-assume-sane-operator-new -fenable-matrix
        -ftemplate-depth=* -ftemplate-depth: -fconstexpr-depth=* -fconstexpr-depth:
        -fconstexpr-steps=* -fconstexpr-steps: -fbracket-depth=* -fbracket-depth:
        -fdelayed-template-parsing -frelaxed-template-template-args -fclang-abi-compat=*
        -fno-relaxed-template-template-args -fc++-static-destructors=* -fno-c++-static-destructors
        -fvisibility=* -fvisibility: -ftype-visibility=* -fvisibility-inlines-hidden
        -fvisibility-inlines-hidden-static-local-var -fvisibility-global-new-delete*
        -ftrivial-auto-var-init* -fzero-init-padding-bits=* -ffinite-loops -fno-finite-loops
        -fallow-half-arguments-and-returns -fexcess-precision=* -ffloat16-excess-precision=*
        -fbfloat16-excess-precision=* -complex-range=* -fcx-limited-range -fno-cx-limited-range
        -fextend-variable-liveness=* -fno-pointer-tbaa -no-pointer-tbaa -no-struct-path-tbaa
        -no-opaque-pointers -opaque-pointers -fno-autolink -fno-knr-functions -Qn -Qy",
    ),
    // The target, the optimiser and the code generator.
    (
        BackEnd,
        "-triple: -target-cpu: -tune-cpu: -target-feature: -target-abi: -mfpmath: -mfloat-abi:
        -O* -disable-free -disable-llvm-verifier -w -Wpass-failed -Wno-pass-failed
        -Wframe-larger-than* -Wno-frame-larger-than* -fwarn-stack-size=*
        -mrelocation-model: -pic-level: -pic-is-pie -fhalf-no-semantic-interposition
        -fsemantic-interposition -fno-plt -fdirect-access-external-data -mcmodel=*
        -fno-direct-access-external-data -mlarge-data-threshold=* -ftls-model=* -enable-tlsdesc
        -mno-tls-direct-seg-refs -mtls-size=* -mthread-model: -mframe-pointer=* -disable-red-zone
        -mstackrealign -mstack-alignment=* -mprefer-vector-width=* -no-implicit-float -msoft-float
        -mconstructor-aliases -funwind-tables=* -fexceptions -fcxx-exceptions -exception-model=*
        -ffunction-sections -fdata-sections -fno-unique-section-names -fno-use-init-array
        -fno-zero-initialized-in-bss -faddrsig -fdwarf2-cfi-asm -mnoexecstack -mrelax-all
        --mrelax-relocations -mrelax-relocations=* -massembler-fatal-warnings -massembler-no-warn
        -fbinutils-version=* -inline-asm=* -function-alignment: -falign-loops=*
        -preferred-function-alignment: -fpreferred-function-alignment=*
        -vectorize-loops -vectorize-slp -funroll-loops -fno-unroll-loops -floop-interchange
        -fno-loop-interchange -fno-inline -fno-inline-functions -finline-functions
        -finline-hint-functions -finline-max-stacksize=* -fno-jump-tables -fmerge-all-constants
        -fno-optimize-sibling-calls -mdisable-tail-calls -relaxed-aliasing -ffreestanding
        -fno-builtin* -fno-delete-null-pointer-checks -fno-verbose-asm -fveclib=*
        -fmath-errno -ffp-contract=* -frounding-math -fno-rounding-math -ffp-exception-behavior=*
        -ffast-math -ffinite-math-only -funsafe-math-optimizations -menable-unsafe-fp-math
        -menable-no-infs -menable-no-nans -fapprox-func -fno-signed-zeros -mreassociate
        -freciprocal-math -fdenormal-fp-math* -ffp-eval-method=* -fno-strict-float-cast-overflow
        -stack-protector: -stack-protector-buffer-size: -mstack-protector-guard*
        -fstack-clash-protection -fcf-protection* -fzero-call-used-regs=* -mspeculative-load-hardening
        -msign-return-address* -mbranch-target-enforce -mguarded-control-stack
        -mbranch-protection-pauth-lr -mskip-rax-setup -mindirect-branch-cs-prefix
        -mfunction-return=* -mharden-sls=* -mno-outline
        -debug-info-kind=* -dwarf-version=* -debugger-tuning=* -gno-column-info -gstrict-dwarf
        -gkey-instructions -gno-key-instructions -gsimple-template-names=* -gtemplate-alias
        -debug-forward-template-params -fno-dwarf-directory-asm -gno-inline-line-tables
        -fno-eliminate-unused-debug-types -gstructor-decl-linkage-names -gcall-site-info
        --compress-debug-sections=none",
    ),
    // The options that the driver itself hands to LLVM. Others can do anything.
    (
        BackEnd,
        "-mllvm=-treat-scalable-fixed-error-as-warning -mllvm=-x86-asm-syntax=* -mllvm=-x86-align-*
        -mllvm=-x86-branches-within-32B-boundaries -mllvm=-aarch64-fix-cortex-a53-*
        -mllvm=-inline-threshold=* -mllvm=-inlinehint-threshold=* -mllvm=-unroll-*
        -mllvm=-align-all-* -mllvm=-x86-pad-max-prefix-size=*",
    ),
    (Whole("sanitizer"), "-fsanitize* -fno-sanitize*"),
    (
        WholeWithFile("sanitizer"),
        "-fsanitize-ignorelist=* -fsanitize-system-ignorelist=* -fsanitize-coverage-allowlist=*
        -fsanitize-coverage-ignorelist=* -fdepfile-entry=*",
    ),
    (
        Whole("profile"),
        "-fprofile-instrument=* -fprofile-instrument-path=* -fprofile-instrument-use=*
        -fprofile-update=* -fcoverage-mapping -fcoverage-mcdc -pg -mfentry -mrecord-mcount
        -finstrument-function* -fdebug-info-for-profiling -fpatchable-function-entry*",
    ),
    (
        WholeWithFile("profile"),
        "-fprofile-instrument-use-path=* -fprofile-sample-use=* -fprofile-list=*
        -fprofile-remapping-file=*",
    ),
    (
        Whole("lto"),
        "-emit-llvm-bc -emit-llvm-uselists -flto* -fsplit-lto-unit -ffat-lto-objects -funified-lto
        -fwhole-program-vtables -fvirtual-function-elimination",
    ),
    (
        Whole("debug-format"),
        "--compress-debug-sections* -compress-debug-sections* -gpubnames -ggnu-pubnames -gdwarf64
        -gembed-source -debug-info-macro -gcodeview -mllvm=-generate-type-units
        -mllvm=-generate-arange-section",
    ),
    (Whole("recorded-command"), "-dwarf-debug-flags: -record-command-line:"),
    (Whole("remarks"), "-R*"),
    (
        Whole("unusual-flag"),
        "-fno-* -fopenmp -fopenmp-simd -fopenmp-version=* -femulated-tls -fstack-size-section
        -fbasic-block-address-map -fsplit-stack -fmerge-functions -fkeep-* -mregparm: -mrtd
        -disable-O0-optnone -disable-llvm-passes -mllvm=-enable-machine-outliner* -moutline
        -mllvm=-arm-add-build-attributes -mllvm=-riscv-add-build-attributes -msmall-data-limit:
        -meabi: -mlong-double-* -mabi=*",
    ),
    (PassThrough("coverage"), "-coverage-* -ftest-coverage -fprofile-arcs"),
    (PassThrough("split-dwarf"), "-split-dwarf-*"),
    (PassThrough("modules"), "-fmodule* -fprebuilt-* -emit-module* -fimplicit-module-maps"),
    (PassThrough("precompiled-header"), "-include-pch -emit-pch"),
    (PassThrough("plugin"), "-load -plugin* -add-plugin -fpass-plugin=*"),
    (
        PassThrough("side-output"),
        "-opt-record-* -ftime-* -stack-usage-file -serialize-diagnostic-file -H",
    ),
];

pub struct Meaning {
    pub role: Role,
    /// How many bytes of the argument are the flag's name.
    pub name_len: usize,
    pub takes_next: bool,
}

/// LLVM's own options are looked up as `-mllvm=OPTION`.
pub fn meaning(argument: &[u8]) -> Option<Meaning> {
    type Index = HashMap<&'static [u8], (Role, Option<char>)>;
    static INDICES: LazyLock<[Index; 2]> = LazyLock::new(|| {
        let mut indices = [Index::default(), Index::default()];
        for &(role, flags) in FLAGS {
            for flag in flags.split_whitespace() {
                let name = flag.trim_end_matches([':', '*']);
                let mark = flag[name.len()..].chars().next();
                let old =
                    indices[usize::from(mark == Some('*'))].insert(name.as_ref(), (role, mark));
                debug_assert!(old.is_none(), "{flag} is listed twice");
            }
        }
        indices
    });
    let [exact, prefixes] = &*INDICES;
    let prefix = || (1..=argument.len()).rev().find_map(|n| prefixes.get_key_value(&argument[..n]));
    let (name, &(role, mark)) = exact.get_key_value(argument).or_else(prefix)?;
    Some(Meaning { role, name_len: name.len(), takes_next: mark == Some(':') })
}
