#include <heapcore/util/vec.h>

#include <string.h>

void *hc_vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	*capacity = HC_MAX(wanted, *capacity + *capacity / 2 + 8);
	return hc_realloc(items, *capacity, item_size);
}

void hc_sort(void *items, size_t count, size_t item_size,
	     int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, item_size, compare);
}

int hc_compare_u32(const void *left, const void *right)
{
	return HC_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

int hc_compare_strings(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

int hc_compare_u64(const void *left, const void *right)
{
	return HC_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}
