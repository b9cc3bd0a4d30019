; The PHI that promises no NaN comes second; whichever survives, the NaN test must not read a flagged PHI.
; After: the PHI that feeds the fcmp has no nnan flag.
; CHECK-LABEL: define {{.*}} @f(
; CHECK: [[PLAIN:%.+]] = phi double
; CHECK: fcmp uno double [[PLAIN]],

@keep = global double 0.0

define i32 @f(i1 %c, i64 %bits) noinline {
top:
  %x = bitcast i64 %bits to double
  br i1 %c, label %side, label %meet
side:
  br label %meet
meet:
  %b = phi double [ %x, %top ], [ 2.0, %side ]
  %a = phi nnan double [ %x, %top ], [ 2.0, %side ]
  store double %a, ptr @keep
  %nan = fcmp uno double %b, 0.0
  %r = zext i1 %nan to i32
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i64 -1)
  %off1 = icmp ne i32 %got1, 0
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i64 0)
  %off2 = icmp ne i32 %got2, 0
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  %got3 = call i32 @f(i1 false, i64 -1)
  %off3 = icmp ne i32 %got3, 1
  %rc3 = select i1 %off3, i32 3, i32 %rc2
  ret i32 %rc3
}
