//! Whether time and memory grow with the input, and no faster.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use phid_harness::daemon::Daemon;
use phid_harness::process;

use super::heading;
use super::race::median;

const RUNS: usize = 3;

type Shape = fn(usize) -> String;

const SHAPES: &[(&str, usize, Shape)] = &[
    ("A module of 200 MB", 18_000, |count| functions(count, 40)),
    ("200,000 functions", 200_000, |count| functions(count, 1)),
    ("A function of 100,000 blocks", 50_000, |count| function(0, &branches(count, 0))),
    ("A PHI with 50,000 inputs", 50_000, wide_phi),
    ("A web of 100,000 PHIs", 100_000, web),
    ("A chain of 1,000,000 instructions", 1_000_000, chain),
    ("100,000 constant branches into one PHI", 100_000, constant_branches),
    ("Two switches of 50,000 cases", 50_000, switches),
    ("20,000 nested loops, each with a slot", 20_000, loop_nest),
    ("50,000 pads that share a resume", 50_000, pads),
    ("1,000,000 metadata nodes", 1_000_000, metadata),
];

pub fn run(binary: &Path) -> Result<()> {
    heading("Scale", "Input | A tenth | In full | Time grows | Memory grows");
    for (name, count, shape) in SHAPES {
        let [tenth, full] = [count / 10, *count].map(|count| measure(binary, &shape(count)));
        let (tenth, full) = (tenth?, full?);
        let show = |[time, memory]: [f64; 2]| format!("{:.0} ms, {memory:.0} MB", 1e3 * time);
        let (time, memory) = (full[0] / tenth[0], full[1] / tenth[1]);
        println!("| {name} | {} | {} | {time:.1}x | {memory:.1}x |", show(tenth), show(full));
    }
    Ok(())
}

/// The seconds and the daemon's peak megabytes, from an empty cache.
fn measure(binary: &Path, module: &str) -> Result<[f64; 2]> {
    let (mut times, mut peaks) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let daemon = Daemon::start(binary)?;
        fs::write(daemon.scratch("in.ll"), module)?;
        let began = Instant::now();
        process::output(&daemon.phid(["opt", "in.ll", "-o", "out.ll"]).dir(daemon.scratch("")))?;
        times.push(began.elapsed().as_secs_f64());
        peaks.push(daemon.peak_kilobytes()? as f64 * 1024.0 / 1e6);
    }
    Ok([median(times), median(peaks)])
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

fn function(number: usize, body: &str) -> String {
    format!("define i32 @f{number}(i32 %x, i1 %c, ptr %m) {{\ntop:\n{body}\n}}\n")
}

/// No two are alike, so none is a hit for another.
fn functions(count: usize, size: usize) -> String {
    (0..count).map(|number| function(number, &branches(size, number))).collect()
}

/// `if (x < n) s += seed;`, `count` times, as a front end writes it.
fn branches(count: usize, seed: usize) -> String {
    let steps = lines(count, |n| {
        format!(
            "test{n}:\n  %less{n} = icmp slt i32 %x, {n}\n  \
             br i1 %less{n}, label %then{n}, label %test{next}\nthen{n}:\n  \
             %old{n} = load i32, ptr %sum, align 4\n  %new{n} = add nsw i32 %old{n}, {seed}\n  \
             store i32 %new{n}, ptr %sum, align 4\n  br label %test{next}",
            next = n + 1
        )
    });
    format!(
        "  %sum = alloca i32\n  store i32 %x, ptr %sum\n  br label %test0\n{steps}\
         test{count}:\n  %all = load i32, ptr %sum\n  ret i32 %all"
    )
}

fn wide_phi(count: usize) -> String {
    let cases = lines(count, |n| format!("i32 {n}, label %b{n}"));
    let arms = lines(count, |n| format!("b{n}: store i32 {n}, ptr %m\nbr label %join"));
    let inputs = lines(count, |n| format!(", [ {}, %b{n} ]", n % 7));
    let body = format!(
        "switch i32 %x, label %join [\n{cases}]\n{arms}join: %p = phi i32 [ 0, %top ]{inputs}\
         %is = icmp eq i32 %p, 3\nbr i1 %is, label %yes, label %no\nyes: ret i32 %p\nno: ret i32 2"
    );
    function(0, &body)
}

/// A loop whose PHIs each read the next.
fn web(count: usize) -> String {
    let phis = lines(count, |n| {
        let start = if n == count / 2 { "7" } else { "%x" };
        format!("%p{n} = phi i32 [ {start}, %top ], [ %p{}, %spin ]", (n + 1) % count)
    });
    function(
        0,
        &format!(
            "br label %spin\nspin:\n{phis}br i1 %c, label %spin, label %out\nout: ret i32 %p0"
        ),
    )
}

fn chain(count: usize) -> String {
    let steps = lines(count, |n| format!("%v{} = add i32 %v{n}, 1", n + 1));
    let body = format!(
        "br i1 %c, label %side, label %meet\nside: br label %meet\n\
         meet: %v0 = phi i32 [ 0, %top ], [ 5, %side ]\n{steps}ret i32 %v{count}"
    );
    function(0, &body)
}

fn constant_branches(count: usize) -> String {
    let steps = lines(count, |n| format!("b{n}: br i1 false, label %join, label %b{}", n + 1));
    let inputs = lines(count, |n| format!(", [ {n}, %b{n} ]"));
    let body = format!(
        "br label %b0\n{steps}b{count}: br label %join\n\
         join: %p = phi i32 [ %x, %b{count} ]{inputs}ret i32 %p"
    );
    function(0, &body)
}

/// The first chooses the case that the second takes.
fn switches(count: usize) -> String {
    let [first, second] =
        ["b", "c"].map(|arm| lines(count, |n| format!("i32 {n}, label %{arm}{n}")));
    let arms =
        lines(count, |n| format!("b{n}: store i32 {n}, ptr %m\nbr label %join\nc{n}: ret i32 %p"));
    let inputs = lines(count, |n| format!(", [ {n}, %b{n} ]"));
    let body = format!(
        "switch i32 %x, label %join [\n{first}]\n{arms}join: %p = phi i32 [ -1, %top ]{inputs}\
         switch i32 %p, label %other [\n{second}]\nother: ret i32 0"
    );
    function(0, &body)
}

fn loop_nest(count: usize) -> String {
    let slots = lines(count, |n| format!("%s{n} = alloca i32"));
    let loops = lines(count, |n| {
        format!(
            "start{n}: store i32 0, ptr %s{n}\nbr label %test{n}\n\
             test{n}: %i{n} = load i32, ptr %s{n}\n%less{n} = icmp slt i32 %i{n}, %x\n\
             br i1 %less{n}, label %start{next}, label %end{n}\n\
             end{next}: %j{n} = add i32 %i{n}, 1\nstore i32 %j{n}, ptr %s{n}\nbr label %test{n}",
            next = n + 1
        )
    });
    let body = format!(
        "{slots}br label %start0\n{loops}start{count}: br label %end{count}\nend0: ret i32 0"
    );
    function(0, &body)
}

fn pads(count: usize) -> String {
    let calls = lines(count, |n| {
        format!(
            "b{n}: invoke void %m() to label %b{next} unwind label %pad{n}\n\
             pad{n}: %e{n} = landingpad i32 cleanup\nstore i32 %e{n}, ptr %caught\nbr label %out",
            next = n + 1
        )
    });
    format!(
        "define void @f(ptr %m) personality ptr null {{\n%caught = alloca i32\nbr label %b0\n{calls}\
         b{count}: ret void\nout: %e = load i32, ptr %caught\nresume i32 %e\n}}\n"
    )
}

fn metadata(count: usize) -> String {
    let nodes = lines(count, |n| format!("!{n} = !{{!{}, i32 {n}}}", (n + 1) % count));
    function(0, "ret i32 0, !ring !0") + &nodes
}
