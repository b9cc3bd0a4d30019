; Two pads take the exception apart and a shared block rebuilds and resumes it.
; After: once the rebuilt value is seen to be the caught one, @relay holds two calls and no
; invoke.
; run: native
; passes: phi-aggregates,invoke-to-call default
; CHECK-LABEL: define {{.*}} @relay(
; CHECK-NOT: invoke
; CHECK: call i32 @raise_if_neg(i32 %x)
; CHECK-NOT: invoke
; CHECK: call i32 @raise_if_neg(i32 %y)
; CHECK-NOT: invoke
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
  %r = invoke i32 @raise_if_neg(i32 %x) to label %more unwind label %pa
more:
  %y = sub i32 %r, 10
  %t = invoke i32 @raise_if_neg(i32 %y) to label %out unwind label %pb
out:
  ret i32 %t
pa:
  %a = landingpad { ptr, i32 } cleanup
  %a0 = extractvalue { ptr, i32 } %a, 0
  %a1 = extractvalue { ptr, i32 } %a, 1
  br label %pass
pb:
  %b = landingpad { ptr, i32 } cleanup
  %b0 = extractvalue { ptr, i32 } %b, 0
  %b1 = extractvalue { ptr, i32 } %b, 1
  br label %pass
pass:
  %l = phi ptr [ %a0, %pa ], [ %b0, %pb ]
  %m = phi i32 [ %a1, %pa ], [ %b1, %pb ]
  %h = insertvalue { ptr, i32 } poison, ptr %l, 0
  %w = insertvalue { ptr, i32 } %h, i32 %m, 1
  resume { ptr, i32 } %w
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
  %got1 = call i32 @f(i32 12)
  %off1 = icmp ne i32 %got1, 2
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i32 -5)
  %off2 = icmp ne i32 %got2, -1
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  %got3 = call i32 @f(i32 5)
  %off3 = icmp ne i32 %got3, -1
  %rc3 = select i1 %off3, i32 3, i32 %rc2
  ret i32 %rc3
}
