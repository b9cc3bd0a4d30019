int replaced(void) { return 1; }
int replaced_value = 2;
const int replaced_constant = 3;

__attribute__((common)) int shared_common;
extern __attribute__((visibility("hidden"))) int hidden_value;
extern _Thread_local int exported_tls;
int known_to_the_linker(void);

static int counter = 1000;
__attribute__((noinline)) static int next(void) { return counter++; }

int other_next(void) { return next(); }

void other_bump(void) {
  shared_common += next() + known_to_the_linker();
  hidden_value += counter;
  exported_tls += 10;
}
