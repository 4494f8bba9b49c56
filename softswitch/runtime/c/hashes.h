/* v1model's hash algorithms. */
#pragma once
#include "switch.h"

#define EACH_BYTE(i, message) \
  for (size_t i = 0; i < (message).head_length + (message).body_length; i++)

static inline u32 byte_at(struct message message, size_t i) {
  return i < message.head_length ? message.head[i] : message.body[i - message.head_length];
}

static inline u32 reflected_crc(struct message message, u32 polynomial, u32 remainder) {
  EACH_BYTE(i, message) {
    remainder ^= byte_at(message, i);
    for (int bit = 0; bit < 8; bit++) remainder = remainder >> 1 ^ (polynomial & -(remainder & 1));
  }
  return remainder;
}

static inline u64 hash_crc16(struct message message) { return reflected_crc(message, 0xa001, 0); }

static inline u64 hash_crc32(struct message message) {
  return ~reflected_crc(message, 0xedb88320, 0xffffffff);
}

static inline u64 hash_ccitt(struct message message) {
  u32 remainder = 0xffff;
  EACH_BYTE(i, message) {
    remainder ^= byte_at(message, i) << 8;
    for (int bit = 0; bit < 8; bit++)
      remainder = remainder << 1 ^ (remainder & 0x8000 ? 0x1021 : 0);
  }
  return remainder & 0xffff;
}

static inline u64 hash_csum16(struct message message) {
  u64 sum = 0;
  EACH_BYTE(i, message) sum += byte_at(message, i) << (i % 2 ? 0 : 8);
  while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
  return sum ^ 0xffff;
}

static inline u64 hash_xor16(struct message message) {
  u64 result = 0;
  EACH_BYTE(i, message) result ^= byte_at(message, i) << (i % 2 ? 0 : 8);
  return result;
}

/* The first eight bytes. */
static inline u64 hash_identity(struct message message) {
  u64 result = 0;
  EACH_BYTE(i, message) if (i < 8) result = result << 8 | byte_at(message, i);
  return result;
}
