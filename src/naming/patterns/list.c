// std::list is a ring.  Header: first | last | size, since GCC 5.  Node: next | previous | value.
//
// Without the size, any ring of whole blocks looks the same, so those count only in a process
// that shows no more of the new ABI than of the old. A header at the start of its block looks
// like a node, and is told from the others by going round once.
#include "naming/shape.h"

#include <heapcore/util/work.h>

enum {
	NEXT,
	PREVIOUS,
	SIZE
};

// Moves from `*address` to the next node, if that links back.
static bool step(const struct hc_heap *heap, uint64_t *address, uint64_t next,
		 struct hc_allocation *node)
{
	if (!hc_heap_used_at(heap, next, node) || hc_block_word(heap, node, PREVIOUS) != *address)
		return false;
	*address = next;
	return true;
}

// 0 where the ring does not close, or its nodes differ in size. Links back keep walks apart.
static uint64_t count_nodes(const struct hc_heap *heap, uint64_t header)
{
	uint64_t ends[2], count = 0, smallest = UINT64_MAX, largest = 0, at = header;
	struct hc_allocation node;

	hc_header_read(heap, header, ends, 2);
	for (uint64_t next = ends[NEXT]; next != header; next = hc_block_word(heap, &node, NEXT)) {
		if (!step(heap, &at, next, &node) || ++count > heap->count)
			return 0;
		smallest = HC_MIN(smallest, node.size);
		largest = HC_MAX(largest, node.size);
	}
	return at == ends[PREVIOUS] && largest - smallest <= 16 ? count : 0;
}

static void claim_nodes(struct hc_finder *finder, uint64_t header, uint64_t count, uint64_t holder)
{
	uint64_t words[3];

	hc_header_read(finder->heap, header, words, HC_LENGTH(words));
	enum hc_shape_number shape =
		words[SIZE] == count ? HC_SHAPE_list_node : HC_SHAPE_old_list_node;
	uint64_t next = words[NEXT];
	for (struct hc_allocation node; count-- && hc_heap_used_at(finder->heap, next, &node);
	     next = hc_block_word(finder->heap, &node, NEXT))
		hc_finder_claim(finder, shape, holder, node.id);
}

static void match(struct hc_finder *finder, const struct hc_site *site)
{
	const struct hc_heap *heap = finder->heap;
	uint64_t size = hc_site_word(site, SIZE), at = site->address;
	struct hc_allocation first;

	if (!hc_range_has(heap->bounds, hc_site_word(site, PREVIOUS) & heap->mem->address_mask) ||
	    (site->starts_block && size - 1 >= heap->count) || site->value == site->address ||
	    !step(heap, &at, site->value, &first))
		return;
	if (site->starts_block) {
		hc_bit_set_shared(finder->visited, hc_heap_find(heap, site->address));
		return;
	}
	uint64_t count = count_nodes(heap, site->address);
	if (count && count == size) {
		claim_nodes(finder, site->address, count, site->address);
		finder->new_abi_lead++;
	} else if (count) {
		hc_finder_put_off(finder, HC_SHAPE_list_node, site->address);
	}
}

static void finish(struct hc_finder *finder, uint64_t header)
{
	if (finder->new_abi_lead <= 0)
		claim_nodes(finder, header, count_nodes(finder->heap, header), header);
}

// Goes round from `start`, and takes the members off `waiting`. 0 unless it is a ring.
static uint64_t go_round(const struct hc_heap *heap, const struct hc_allocation *start,
			 uint64_t *waiting, uint64_t *seen)
{
	struct hc_allocation node = *start;
	uint64_t at = start->address, members = 0;

	do {
		if (!hc_bit_set_shared(seen, node.id))
			return 0;
		hc_bit_clear(waiting, node.id);
		members++;
		if (!step(heap, &at, hc_block_word(heap, &node, NEXT), &node))
			return 0;
	} while (node.id != start->id);
	return members;
}

// The header holds the count, or is the only member of its size; best both. False for neither.
static bool claim_ring(struct hc_finder *finder, struct hc_allocation node, uint64_t members)
{
	const struct hc_heap *heap = finder->heap;
	uint64_t header = 0, ties = 0;
	unsigned best = 0;

	for (uint64_t i = 0; i < members; i++) {
		struct hc_allocation next = node, previous = node;
		hc_heap_used_at(heap, hc_block_word(heap, &node, NEXT), &next);
		hc_heap_used_at(heap, hc_block_word(heap, &node, PREVIOUS), &previous);
		bool counts = hc_block_word(heap, &node, SIZE) == members - 1;
		bool differs = node.size != next.size && next.size == previous.size;
		unsigned score = counts ? 2 + differs : differs && finder->new_abi_lead < 0;
		if (score > best) {
			best = score;
			header = node.address;
			ties = 0;
		} else if (score && score == best) {
			header = HC_MIN(header, node.address);
			ties++;
		}
		node = next;
	}
	if (!header || (ties && best == 1))
		return false;
	claim_nodes(finder, header, count_nodes(heap, header), ties ? 0 : header);
	return true;
}

static void note_entrances(const struct hc_heap *heap, struct hc_words words,
			   const uint64_t *members, uint64_t *entered)
{
	while (hc_words_next(&words)) {
		hc_id id = hc_heap_find_start(heap, words.value);
		if (id != HC_NO_ID && hc_bit_test(members, id))
			hc_bit_set(entered, id);
	}
}

// In a ring whose members are all alike, the header is the only one that the outside points at.
static void claim_by_entrance(struct hc_finder *finder, const hc_u32s *rings)
{
	const struct hc_heap *heap = finder->heap;
	HC_FREE uint64_t *members = hc_bitmap_create(heap->count);
	HC_FREE uint64_t *entered = hc_bitmap_create(heap->count);

	HC_EACH(ring, rings) {
		struct hc_allocation node = hc_heap_get(heap, *ring);
		while (hc_bit_set_shared(members, node.id))
			hc_heap_used_at(heap, hc_block_word(heap, &node, NEXT), &node);
	}
	HC_EACH(root, &finder->types->roots->ranges)
		note_entrances(heap, (struct hc_words){.mem = heap->mem, .rest = root->range},
			       members, entered);
	HC_EACH_ALLOCATION(block, heap, heap->used, 0, heap->count)
		if (!hc_bit_test(members, block.id))
			note_entrances(heap, hc_allocation_words(heap, &block), members, entered);
	HC_EACH(ring, rings) {
		struct hc_allocation node = hc_heap_get(heap, *ring);
		uint64_t header = 0, entrances = 0;
		do {
			if (hc_bit_test(entered, node.id)) {
				header = node.address;
				entrances++;
			}
			hc_heap_used_at(heap, hc_block_word(heap, &node, NEXT), &node);
		} while (node.id != *ring);
		if (entrances == 1)
			claim_nodes(finder, header, count_nodes(heap, header), header);
	}
}

static void conclude(struct hc_finder *finder)
{
	const struct hc_heap *heap = finder->heap;
	HC_FREE_VEC hc_u32s alike = {0};
	HC_FREE uint64_t *seen = hc_bitmap_create(heap->count);
	HC_FREE uint64_t *waiting = hc_bitmap_copy(
		finder->new_abi_lead < 0 ? heap->used : finder->visited, heap->count);

	HC_EACH_ALLOCATION(block, heap, waiting, 0, heap->count) {
		if (hc_cancelled())
			return;
		if (finder->types->holders[block.id] & HC_CLAIM_VERIFIED)
			continue;
		uint64_t members = go_round(heap, &block, waiting, seen);
		if (members > 1 && !claim_ring(finder, block, members) && finder->new_abi_lead < 0)
			HC_PUSH(&alike, block.id);
	}
	if (alike.count)
		claim_by_entrance(finder, &alike);
}

static bool use(const struct hc_heap *heap, uint64_t header, const struct hc_allocation *block,
		struct hc_use *out)
{
	uint64_t words[3];

	(void)block;
	if (!header)
		return false;
	hc_header_read(heap, header, words, HC_LENGTH(words));
	out->elements = words[SIZE];
	return true;
}

const struct hc_shape hc_shape_list_node = {
	.pattern.name = "%ListNode",
	.pattern.is_node = true,
	.pattern.owning_words = 1 << NEXT,
	.pattern.container = "std::list",
	.is_verified = true,
	.next = HC_NEXT_POINTER,
	.match = match,
	.finish = finish,
	.conclude = conclude,
	.use = use,
};

const struct hc_shape hc_shape_old_list_node = {
	.pattern.name = "%ListNode",
	.pattern.is_node = true,
	.pattern.owning_words = 1 << NEXT,
	.pattern.container = "std::list",
	.is_verified = true,
};
