; A weak body that does not throw proves nothing: the linker may pick another.
; After: the invoke of @relay stays.
; run: native
; CHECK-LABEL: define {{.*}} @f(
; CHECK: invoke i32 @relay(i32 %x)
; CHECK: {{^[}]$}}

@cell = global i32 0, align 16
declare void @__cxa_end_catch()
declare ptr @__cxa_begin_catch(ptr)

define void @swallow({ ptr, i32 } %e) noinline nounwind {
  %obj = extractvalue { ptr, i32 } %e, 0
  %in = call ptr @__cxa_begin_catch(ptr %obj)
  call void @__cxa_end_catch()
  ret void
}

declare i32 @__gxx_personality_v0(...)

define weak i32 @relay(i32 %x) noinline {
  ret i32 %x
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
  %got2 = call i32 @f(i32 -3)
  %off2 = icmp ne i32 %got2, -3
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  ret i32 %rc2
}
