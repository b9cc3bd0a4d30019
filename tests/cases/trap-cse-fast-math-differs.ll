; Only the first PHI promises no NaN; the NaN test reads the second.
; After: the PHI that feeds the fcmp has no nnan flag.
; passes: phi-cse
; CHECK-LABEL: define {{.*}} @f(
; CHECK: [[PLAIN:%.+]] = phi double
; CHECK: fcmp uno double [[PLAIN]],

define i32 @f(i1 %c, i32 %x, i32 %y) {
top:
  br i1 %c, label %west, label %east
west:
  br label %meet
east:
  br label %meet
meet:
  %a = phi nnan double [ 0x7FF8000000000000, %west ], [ 2.0, %east ]
  %b = phi double [ 0x7FF8000000000000, %west ], [ 2.0, %east ]
  %nan = fcmp uno double %b, 0.0
  %n = fptosi double %a to i32
  %r = select i1 %nan, i32 -1, i32 %n
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 0, i32 0)
  %off1 = icmp ne i32 %got1, -1
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 0, i32 0)
  %off2 = icmp ne i32 %got2, 2
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
