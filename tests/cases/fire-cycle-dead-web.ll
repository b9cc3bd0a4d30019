; Three PHIs read only by one another disappear.
; After: the counter %i is the only PHI left.
; passes: phi-cycles
; CHECK-LABEL: define {{.*}} @f(
; CHECK-NOT: = phi
; CHECK: %i = phi
; CHECK-NOT: = phi
; CHECK: {{^[}]$}}

define i32 @f(i32 %x, i32 %n) {
top:
  br label %spin
spin:
  %a = phi i32 [ 1, %top ], [ %b, %spin ]
  %b = phi i32 [ 2, %top ], [ %a, %spin ]
  %d = phi i32 [ %x, %top ], [ %a, %spin ]
  %i = phi i32 [ 0, %top ], [ %j, %spin ]
  %j = add i32 %i, 2
  %go = icmp ult i32 %j, %n
  br i1 %go, label %spin, label %out
out:
  ret i32 %j
}

define i32 @main() {
  %got1 = call i32 @f(i32 0, i32 5)
  %off1 = icmp ne i32 %got1, 6
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i32 3, i32 0)
  %off2 = icmp ne i32 %got2, 2
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
