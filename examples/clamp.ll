; Three small functions, each of which phid improves in a different way.
target triple = "x86_64-unknown-linux-gnu"

declare void @warn()

; mem2reg turns %over into a PHI, and jump-threading then removes the second test.
define i32 @clamp(i32 %x) {
entry:
  %over = alloca i1
  store i1 false, ptr %over
  %big = icmp sgt i32 %x, 255
  br i1 %big, label %note, label %check

note:
  call void @warn()
  store i1 true, ptr %over
  br label %check

check:
  %flag = load i1, ptr %over
  br i1 %flag, label %limit, label %keep

limit:
  ret i32 255

keep:
  ret i32 %x
}

; merge-stores leaves one store, and fold-phi does the multiplication ahead of time.
define i32 @pick(i1 %wide, ptr %out) {
entry:
  br i1 %wide, label %long, label %short

long:
  store i32 64, ptr %out
  br label %done

short:
  store i32 32, ptr %out
  br label %done

done:
  %bytes = phi i32 [ 8, %long ], [ 4, %short ]
  %bits = mul i32 %bytes, 8
  ret i32 %bits
}

; phi-cse finds that %i and %j are one counter, and phi-cycles that %step is always %stride.
define i32 @count(i32 %stride, i32 %end) {
entry:
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %j = phi i32 [ 0, %entry ], [ %next, %loop ]
  %step = phi i32 [ %stride, %entry ], [ %step, %loop ]
  %next = add i32 %i, %step
  %more = icmp slt i32 %next, %end
  br i1 %more, label %loop, label %exit

exit:
  ret i32 %j
}
