#include "shared.h"

template struct Box<long>;

Square *make_square() {
  inline_variable += Box<int>(5).twice();
  return new Square;
}
int *other_counter() { return &counter(); }
int (*other_largest())(int, int) { return largest<int>; }
