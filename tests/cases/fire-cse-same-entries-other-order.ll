; Two PHIs pair the same values with the same blocks, listed in different orders.
; After: one PHI is left.
; passes: phi-cse
; CHECK-LABEL: define {{.*}} @f(
; CHECK: = phi
; CHECK-NOT: = phi
; CHECK: {{^[}]$}}

define i32 @f(i1 %c, i32 %x, i32 %y) {
top:
  br i1 %c, label %west, label %east
west:
  br label %meet
east:
  br label %meet
meet:
  %a = phi i32 [ %x, %west ], [ %y, %east ]
  %b = phi i32 [ %y, %east ], [ %x, %west ]
  %t = mul i32 %a, 100
  %r = add i32 %t, %b
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 1, i32 2)
  %off1 = icmp ne i32 %got1, 101
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 1, i32 2)
  %off2 = icmp ne i32 %got2, 202
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
