; The step may overflow into poison, so the freeze in the loop is needed while the flag stays.
; After: either the freeze is still in %spin or the add has lost nsw.
; CHECK-LABEL: define {{.*}} @f(
; CHECK: {{^}}spin:
; CHECK: {{%z = freeze i32 %v|%w = add i32}}
; CHECK: {{^}}out:

define i32 @f(i32 noundef %from, i32 noundef %by, i32 %n) {
top:
  br label %spin
spin:
  %v = phi i32 [ %from, %top ], [ %w, %spin ]
  %i = phi i32 [ 0, %top ], [ %j, %spin ]
  %z = freeze i32 %v
  %w = add nsw i32 %z, %by
  %j = add i32 %i, 1
  %go = icmp ult i32 %i, %n
  br i1 %go, label %spin, label %out
out:
  %ok = icmp ult i32 %by, 32
  %r = and i32 %z, 0
  %t = select i1 %ok, i32 %z, i32 %r
  ret i32 %t
}

define i32 @main() {
  %got1 = call i32 @f(i32 1, i32 2, i32 3)
  %off1 = icmp ne i32 %got1, 7
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i32 2147483640, i32 100, i32 1)
  %off2 = icmp ne i32 %got2, 0
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
