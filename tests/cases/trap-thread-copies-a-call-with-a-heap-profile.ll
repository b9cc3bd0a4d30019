; A ThinLTO summary has one record for each `!callsite`, in order, and phid keeps the summary.
; Threading %join would copy the call, and each later call would get its neighbour's record.
; After: @f has its one call.
; CHECK-LABEL: define {{.*}} @f(
; CHECK: call void @note(), !callsite
; CHECK-NOT: !callsite
; CHECK: {{^[}]$}}

@notes = global i32 0

define void @note() noinline {
  store volatile i32 1, ptr @notes
  ret void
}

define i32 @f(i1 %first, i1 %second) {
entry:
  br i1 %first, label %known, label %unknown
known:
  store volatile i32 2, ptr @notes
  br label %join
unknown:
  store volatile i32 3, ptr @notes
  br label %join
join:
  %taken = phi i1 [ true, %known ], [ %second, %unknown ]
  call void @note(), !callsite !0
  br i1 %taken, label %yes, label %no
yes:
  ret i32 0
no:
  ret i32 1
}

define i32 @main() {
  %result = call i32 @f(i1 true, i1 false)
  ret i32 %result
}

!0 = !{i64 1}
