// Static and thread-local objects, whose order is the source's, and a coroutine.

#include <coroutine>
#include <cstdio>
#include <pthread.h>

#define APART __attribute__((noinline))

struct Noisy {
  const char *name;
  int uses = 0;
  APART Noisy(const char *name) : name(name) { std::printf("made %s\n", name); }
  APART ~Noisy() { std::printf("ended %s after %d\n", name, uses); }
};

// Not in the order of their names.
Noisy zebra("zebra");
static Noisy apple("apple");
__attribute__((init_priority(500))) Noisy second("second");
static int seed = ++apple.uses + 40;
__attribute__((init_priority(200))) static Noisy first("first");
int derived = seed + 1;
const Noisy &extended = Noisy("temporary");

thread_local Noisy exported("exported thread-local");
static thread_local Noisy local("local thread-local");

APART static Noisy &lazy() {
  static Noisy value("lazy");
  return value;
}

APART static void *use(void *) {
  exported.uses++, local.uses += 2, lazy().uses++;
  return nullptr;
}

struct Counter {
  struct promise_type {
    int value;
    Counter get_return_object() { return {Handle::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(int next) { return value = next, std::suspend_always{}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  using Handle = std::coroutine_handle<promise_type>;
  Handle handle;
};

static Counter count_from(int start) {
  Noisy inside("coroutine");
  for (;;)
    co_yield start++;
}

APART int skip_one(Counter counter) {
  counter.handle(), counter.handle();
  int value = counter.handle.promise().value;
  counter.handle.destroy();
  return value;
}
APART int count_apart() { return skip_one(count_from(seed)); }

__attribute__((visibility("default"))) int main() {
  use(nullptr);
  pthread_t thread;
  pthread_create(&thread, nullptr, use, nullptr);
  pthread_join(thread, nullptr);
  local.uses += lazy().uses;
  std::printf("%d %d\n", count_apart(), skip_one(count_from(derived)));
}
