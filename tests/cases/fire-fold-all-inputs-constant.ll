; The multiplication is done at compile time on each input.
; After: no mul is left; the PHI holds 42 and 63.
; passes: fold-phi
; CHECK-LABEL: define {{.*}} @f(
; CHECK-NOT: = mul
; CHECK: [[PRODUCT:%.+]] = phi i32 [ 42, %west ], [ 63, %east ]
; CHECK-NEXT: ret i32 [[PRODUCT]]

define i32 @f(i1 %c) {
top:
  br i1 %c, label %west, label %east
west:
  br label %meet
east:
  br label %meet
meet:
  %p = phi i32 [ 6, %west ], [ 9, %east ]
  %r = mul i32 %p, 7
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true)
  %off1 = icmp ne i32 %got1, 42
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false)
  %off2 = icmp ne i32 %got2, 63
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
