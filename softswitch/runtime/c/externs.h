/* What a frame does to a switch's state: table lookups, counters, meters and random numbers. */
#pragma once
#include "numbers.h"

static inline void count(struct counter *counter, u64 length) {
  counter->packets++;
  counter->bytes += length;
}

static inline u64 refilled(u64 spent, u64 rate, u64 elapsed) {
  u128 earned = (u128)rate * elapsed;
  return earned < spent ? spent - earned : 0;
}

/* RFC 2698, colour-blind. */
static inline u64 meter_colour(struct meter *meter, u64 tokens, u64 now, u64 ticks_per_second) {
  enum { GREEN, YELLOW, RED };
  if (!meter->has_rates) return GREEN;
  u64 elapsed = now > meter->last_use ? now - meter->last_use : 0;
  meter->last_use += elapsed;
  meter->peak_spent = refilled(meter->peak_spent, meter->peak_rate, elapsed);
  meter->committed_spent = refilled(meter->committed_spent, meter->committed_rate, elapsed);
  u64 cost = tokens * ticks_per_second;
  if (meter->peak_spent + cost > meter->peak_burst * ticks_per_second) return RED;
  meter->peak_spent += cost;
  if (meter->committed_spent + cost > meter->committed_burst * ticks_per_second) return YELLOW;
  meter->committed_spent += cost;
  return GREEN;
}

/* SplitMix64, scaled to the range. */
static inline u64 random_between(struct state *state, u64 low, u64 high) {
  u64 drawn = mix64(state->random += 0x9e3779b97f4a7c15ull);
  return low + (u64)(((u128)(high - low) + 1) * drawn >> 64);
}

INLINE struct entry *find_ranked(const struct table *table, const u64 *key, size_t words,
                                 u64 rank) {
  struct entry *entry = *bucket_of(table, key, words);
  while (entry && (entry->words[0] != rank || memcmp(entry->words + 1, key, 8 * words)))
    entry = entry->chain;
  return entry;
}

INLINE struct entry *find_exact(const struct table *table, const u64 *key, size_t words) {
  return table->count ? find_ranked(table, key, words, 0) : NULL;
}

static inline struct entry *find_longest_prefix(const struct table *table, const u64 *key,
                                                size_t words) {
  u64 masked[words];
  for (const struct prefix *prefix = table->longest; prefix; prefix = prefix->shorter) {
    for (size_t i = 0; i < words; i++) masked[i] = key[i] & prefix->mask[i];
    struct entry *entry = find_ranked(table, masked, words, prefix->length);
    if (entry) return entry;
  }
  return NULL;
}

/* Whether low <= field & mask <= high, for the field of `words` words at `start` of the key. */
INLINE int within(const u64 *key, const struct entry *entry, size_t key_words, size_t start,
                  size_t words) {
  const u64 *low = entry->words + 1, *mask = low + key_words, *high = mask + key_words;
  int to_low = 0, to_high = 0;
  for (size_t i = start + words; i-- > start;) {
    if (!to_low) to_low = order_u64(key[i] & mask[i], low[i], 0);
    if (!to_high) to_high = order_u64(key[i] & mask[i], high[i], 0);
  }
  return to_low >= 0 && to_high <= 0;
}

/* Of equal priorities the oldest wins. */
INLINE struct entry *find_by_priority(const struct table *table, const u64 *key,
                                      int (*matches)(const u64 *, const struct entry *)) {
  struct entry *best = NULL;
  for (struct entry *entry = table->oldest; entry; entry = entry->newer)
    if ((!best || entry->words[0] > best->words[0]) && matches(key, entry)) best = entry;
  return best;
}

/* Counts and traces a lookup, and returns the call to make. */
static inline const u64 *finish_lookup(struct state *state, u64 index, const u64 *key,
                                       struct entry *hit, u64 length) {
  const struct table *table = &state->tables[index];
  const u64 *call = hit ? hit->words + table->shape.identity_words : table->default_call;
  if (hit) count(&hit->counter, length);
  if (state->tracer) state->tracer(index, hit != NULL, key, call);
  return call;
}
