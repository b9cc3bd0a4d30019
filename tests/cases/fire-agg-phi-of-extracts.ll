; Both arms read field 1 of a pair.
; After: one extractvalue is left, in %meet, reading a PHI of %u and %v.
; passes: phi-aggregates
; CHECK-LABEL: define {{.*}} @f(
; CHECK-NOT: extractvalue
; CHECK: {{^}}meet:
; CHECK-NEXT: [[PAIR:%.+]] = phi { i32, i32 } [ %u, %west ], [ %v, %east ]
; CHECK-NEXT: [[FIELD:%.+]] = extractvalue { i32, i32 } [[PAIR]], 1
; CHECK-NEXT: ret i32 [[FIELD]]

define { i32, i32 } @mkpair(i32 %l, i32 %r) noinline {
  %h = insertvalue { i32, i32 } poison, i32 %l, 0
  %w = insertvalue { i32, i32 } %h, i32 %r, 1
  ret { i32, i32 } %w
}

define i32 @f(i1 %c, i32 %x) {
top:
  %u = call { i32, i32 } @mkpair(i32 1, i32 %x)
  %v = call { i32, i32 } @mkpair(i32 3, i32 4)
  br i1 %c, label %west, label %east
west:
  %a = extractvalue { i32, i32 } %u, 1
  br label %meet
east:
  %b = extractvalue { i32, i32 } %v, 1
  br label %meet
meet:
  %r = phi i32 [ %a, %west ], [ %b, %east ]
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 2)
  %off1 = icmp ne i32 %got1, 2
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 2)
  %off2 = icmp ne i32 %got2, 4
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
