// Templates and inline definitions that two files both have, and must share.

#include "shared.h"

template <class Function> APART static int apply(Function function) { return function(3); }

__attribute__((visibility("default"))) int main() {
  Box<int> small(2);
  Box<long> large(40);
  std::printf("%d %ld %d %d\n", small.twice(), large.twice(), Box<int>::made, Box<long>::made);
  std::printf("shared %d %d\n", other_counter() == &counter(), other_largest() == largest<int>);

  Shape *shape = make_square();
  Named *named = dynamic_cast<Named *>(shape);
  int (Shape::*sides)() const = &Shape::sides;
  std::printf("%s %d %d\n", named->name(), (shape->*sides)(), Square().sides());
  delete shape;

  int base = inline_variable;
  std::printf("%d\n", apply([&](int x) { return largest(x, base) + counter(); }));
}
