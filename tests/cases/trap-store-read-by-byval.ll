; The callee touches no memory, but the call copies @cell for it, and must see the store.
; After: both stores stay.
; passes: merge-stores default
; CHECK-LABEL: define {{.*}} @f(
; CHECK-COUNT-2: store i32
@cell = global i32 0

define i32 @peek(ptr byval(i32) %p) noinline nounwind willreturn memory(none) {
  ret i32 0
}

define i32 @f(i1 %c) {
top:
  br i1 %c, label %west, label %east
west:
  store i32 1, ptr @cell
  %v = call i32 @peek(ptr byval(i32) @cell)
  br label %meet
east:
  store i32 2, ptr @cell
  br label %meet
meet:
  %r = phi i32 [ %v, %west ], [ 0, %east ]
  ret i32 %r
}

define i32 @main() {
  %r = call i32 @f(i1 true)
  ret i32 %r
}
