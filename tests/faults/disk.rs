//! Caches that are damaged, full, read-only or overflowing.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use phid_harness::process;

use crate::builder::{Builder, PHID, VERSIONS, module, optimized};

fn damage(path: &Path, random: &mut fastrand::Rng) -> io::Result<()> {
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    let at = random.u64(0..file.metadata()?.len().max(1));
    match random.u8(0..4) {
        0 => fs::remove_file(path),
        1 => file.set_len(at),
        _ => {
            let mut byte = [0];
            file.read_exact_at(&mut byte, at)?;
            file.write_all_at(&[byte[0] ^ 1 << random.u8(0..8)], at)
        }
    }
}

#[test]
fn cache_files_are_damaged_while_the_daemon_runs_and_between_runs() {
    // So little memory that hits come from the disk.
    let builder = Builder::with("cache_memory = '64KiB'");
    let mut random = fastrand::Rng::with_seed(3);
    builder.work_during(|| {
        let (mut damaged, mut attempts) = (0, 0..3000);
        while damaged < 150 {
            assert!(attempts.next().is_some(), "the daemon no longer writes its cache");
            thread::sleep(Duration::from_millis(30));
            if damaged % 15 == 14 {
                builder.run("stop");
            }
            let file = random.choice(builder.cache_files());
            damaged += usize::from(file.is_some_and(|file| damage(&file, &mut random).is_ok()));
        }
    });
    // It heals.
    for _ in 0..2 {
        builder.optimize(1);
        builder.run("stop");
    }
    assert_eq!(builder.0.optimize(&builder.0.scratch("1.ll")).unwrap().1["optimized"], 0);
}

/// Does every job twice in a mount namespace, where `mount` has been applied to the daemon's folder.
fn build_under(builder: &Builder, mount: &[&str], prepare: &str) -> String {
    builder.run("stop");
    let script = format!(
        "set -e; trap '{PHID} stop || true' EXIT; {prepare}
         for round in 1 2; do for v in $(seq 0 {last}); do
           {PHID} opt $v.ll -o $v.out; {PHID} clang-22 -std=c23 -O2 -c $v.c
         done; {PHID} stop; done",
        last = VERSIONS - 1
    );
    let folder = builder.0.scratch("phid").display().to_string();
    let mount = mount.iter().map(|word| word.replace("DIR", &folder));
    let words = ["--dev-bind", "/", "/"].map(String::from).into_iter().chain(mount);
    let command = duct::cmd("bwrap", words.chain(["sh".into(), "-c".into(), script]));
    let said =
        process::output(&builder.0.serving(command).dir(builder.0.scratch("")).stderr_to_stdout());
    let said = String::from_utf8(said.unwrap()).unwrap();
    for version in 0..VERSIONS {
        let read =
            |extension| fs::read_to_string(builder.0.scratch(&format!("{version}.{extension}")));
        assert!(read("out").unwrap().into_bytes() == optimized(&read("ll").unwrap()));
        builder.check_object(&format!("{version}.o"), version);
    }
    said
}

#[test]
fn a_disk_that_fills_up_or_is_full() {
    let small = ["--size", "700000", "--perms", "0700", "--tmpfs", "DIR"];
    build_under(&Builder::new(), &small, "");
    build_under(&Builder::new(), &small, "! cat /dev/zero > $PHID_DIR/filler");
}

#[test]
fn a_read_only_folder_or_cache() {
    for folder in ["DIR", "DIR/cache"] {
        let builder = Builder::new();
        builder.optimize(0);
        let said = build_under(&builder, &["--ro-bind", folder, folder], "");
        assert_eq!(said.contains("working without the cache"), folder == "DIR", "{said}");
    }
}

#[test]
fn ten_times_the_cap_passes_through() {
    const CAP: u64 = 16 << 20;
    let builder = Builder::with("cache_size = '16MiB'\ncache_memory = '16MiB'");
    let optimize = |version| {
        fs::write(builder.0.scratch("next.ll"), module(version, 100, 1000)).unwrap();
        builder.0.optimize(&builder.0.scratch("next.ll")).unwrap().1
    };
    let on_disk = || -> u64 {
        let files = builder.cache_files().into_iter().flat_map(fs::metadata);
        files.map(|file| 512 * file.blocks()).sum()
    };
    let resident = || builder.0.peak_kilobytes().unwrap();
    // Random digits do not compress below half a byte each, so each module stores over 0.9 MB.
    let (rounds, mut halfway) = (10 * CAP as usize / 900_000, 0);
    for round in 1..=rounds {
        optimize(round);
        if round % 2 == 0 {
            optimize(0);
        }
        builder.0.settle().unwrap();
        assert!(on_disk() <= CAP * 12 / 10, "{} bytes in round {round}", on_disk());
        if round == rounds / 2 {
            halfway = resident();
        }
    }
    assert!(on_disk() > CAP / 2);
    assert!(resident() <= halfway * 5 / 4, "from {halfway} to {} kB", resident());
    builder.run("stop");
    assert_eq!((&optimize(0)["optimized"], &optimize(1)["cached"]), (&0.into(), &0.into()));
}
