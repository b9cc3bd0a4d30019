; The xor moves above the PHI although one incoming edge is critical.
; After: a new block sits on the edge from %top to %meet and holds one copy of the xor; %side
; holds the other; %meet holds none.
; passes: spec-phis
; CHECK-LABEL: define {{.*}} @f(
; CHECK: br i1 %c, label %[[SPLIT:.+]], label %side
; CHECK-DAG: {{^}}[[SPLIT]]:{{.*[[:space:]]+}}[[TOP:%.+]] = xor i32 %x, 12
; CHECK-DAG: {{^}}side:{{.*[[:space:]]+}}[[SIDE:%.+]] = xor i32 %x, 48
; CHECK-DAG: {{^}}meet:{{.*[[:space:]]+%.+}} = phi i32 {{.*[[:space:]]+}}ret i32
; CHECK: {{^[}]$}}

define i32 @f(i1 %c, i32 %x) {
top:
  br i1 %c, label %meet, label %side
side:
  br label %meet
meet:
  %k = phi i32 [ 12, %top ], [ 48, %side ]
  %s = xor i32 %x, %k
  ret i32 %s
}

define i32 @main() {
  %got1 = call i32 @f(i1 true, i32 1)
  %off1 = icmp ne i32 %got1, 13
  %rc1 = select i1 %off1, i32 1, i32 0
  %got2 = call i32 @f(i1 false, i32 1)
  %off2 = icmp ne i32 %got2, 49
  %rc2 = select i1 %off2, i32 2, i32 %rc1
  %got3 = call i32 @f(i1 true, i32 12)
  %off3 = icmp ne i32 %got3, 0
  %rc3 = select i1 %off3, i32 3, i32 %rc2
  ret i32 %rc3
}
