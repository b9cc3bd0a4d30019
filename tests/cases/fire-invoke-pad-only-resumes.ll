; The landing pad does nothing but resume, so the exception may pass straight through.
; After: @relay holds a call that is not marked nounwind, and no invoke; the invoke in @f stays.
; run: native
; passes: invoke-to-call
; CHECK-LABEL: define {{.*}} @relay(
; CHECK-NOT: invoke
; CHECK: call i32 @raise_if_neg(i32 %x){{$}}
; CHECK-NOT: invoke
; CHECK-LABEL: define {{.*}} @f(
; CHECK: invoke i32 @relay(i32 %x)
; CHECK: {{^[}]$}}

@cell = global i32 0, align 16
declare void @__cxa_end_catch()
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_allocate_exception(i64)
@_ZTIi = external constant ptr

define void @swallow({ ptr, i32 } %e) noinline nounwind {
  %obj = extractvalue { ptr, i32 } %e, 0
  %in = call ptr @__cxa_begin_catch(ptr %obj)
  call void @__cxa_end_catch()
  ret void
}

define i32 @raise_if_neg(i32 %n) noinline {
top:
  %neg = icmp slt i32 %n, 0
  br i1 %neg, label %up, label %out
up:
  %obj = call ptr @__cxa_allocate_exception(i64 4)
  store i32 %n, ptr %obj
  call void @__cxa_throw(ptr %obj, ptr @_ZTIi, ptr null)
  unreachable
out:
  ret i32 %n
}

declare i32 @__gxx_personality_v0(...)

define i32 @relay(i32 %x) noinline personality ptr @__gxx_personality_v0 {
top:
  %r = invoke i32 @raise_if_neg(i32 %x) to label %out unwind label %pass
out:
  ret i32 %r
pass:
  %e = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %e
}

define i32 @f(i32 %x) personality ptr @__gxx_personality_v0 {
top:
  store i32 -1, ptr @cell
  %r = invoke i32 @relay(i32 %x) to label %out unwind label %pad
out:
  ret i32 %r
pad:
  %e = landingpad { ptr, i32 } catch ptr null
  call void @swallow({ ptr, i32 } %e)
  %s = load i32, ptr @cell
  ret i32 %s
}

define i32 @main() {
  %got1 = call i32 @f(i32 1)
  %off1 = icmp ne i32 %got1, 1
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i32 -5)
  %off2 = icmp ne i32 %got2, -1
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
