; The comparison folds on one arm and moves into the other.
; After: %meet holds no icmp; %east holds one.
; passes: fold-phi
; CHECK-LABEL: define {{.*}} @f(
; CHECK-NOT: icmp
; CHECK: {{^}}east:
; CHECK-NEXT: icmp sgt i32 %x, 10
; CHECK-NOT: icmp
; CHECK: {{^[}]$}}

define i32 @f(i1 %c, i32 %x) {
top:
  br i1 %c, label %west, label %east
west:
  br label %meet
east:
  br label %meet
meet:
  %p = phi i32 [ 6, %west ], [ %x, %east ]
  %b = icmp sgt i32 %p, 10
  %r = zext i1 %b to i32
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 50)
  %off1 = icmp ne i32 %got1, 0
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 50)
  %off2 = icmp ne i32 %got2, 1
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  %got3 = call i32 @f(i1 false, i32 10)
  %off3 = icmp ne i32 %got3, 0
  %rc3 = select i1 %off3, i32 3, i32 %rc2
  ret i32 %rc3
}
