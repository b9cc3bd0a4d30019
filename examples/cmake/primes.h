#pragma once

#ifdef __cplusplus
extern "C"
#endif
int count_primes_below(int limit);
