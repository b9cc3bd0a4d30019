; The inputs are the same sum with and without nsw; they are not one value.
; After: the unflagged sum still reaches the return without an nsw flag.
; CHECK-LABEL: define {{.*}} @f(
; CHECK: [[SUM:%.+]] = add i32 %x, 1
; CHECK: [[PLAIN:%.+]] = phi i32 [ [[SUM]], %side ]
; CHECK: %r = select i1 %low, i32 {{.+}}, i32 [[PLAIN]]{{$}}
; CHECK-NEXT: ret i32 %r

define i32 @f(i1 %c, i32 %x) {
top:
  %s1 = add nsw i32 %x, 1
  %s2 = add i32 %x, 1
  br i1 %c, label %side, label %meet
side:
  br label %meet
meet:
  %a = phi i32 [ %s1, %side ], [ 0, %top ]
  %b = phi i32 [ %s2, %side ], [ 0, %top ]
  %low = icmp slt i32 %x, 9
  %r = select i1 %low, i32 %a, i32 %b
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 1)
  %off1 = icmp ne i32 %got1, 2
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 true, i32 2147483647)
  %off2 = icmp ne i32 %got2, -2147483648
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  %got3 = call i32 @f(i1 false, i32 1)
  %off3 = icmp ne i32 %got3, 0
  %rc3 = select i1 %off3, i32 3, i32 %rc2
  ret i32 %rc3
}
