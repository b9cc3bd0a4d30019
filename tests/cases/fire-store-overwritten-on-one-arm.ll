; A store before the branch is overwritten on one arm with nothing reading in between.
; After: @f holds one store, at the start of %meet, of a PHI.
; passes: merge-stores
; CHECK-LABEL: define {{.*}} @f(
; CHECK-NOT: store
; CHECK: {{^}}meet:
; CHECK-NEXT: [[VALUE:%.+]] = phi i32
; CHECK-NEXT: store i32 [[VALUE]], ptr @cell
; CHECK-NOT: store
; CHECK: {{^[}]$}}

@cell = global i32 0, align 16

define i32 @f(i1 %c, i32 %x) {
top:
  store i32 9, ptr @cell
  br i1 %c, label %side, label %meet
side:
  store i32 %x, ptr @cell
  br label %meet
meet:
  %r = load i32, ptr @cell
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 4)
  %off1 = icmp ne i32 %got1, 4
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 4)
  %off2 = icmp ne i32 %got2, 9
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
