; Two divisions differ only in how inexact they may be; the stricter must not get the looser.
; After: both divisions and both PHIs stay.
; passes: phi-cse default
; CHECK-LABEL: define {{.*}} @f(
; CHECK-COUNT-2: fdiv
; CHECK-COUNT-2: phi float
define float @f(i1 %c, float %x, float %y) {
top:
  br i1 %c, label %side, label %meet
side:
  %loose = fdiv float %x, %y, !fpmath !0
  %strict = fdiv float %x, %y, !fpmath !1
  br label %meet
meet:
  %a = phi float [ %loose, %side ], [ %x, %top ]
  %b = phi float [ %strict, %side ], [ %x, %top ]
  %r = fsub float %a, %b
  ret float %r
}

define i32 @main() {
  %r = call float @f(i1 true, float 6.0, float 2.0)
  %n = fptosi float %r to i32
  ret i32 %n
}

!0 = !{float 1000.0}
!1 = !{float 1.0}
