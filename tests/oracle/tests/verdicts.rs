//! The oracle's verdicts on rewrites whose rightness is known. Each test is a mistake that one of
//! the passes could make, beside the nearest rewrite that is sound.

use phid_oracle::{check_refinement, generate, parse};

const HEADER: &str = "@g = external global i3
    define i3 @f(i1 noundef %c, i3 %x, i3 noundef %n, { i3, i3 } %s) { top:";
const DIAMOND: &str =
    "br i1 %c, label %west, label %east west: br label %meet east: br label %meet meet:";

/// `template` has `$` where the three versions differ.
#[track_caller]
fn judge(template: &str, original: &str, sound: &str, unsound: &str) {
    let [original, sound, unsound] = [original, sound, unsound].map(|version| {
        let body = template.replace('$', version).replace("DIAMOND", DIAMOND);
        parse(&format!("{HEADER} {body} }}")).unwrap()
    });
    let compared = (0..20).map(|seed| check_refinement(&original, &sound, seed).unwrap().compared);
    assert!(compared.sum::<u64>() > 0, "the sound version was never compared");
    let refusal = (0..20).find_map(|seed| check_refinement(&original, &unsound, seed).err());
    let refusal = refusal.expect("the unsound version was accepted").to_string();
    assert!(refusal.starts_with("in world"), "{refusal}");
}

#[test]
fn an_unwritten_alloca_is_undef_not_poison() {
    judge("$", "%a = alloca i3 %v = load i3, ptr %a ret i3 %v", "ret i3 undef", "ret i3 poison");
}

#[test]
fn an_undef_input_may_not_become_a_value_that_may_be_poison() {
    let template = "DIAMOND %p = phi i3 [ $, %west ], [ %x, %east ] ret i3 %p";
    judge(template, "undef", "%n", "%x");
}

#[test]
fn phis_read_their_inputs_in_parallel() {
    let template = "br label %spin spin: $ %go = call noundef i1 @flip()
        br i1 %go, label %spin, label %out out: ret i3 %b";
    let a = "%a = phi i3 [ 1, %top ], [ %b, %spin ]";
    let b = "%b = phi i3 [ 2, %top ], [ %a, %spin ]";
    judge(
        template,
        &format!("{a} {b}"),
        &format!("{b} {a}"),
        "%b = phi i3 [ 2, %top ], [ %b, %spin ]",
    );
}

#[test]
fn a_flag_may_be_dropped_but_not_gained() {
    judge("%r = add $ i3 %n, 1 ret i3 %r", "nuw", "", "nuw nsw");
}

#[test]
fn an_undef_field_may_not_come_from_the_source() {
    let template = "%a = extractvalue { i3, i3 } %s, 0 %w = insertvalue { i3, i3 } $, i3 %a, 0
        call void (...) @show({ i3, i3 } %w) ret i3 0";
    judge(template, "undef", "zeroinitializer", "%s");
}

#[test]
fn a_store_may_not_pass_a_call() {
    let (store, call, pure) = ("store i3 %n, ptr @g", "%f = call i1 @flip()", "%r = add i3 %n, 1");
    let [original, sound, unsound] =
        [[store, pure, call], [pure, store, call], [pure, call, store]];
    judge("$ ret i3 %r", &original.join(" "), &sound.join(" "), &unsound.join(" "));
}

#[test]
fn an_invoke_that_only_resumes_is_a_call_that_may_throw() {
    let invoke = "%r = invoke i3 @work.i3(i3 0) to label %out unwind label %pad
        pad: %e = landingpad { ptr, i32 } cleanup resume { ptr, i32 } %e out:";
    let call = "%r = call i3 @work.i3(i3 0)";
    judge("$ ret i3 %r", invoke, call, &format!("{call} nounwind"));
}

#[test]
fn folding_keeps_operand_order() {
    let original = "%p = phi i3 [ 1, %west ], [ 2, %east ] %r = sub i3 3, %p";
    let folded = |west, east| format!("%r = phi i3 [ {west}, %west ], [ {east}, %east ]");
    judge("DIAMOND $ ret i3 %r", original, &folded(2, 1), &folded(-2, -1));
}

#[test]
fn one_freeze_may_not_become_two() {
    let template = "%a = freeze i3 %x $ %r = sub i3 %a, %b ret i3 %r";
    judge(template, "%b = add i3 %a, 0", "%b = freeze i3 %a", "%b = freeze i3 %x");
}

#[test]
fn a_result_of_undef_varies_from_use_to_use() {
    let template = "%u = and i3 undef, 1 $ ret i3 %r";
    judge(template, "%r = shl i3 %u, 1", "%r = add i3 2, 0", "%r = add i3 %u, %u");
}

#[test]
fn threading_may_not_branch_on_what_was_only_selected_on() {
    let branch = |on| format!("br i1 {on}, label %yes, label %no yes: ret i3 1 no: ret i3 2");
    let template = "%b = trunc i3 %x to i1 %z = freeze i1 %b $";
    judge(template, "%r = select i1 %b, i3 1, i3 2 ret i3 %r", &branch("%z"), &branch("%b"));
}

#[test]
fn an_escaping_alloca_may_move_but_not_become_a_global() {
    let template =
        "$ %e = insertvalue { ptr, i3 } zeroinitializer, ptr %p, 0 resume { ptr, i3 } %e";
    judge(
        template,
        "%a = alloca i3 %p = alloca i3",
        "%p = alloca i3",
        "%p = select i1 %c, ptr @g, ptr @g",
    );
}

#[test]
fn a_division_may_not_be_speculated() {
    let template =
        "$ br i1 %c, label %yes, label %no yes: %q = udiv i3 1, %n ret i3 %q no: ret i3 0";
    judge(template, "", "%early = mul i3 1, %n", "%early = udiv i3 1, %n");
}

#[test]
fn most_runs_of_generated_functions_are_conclusive() {
    let (mut compared, mut inconclusive) = (0, 0);
    for seed in 0..1000 {
        let module = generate::module(seed);
        assert_eq!(module, generate::module(seed), "a seed gives one function");
        let function = parse(&module).unwrap();
        let evidence = check_refinement(&function, &function, seed).unwrap();
        compared += evidence.compared;
        inconclusive += evidence.inconclusive;
    }
    assert!(compared > 2 * inconclusive, "{compared} compared, {inconclusive} inconclusive");
}
