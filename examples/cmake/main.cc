#include <cstdio>

#include "primes.h"

int main() { std::printf("%d primes below 1000\n", count_primes_below(1000)); }
