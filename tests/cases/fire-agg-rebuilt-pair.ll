; Each arm takes a pair apart and %meet puts it together again.
; After: @f holds no extractvalue or insertvalue; one PHI of %u and %v is passed on.
; passes: phi-aggregates
; CHECK-LABEL: define {{.*}} @f(
; CHECK-NOT: {{extractvalue|insertvalue}}
; CHECK: {{^}}meet:
; CHECK-NEXT: [[PAIR:%.+]] = phi { i32, i32 } [ %u, %west ], [ %v, %east ]
; CHECK-NEXT: call i32 @digits({ i32, i32 } [[PAIR]])
; CHECK-NEXT: ret i32 %r

define i32 @digits({ i32, i32 } %w) noinline {
  %l = extractvalue { i32, i32 } %w, 0
  %r = extractvalue { i32, i32 } %w, 1
  %t = mul i32 %l, 100
  %s = add i32 %t, %r
  ret i32 %s
}

define { i32, i32 } @mkpair(i32 %l, i32 %r) noinline {
  %h = insertvalue { i32, i32 } poison, i32 %l, 0
  %w = insertvalue { i32, i32 } %h, i32 %r, 1
  ret { i32, i32 } %w
}

define i32 @f(i1 %c, i32 %x) {
top:
  %u = call { i32, i32 } @mkpair(i32 1, i32 %x)
  %v = call { i32, i32 } @mkpair(i32 3, i32 4)
  br i1 %c, label %west, label %east
west:
  %u0 = extractvalue { i32, i32 } %u, 0
  %u1 = extractvalue { i32, i32 } %u, 1
  br label %meet
east:
  %v0 = extractvalue { i32, i32 } %v, 0
  %v1 = extractvalue { i32, i32 } %v, 1
  br label %meet
meet:
  %l = phi i32 [ %u0, %west ], [ %v0, %east ]
  %m = phi i32 [ %u1, %west ], [ %v1, %east ]
  %h = insertvalue { i32, i32 } poison, i32 %l, 0
  %w = insertvalue { i32, i32 } %h, i32 %m, 1
  %r = call i32 @digits({ i32, i32 } %w)
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 2)
  %off1 = icmp ne i32 %got1, 102
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 2)
  %off2 = icmp ne i32 %got2, 304
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
