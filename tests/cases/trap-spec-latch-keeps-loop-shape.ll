; Moving the counter step onto the back edge would split the latch and strand its loop metadata.
; After: the block that branches back to %spin still tests the exit and still carries !llvm.loop.
; CHECK-LABEL: define {{.*}} @f(
; CHECK: br i1 %go, label %spin, label %out, !llvm.loop
; CHECK: {{^[}]$}}

define i32 @f(i32 %n) {
top:
  br label %spin
spin:
  %i = phi i32 [ 100, %top ], [ %j, %spin ]
  %j = add i32 %i, 4
  %go = icmp ult i32 %j, %n
  br i1 %go, label %spin, label %out, !llvm.loop !0
out:
  ret i32 %j
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}

define i32 @main() {
  %got1 = call i32 @f(i32 0)
  %off1 = icmp ne i32 %got1, 104
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i32 110)
  %off2 = icmp ne i32 %got2, 112
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
