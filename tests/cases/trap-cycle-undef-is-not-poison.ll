; An undef input must not be replaced by a value that may be poison; masking undef gives zero, masking poison does not.
; After: %p is not replaced by %v while %v keeps its nsw flag.
; CHECK-LABEL: define {{.*}} @f(
; CHECK: {{%v = add i32|and i32 %p,}}
; CHECK: {{^[}]$}}

define i32 @f(i1 %c, i32 %x) {
top:
  %v = add nsw i32 %x, 1
  br i1 %c, label %side, label %meet
side:
  br label %meet
meet:
  %p = phi i32 [ undef, %top ], [ %v, %side ]
  %m = sext i1 %c to i32
  %r = and i32 %p, %m
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 2)
  %off1 = icmp ne i32 %got1, 3
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 2147483647)
  %off2 = icmp ne i32 %got2, 0
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
