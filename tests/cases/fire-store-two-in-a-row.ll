; Merging the last pair of stores exposes the pair before it.
; After: the arms hold no store; %meet stores to @cell and then to @spare.
; passes: merge-stores
; CHECK-LABEL: define {{.*}} @f(
; CHECK-NOT: store
; CHECK: {{^}}meet:
; CHECK: store i32 {{%.+}}, ptr @cell
; CHECK-NEXT: store i32 {{%.+}}, ptr @spare
; CHECK-NOT: store
; CHECK: {{^[}]$}}

@spare = global i32 0, align 16
@cell = global i32 0, align 16

define i32 @f(i1 %c, i32 %x) {
top:
  br i1 %c, label %west, label %east
west:
  store i32 %x, ptr @cell
  store i32 1, ptr @spare
  br label %meet
east:
  store i32 9, ptr @cell
  store i32 2, ptr @spare
  br label %meet
meet:
  %a = load i32, ptr @cell
  %b = load i32, ptr @spare
  %t = mul i32 %a, 100
  %r = add i32 %t, %b
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 4)
  %off1 = icmp ne i32 %got1, 401
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 4)
  %off2 = icmp ne i32 %got2, 902
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
