#include <cstdio>

#define APART __attribute__((noinline))

inline int announce(const char *name) { return std::printf("initialised %s\n", name); }

inline int &counter() {
  static int value = announce("counter");
  return value;
}
inline int inline_variable = announce("inline variable");

template <class T> struct Box {
  static int made;
  T value;
  APART Box(T value) : value(value) { made++; }
  APART T twice() const { return value + value; }
};
template <class T> int Box<T>::made = announce("made");
// Only other.cc has this one, and does not use it.
extern template struct Box<long>;

struct Shape {
  virtual int sides() const { return 0; }
  virtual ~Shape() { counter()++; }
};
struct Named {
  virtual const char *name() const = 0;
};
struct Square : virtual Shape, Named {
  int sides() const override { return 4; }
  const char *name() const override { return "square"; }
};

template <class T> APART T largest(T a, T b) { return a < b ? b : a; }

Square *make_square();
int *other_counter();
int (*other_largest())(int, int);
