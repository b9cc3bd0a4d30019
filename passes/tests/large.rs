//! Shapes that stop passes with a size limit, and that would overflow the stack of a recursive one.

use phid_passes::{Pipeline, optimize_text};

const COUNT: usize = 20_000;

fn optimize(passes: &str, body: &str) -> String {
    let text = format!("@m = global i32 0\ndefine i32 @f(i32 %x, i1 %c) {{\ntop:\n{body}\n}}\n");
    let optimized =
        optimize_text(text.as_bytes(), &Pipeline::parse(passes).unwrap(), None).unwrap();
    String::from_utf8(optimized.text).unwrap()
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
