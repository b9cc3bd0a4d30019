//! Shapes that stop passes with a size limit, and that would overflow the stack of a recursive one.
//!
//! A pass stops when its budget is spent, so a finished result also shows that the work was linear.

use std::cell::Cell;
use std::collections::BTreeSet;

use phid_ir::{Block, Function};
use phid_passes::{Pipeline, optimize_text};

const COUNT: usize = 20_000;

fn optimize(passes: &str, body: &str) -> String {
    optimize_counting(passes, body).0
}

/// Also gives the number of rewrites.
fn optimize_counting(passes: &str, body: &str) -> (String, usize) {
    let text = format!("@m = global i32 0\ndefine i32 @f(i32 %x, i1 %c) {{\ntop:\n{body}\n}}\n");
    let optimized =
        optimize_text(text.as_bytes(), &Pipeline::parse(passes).unwrap(), None).unwrap();
    let rewrites = optimized.rewrites.iter().map(|&(_, count)| count as usize).sum();
    (String::from_utf8(optimized.text).unwrap(), rewrites)
}

fn lines(line: impl Fn(usize) -> String) -> String {
    (0..COUNT).map(|i| line(i) + "\n").collect()
}

/// A loop whose PHIs each read the next, and start at `start(i)`.
fn ring(start: impl Fn(usize) -> &'static str) -> String {
    let phis = lines(|i| {
        format!("%p{i} = phi i32 [ {}, %top ], [ %p{}, %spin ]", start(i), (i + 1) % COUNT)
    });
    format!("br label %spin\nspin:\n{phis}br i1 %c, label %spin, label %out\nout: ret i32 %p0")
}

#[test]
fn a_ring_with_one_outside_value_collapses() {
    let output = optimize("phi-cycles", &ring(|_| "%x"));
    assert!(!output.contains("phi") && output.contains("ret i32 %x"));
}

#[test]
fn a_ring_with_one_stranger_stays() {
    let output = optimize("default", &ring(|i| if i == COUNT / 2 { "7" } else { "%x" }));
    assert_eq!(output.matches("phi").count(), COUNT);
}

#[test]
fn a_ring_with_a_period_shrinks_to_it() {
    let output = optimize("phi-cse", &ring(|i| ["1", "1", "1", "2"][i % 4]));
    assert_eq!(output.matches("phi").count(), 4);
}

#[test]
fn a_variable_in_deeply_nested_loops_gets_one_phi_for_each() {
    let headers = lines(|i| format!("h{i}: br label %h{}", i + 1));
    let latches =
        lines(|i| format!("e{i}: br i1 %c, label %h{}, label %e{}", COUNT - 1 - i, i + 1));
    let body = format!(
        "%s = alloca i32\nstore i32 0, ptr %s\nbr label %h0\n{headers}h{COUNT}: %v = load i32, ptr %s\n\
         %w = add i32 %v, 1\nstore i32 %w, ptr %s\nbr label %e0\n{latches}e{COUNT}: ret i32 %w"
    );
    assert_eq!(optimize("mem2reg", &body).matches("phi").count(), COUNT);
}

#[test]
fn each_counter_of_deeply_nested_loops_gets_one_phi() {
    let slots = lines(|i| format!("%s{i} = alloca i32"));
    let loops = lines(|i| {
        let next = i + 1;
        format!(
            "p{i}: store i32 0, ptr %s{i}\nbr label %h{i}\nh{i}: br i1 %c, label %p{next}, label %e{i}\n\
             e{next}: %v{i} = load i32, ptr %s{i}\n%w{i} = add i32 %v{i}, 1\n\
             store i32 %w{i}, ptr %s{i}\nbr label %h{i}"
        )
    });
    let body = format!("{slots}br label %p0\n{loops}p{COUNT}: br label %e{COUNT}\ne0: ret i32 0");
    let output = optimize("mem2reg", &body);
    assert!(!output.contains("alloca") && output.matches("phi").count() == COUNT);
}

/// A switch whose arms each set a slot of their own, and go on to `after(i)`.
fn slots_set_in_arms(after: impl Fn(usize) -> String, rest: &str) -> String {
    let slots = lines(|i| format!("%s{i} = alloca i32"));
    let cases = lines(|i| format!("i32 {i}, label %b{i}"));
    let arms = lines(|i| format!("b{i}: store i32 {i}, ptr %s{i}\n{}", after(i)));
    format!("{slots}switch i32 %x, label %b{COUNT} [\n{cases}]\n{arms}b{COUNT}: {rest}ret i32 0")
}

#[test]
fn short_lived_slots_in_arms_that_fall_through_get_one_phi_each() {
    let after = |i| {
        format!(
            "br i1 %c, label %t{i}, label %j{i}\nt{i}: store i32 %x, ptr %s{i}\nbr label %j{i}\n\
             j{i}: %v{i} = load i32, ptr %s{i}\nbr label %b{}",
            i + 1
        )
    };
    let output = optimize("mem2reg", &slots_set_in_arms(after, ""));
    assert!(!output.contains("alloca") && output.matches("phi").count() == COUNT);
}

#[test]
fn slots_stay_in_memory_rather_than_square_the_function() {
    let loads = lines(|i| format!("%v{i} = load i32, ptr %s{i}"));
    let output = optimize("mem2reg", &slots_set_in_arms(|_| format!("br label %b{COUNT}"), &loads));
    let (phis, slots) = (output.matches("phi").count(), output.matches("alloca").count());
    assert!((1..200).contains(&phis) && phis + slots == COUNT, "{phis} PHIs, {slots} slots");
}

#[test]
fn every_rung_of_a_ladder_is_threaded() {
    let rungs = lines(|i| {
        let next = i + 1;
        format!(
            "%less{i} = icmp slt i32 %x, {i}\nbr i1 %less{i}, label %then{i}, label %test{next}\n\
             then{i}: %w{i} = add i32 %v{i}, {next}\nbr label %test{next}\n\
             test{next}: %v{next} = phi i32 [ %v{i}, %test{i} ], [ %w{i}, %then{i} ]"
        )
    });
    let body = format!("br label %test0\ntest0: %v0 = add i32 %x, 1\n{rungs}ret i32 %v{COUNT}");
    let output = optimize("jump-threading", &body);
    assert_eq!(output.matches("br label %then").count(), COUNT - 1);
}

#[test]
fn a_freeze_of_each_phi_in_a_chain_is_removed_at_once() {
    let links = lines(|i| {
        let next = i + 1;
        format!(
            "br i1 %c, label %u{i}, label %t{next}\nu{i}: br label %t{next}\n\
             t{next}: %p{next} = phi i32 [ %p{i}, %t{i} ], [ {i}, %u{i} ]\n%z{i} = freeze i32 %p{next}"
        )
    });
    let body = format!("br label %t0\nt0: %p0 = load i32, ptr @m\n{links}ret i32 0");
    let (output, rewrites) = optimize_counting("freeze-phi", &body);
    assert_eq!((output.matches("freeze").count(), rewrites), (1, COUNT));
}

#[test]
fn a_value_that_nested_loops_pass_round_needs_no_phi() {
    let loops = lines(|i| {
        let (next, inner) = (i + 1, (i + 2).min(COUNT));
        format!(
            "h{next}: %p{next} = phi i32 [ %p{i}, %h{i} ], [ %p{inner}, %e{next} ]\n\
             store i32 %p{next}, ptr @m\nbr label %h{}\ne{next}: br i1 %c, label %h{next}, label %e{i}",
            next + 1
        )
    });
    let body = format!(
        "br label %h0\nh0: %p0 = load i32, ptr @m\nbr label %h1\n{loops}h{}: br label %e{COUNT}\ne0: ret i32 0",
        COUNT + 1
    );
    assert_eq!(optimize("phi-cycles", &body).matches("store i32 %p0,").count(), COUNT);
}

#[test]
fn all_pads_that_share_a_resume_are_dropped() {
    let calls = lines(|i| {
        format!(
            "t{i}: invoke void @f() to label %t{} unwind label %p{i}\n\
             p{i}: %e{i} = landingpad i32 cleanup\nbr label %out",
            i + 1
        )
    });
    let entries = lines(|i| format!(", [ %e{i}, %p{i} ]"));
    let body = format!(
        "br label %t0\n{calls}t{COUNT}: ret i32 0\nout: %e = phi i32 {}resume i32 %e",
        &entries[2..]
    );
    assert!(!optimize("invoke-to-call", &body).contains("invoke"));
}

#[test]
fn the_verifier_reads_the_edges_after_an_invoke_once() {
    let latches =
        lines(|i| format!("b{i}: %v{i} = add i32 %r, 1\nbr i1 true, label %b0, label %b{}", i + 1));
    let text = format!(
        "define void @f() {{\n%r = invoke i32 @g() to label %b0 unwind label %pad\n{latches}\
         b{COUNT}: ret void\npad: %e = landingpad i32 cleanup\nret void }}"
    );
    let questions = Cell::new(0);
    let dominates = |above, _| {
        questions.set(questions.get() + 1);
        above != Block::NONE
    };
    phid_ir::verify(&Function::parse(text.as_bytes()).unwrap(), dominates).unwrap();
    assert!(questions.get() <= 4 * COUNT, "{questions:?}");
}

#[test]
fn every_edge_into_a_wide_phi_is_threaded() {
    let cases = lines(|i| format!("i32 {i}, label %b{i}"));
    let arms = lines(|i| format!("b{i}: store i32 {i}, ptr @m\nbr label %join"));
    let entries = lines(|i| format!(", [ {}, %b{i} ]", i % 7));
    let body = format!(
        "switch i32 %x, label %join [\n{cases}]\n{arms}join: %p = phi i32 [ 0, %top ]{entries}\
         %is = icmp eq i32 %p, 3\nbr i1 %is, label %yes, label %no\nyes: ret i32 1\nno: ret i32 2"
    );
    let output = optimize("jump-threading", &body);
    assert!(!output.contains("br i1"));
    assert_eq!(output.matches("br label %yes").count(), (0..COUNT).filter(|i| i % 7 == 3).count());
}

#[test]
fn cases_that_share_an_edge_are_threaded_together() {
    let direct = lines(|i| format!("i32 -{}, label %join", i + 1));
    let cases = lines(|i| format!("i32 {i}, label %b{i}"));
    let arms = lines(|i| format!("b{i}: store i32 {i}, ptr @m\nbr label %join"));
    let entries = lines(|i| format!(", [ true, %top ], [ false, %b{i} ]"));
    let body = format!(
        "switch i32 %x, label %join [\n{direct}{cases}]\n{arms}join: %p = phi i1 [ true, %top ]{entries}\
         br i1 %p, label %yes, label %no\nyes: ret i32 1\nno: ret i32 2"
    );
    assert!(!optimize("jump-threading", &body).contains("br i1"));
}

#[test]
fn each_arm_of_a_wide_switch_goes_straight_to_its_case_of_the_next() {
    let cases = |arm: &str| lines(|i| format!("i32 {i}, label %{arm}{i}"));
    let arms = lines(|i| format!("b{i}: store i32 {i}, ptr @m\nbr label %join\nc{i}: ret i32 {i}"));
    let entries = lines(|i| format!(", [ {}, %b{i} ]", i + 1));
    let body = format!(
        "switch i32 %x, label %join [\n{}]\n{arms}join: %p = phi i32 [ 0, %top ]{entries}\
         switch i32 %p, label %other [\n{}]\nother: ret i32 -1",
        cases("b"),
        cases("c")
    );
    let output = optimize("jump-threading", &body);
    let returns: Vec<&str> = output.split("store i32 ").skip(1).collect();
    assert_eq!(returns.len(), COUNT);
    for (i, arm) in returns.into_iter().enumerate() {
        let next = if i + 1 < COUNT { (i + 1).to_string() } else { "-1".into() };
        assert!(arm.starts_with(&format!("{i}, ptr @m\n  ret i32 {next}\n")), "{arm}");
    }
}

#[test]
fn a_wide_phi_keeps_each_value_with_its_edge_as_edges_go_and_move() {
    // By turns, an exit is never taken, is taken from a block that is merged away, or from an empty one.
    let steps = lines(|i| {
        let (exit, next) = (format!("label %out, label %b{}", i + 1), i + 1);
        let step = match i % 3 {
            0 => format!("br i1 false, {exit}"),
            1 => format!("br i1 true, label %e{i}, label %never\ne{i}: br i1 %k{i}, {exit}"),
            _ => format!(
                "br i1 %k{i}, label %e{i}, label %b{next}\ne{i}: br i1 true, label %out, label %never"
            ),
        };
        format!("b{i}: %k{i} = load volatile i1, ptr @m\n{step}")
    });
    let entries = lines(|i| format!(", [ {i}, %{}{i} ]", if i % 3 == 0 { 'b' } else { 'e' }));
    let body = format!(
        "br label %b0\n{steps}b{COUNT}: ret i32 0\nnever: unreachable\n\
         out: %p = phi i32 {0}%q = phi i32 {0}%r = add i32 %p, %q\nret i32 %r",
        &entries[2..]
    );
    let output = optimize("jump-threading", &body);
    assert!(!output.contains("i1 true") && !output.contains("i1 false"));

    let mut expected = BTreeSet::new();
    for block in output.split("\n\n").filter(|block| block.contains("br i1 %k")) {
        let (label, (_, branch)) = (
            block.split(':').next().unwrap().lines().last().unwrap(),
            block.split_once("br i1 %k").unwrap(),
        );
        expected.insert(format!("{}, %{label}", branch.split(',').next().unwrap()));
    }
    assert_eq!(expected.len(), (0..COUNT).filter(|i| i % 3 > 0).count());
    for name in ["%p", "%q"] {
        let (_, phi) = output.split_once(&format!("{name} = phi i32 [ ")).unwrap();
        let entries = phi.split(" ]\n").next().unwrap().split(" ], [ ");
        assert!(entries.map(String::from).collect::<BTreeSet<_>>() == expected);
    }
}

#[test]
fn a_long_array_that_is_rebuilt_is_reused() {
    let ty = format!("[{COUNT} x i32]");
    let copies = lines(|i| {
        let before = if i == 0 { "undef".to_owned() } else { format!("%i{}", i - 1) };
        format!(
            "%e{i} = extractvalue {ty} %a, {i}\n%i{i} = insertvalue {ty} {before}, i32 %e{i}, {i}"
        )
    });
    let output = optimize(
        "phi-aggregates",
        &format!("%a = load {ty}, ptr @m\n{copies}store {ty} %i{}, ptr @m\nret i32 0", COUNT - 1),
    );
    assert!(!output.contains("value") && output.contains(&format!("store {ty} %a")));
}

#[test]
fn a_long_chain_folds_into_its_phi() {
    let chain = lines(|i| format!("%v{} = add i32 %v{i}, 1", i + 1));
    let body = format!(
        "br i1 %c, label %side, label %meet\nside: br label %meet\nmeet: %v0 = phi i32 [ 0, %top ], [ 5, %side ]\n{chain}ret i32 %v{COUNT}"
    );
    assert!(
        optimize("fold-phi", &body)
            .contains(&format!("phi i32 [ {COUNT}, %top ], [ {}, %side ]", COUNT + 5))
    );
}
