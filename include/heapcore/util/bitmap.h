// Bitmaps as plain arrays of words, released with free(). Bits past the last are always clear.
#pragma once

#include <heapcore/util/alloc.h>

static inline size_t hc_bitmap_words(size_t bits)
{
	return bits / 64 + 1;
}

uint64_t *hc_bitmap_create(size_t bits);
uint64_t *hc_bitmap_copy(const uint64_t *bitmap, size_t bits);
size_t hc_bitmap_count(const uint64_t *bitmap, size_t bits);
void hc_bitmap_set_range(uint64_t *bitmap, size_t from, size_t to);
// Each changes `bitmap`.
void hc_bitmap_unite(uint64_t *bitmap, const uint64_t *other, size_t bits);
void hc_bitmap_intersect(uint64_t *bitmap, const uint64_t *other, size_t bits);
void hc_bitmap_subtract(uint64_t *bitmap, const uint64_t *other, size_t bits);

static inline bool hc_bit_test(const uint64_t *bitmap, size_t bit)
{
	return __atomic_load_n(&bitmap[bit / 64], __ATOMIC_RELAXED) >> bit % 64 & 1;
}

static inline void hc_bit_set(uint64_t *bitmap, size_t bit)
{
	bitmap[bit / 64] |= 1ULL << bit % 64;
}

static inline void hc_bit_clear(uint64_t *bitmap, size_t bit)
{
	bitmap[bit / 64] &= ~(1ULL << bit % 64);
}

// For bitmaps that threads share. Each is true for the one caller that changed the bit.
static inline bool hc_bit_set_shared(uint64_t *bitmap, size_t bit)
{
	uint64_t mask = 1ULL << bit % 64;

	return !hc_bit_test(bitmap, bit) &&
	       !(__atomic_fetch_or(&bitmap[bit / 64], mask, __ATOMIC_RELAXED) & mask);
}

static inline bool hc_bit_clear_shared(uint64_t *bitmap, size_t bit)
{
	uint64_t mask = 1ULL << bit % 64;

	return hc_bit_test(bitmap, bit) &&
	       (__atomic_fetch_and(&bitmap[bit / 64], ~mask, __ATOMIC_RELAXED) & mask);
}

// The first set bit in [from, to), or `to`.
static inline size_t hc_bitmap_next(const uint64_t *bitmap, size_t from, size_t to)
{
	while (from < to) {
		uint64_t rest = __atomic_load_n(&bitmap[from / 64], __ATOMIC_RELAXED) >> from % 64;
		if (rest)
			return HC_MIN(from + __builtin_ctzll(rest), to);
		from = (from | 63) + 1;
	}
	return to;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `bit` is a declarator
#define HC_EACH_BIT(bit, bitmap, bits)                                   \
	for (size_t bit = hc_bitmap_next(bitmap, 0, bits); bit < (bits); \
	     bit = hc_bitmap_next(bitmap, bit + 1, bits))
// NOLINTEND(bugprone-macro-parentheses)
