// std::list is a ring.  Header: first | last | size, since GCC 5.  Node: next | previous | value.
//
// Without the size, any ring of whole blocks looks the same, so those count only in a process
// that shows no more of the new ABI than of the old. A header at the start of its block looks
// like a node, and is told from the others by going round once.
//
// libc++ has the two links the other way round, so its lists are walked from the back.
//
// std::forward_list is a bare chain, which only its type tells.
#include "containers/libstdcxx/decoders.h"

#include "containers/libstdcxx/header.h"
#include "containers/nodes.h"

#include <heapcore/util/work.h>

enum {
	NEXT,
	PREVIOUS,
	SIZE
};

static enum hc_container_state read_list(struct hc_container *list)
{
	list->length = list->fields[SIZE];
	list->knows_length = !(list->unknown & 1 << SIZE);
	return hc_nodes_read(list, list->fields[NEXT], list->header);
}

static enum hc_container_state read_forward_list(struct hc_container *list)
{
	list->knows_length = false;
	return hc_nodes_read(list, list->fields[NEXT], 0);
}

static void walk(const struct hc_container *list, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	if (state == HC_CONTAINER_HOLDS)
		hc_nodes_walk_chain(list, visitor, list->header, list->heap->count);
}

const struct hc_container_decoder hc_std_list = {
	.recipes = (const struct hc_recipe[]){{"std::__cxx11::list<", "std::", 0},
					      {"std::list<", "std::", 0},
					      {0}},
	.fields = {"_M_next|__end_", "", "?_M_size|__size_alloc_|__size_"},
	.field_count = SIZE + 1,
	.link_words = SIZE,
	.node_noun = "node",
	.bind = hc_std_bind,
	.read = read_list,
	.walk = walk,
	.measure = hc_nodes_measure,
};

const struct hc_container_decoder hc_std_forward_list = {
	.recipes = (const struct hc_recipe[]){{"std::forward_list<", "std::", 0}, {0}},
	.fields = {"_M_next|__before_begin_"},
	.link_words = 1,
	.node_noun = "node",
	.bind = hc_std_bind,
	.read = read_forward_list,
	.walk = walk,
	.measure = hc_nodes_measure,
};

// Moves from `*address` to the next node, if that links back.
static bool step(const struct hc_heap *heap, uint64_t *address, uint64_t next,
		 struct hc_allocation *node)
{
	if (!hc_block_at(heap, next, node) || hc_block_word(heap, node, PREVIOUS) != *address)
		return false;
	*address = next;
	return true;
}

// 0 where the ring does not close, or its nodes differ in size. Links back keep walks apart.
static uint64_t count_nodes(const struct hc_container *list)
{
	const struct hc_heap *heap = list->heap;
	uint64_t count = 0, at = list->header;
	struct hc_allocation node, smallest = {.size = UINT64_MAX}, largest = {0};

	for (uint64_t next = list->fields[NEXT]; next != list->header;
	     next = hc_block_word(heap, &node, NEXT)) {
		if (!step(heap, &at, next, &node) || ++count > heap->count)
			return 0;
		smallest = node.size < smallest.size ? node : smallest;
		largest = node.size > largest.size ? node : largest;
	}
	return count && at == list->fields[PREVIOUS] &&
			       hc_request_fits(heap, &largest, smallest.size)
		       ? count
		       : 0;
}

// `owner` is the header, or 0 where another member of the ring may be it as well.
static void claim_nodes(struct hc_prober *prober, uint64_t header, uint64_t owner)
{
	struct hc_container list;

	hc_container_read_at(prober->heap, &hc_std_list, header, &list);
	uint64_t count = count_nodes(&list);
	if (count)
		hc_prober_claim_all(prober, &list, owner, HC_NO_PATTERN,
				    count == list.length ? HC_PATTERN_LIST_NODE
							 : HC_PATTERN_OLD_LIST_NODE);
}

static void finish(struct hc_prober *prober, uint64_t header)
{
	if (prober->new_abi_lead <= 0)
		claim_nodes(prober, header, header);
}

static bool first_links_back(const struct hc_prober *prober, const struct hc_probe_site *site)
{
	uint64_t at = site->address;
	struct hc_allocation first;

	return site->after >= SIZE * site->word && site->value != site->address &&
	       step(prober->heap, &at, site->value, &first);
}

// How many nodes the ring at the site has, if its first word starts one; else 0.
static uint64_t read_ring(const struct hc_prober *prober, const struct hc_probe_site *site,
			  struct hc_container *list)
{
	if (!first_links_back(prober, site))
		return 0;
	hc_site_read(prober, site, &hc_std_list, NEXT, list);
	return count_nodes(list);
}

static void match(struct hc_prober *prober, const struct hc_probe_site *site)
{
	struct hc_container list;
	uint64_t count = read_ring(prober, site, &list);

	if (count && count == list.length) {
		hc_prober_claim_all(prober, &list, list.header, HC_NO_PATTERN,
				    HC_PATTERN_LIST_NODE);
		prober->new_abi_lead++;
	}
}

const struct hc_probe hc_probe_list = {{[HC_WORD_POINTER] = 1 << NEXT | 1 << PREVIOUS,
					[HC_WORD_NUMBER] = 1 << SIZE,
					[HC_WORD_NONZERO] = 1 << SIZE,
					[HC_WORD_LATER] = 1},
				       .match = match};

static void match_old(struct hc_prober *prober, const struct hc_probe_site *site)
{
	struct hc_container list;
	uint64_t count = read_ring(prober, site, &list);

	if (count && count != list.length)
		HC_PUSH(&prober->deferred, {finish, list.header});
}

const struct hc_probe hc_probe_old_list = {
	{[HC_WORD_POINTER] = 1 << NEXT | 1 << PREVIOUS, [HC_WORD_LATER] = 1},
	match_old,
	.needs_old_abi = true};

// Notes a block that may start with a header, for hc_std_conclude_lists().
static void match_block(struct hc_prober *prober, const struct hc_probe_site *site)
{
	if (hc_site_word(site, SIZE) - 1 < prober->heap->count && first_links_back(prober, site))
		hc_bit_set_shared(prober->visited, hc_heap_find(prober->heap, site->address));
}

const struct hc_probe hc_probe_list_block = {{[HC_WORD_POINTER] = 1 << NEXT | 1 << PREVIOUS,
					      [HC_WORD_NUMBER] = 1 << SIZE,
					      [HC_WORD_NONZERO] = 1 << SIZE,
					      [HC_WORD_FIRST] = 1},
					     .match = match_block};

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
static bool claim_ring(struct hc_prober *prober, struct hc_allocation node, uint64_t members)
{
	const struct hc_heap *heap = prober->heap;
	uint64_t header = 0, ties = 0;
	unsigned best = 0;

	for (uint64_t i = 0; i < members; i++) {
		struct hc_allocation next = node, previous = node;
		hc_heap_used_at(heap, hc_block_word(heap, &node, NEXT), &next);
		hc_heap_used_at(heap, hc_block_word(heap, &node, PREVIOUS), &previous);
		bool counts = hc_block_word(heap, &node, SIZE) == members - 1;
		bool differs = node.size != next.size && next.size == previous.size;
		unsigned score = counts ? 2 + differs : differs && prober->new_abi_lead < 0;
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
	claim_nodes(prober, header, ties ? 0 : header);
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
static void claim_by_entrance(struct hc_prober *prober, const hc_u32s *rings)
{
	const struct hc_heap *heap = prober->heap;
	HC_FREE uint64_t *members = hc_bitmap_create(heap->count);
	HC_FREE uint64_t *entered = hc_bitmap_create(heap->count);

	HC_EACH(ring, rings) {
		struct hc_allocation node = hc_heap_get(heap, *ring);
		while (hc_bit_set_shared(members, node.id))
			hc_heap_used_at(heap, hc_block_word(heap, &node, NEXT), &node);
	}
	HC_EACH(root, &prober->roots->ranges)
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
			claim_nodes(prober, header, header);
	}
}

void hc_std_conclude_lists(struct hc_prober *prober)
{
	const struct hc_heap *heap = prober->heap;
	HC_FREE_VEC hc_u32s alike = {0};
	HC_FREE uint64_t *seen = hc_bitmap_create(heap->count);
	HC_FREE uint64_t *waiting = hc_bitmap_copy(
		prober->new_abi_lead < 0 ? heap->used : prober->visited, heap->count);

	HC_EACH_ALLOCATION(block, heap, waiting, 0, heap->count) {
		if (hc_cancelled())
			return;
		if (hc_patterns[hc_container_table_pattern(prober->table, block.id)].is_verified)
			continue;
		uint64_t members = go_round(heap, &block, waiting, seen);
		if (members > 1 && !claim_ring(prober, block, members) && prober->new_abi_lead < 0)
			HC_PUSH(&alike, block.id);
	}
	if (alike.count)
		claim_by_entrance(prober, &alike);
}
