// Growable arrays. All zeros is an empty one; growing moves the items.
#pragma once

#include <heapcore/util/alloc.h>

#define HC_VEC(type)             \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

typedef HC_VEC(uint32_t) hc_u32s;
typedef HC_VEC(uint64_t) hc_u64s;
typedef HC_VEC(const char *) hc_strs; // borrowed strings

// Frees a local vector's items when the scope ends: `HC_FREE_VEC hc_u32s ids = {0};`.
#define HC_FREE_VEC HC_FREE

__attribute__((returns_nonnull)) void *hc_vec_grow(void *items, size_t *capacity, size_t wanted,
						   size_t item_size);

// Makes room for `extra` more items.
#define HC_RESERVE(vec, extra)                                              \
	((void)((vec)->count + (extra) > (vec)->capacity &&                 \
		((vec)->items = hc_vec_grow((vec)->items, &(vec)->capacity, \
					    (vec)->count + (extra), sizeof(*(vec)->items)))))

#define HC_PUSH(vec, ...)                                        \
	do {                                                     \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__; \
		HC_RESERVE(vec, 1);                              \
		(vec)->items[(vec)->count++] = pushed_;          \
	} while (0)

#define HC_LAST(vec) ((vec)->items[(vec)->count - 1])
#define HC_POP(vec) ((vec)->items[--(vec)->count])

// `HC_EACH(item, &vec)` declares `item` as a pointer to each in turn.
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator
#define HC_EACH(item, vec)                                   \
	for (__typeof__(*(vec)->items) *item = (vec)->items; \
	     item && item < (vec)->items + (vec)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

#define HC_SORT(vec, compare) hc_sort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare)

// qsort that accepts an empty array's null pointer.
void hc_sort(void *items, size_t count, size_t item_size,
	     int (*compare)(const void *, const void *));
int hc_compare_u32(const void *left, const void *right);
// For items that are strings.
int hc_compare_strings(const void *left, const void *right);
// Also orders structs that begin with a uint64_t, such as an address.
int hc_compare_u64(const void *left, const void *right);

// In items sorted by a leading uint64_t, how many have one that is at most `key`.
static inline size_t hc_count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
	size_t low = 0;

	while (count) {
		size_t half = count / 2;
		if (*(const uint64_t *)((const char *)items + (low + half) * item_size) <= key) {
			low += half + 1;
			count -= half + 1;
		} else {
			count = half;
		}
	}
	return low;
}
#define HC_COUNT_UP_TO(vec, key) \
	hc_count_up_to((vec)->items, (vec)->count, sizeof(*(vec)->items), key)
