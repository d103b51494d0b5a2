// Which header gets a block that several claim.
#include "shape.h"

static uint64_t claim_of(const struct hc_finder *finder, enum hc_shape_number shape,
			 uint64_t header)
{
	return (hc_shapes[shape]->is_verified ? HC_CLAIM_VERIFIED : 0) |
	       (finder->on_stack ? 0 : HC_CLAIM_OFF_STACK) | (uint64_t)shape << HC_HOLDER_BITS |
	       (header & HC_CLAIM_HEADER);
}

bool hc_finder_claim(struct hc_finder *finder, enum hc_shape_number shape, uint64_t header,
		     hc_id id)
{
	uint64_t claim = claim_of(finder, shape, header), *holder = &finder->types->holders[id];
	uint64_t held = 0;

	while (!__atomic_compare_exchange_n(holder, &held, claim, true, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED) &&
	       held < claim) {
	}
	if (held && held != claim && !((held | claim) & HC_CLAIM_VERIFIED))
		HC_PUSH(&finder->rivals, {id, HC_MIN(held, claim)});
	return held < claim;
}

void hc_finder_put_off(struct hc_finder *finder, enum hc_shape_number shape, uint64_t header)
{
	HC_PUSH(&finder->put_off, claim_of(finder, shape, header));
}

// The claim by which the address is idle capacity, or 0.
static uint64_t idle_by(const struct hc_naming *types, uint64_t address)
{
	const struct hc_heap *heap = types->roots->heap;
	hc_id id = hc_heap_find(heap, address);
	struct hc_use use;

	if (id == HC_NO_ID || !types->holders[id])
		return 0;
	struct hc_allocation block = hc_heap_get(heap, id);
	return hc_claim_use(heap, types->holders[id], &block, &use) &&
			       !hc_range_has(use.used, address)
		       ? types->holders[id]
		       : 0;
}

bool hc_header_is_stale(const struct hc_naming *types, uint64_t header)
{
	uint64_t claim = idle_by(types, header);

	// The word of a stale header counts for nothing.
	return claim && !idle_by(types, claim & HC_CLAIM_HEADER);
}

// Copies on a stack are common, and the outermost is the likely original. Headers that overlap
// are one vector with a pointer in front. Otherwise there is no telling.
static bool is_tie(uint64_t winner, uint64_t loser, unsigned word)
{
	return winner & HC_CLAIM_OFF_STACK && winner >> HC_HOLDER_BITS == loser >> HC_HOLDER_BITS &&
	       winner - loser > 2 * word;
}

// Takes a block's losers, best first.
static uint64_t decide(const struct hc_naming *types, const struct hc_rival *losers, size_t count)
{
	uint64_t winner = types->holders[losers->id];

	if (winner & HC_CLAIM_VERIFIED)
		return winner;
	if (hc_header_is_stale(types, winner & HC_CLAIM_HEADER))
		winner = 0;
	for (size_t i = 0; i < count; i++) {
		uint64_t claim = losers[i].claim;
		if (claim == winner || hc_header_is_stale(types, claim & HC_CLAIM_HEADER))
			continue;
		if (winner)
			return is_tie(winner, claim, types->roots->heap->mem->word)
				       ? winner & ~HC_CLAIM_HEADER
				       : winner;
		winner = claim;
	}
	return winner;
}

static int compare_rivals(const void *left, const void *right)
{
	const struct hc_rival *a = left, *b = right;

	return a->id != b->id ? HC_COMPARE(a->id, b->id) : HC_COMPARE(b->claim, a->claim);
}

void hc_rivals_settle(struct hc_naming *types, hc_rivals *rivals)
{
	// Applied at the end, so that no verdict depends on another.
	HC_FREE_VEC hc_rivals verdicts = {0};

	HC_SORT(rivals, compare_rivals);
	for (size_t from = 0, to = 0; from < rivals->count; from = to) {
		const struct hc_rival *first = &rivals->items[from];
		while (to < rivals->count && rivals->items[to].id == first->id)
			to++;
		HC_PUSH(&verdicts, {first->id, decide(types, first, to - from)});
	}
	HC_EACH(verdict, &verdicts)
		types->holders[verdict->id] = verdict->claim;
}
