; The callee is nounwind.
; After: @f holds a call and no invoke; the landing pad is gone or unreachable.
; run: native
; passes: invoke-to-call
; CHECK-LABEL: define {{.*}} @f(
; CHECK-NOT: {{invoke|label %pad}}
; CHECK: call i32 @thrice(i32 %x)
; CHECK-NOT: {{invoke|label %pad}}
; CHECK: {{^[}]$}}

declare void @__cxa_end_catch()
declare ptr @__cxa_begin_catch(ptr)

define i32 @thrice(i32 %n) noinline nounwind {
  %t = mul i32 %n, 3
  ret i32 %t
}

define void @swallow({ ptr, i32 } %e) noinline nounwind {
  %obj = extractvalue { ptr, i32 } %e, 0
  %in = call ptr @__cxa_begin_catch(ptr %obj)
  call void @__cxa_end_catch()
  ret void
}

declare i32 @__gxx_personality_v0(...)

define i32 @f(i32 %x) personality ptr @__gxx_personality_v0 {
top:
  %r = invoke i32 @thrice(i32 %x) to label %out unwind label %pad
out:
  ret i32 %r
pad:
  %e = landingpad { ptr, i32 } catch ptr null
  call void @swallow({ ptr, i32 } %e)
  ret i32 -1
}

define i32 @main() {
  %got1 = call i32 @f(i32 1)
  %off1 = icmp ne i32 %got1, 3
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i32 5)
  %off2 = icmp ne i32 %got2, 15
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
