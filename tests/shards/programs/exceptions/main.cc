// Exceptions that cross shards, with types that are local, inline and foreign.

#include <cstdio>
#include <exception>
#include <typeinfo>

#define APART __attribute__((noinline))

namespace {
struct Local {
  int code;
};
struct Guard {
  const char *name;
  ~Guard() { std::printf("unwound %s\n", name); }
};
} // namespace

struct Base : std::exception {
  const char *what() const noexcept override { return "base"; }
};
template <int N> struct Derived : Base {
  const char *what() const noexcept override { return N ? "one" : "zero"; }
};

APART static void raise(int kind) {
  Guard guard{"raise"};
  switch (kind) {
  case 0: throw Local{7};
  case 1: throw Derived<0>();
  case 2: throw Derived<1>();
  case 3: throw "text";
  case 4: throw 4.5;
  }
}

template <class Caught> APART int swallow(int kind) {
  try {
    Guard guard{"swallow"};
    raise(kind);
  } catch (const Caught &) {
    return 1;
  }
  return 0;
}

APART void rethrow(int kind) try {
  std::printf("swallowed %d\n", swallow<Derived<1>>(kind));
} catch (Local &local) {
  local.code++;
  throw;
}

// Whole, clang drops `dead`, and with it the only mention of a type that is defined nowhere.
struct Nowhere {
  virtual ~Nowhere();
};
static bool is_enabled() { return false; }
APART static void dead() {
#ifdef __OPTIMIZE__
  try {
    raise(0);
  } catch (Nowhere &) {
  }
#endif
}
APART void avoid_dead() {
  if (is_enabled())
    dead();
}

__attribute__((visibility("default"))) int main() {
  avoid_dead();
  if (is_enabled())
    dead();
  for (int kind = 0; kind < 6; kind++) {
    try {
      rethrow(kind);
    } catch (const Local &local) {
      std::printf("local %d\n", local.code);
    } catch (const std::exception &error) {
      std::printf("%s %s\n", error.what(), typeid(error).name());
    } catch (const char *text) {
      std::puts(text);
    } catch (...) {
      std::puts("something else");
    }
  }
  return !swallow<Local>(0);
}
