; A block with a convergent call must not be copied.
; After: exactly one call of @rally.
; CHECK: call void @rally()
; CHECK-NOT: call void @rally()

define void @rally() convergent noinline {
  ret void
}

define i32 @f(i1 %c, i1 %d, i32 %x) convergent {
top:
  br i1 %c, label %west, label %east
west:
  br label %hub
east:
  br label %hub
hub:
  %k = phi i32 [ 0, %west ], [ 5, %east ]
  call void @rally()
  br i1 %d, label %ask, label %away
ask:
  %is = icmp eq i32 %k, 0
  br i1 %is, label %yes, label %no
yes:
  ret i32 1
no:
  ret i32 2
away:
  ret i32 3
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i1 true, i32 4)
  %off1 = icmp ne i32 %got1, 1
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i1 true, i32 4)
  %off2 = icmp ne i32 %got2, 2
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  %got3 = call i32 @f(i1 true, i1 false, i32 4)
  %off3 = icmp ne i32 %got3, 3
  %rc3 = select i1 %off3, i32 3, i32 %rc2
  %got4 = call i32 @f(i1 false, i1 false, i32 4)
  %off4 = icmp ne i32 %got4, 3
  %rc4 = select i1 %off4, i32 4, i32 %rc3
  ret i32 %rc4
}
