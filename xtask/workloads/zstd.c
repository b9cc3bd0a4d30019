// Compresses standard input with every strategy, restores it, and prints a digest of each frame.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "zstd.h"

enum { CAPACITY = 1 << 22, DICTIONARY = 20000, PIECE = 3001 };
static char input[CAPACITY], frame[CAPACITY], restored[CAPACITY];

static size_t checked(size_t result) {
  if (ZSTD_isError(result)) {
    fprintf(stderr, "%s\n", ZSTD_getErrorName(result));
    exit(1);
  }
  return result;
}

static uint64_t fnv1a(const char *bytes, size_t size) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < size; i++)
    hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3;
  return hash;
}

static size_t compress(size_t size, int level, size_t dictionary) {
  ZSTD_CCtx *context = ZSTD_createCCtx();
  checked(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level));
  checked(ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1));
  checked(ZSTD_CCtx_setParameter(context, ZSTD_c_enableLongDistanceMatching, level % 4 == 1));
  checked(ZSTD_CCtx_loadDictionary(context, input, dictionary));
  size_t length = checked(ZSTD_compress2(context, frame, CAPACITY, input, size));
  ZSTD_freeCCtx(context);
  return length;
}

// In small pieces, to take the streaming decoder through all its states.
static size_t restore(size_t length, size_t dictionary) {
  ZSTD_DCtx *context = ZSTD_createDCtx();
  checked(ZSTD_DCtx_loadDictionary(context, input, dictionary));
  ZSTD_outBuffer out = {restored, CAPACITY, 0};
  for (ZSTD_inBuffer in = {frame, 0, 0}; in.pos < length;) {
    in.size = in.pos + PIECE < length ? in.pos + PIECE : length;
    checked(ZSTD_decompressStream(context, &out, &in));
  }
  ZSTD_freeDCtx(context);
  return out.pos;
}

int main(void) {
  size_t size = fread(input, 1, CAPACITY / 2, stdin);
  for (int level = -3; level <= 19; level++) {
    for (size_t dictionary = 0; dictionary <= DICTIONARY; dictionary += DICTIONARY) {
      size_t length = compress(size, level, dictionary);
      if (restore(length, dictionary) != size || memcmp(input, restored, size)) {
        fprintf(stderr, "level %d does not restore its input\n", level);
        return 1;
      }
      printf("level %d, dictionary %zu: %zu bytes, %016llx\n", level, dictionary, length,
             (unsigned long long)fnv1a(frame, length));
      frame[length / 2] ^= 0x5a;
      size_t damaged = ZSTD_decompress(restored, CAPACITY, frame, length);
      printf("  damaged: %s\n", ZSTD_getErrorName(damaged));
    }
  }
  return 0;
}
