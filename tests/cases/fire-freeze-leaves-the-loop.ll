; The step cannot make poison, so freezing the start value once is enough.
; After: %spin holds no freeze; %top holds one, on %from.
; passes: freeze-phi
; CHECK-LABEL: define {{.*}} @f(
; CHECK-NEXT: top:
; CHECK-NEXT: [[START:%.+]] = freeze i32 %from
; CHECK-NOT: freeze
; CHECK: phi i32 [ [[START]], %top ]
; CHECK-NOT: freeze
; CHECK: {{^[}]$}}

define i32 @f(i32 %from, i32 %lim) {
top:
  br label %spin
spin:
  %v = phi i32 [ %from, %top ], [ %w, %spin ]
  %z = freeze i32 %v
  %w = mul i32 %z, 3
  %go = icmp ult i32 %w, %lim
  br i1 %go, label %spin, label %out
out:
  ret i32 %w
}

define i32 @main() {
  %got1 = call i32 @f(i32 1, i32 20)
  %off1 = icmp ne i32 %got1, 27
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i32 5, i32 0)
  %off2 = icmp ne i32 %got2, 15
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
