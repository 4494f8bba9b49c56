/* Numbers from and to network order, at any bit offset. */
#pragma once
#include "numbers.h"

/* A store may overwrite this many bytes beyond its last bit. A load reads none beyond. */
#define STORE_SLACK 8

/* For a field that spans eight bytes at most. */
INLINE u64 load_short(const u8 *from, size_t at, size_t width) {
  u64 word = 0;
  memcpy(&word, from + at / 8, (at % 8 + width + 7) / 8);
  return shr_u64(__builtin_bswap64(word) << at % 8, 64 - width, 0);
}

INLINE void store_short(u8 *to, size_t at, size_t width, u64 value) {
  u64 earlier = at % 8 ? (u64)(to[at / 8] >> (8 - at % 8)) << (64 - at % 8) : 0;
  u64 word = __builtin_bswap64(earlier | shl_u64(value, 64 - at % 8 - width));
  memcpy(to + at / 8, &word, 8);
}

INLINE u64 load_u64(const u8 *from, size_t at, size_t width) {
  if (at % 8 + width <= 64) return load_short(from, at, width);
  return load_short(from, at, width - 32) << 32 | load_short(from, at + width - 32, 32);
}

INLINE void store_u64(u8 *to, size_t at, size_t width, u64 value) {
  if (at % 8 + width <= 64) {
    store_short(to, at, width, value);
  } else {
    store_short(to, at, width - 32, value >> 32);
    store_short(to, at + width - 32, 32, (u32)value);
  }
}

INLINE u128 load_u128(const u8 *from, size_t at, size_t width) {
  return make_u128(load_u64(from, at + width - 64, 64), load_u64(from, at, width - 64));
}

INLINE void store_u128(u8 *to, size_t at, size_t width, u128 value) {
  store_u64(to, at, width - 64, value >> 64);
  store_u64(to, at + width - 64, 64, value);
}

static inline big load_big(const u8 *from, size_t at, size_t width) {
  big value = {{0}};
  for (size_t i = (width + 63) / 64; i--;) {
    size_t part = least(64, width - 64 * i);
    value.word[i] = load_u64(from, at, part);
    at += part;
  }
  return value;
}

static inline void store_big(u8 *to, size_t at, size_t width, big value) {
  for (size_t i = (width + 63) / 64; i--;) {
    size_t part = least(64, width - 64 * i);
    store_u64(to, at, part, value.word[i]);
    at += part;
  }
}

/* A varbit field is a struct of `length`, in bytes, and `bytes`. */
#define LOAD_VARBIT(field, from, at, count) \
  (field).length = (count);                 \
  for (size_t i = 0; i < (count); i++) (field).bytes[i] = load_short(from + i, at, 8)
#define STORE_VARBIT(to, at, field) \
  for (size_t i = 0; i < (field).length; i++) store_short(to + i, at, 8, (field).bytes[i])
#define COPY_VARBIT(to, from) memmove((to).bytes, (from).bytes, (to).length = (from).length)
#define SAME_VARBIT(a, b) ((a).length == (b).length && !memcmp((a).bytes, (b).bytes, (a).length))
