; noundef operands do not make a result safe when the operation has disjoint, exact, nneg or a range.
; After: each of the four inputs is frozen, or has lost its flag or attribute, or the freeze of
; the PHI stays.
; CHECK-LABEL: define {{.*}} @f(
; CHECK: %z = freeze i32 %p
; CHECK: and i32 %z, %m

define i32 @f(i32 %n, i32 noundef %x) {
top:
  switch i32 %n, label %d [ i32 0, label %a i32 1, label %b i32 2, label %g ]
a:
  %va = or disjoint i32 %x, 1
  br label %meet
b:
  %vb = lshr exact i32 %x, 1
  br label %meet
g:
  %t = trunc i32 %x to i8
  %vg = zext nneg i8 %t to i32
  br label %meet
d:
  %vd = call range(i32 0, 4) i32 @llvm.ctpop.i32(i32 %x)
  br label %meet
meet:
  %p = phi i32 [ %va, %a ], [ %vb, %b ], [ %vg, %g ], [ %vd, %d ]
  %z = freeze i32 %p
  %small = icmp ult i32 %x, 8
  %m = sext i1 %small to i32
  %r = and i32 %z, %m
  ret i32 %r
}

declare i32 @llvm.ctpop.i32(i32)

define i32 @main() {
  %got1 = call i32 @f(i32 0, i32 6)
  %off1 = icmp ne i32 %got1, 7
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i32 1, i32 6)
  %off2 = icmp ne i32 %got2, 3
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  %got3 = call i32 @f(i32 2, i32 6)
  %off3 = icmp ne i32 %got3, 6
  %rc3 = select i1 %off3, i32 3, i32 %rc2
  %got4 = call i32 @f(i32 3, i32 6)
  %off4 = icmp ne i32 %got4, 2
  %rc4 = select i1 %off4, i32 4, i32 %rc3
  %got5 = call i32 @f(i32 0, i32 255)
  %off5 = icmp ne i32 %got5, 0
  %rc5 = select i1 %off5, i32 5, i32 %rc4
  %got6 = call i32 @f(i32 1, i32 255)
  %off6 = icmp ne i32 %got6, 0
  %rc6 = select i1 %off6, i32 6, i32 %rc5
  %got7 = call i32 @f(i32 2, i32 255)
  %off7 = icmp ne i32 %got7, 0
  %rc7 = select i1 %off7, i32 7, i32 %rc6
  %got8 = call i32 @f(i32 3, i32 255)
  %off8 = icmp ne i32 %got8, 0
  %rc8 = select i1 %off8, i32 8, i32 %rc7
  ret i32 %rc8
}
