; Only one input of the PHI may be poison, so only that input is frozen.
; After: the only freeze is in %east, on %y.
; passes: freeze-phi
; CHECK-LABEL: define {{.*}} @f(
; CHECK-NOT: freeze
; CHECK: {{^}}east:
; CHECK-NEXT: [[FROZEN:%.+]] = freeze i32 %y
; CHECK-NOT: freeze
; CHECK: phi i32 [ %x, %west ], [ [[FROZEN]], %east ]
; CHECK-NOT: freeze
; CHECK: {{^[}]$}}

define i32 @f(i1 %c, i32 noundef %x, i32 %y) {
top:
  br i1 %c, label %west, label %east
west:
  br label %meet
east:
  br label %meet
meet:
  %p = phi i32 [ %x, %west ], [ %y, %east ]
  %z = freeze i32 %p
  ret i32 %z
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 3, i32 4)
  %off1 = icmp ne i32 %got1, 3
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 3, i32 4)
  %off2 = icmp ne i32 %got2, 4
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
