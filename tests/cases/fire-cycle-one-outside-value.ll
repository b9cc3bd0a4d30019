; Two PHIs that only pass %x around a loop disappear.
; After: %h and %t are gone and the function returns %x; the counter PHI stays.
; passes: phi-cycles
; CHECK-LABEL: define {{.*}} @f(
; CHECK-NOT: = phi
; CHECK: %i = phi
; CHECK-NOT: = phi
; CHECK: ret i32 %x
; CHECK: {{^[}]$}}

define i32 @f(i32 %x, i32 %n) {
top:
  br label %spin
spin:
  %h = phi i32 [ %x, %top ], [ %t, %tail ]
  %i = phi i32 [ 0, %top ], [ %j, %tail ]
  %odd = trunc i32 %i to i1
  br i1 %odd, label %side, label %tail
side:
  br label %tail
tail:
  %t = phi i32 [ %h, %spin ], [ %x, %side ]
  %j = add i32 %i, 1
  %go = icmp ult i32 %j, %n
  br i1 %go, label %spin, label %out
out:
  ret i32 %t
}

define i32 @main() {
  %got1 = call i32 @f(i32 8, i32 1)
  %off1 = icmp ne i32 %got1, 8
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i32 -2, i32 4)
  %off2 = icmp ne i32 %got2, -2
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
