; A vector constant with one poison lane is not a safe input.
; After: the poison lane is frozen or replaced by a number before it reaches the extractelement.
; CHECK-LABEL: define {{.*}} @f(
; CHECK: {{freeze <2 x i32> (%p|<i32 4, i32 poison>)|<i32 4, i32 -?[0-9]+>}}
; CHECK: {{^[}]$}}

define i32 @f(i1 %c) {
top:
  br i1 %c, label %west, label %east
west:
  br label %meet
east:
  br label %meet
meet:
  %p = phi <2 x i32> [ <i32 4, i32 poison>, %west ], [ <i32 6, i32 8>, %east ]
  %z = freeze <2 x i32> %p
  %a = extractelement <2 x i32> %z, i32 0
  %b = extractelement <2 x i32> %z, i32 1
  %m = and i32 %b, 0
  %r = or i32 %a, %m
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true)
  %off1 = icmp ne i32 %got1, 4
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false)
  %off2 = icmp ne i32 %got2, 6
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
