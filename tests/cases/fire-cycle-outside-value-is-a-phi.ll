; A ring whose only outside value is itself a PHI collapses to that PHI.
; After: %u and %w are gone, %root stays and is returned.
; passes: phi-cycles
; CHECK-LABEL: define {{.*}} @f(
; CHECK: %root = phi
; CHECK-NOT: {{%[uw] = }}
; CHECK: ret i32 %root
; CHECK: {{^[}]$}}

define i32 @f(i32 %sel, i32 %n) {
top:
  switch i32 %sel, label %gate [ i32 1, label %one i32 2, label %two ]
one:
  br label %gate
two:
  br label %gate
gate:
  %root = phi i32 [ 15, %one ], [ 25, %two ], [ %sel, %top ]
  br label %spin
spin:
  %u = phi i32 [ %root, %gate ], [ %w, %spin ]
  %w = phi i32 [ %root, %gate ], [ %u, %spin ]
  %i = phi i32 [ %n, %gate ], [ %j, %spin ]
  %j = sub i32 %i, 1
  %go = icmp sgt i32 %j, 0
  br i1 %go, label %spin, label %out
out:
  ret i32 %w
}

define i32 @main() {
  %got1 = call i32 @f(i32 1, i32 3)
  %off1 = icmp ne i32 %got1, 15
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i32 2, i32 2)
  %off2 = icmp ne i32 %got2, 25
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  %got3 = call i32 @f(i32 9, i32 1)
  %off3 = icmp ne i32 %got3, 9
  %rc3 = select i1 %off3, i32 3, i32 %rc2
  ret i32 %rc3
}
