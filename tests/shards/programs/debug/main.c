#include <stdio.h>

struct point {
  int x, y;
};
enum colour { RED, GREEN = 5 };

static int level = 10;
static struct point origin = {1, 2};
static const char label[] = "main";
int exported = 7;

int other(int);

__attribute__((noinline)) static int step(int by) {
  static int steps = 100;
  struct point moved = {origin.x + by, origin.y++};
  steps += by;
  printf("%d %d %d %s\n", moved.x, moved.y, steps, label); // in step
  return level++ + moved.x;
}

// Mentions none of the file's statics, which gdb must show here all the same.
__attribute__((noinline)) int aloof(enum colour colour) {
  return printf("%d\n", colour); // in aloof
}

__attribute__((noinline)) int again(void) { return step(level) + origin.x++; }

int main(int argc, char **argv) {
  int total = step(argc + 2);
  total += aloof(GREEN);
  total += other(exported++); // in main
  return total + again() == 0;
}
