; This personality catches hardware faults, which nounwind does not rule out; @funclets is only verified, never run.
; After: the invoke in @funclets stays.
; CHECK-LABEL: define {{.*}} @funclets(
; CHECK: invoke void @outside(i32 %x)
; CHECK: {{^[}]$}}

declare i32 @__C_specific_handler(...)
declare void @outside(i32) nounwind

define available_externally void @funclets(i32 %x) personality ptr @__C_specific_handler {
top:
  invoke void @outside(i32 %x) to label %out unwind label %sort
sort:
  %cs = catchswitch within none [label %grab] unwind to caller
grab:
  %cp = catchpad within %cs [ptr null]
  catchret from %cp to label %out
out:
  ret void
}

define i32 @f(i32 %x) {
  ret i32 %x
}

define i32 @main() {
  %got1 = call i32 @f(i32 1)
  %off1 = icmp ne i32 %got1, 1
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i32 2)
  %off2 = icmp ne i32 %got2, 2
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
