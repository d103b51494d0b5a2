#include <heapcore/util/bitmap.h>

#include <string.h>

uint64_t *hc_bitmap_create(size_t bits)
{
	return hc_alloc_huge(hc_bitmap_words(bits), sizeof(uint64_t));
}

uint64_t *hc_bitmap_copy(const uint64_t *bitmap, size_t bits)
{
	return memcpy(hc_bitmap_create(bits), bitmap, hc_bitmap_words(bits) * sizeof(uint64_t));
}

size_t hc_bitmap_count(const uint64_t *bitmap, size_t bits)
{
	size_t count = 0;

	for (size_t word = 0; word < hc_bitmap_words(bits); word++)
		count += __builtin_popcountll(bitmap[word]);
	return count;
}

void hc_bitmap_set_range(uint64_t *bitmap, size_t from, size_t to)
{
	for (; from < to && from % 64; from++)
		hc_bit_set(bitmap, from);
	for (; from + 64 <= to; from += 64)
		bitmap[from / 64] = UINT64_MAX;
	for (; from < to; from++)
		hc_bit_set(bitmap, from);
}

void hc_bitmap_unite(uint64_t *bitmap, const uint64_t *other, size_t bits)
{
	for (size_t word = 0; word < hc_bitmap_words(bits); word++)
		bitmap[word] |= other[word];
}

void hc_bitmap_intersect(uint64_t *bitmap, const uint64_t *other, size_t bits)
{
	for (size_t word = 0; word < hc_bitmap_words(bits); word++)
		bitmap[word] &= other[word];
}

void hc_bitmap_subtract(uint64_t *bitmap, const uint64_t *other, size_t bits)
{
	for (size_t word = 0; word < hc_bitmap_words(bits); word++)
		bitmap[word] &= ~other[word];
}
