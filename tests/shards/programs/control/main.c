// Computed goto, inline assembly, dead code, and the identity of constants.

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <wchar.h>

#define APART __attribute__((noinline))

static int interpret(const unsigned char *code) {
  static void *const labels[] = {&&stop, &&add, &&twice};
  static const int offsets[] = {0, &&add - &&stop, &&twice - &&stop};
  int value = 1;
  goto *labels[*code++];
add:
  value += 3;
  goto *(&&stop + offsets[*code++]);
twice:
  value *= 2;
  goto *labels[*code++];
stop:
  return value;
}
APART int interpret_briefly(void) { return interpret((const unsigned char[]){1, 0}); }

static int by_assembly;
static inline int add_by_assembly(int a, int b) {
#ifdef __x86_64__
  __asm__("jmp 1f; ud2; 1: addl %1, %0" : "+r"(a) : "r"(b));
  __asm__("incl %0" : "+m"(by_assembly));
  __asm__ goto("jmp %l0" : : : : done);
#else
  __asm__("b 1f; udf 0; 1: add %w0, %w0, %w1" : "+r"(a) : "r"(b));
  __asm__("str %w1, %0" : "=m"(by_assembly) : "r"(by_assembly + 1));
  __asm__ goto("b %l0" : : : : done);
#endif
  return -1;
done:
  return a;
}
APART int add_apart(int a) { return add_by_assembly(a, 2); }

// Whole, clang drops all of this, so the program links.
void defined_nowhere(void);
extern int also_nowhere;
static int is_enabled(void) { return !__builtin_constant_p(1); }
#ifdef __OPTIMIZE__
APART static void dead(void) { defined_nowhere(), printf("dead %d\n", also_nowhere); }
static void (*const dead_table[])(void) = {dead, defined_nowhere};
#else
static void dead(void) {}
static void (*const dead_table[])(void) = {dead, dead};
#endif
static int never_set;
APART void avoid_dead(int index) {
  if (is_enabled() || never_set)
    dead(), dead_table[index]();
}

// C99 promises a definition elsewhere, but there is none.
inline __attribute__((always_inline)) int only_inline(int x) { return x * 3; }

static const char *const greeting = "hello";
static const char one[] = "same", another[] = "same";
static inline const char *literal(void) { return "literal"; }
APART const char *get_greeting(void) { return greeting; }
APART const char *get_one(void) { return one; }
APART const char *get_another(void) { return another; }
APART const char *get_literal(void) { return literal(); }
APART const wchar_t *get_wide(void) { return L"wide" + 1; }
APART static void twin_a(void) {}
APART static void twin_b(void) {}
APART void (*get_twin(int second))(void) { return second ? twin_b : twin_a; }

APART double pick(int x) {
  switch (x) {
  case 0: return puts("zero") * 0.0;
  case 1: return only_inline(x) * 2.5;
  case 2: return add_apart(x) / 8.0;
  case 3: return interpret_briefly() + 2.5;
  case 4: return wcslen(get_wide());
  default: return -0.125;
  }
}

static int is_odd(unsigned n);
static int is_even(unsigned n) { return n == 0 || is_odd(n - 1); }
static int is_odd(unsigned n) { return n != 0 && is_even(n - 1); }

static jmp_buf escape;
APART static _Noreturn void sum_and_leave(int count, ...) {
  va_list numbers;
  va_start(numbers, count);
  int sum = 0;
  while (count--)
    sum += va_arg(numbers, int);
  va_end(numbers);
  longjmp(escape, sum);
}

__attribute__((visibility("default"))) int main(int argc, char **argv) {
  printf("goto %d\n", interpret((const unsigned char[]){1, 2, 2, 1, 0}));
  printf("assembly %d", add_by_assembly(add_apart(1), 4));
  printf(" %d\n", by_assembly);
  avoid_dead(argc);
  if (never_set)
    dead(), dead_table[argc]();
  printf("same %d %d %d\n", get_greeting() == greeting, get_one() == one, get_literal() == literal());
  printf("distinct %d %d\n", get_one() != get_another(), get_twin(0) != get_twin(1));
  printf("twin %d\n", get_twin(0) == twin_a);
  for (int x = 0; x < 6; x++)
    printf("%g\n", pick(x));
  printf("parity %d %d %d\n", is_even(argc + 9), is_odd(argc + 9), only_inline(argc));
  switch (setjmp(escape)) {
  case 0: sum_and_leave(3, 1, 2, 3);
  case 6: puts("escaped");
  }
}
