#include "primes.h"

static int is_prime(int number) {
  for (int divisor = 2; divisor <= number / divisor; divisor++)
    if (number % divisor == 0)
      return 0;
  return 1;
}

int count_primes_below(int limit) {
  int count = 0;
  for (int number = 2; number < limit; number++)
    count += is_prime(number);
  return count;
}
