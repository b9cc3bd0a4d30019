; The add moves into both arms, where each constant becomes its immediate operand.
; After: %meet holds one PHI of two adds and no add; no PHI has 41 or 97 as an input.
; passes: spec-phis
; CHECK-LABEL: define {{.*}} @f(
; CHECK: {{^}}west:
; CHECK-NEXT: [[WEST:%.+]] = add i32 %x, 41
; CHECK: {{^}}east:
; CHECK-NEXT: [[EAST:%.+]] = add i32 %x, 97
; CHECK: {{^}}meet:
; CHECK-NEXT: [[SUM:%.+]] = phi i32 [ [[WEST]], %west ], [ [[EAST]], %east ]
; CHECK-NEXT: ret i32 [[SUM]]

define i32 @f(i1 %c, i32 %x) {
top:
  br i1 %c, label %west, label %east
west:
  br label %meet
east:
  br label %meet
meet:
  %k = phi i32 [ 41, %west ], [ 97, %east ]
  %s = add i32 %x, %k
  ret i32 %s
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 1)
  %off1 = icmp ne i32 %got1, 42
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 3)
  %off2 = icmp ne i32 %got2, 100
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  %got3 = call i32 @f(i1 false, i32 -97)
  %off3 = icmp ne i32 %got3, 0
  %rc3 = select i1 %off3, i32 3, i32 %rc2
  ret i32 %rc3
}
