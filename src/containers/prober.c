#include "containers/prober.h"

enum {
	LONGEST_GLANCE =
		256 // bytes of spare capacity that are looked at while they are in the cache
};

static struct hc_bid bid_for(const struct hc_prober *prober, hc_id id, unsigned pattern,
			     uint64_t header)
{
	const struct hc_root_range *root = HC_RANGE_FIND(&prober->roots->ranges, header);

	return (struct hc_bid){header, id, pattern, root && root->kind == HC_ROOT_STACK};
}

struct hc_bid hc_bid_of(const struct hc_prober *prober, hc_id id, uint32_t entry)
{
	return bid_for(prober, id, entry >> HC_PATTERN_SHIFT,
		       hc_container_table_decode(prober->table, id, entry));
}

// A stack is where copies of headers lie around, and the outermost is the likely original.
int hc_bid_compare(const struct hc_bid *a, const struct hc_bid *b)
{
	int order = HC_COMPARE(hc_patterns[a->pattern].is_verified,
			       hc_patterns[b->pattern].is_verified);

	order = order ? order : HC_COMPARE(b->is_on_stack, a->is_on_stack);
	order = order ? order : HC_COMPARE(a->pattern, b->pattern);
	return order ? order : HC_COMPARE(a->header, b->header);
}

uint64_t hc_prober_header_of(const struct hc_prober *prober, hc_id id)
{
	return hc_container_table_decode(
		prober->table, id, __atomic_load_n(&prober->table->entries[id], __ATOMIC_ACQUIRE));
}

// The best claim ends up in the table, in whatever order the threads make them.
static bool contest(struct hc_prober *prober, struct hc_bid own, uint32_t held)
{
	uint32_t *entry = &prober->table->entries[own.id];
	struct hc_bid other;
	int order;

	do {
		other = hc_bid_of(prober, own.id, held);
		order = hc_bid_compare(&own, &other);
	} while (order > 0 && !__atomic_compare_exchange_n(
				      entry, &held,
				      hc_container_table_encode(prober->table, &prober->writer,
								own.id, own.pattern, own.header),
				      false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
	if (order && !hc_patterns[own.pattern].is_verified &&
	    !hc_patterns[other.pattern].is_verified)
		HC_PUSH(&prober->outbid, order > 0 ? other : own);
	return order > 0;
}

bool hc_prober_claim(struct hc_prober *prober, enum hc_pattern_number pattern, uint64_t header,
		     hc_id id)
{
	uint32_t entry =
		hc_container_table_encode(prober->table, &prober->writer, id, pattern, header);
	uint32_t held = 0;

	return __atomic_compare_exchange_n(&prober->table->entries[id], &held, entry, false,
					   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) ||
	       contest(prober, bid_for(prober, id, pattern, header), held);
}

static bool may_have_reference(const struct hc_heap *heap, const struct hc_allocation *block,
			       struct hc_range range)
{
	unsigned word = heap->mem->word;

	if (range.start >= range.end)
		return false;
	if (!block->bytes || hc_range_size(range) > LONGEST_GLANCE ||
	    range.start < block->address || range.end > block->address + block->size)
		return true;
	for (uint64_t at = hc_align_down(range.start - block->address, word);
	     block->address + at + word <= range.end; at += word)
		if (hc_heap_region(heap,
				   hc_load(block->bytes + at, word) & heap->mem->address_mask))
			return true;
	return false;
}

static bool claim_block(struct hc_container_visitor *visitor, const struct hc_container *container,
			const struct hc_allocation *block, enum hc_container_part part)
{
	struct hc_prober *prober = (struct hc_prober *)visitor;
	enum hc_pattern_number pattern =
		part == HC_PART_NODE ? prober->node_pattern : prober->first_pattern;

	if (!pattern)
		return part == HC_PART_TABLE;
	if (!hc_patterns[pattern].is_node) {
		struct hc_use use = hc_container_use(container, block, part);
		if (use.spare_in_header.start ||
		    may_have_reference(prober->heap, block,
				       (struct hc_range){block->address, use.used.start}) ||
		    may_have_reference(
			    prober->heap, block,
			    (struct hc_range){use.used.end, block->address + block->size}))
			hc_bit_set_shared(prober->to_measure, block->id);
	}
	// A walk over a table ends by itself, so it can go on past what is taken.
	return hc_prober_claim(prober, pattern, prober->header, block->id) ||
	       !hc_patterns[pattern].is_node;
}

void hc_prober_claim_all(struct hc_prober *prober, const struct hc_container *container,
			 uint64_t header, enum hc_pattern_number pattern,
			 enum hc_pattern_number node_pattern)
{
	prober->visitor.block = claim_block;
	prober->header = header;
	prober->first_pattern = pattern;
	prober->node_pattern = node_pattern;
	container->decoder->walk(container, HC_CONTAINER_HOLDS, &prober->visitor);
}

void hc_prober_claim_nodes_if_won(struct hc_prober *prober, uint64_t header,
				  enum hc_pattern_number node_pattern)
{
	struct hc_container container;

	if (hc_container_read_at(prober->heap, hc_patterns[node_pattern].decoder, header,
				 &container) == HC_CONTAINER_HOLDS &&
	    hc_prober_header_of(prober, container.block.id) == header)
		hc_prober_claim_all(prober, &container, header, HC_NO_PATTERN, node_pattern);
}
