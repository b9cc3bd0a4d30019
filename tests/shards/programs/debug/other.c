#include <stdio.h>

// main.c has statics of the same names.
static int level = 20;

__attribute__((noinline)) static int step(int by) {
  static int steps = 200;
  steps += by;
  return printf("%d %d\n", level, steps); // in the other step
}

__attribute__((noinline)) int other_again(void) { return step(level++); }

int other(int by) { return step(by) + level++; }
