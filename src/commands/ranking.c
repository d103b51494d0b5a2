#include "commands/ranking.h"

static int larger_first(const void *left, const void *right)
{
	const struct hc_ranked *a = left, *b = right;

	return HC_COMPARE(b->bytes, a->bytes) ?: HC_COMPARE(a->index, b->index);
}

void hc_ranking_keep_largest(hc_ranking *order, size_t most)
{
	HC_SORT(order, larger_first);
	order->count = HC_MIN(order->count, most);
}
