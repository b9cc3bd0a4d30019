// Named sections, `used`, and the order of constructors and destructors.

#include <stdio.h>

struct command {
  const char *name;
  int (*run)(void);
};

static int calls;

#define COMMAND(name, value)                                                                       \
  static int run_##name(void) { return value + calls++; }                                          \
  __attribute__((used, retain, section("commands"))) static const struct command name = {#name,    \
                                                                                         run_##name}
// Not in the order of their names.
COMMAND(zebra, 10);
COMMAND(apple, 20);
COMMAND(mango, 30);
extern const struct command __start_commands[], __stop_commands[];

__attribute__((section("numbers"))) int third = 3;
__attribute__((section("numbers"))) int first = 1;
__attribute__((section("numbers"))) int second = 2;
extern int __start_numbers[], __stop_numbers[];

__attribute__((section("code"), noinline)) int zulu(void) { return first; }
__attribute__((section("code"), noinline)) int alfa(void) { return second; }
extern char __start_code[], __stop_code[];

// A name that LLVM might have chosen itself.
__attribute__((section(".data.lookalike"))) int lookalike = 4;
__attribute__((used)) static const char marker[] = "only `used` keeps this";
__attribute__((used)) static int only_used(void) { return calls; }

#define SAY(kind, name) __attribute__((kind)) static void name(void) { printf(#name " %d\n", calls++); }
SAY(constructor, unranked_z)
SAY(constructor(300), late)
SAY(constructor, unranked_a)
SAY(constructor(101), early)
SAY(constructor(300), also_late)
SAY(destructor, undo_z)
SAY(destructor(200), undo_last)
SAY(destructor, undo_a)

__attribute__((visibility("default"))) int main(void) {
  for (const struct command *command = __start_commands; command < __stop_commands; command++)
    printf("%s %d\n", command->name, command->run());
  for (int *number = __start_numbers; number < __stop_numbers; number++)
    printf("%d\n", *number);
  printf("%d %d %d %d\n", zulu(), alfa(), third, lookalike);
  char *volatile functions[] = {(char *)zulu, (char *)alfa};
  printf("%d %d\n", functions[0] >= __start_code, functions[1] < __stop_code);
}
