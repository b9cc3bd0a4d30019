; No input of the PHI can be undef or poison.
; After: no freeze is left.
; passes: freeze-phi
; CHECK-LABEL: define {{.*}} @f(
; CHECK-NOT: freeze
; CHECK: {{^[}]$}}

define i32 @f(i1 %c, i32 noundef %x) {
top:
  br i1 %c, label %west, label %east
west:
  br label %meet
east:
  br label %meet
meet:
  %p = phi i32 [ %x, %west ], [ 64, %east ]
  %z = freeze i32 %p
  ret i32 %z
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 3)
  %off1 = icmp ne i32 %got1, 3
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 3)
  %off2 = icmp ne i32 %got2, 64
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
