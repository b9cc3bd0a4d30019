//! The programs in `examples/`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use phid_harness::tools;

use crate::sandbox::{Expect, PHID, Sandbox, large_module};
use crate::shared::{Shared, TOKEN};

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A `PATH` on which these programs come first.
pub fn path_with(programs: &[&Path]) -> OsString {
    let path = env::var_os("PATH").unwrap();
    let folders = programs.iter().map(|program| program.parent().unwrap().to_owned());
    env::join_paths(folders.chain(env::split_paths(&path))).unwrap()
}

/// Standard output and standard error.
fn run(command: &mut Command) -> (String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{command:?}: {stderr}");
    (stdout, stderr)
}

#[test]
fn the_rust_library() {
    let (sandbox, example) = (Sandbox::new(), Path::new(PHID).with_file_name("examples/client"));
    assert!(
        example.exists(),
        "`cargo test` with no target, or `cargo build --examples`, builds it"
    );
    let said = run(sandbox.command(example, "in.ll").env("PATH", path_with(&[PHID.as_ref()])));
    let expected = sandbox.opt("in.ll --passes mem2reg,jump-threading").0;
    assert_eq!(said, (expected, "3 functions, 0 cached\n".into()));
}

#[test]
fn python_over_tls_and_over_the_socket() {
    let (shared, python) = (Shared::secure(&[]), tools::checker("python").unwrap());
    let Shared { host, server, tls, .. } = &shared;
    let mut generate = host.command(in_repository("examples/python/generate.sh"), "generated");
    run(generate.env("PATH", path_with(&[&python])));
    host.write("large.ll", large_module(2000));
    let client = |address: &str| {
        // Away from any package that was generated beside it.
        fs::copy(in_repository("examples/python/optimize.py"), host.path("generated/optimize.py"))
            .unwrap();
        host.command(&python, &format!("generated/optimize.py {address} large.ll"))
    };
    let mut over_tls = client(&server.address);
    over_tls
        .env("PHID_SERVER_CA", tls.as_ref().unwrap().path("ca.pem"))
        .fails_with("UNAUTHENTICATED");
    let first = run(over_tls.env("PHID_SERVER_TOKEN", TOKEN));
    let second = run(&mut client(&format!("unix:{}/phid.sock", host.home.display())));
    assert!(first.0 == host.opt("large.ll").0 && first.0 == second.0);
    assert!(first.1.ends_with("2000 functions, 0 cached\n") && second.1.ends_with("2000 cached\n"));
}

#[test]
fn grpcurl_by_reflection() {
    let (shared, grpcurl) = (Shared::secure(&[]), tools::program("grpcurl").unwrap());
    let Shared { host, server, tls, .. } = &shared;
    host.write("large.ll", large_module(2000));
    let ca = tls.as_ref().unwrap().path("ca.pem");
    let arguments = format!("large.ll -cacert {} {}", ca.display(), server.address);
    let mut example = host.command(in_repository("examples/grpcurl.sh"), &arguments);
    example.env("PATH", path_with(&[&grpcurl])).fails_with("Unauthenticated");
    assert!(example.env("PHID_SERVER_TOKEN", TOKEN).succeeds() == host.opt("large.ll").0);
}

#[test]
fn cmake_and_ninja() {
    let sandbox = Sandbox::new();
    let script = "cmake -G Ninja -S \"$SOURCE\" -B build -DCMAKE_BUILD_TYPE=Release \
            -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22
        phid stats --zero && ninja -C build && ninja -C build clean && ninja -C build";
    let mut build = sandbox.shell(script);
    build.env("SOURCE", in_repository("examples/cmake")).env("PATH", path_with(&[PHID.as_ref()]));
    build.succeeds();
    assert_eq!(
        sandbox.command(sandbox.path("build/primes"), "").succeeds(),
        "168 primes below 1000\n"
    );
    let compiles = &sandbox.stats()["launcher"]["layers"]["compiles"];
    assert_eq!((&compiles["hits"], &compiles["misses"]), (&2.into(), &2.into()));
}
