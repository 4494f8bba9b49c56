/* The same operations on three types: u64, u128, and `big` of BIG_WORDS words. All wrap around,
 * and none is undefined for any operand. `sign` says to read an operand as two's complement. */
#pragma once
#include "switch.h"

#define INLINE static inline __attribute__((always_inline))

#define NATIVE_TYPE(T, BITS)                                                                \
  INLINE T add_##T(T a, T b) { return a + b; }                                              \
  INLINE T sub_##T(T a, T b) { return a - b; }                                              \
  INLINE T mul_##T(T a, T b) { return a * b; }                                              \
  INLINE T div_##T(T a, T b) { return b ? a / b : 0; }                                      \
  INLINE T mod_##T(T a, T b) { return b ? a % b : 0; }                                      \
  INLINE T and_##T(T a, T b) { return a & b; }                                              \
  INLINE T or_##T(T a, T b) { return a | b; }                                               \
  INLINE T xor_##T(T a, T b) { return a ^ b; }                                              \
  INLINE T shl_##T(T a, u64 by) { return by < BITS ? a << by : 0; }                         \
  INLINE T shr_##T(T a, u64 by, int sign) {                                                 \
    T fill = sign && a >> (BITS - 1) ? ~(T)0 : 0;                                           \
    return by < BITS ? ((a ^ fill) >> by) ^ fill : fill;                                    \
  }                                                                                         \
  INLINE int order_##T(T a, T b, int sign) {                                                \
    T bias = (T)sign << (BITS - 1);                                                         \
    return a == b ? 0 : (a ^ bias) < (b ^ bias) ? -1 : 1;                                   \
  }                                                                                         \
  INLINE T get_##T(const u64 *words, size_t width) {                                        \
    T value;                                                                                \
    memcpy(&value, words, sizeof value);                                                    \
    return value;                                                                           \
  }                                                                                         \
  INLINE void put_##T(u64 *words, size_t width, T value) { memcpy(words, &value, sizeof value); }

NATIVE_TYPE(u64, 64)
NATIVE_TYPE(u128, 128)

typedef struct {
  u64 word[BIG_WORDS]; /* the least significant first */
} big;

#define EACH_WORD(i) for (size_t i = 0; i < BIG_WORDS; i++)

static inline big make_big(const u64 *words, size_t count, int negative) {
  big result;
  EACH_WORD(i) result.word[i] = i < count ? words[i] : -(u64)negative;
  return result;
}

#define BITWISE_BIG(name, operator)              \
  static inline big name##_big(big a, big b) {   \
    EACH_WORD(i) a.word[i] operator b.word[i];   \
    return a;                                    \
  }
BITWISE_BIG(and, &=)
BITWISE_BIG(or, |=)
BITWISE_BIG(xor, ^=)

static inline big sum_big(big a, big b, int subtract) {
  u128 carry = subtract;
  EACH_WORD(i) {
    carry += (u128)a.word[i] + (b.word[i] ^ -(u64)subtract);
    a.word[i] = carry;
    carry >>= 64;
  }
  return a;
}
static inline big add_big(big a, big b) { return sum_big(a, b, 0); }
static inline big sub_big(big a, big b) { return sum_big(a, b, 1); }

static inline big mul_big(big a, big b) {
  big product = {{0}};
  EACH_WORD(i) {
    u128 carry = 0;
    for (size_t j = 0; i + j < BIG_WORDS; j++) {
      carry += (u128)a.word[i] * b.word[j] + product.word[i + j];
      product.word[i + j] = carry;
      carry >>= 64;
    }
  }
  return product;
}

static inline big shl_big(big a, u64 by) {
  big result;
  EACH_WORD(i) {
    u64 upper = i >= by / 64 ? a.word[i - by / 64] : 0;
    u64 lower = i > by / 64 ? a.word[i - by / 64 - 1] : 0;
    result.word[i] = upper << by % 64 | shr_u64(lower, 64 - by % 64, 0);
  }
  return result;
}

static inline big shr_big(big a, u64 by, int sign) {
  u64 fill = sign ? shr_u64(a.word[BIG_WORDS - 1], 64, 1) : 0;
  big result;
  EACH_WORD(i) {
    u64 from = i + by / 64;
    u64 lower = from < BIG_WORDS ? a.word[from] : fill;
    u64 upper = from + 1 < BIG_WORDS ? a.word[from + 1] : fill;
    result.word[i] = lower >> by % 64 | shl_u64(upper, 64 - by % 64);
  }
  return result;
}

static inline int order_big(big a, big b, int sign) {
  size_t i = BIG_WORDS - 1;
  while (i && a.word[i] == b.word[i]) i--;
  return order_u64(a.word[i], b.word[i], sign && i == BIG_WORDS - 1);
}

static inline big get_big(const u64 *words, size_t width) {
  return make_big(words, (width + 63) / 64, 0);
}
static inline void put_big(u64 *words, size_t width, big value) {
  memcpy(words, value.word, (width + 63) / 64 * 8);
}

/* keep: the low bits alone. extend: the low bits, with their sign above them. */
#define ANY_TYPE(T)                                                                   \
  INLINE T low_bits_##T(T a, size_t width, int sign) {                                \
    return shr_##T(shl_##T(a, 8 * sizeof a - width), 8 * sizeof a - width, sign);     \
  }                                                                                   \
  INLINE T keep_##T(T a, size_t width) { return low_bits_##T(a, width, 0); }          \
  INLINE T extend_##T(T a, size_t width) { return low_bits_##T(a, width, 1); }        \
  INLINE T clamp_##T(T a, T low, T high, int sign) {                                  \
    return order_##T(a, low, sign) < 0 ? low : order_##T(a, high, sign) > 0 ? high : a; \
  }
ANY_TYPE(u64)
ANY_TYPE(u128)
ANY_TYPE(big)

INLINE u128 make_u128(u64 low, u64 high) { return (u128)high << 64 | low; }
INLINE u128 u64_to_u128(u64 a, int sign) { return make_u128(a, shr_u64(a, 64, sign)); }
INLINE big u64_to_big(u64 a, int sign) { return make_big(&a, 1, sign && a >> 63); }
INLINE big u128_to_big(u128 a, int sign) {
  return make_big((const u64[]){a, a >> 64}, 2, sign && a >> 127);
}
INLINE u64 u128_to_u64(u128 a) { return a; }
INLINE u64 big_to_u64(big a) { return a.word[0]; }
INLINE u128 big_to_u128(big a) { return make_u128(a.word[0], a.word[1]); }
