#include "containers/rivals.h"

// Where the address is spare capacity, sets `header` to that of the container which says so.
static bool is_spare(const struct hc_prober *prober, uint64_t address, uint64_t *header)
{
	hc_id id = hc_heap_find(prober->heap, address);
	struct hc_container container;

	if (id == HC_NO_ID || !prober->table->entries[id])
		return false;
	const struct hc_pattern *pattern =
		&hc_patterns[hc_container_table_pattern(prober->table, id)];
	struct hc_allocation block = hc_heap_get(prober->heap, id);
	*header = hc_container_table_header(prober->table, id);
	return !pattern->is_node &&
	       hc_pattern_read(prober->heap, pattern, *header, &block, &container) &&
	       !hc_range_has(hc_container_use(&container, &block, pattern->part).used, address);
}

bool hc_header_is_stale(const struct hc_prober *prober, uint64_t header)
{
	// The word of a stale header counts for nothing.
	return is_spare(prober, header, &header) && !is_spare(prober, header, &header);
}

// Headers that overlap are one vector with a pointer in front. Off the stack there is no telling
// others apart.
static bool is_tie(const struct hc_bid *winner, const struct hc_bid *loser, unsigned word)
{
	return !winner->is_on_stack && !loser->is_on_stack && winner->pattern == loser->pattern &&
	       winner->header - loser->header > 2 * word;
}

// Takes a block's losers, best first.
static struct hc_bid decide(const struct hc_prober *prober, const struct hc_bid *losers,
			    size_t count)
{
	struct hc_bid winner = hc_bid_of(prober, losers->id, prober->table->entries[losers->id]);

	if (hc_patterns[winner.pattern].is_verified)
		return winner;
	if (hc_header_is_stale(prober, winner.header))
		winner = (struct hc_bid){.id = winner.id};
	for (const struct hc_bid *bid = losers; bid < losers + count; bid++) {
		if (!hc_bid_compare(bid, &winner) || hc_header_is_stale(prober, bid->header))
			continue;
		if (winner.pattern) {
			winner.header =
				is_tie(&winner, bid, prober->heap->mem->word) ? 0 : winner.header;
			break;
		}
		winner = *bid;
	}
	return winner;
}

static int by_block_then_best(const void *left, const void *right)
{
	const struct hc_bid *a = left, *b = right;

	return a->id != b->id ? HC_COMPARE(a->id, b->id) : hc_bid_compare(b, a);
}

void hc_rivals_settle(struct hc_prober *prober, hc_bids *outbid)
{
	// Applied at the end, so that no verdict depends on another.
	HC_FREE_VEC hc_bids verdicts = {0};

	HC_SORT(outbid, by_block_then_best);
	for (size_t from = 0, to = 0; from < outbid->count; from = to) {
		const struct hc_bid *first = &outbid->items[from];
		while (to < outbid->count && outbid->items[to].id == first->id)
			to++;
		HC_PUSH(&verdicts, decide(prober, first, to - from));
	}
	HC_EACH(verdict, &verdicts)
		hc_container_table_set(prober->table, &prober->writer, verdict->id,
				       verdict->pattern, verdict->header);
}
