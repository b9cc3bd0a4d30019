; %ask branches again on the condition that chose the arm.
; After: only one branch on %c is left.
; passes: jump-threading
; CHECK-LABEL: define {{.*}} @f(
; CHECK: br i1 %c,
; CHECK-NOT: br i1 %c,
; CHECK: {{^[}]$}}

@cell = global i32 0, align 16

define i32 @f(i1 %c, i1 %d) {
top:
  br i1 %c, label %west, label %east
west:
  store i32 10, ptr @cell
  br label %hub
east:
  store i32 20, ptr @cell
  br label %hub
hub:
  %v = load i32, ptr @cell
  br i1 %d, label %ask, label %away
ask:
  br i1 %c, label %yes, label %no
yes:
  %a = add i32 %v, 1
  ret i32 %a
no:
  %b = add i32 %v, 2
  ret i32 %b
away:
  ret i32 %v
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i1 true)
  %off1 = icmp ne i32 %got1, 11
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i1 true)
  %off2 = icmp ne i32 %got2, 22
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  %got3 = call i32 @f(i1 true, i1 false)
  %off3 = icmp ne i32 %got3, 10
  %rc3 = select i1 %off3, i32 3, i32 %rc2
  %got4 = call i32 @f(i1 false, i1 false)
  %off4 = icmp ne i32 %got4, 20
  %rc4 = select i1 %off4, i32 4, i32 %rc3
  ret i32 %rc4
}
