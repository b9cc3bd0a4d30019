; A resource handle is a token in all but name: no PHI may join two copies, or two stored ones.
; @handles is only verified, never run.
; After: no PHI has the handle's type.
; CHECK-NOT: phi target
declare target("dx.RawBuffer", i8, 0, 0) @llvm.dx.resource.handlefrombinding(i32, i32, i32, i32, ptr) nounwind
declare ptr @llvm.dx.resource.getpointer(target("dx.RawBuffer", i8, 0, 0), i32)

define available_externally ptr @handles(i1 %c, i1 %d) {
top:
  %slot = alloca target("dx.RawBuffer", i8, 0, 0)
  br i1 %c, label %side, label %hub
side:
  br label %hub
hub:
  %k = phi i1 [ true, %side ], [ %d, %top ]
  %h = call target("dx.RawBuffer", i8, 0, 0) @llvm.dx.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr null)
  br i1 %k, label %west, label %east
west:
  store target("dx.RawBuffer", i8, 0, 0) %h, ptr %slot
  br label %meet
east:
  %g = call target("dx.RawBuffer", i8, 0, 0) @llvm.dx.resource.handlefrombinding(i32 0, i32 1, i32 1, i32 0, ptr null)
  store target("dx.RawBuffer", i8, 0, 0) %g, ptr %slot
  br label %meet
meet:
  %v = load target("dx.RawBuffer", i8, 0, 0), ptr %slot
  %p = call ptr @llvm.dx.resource.getpointer(target("dx.RawBuffer", i8, 0, 0) %v, i32 0)
  ret ptr %p
}

define i32 @main() {
  ret i32 0
}
