; poison and undef are different inputs; the undef one must not be replaced by the poison one.
; After: the and reads a PHI with no poison input.
; passes: phi-cse phi-cycles
; CHECK-LABEL: define {{.*}} @f(
; CHECK: [[NO_POISON:%.+]] = phi i32 [ undef, %west ], [ %x, %east ]
; CHECK: and i32 [[NO_POISON]], %y

define i32 @f(i1 %c, i32 %x, i32 %y) {
top:
  br i1 %c, label %west, label %east
west:
  br label %meet
east:
  br label %meet
meet:
  %a = phi i32 [ poison, %west ], [ %x, %east ]
  %b = phi i32 [ undef, %west ], [ %x, %east ]
  %m = and i32 %b, %y
  %s = select i1 %c, i32 1, i32 %a
  %r = add i32 %m, %s
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 7, i32 0)
  %off1 = icmp ne i32 %got1, 1
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 7, i32 3)
  %off2 = icmp ne i32 %got2, 10
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
