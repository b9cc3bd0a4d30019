// Every kind of symbol, each used from more than one function.

#include <pthread.h>
#include <stdio.h>

#define APART __attribute__((noinline))

APART static int target(int x) { return x + 7; }
int alias(int) __attribute__((alias("target")));
int weak_alias(int) __attribute__((weak, alias("target")));
static int local_alias(int) __attribute__((alias("target")));
int array[4] = {1, 2, 3, 4};
extern int array_alias[4] __attribute__((alias("array")));

static int doubled(int x) { return 2 * x; }
static int (*choose(void))(int) { return doubled; }
int indirect(int) __attribute__((ifunc("choose")));
static int local_indirect(int) __attribute__((ifunc("choose")));

// other.c has strong definitions of these, so their values here must never be seen.
__attribute__((weak)) int replaced(void) { return -1; }
__attribute__((weak)) int replaced_value = -1;
__attribute__((weak)) const int replaced_constant = -1;
__attribute__((weak)) int kept_weak(void) { return 5; }
__attribute__((weak)) int absent(void);
static int absent_reference(void) __attribute__((weakref("nowhere")));

__attribute__((common)) int shared_common;
__attribute__((visibility("hidden"))) int hidden_value = 11;
__attribute__((visibility("hidden"))) APART int hidden(void) { return hidden_value++; }
__attribute__((visibility("protected"))) APART int protected(void) { return 13; }
int renamed(void) __asm__("known_to_the_linker");
APART int renamed(void) { return 17; }

_Thread_local int exported_tls = 100;
static _Thread_local int local_tls;
static _Thread_local _Alignas(64) char aligned_tls[3] = "ab";
static _Alignas(4096) char page[10];

// other.c has statics of the same names.
static int counter = 1;
APART static int next(void) { return counter++; }
int other_next(void);
void other_bump(void);

__attribute__((cold)) APART void cold(void) { printf("cold %d %d\n", next(), replaced()); }
__attribute__((hot)) APART void hot(void) { printf("hot %d %d\n", next(), replaced_constant); }
APART int bump_tls(void) { return exported_tls++ + local_tls++ + aligned_tls[0]++; }
APART void *address_of_target(void) { return (void *)local_alias; }
APART char *address_of_page(void) { return page; }
APART int call_indirect(void) { return indirect(4) + local_indirect(5); }

static void *in_thread(void *unused) {
  printf("thread %d %d\n", bump_tls(), (int)((size_t)aligned_tls % 64));
  return unused;
}

__attribute__((visibility("default"))) int main(void) {
  printf("aliases %d %d %d %d\n", alias(1), weak_alias(2), local_alias(3), array_alias[2]);
  printf("one address %d\n", address_of_target() == (void *)target);
  printf("ifuncs %d %d\n", call_indirect(), local_indirect(1));
  printf("weak %d %d %d %d\n", replaced(), replaced_value, replaced_constant, kept_weak());
  printf("absent %d %d\n", absent ? absent() : 0, absent_reference ? absent_reference() : 0);
  other_bump();
  printf("common %d, hidden %d\n", shared_common, hidden());
  printf("%d %d %d\n", hidden_value, protected(), renamed());
  cold();
  hot();
  printf("statics %d %d\n", counter, other_next());
  bump_tls();
  pthread_t thread;
  pthread_create(&thread, NULL, in_thread, NULL);
  pthread_join(thread, NULL);
  printf("tls %d %d\n", exported_tls, local_tls);
  printf("page %d %d\n", (int)((size_t)address_of_page() % 4096), address_of_page() == page);
}
