; Only field 0 is copied, over undef; the source has poison in field 1 and must not stand in for the result.
; After: %w is not replaced by %s.
; CHECK-LABEL: define {{.*}} @half(
; CHECK: %w = insertvalue { i32, i32 } undef, i32 %a, 0
; CHECK-NEXT: ret { i32, i32 } %w

define { i32, i32 } @half({ i32, i32 } %s) noinline {
  %a = extractvalue { i32, i32 } %s, 0
  %w = insertvalue { i32, i32 } undef, i32 %a, 0
  ret { i32, i32 } %w
}

define i32 @f(i32 %x) {
  %s = insertvalue { i32, i32 } poison, i32 %x, 0
  %w = call { i32, i32 } @half({ i32, i32 } %s)
  %a = extractvalue { i32, i32 } %w, 0
  %b = extractvalue { i32, i32 } %w, 1
  %m = and i32 %b, 0
  %r = or i32 %a, %m
  ret i32 %r
}

define i32 @main() {
  %got1 = call i32 @f(i32 1)
  %off1 = icmp ne i32 %got1, 1
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i32 6)
  %off2 = icmp ne i32 %got2, 6
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
