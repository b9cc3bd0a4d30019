; Each instruction, flag and kind of constant that phid reads from bitcode, as LLVM 19 spells it.
target triple = "x86_64-unknown-linux-gnu"

%node = type { i32, [2 x { i8, ptr }] }
%packed = type <{ i8, i64 }>

@table = global [4 x i32] zeroinitializer
@far = addrspace(1) global i32 0
@weak = extern_weak global i32
@fixed = external global i8, !absolute_symbol !0
@_exception_count = global i32 0
@other = alias i32, ptr @table

declare i32 @personality(...)
declare i32 @print(ptr, ...)
declare fastcc noundef i32 @calm(i32 noundef range(i32 0, 9), i128 range(i128 1, 36893488147419103232)) nounwind
declare void @take(ptr byval(%node), ptr initializes((0, 4), (8, 12)))
declare void @keep(...)
declare !absolute_symbol !0 void @placed()
declare float @real(float) memory(none) willreturn nounwind speculatable

define i32 @integers(i32 %a, i32 noundef %b) {
  %1 = add nuw nsw i32 %a, -1
  %2 = sub nsw i32 %1, %b
  %3 = mul nuw i32 %2, -2147483648
  %4 = udiv exact i32 %3, %b
  %5 = sdiv i32 %4, 3
  %6 = urem i32 %5, %a
  %7 = srem i32 %6, %b
  %8 = shl nsw i32 %7, 2
  %9 = lshr exact i32 %8, 1
  %10 = ashr i32 %9, %b
  %11 = and i32 %10, 255
  %12 = or disjoint i32 %11, 256
  %13 = xor i32 %12, %a
  %14 = icmp eq i32 %13, 0
  %15 = icmp sle i32 %13, %b
  %16 = icmp ugt i32 %13, %b
  %17 = select i1 %14, i1 %15, i1 %16
  %18 = zext nneg i1 %17 to i64
  %19 = trunc nuw i64 %18 to i8
  %20 = sext i8 %19 to i32
  %21 = freeze i32 %20
  ret i32 %21
}

define double @floats(float %a, i32 %n, ptr %p) {
  %1 = fadd fast float %a, 1.5
  %2 = fsub nnan ninf float %1, 0x7FF4000020000000
  %3 = fmul nsz arcp float %2, -0.0
  %4 = fdiv contract afn float %3, %a, !fpmath !1
  %5 = frem reassoc float %4, 0x36A0000000000000
  %6 = fneg nnan float %5
  %7 = fcmp ninf uno float %6, %a
  %8 = fcmp true float %6, 0.0
  %9 = select nsz i1 %7, float %6, float %a
  %10 = tail call afn float @real(float %9)
  %11 = fpext float %10 to double
  %12 = fptrunc double %11 to half
  %13 = fptoui half %12 to i32
  %14 = fptosi double %11 to i32
  %15 = uitofp nneg i32 %13 to fp128
  %16 = sitofp i32 %14 to x86_fp80
  %17 = bitcast i32 %n to float
  %18 = ptrtoint ptr %p to i64
  %19 = inttoptr i64 %18 to ptr
  %20 = addrspacecast ptr %19 to ptr addrspace(1)
  notail call void (...) @keep(i1 %8, fp128 %15, x86_fp80 %16, float %17, ptr addrspace(1) %20, half 0xH3C00, bfloat 0xR0000)
  ret double %11
}

define <2 x i1> @vectors(<4 x i32> %v, ptr %p, <vscale x 2 x i8> %s, %node %n) {
  %1 = extractelement <4 x i32> %v, i8 1
  %2 = insertelement <4 x i32> <i32 1, i32 poison, i32 3, i32 4>, i32 %1, i64 1
  %3 = shufflevector <4 x i32> %2, <4 x i32> undef, <2 x i32> <i32 3, i32 0>
  %4 = getelementptr nusw nuw i32, ptr %p, <2 x i32> %3
  %5 = icmp ne <2 x ptr> %4, zeroinitializer
  %6 = icmp ult <vscale x 2 x i8> %s, zeroinitializer
  %7 = extractvalue %node %n, 1, 1, 0
  %8 = insertvalue %packed <{ i8 1, i64 2 }>, i8 %7, 0
  call void (...) @keep(<vscale x 2 x i1> %6, %packed %8, [2 x i8] c"ab", target("spirv.Event") poison)
  ret <2 x i1> %5
}

define i32 @memory(ptr %p, i64 %count, ptr %list) {
  %array = alloca %node, i64 %count, align 4294967296
  %error = alloca swifterror ptr
  %field = getelementptr inbounds %node, ptr %array, i64 1, i32 1, i64 %count
  %1 = load volatile i32, ptr %field, align 1
  %2 = load atomic i32, ptr addrspace(1) @far syncscope("agent") acquire, align 4, !noundef !2
  store i32 %1, ptr getelementptr inbounds (i8, ptr @table, i64 4), align 4294967296, !own.kind !1
  store atomic volatile i32 %2, ptr @other release, align 4
  fence syncscope("singlethread") seq_cst
  %3 = cmpxchg weak volatile ptr %p, i32 %1, i32 %2 acq_rel monotonic, align 8
  %4 = atomicrmw umax ptr %p, i32 3 monotonic, align 4
  %5 = va_arg ptr %list, i32
  call void @take(ptr byval(%node) %array, ptr null)
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 8), "ignore"() ]
  call void @llvm.experimental.noalias.scope.decl(metadata !3)
  call void asm sideeffect "nop", "r"(i32 %4)
  %6 = call i32 (ptr, ...) @print(ptr %p, { i32, i1 } %3)
  %7 = musttail call i32 @memory(ptr %p, i64 -9223372036854775808, ptr %list)
  ret i32 %7
}

; Values are used above the blocks that define them, and the invoke becomes a call.
define i32 @control(i32 %a, ptr %callee) personality ptr @personality {
entry:
  br label %late

early:
  %sum = add i32 %value, %a
  store i32 %value, ptr %slot
  %0 = call i32 (ptr, ...) %loaded(ptr null, i32 %value)
  switch i32 %sum, label %done [ i32 -1, label %late
                                 i32 77, label %dead ], !prof !6

late:
  %slot = alloca i32
  %loaded = load ptr, ptr %callee
  %value = invoke fastcc i32 @calm(i32 %a, i128 -170141183460469231731687303715884105728) to label %next unwind label %pad

next:
  invoke void %callee(ptr %slot) [ "deopt"(i32 %value) ] to label %early unwind label %pad

pad:
  %caught = landingpad { ptr, i32 } cleanup catch ptr @table filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %caught

dead:
  unreachable

done:
  ret i32 %0
}

; The passes make constants that the input lacks, and must know which globals may be null.
define void @folds(i1 %c) {
  br i1 %c, label %west, label %meet

west:
  br label %meet

meet:
  %wide = phi i128 [ 18446744073709551615, %west ], [ -2, %0 ]
  %single = phi nnan float [ 1.5, %west ], [ 0.0, %0 ]
  %double = phi double [ 0.25, %west ], [ 2.0, %0 ]
  %byte = phi i8 [ 127, %west ], [ -1, %0 ]
  %sure = phi ptr [ @table, %west ], [ null, %0 ]
  %unsure = phi ptr [ @weak, %west ], [ @fixed, %0 ]
  %code = phi ptr [ @placed, %west ], [ null, %0 ]
  %1 = mul i128 %wide, 1024
  %2 = fneg float %single
  %3 = fmul double %double, 3.0
  %4 = add i8 %byte, 1
  %5 = icmp eq ptr %sure, null
  %6 = icmp eq ptr %unsure, null
  %7 = icmp eq ptr %code, null
  call void (...) @keep(i1 %7, ptr @_exception_count, i128 %1, float %2, double %3, i8 %4, i1 %5, i1 %6, i256 -5)
  ret void
}

!0 = !{i64 0, i64 256}
!1 = !{float 2.5}
!2 = !{}
!3 = !{!4}
!4 = distinct !{!4, !5}
!5 = distinct !{!5}
!6 = !{!"branch_weights", i32 1, i32 2, i32 3}
