// std::unordered_map, std::unordered_set and their multi kinds.
//     buckets | their count | first node | size | largest load | next resize | a single bucket
// The nodes form one list. A bucket points at the link before its first node, so exactly one
// bucket points back into the header.
#include "naming/shape.h"

enum {
	BUCKETS,
	BUCKET_COUNT,
	FIRST,
	SIZE,
	LOAD,
	NEXT_RESIZE,
	SINGLE_BUCKET
};

static bool is_load_factor(uint32_t bits)
{
	float load;

	memcpy(&load, &bits, sizeof(load));
	return load >= 0.01F && load <= 1000;
}

static void claim_nodes(struct hc_finder *finder, uint64_t header, uint64_t first, uint64_t size)
{
	struct hc_allocation node;

	// The size lags by one in the middle of an insertion.
	for (uint64_t next = first, left = size + 1;
	     left-- && hc_heap_used_at(finder->heap, next, &node) &&
	     hc_finder_claim(finder, HC_SHAPE_hash_node, header, node.id);)
		next = hc_block_word(finder->heap, &node, 0);
}

// Asking the buckets for their header reads them once, however many stale copies it has.
static void claim_by_buckets(struct hc_finder *finder, const struct hc_allocation *buckets)
{
	const struct hc_heap *heap = finder->heap;
	struct hc_words words = hc_allocation_words(heap, buckets);

	while (hc_words_next(&words)) {
		if (!words.value || hc_heap_find_start(heap, words.value) != HC_NO_ID)
			continue;
		uint64_t header = words.value - FIRST * finder->word, fields[LOAD + 1];
		hc_header_read(heap, header, fields, HC_LENGTH(fields));
		if ((fields[BUCKETS] & heap->mem->address_mask) != buckets->address ||
		    !is_load_factor(fields[LOAD]) || fields[BUCKET_COUNT] > buckets->size ||
		    !hc_block_fits(buckets, fields[BUCKET_COUNT] * finder->word))
			return;
		hc_finder_claim(finder, HC_SHAPE_hash_buckets, header, buckets->id);
		claim_nodes(finder, header, fields[FIRST], fields[SIZE]);
		return;
	}
}

static bool begins_empty(const struct hc_heap *heap, const struct hc_allocation *buckets,
			 uint64_t count)
{
	for (uint64_t i = 0; i < HC_MIN(count, 64); i++)
		if (hc_block_word(heap, buckets, i))
			return false;
	return true;
}

static void match_buckets(struct hc_finder *finder, const struct hc_site *site)
{
	uint64_t count = hc_site_word(site, BUCKET_COUNT);
	struct hc_allocation buckets;

	if (count - 1 >= UINT32_MAX || !is_load_factor(hc_site_word(site, LOAD)) ||
	    !hc_heap_used_at(finder->heap, site->value, &buckets) ||
	    !hc_block_fits(&buckets, count * site->word))
		return;
	if (hc_site_word(site, FIRST)) {
		if (hc_bit_set_shared(finder->visited, buckets.id))
			claim_by_buckets(finder, &buckets);
	} else if (!hc_site_word(site, SIZE) && begins_empty(finder->heap, &buckets, count)) {
		hc_finder_claim(finder, HC_SHAPE_empty_buckets, site->address, buckets.id);
	}
}

// For a table whose only bucket is in the header. The site is its link to the first node.
static void match_node(struct hc_finder *finder, const struct hc_site *site)
{
	uint64_t header = site->address - FIRST * site->word;

	if (hc_site_word(site, SINGLE_BUCKET - FIRST) == site->address &&
	    hc_site_word(site, BUCKET_COUNT - FIRST) == 1 &&
	    hc_site_word(site, BUCKETS - FIRST) == header + SINGLE_BUCKET * site->word)
		claim_nodes(finder, header, site->value, hc_site_word(site, SIZE - FIRST));
}

static bool use_node(const struct hc_heap *heap, uint64_t header, const struct hc_allocation *block,
		     struct hc_use *out)
{
	(void)block;
	hc_header_read(heap, header + SIZE * heap->mem->word, &out->elements, 1);
	return true;
}

static bool use_buckets(const struct hc_heap *heap, uint64_t header,
			const struct hc_allocation *block, struct hc_use *out)
{
	uint64_t words[SIZE + 1];

	if (!header)
		return false;
	hc_header_read(heap, header, words, HC_LENGTH(words));
	out->capacity = words[BUCKET_COUNT] * heap->mem->word;
	out->used.end = block->address + out->capacity;
	out->elements = words[SIZE];
	return true;
}

#define CONTAINER "std::unordered_map or set"

const struct hc_shape hc_shape_hash_node = {
	.pattern.name = "%UnorderedMapOrSetNode",
	.pattern.is_node = true,
	.pattern.owning_words = 1,
	.pattern.container = CONTAINER,
	.is_verified = true,
	.pattern.entry = FIRST,
	.next = HC_NEXT_NUMBER,
	.match = match_node,
	.use = use_node,
};

const struct hc_shape hc_shape_hash_buckets = {
	.pattern.name = "%UnorderedMapOrSetBuckets",
	.pattern.container = CONTAINER,
	.is_verified = true,
	.next = HC_NEXT_NUMBER,
	.match = match_buckets,
	.use = use_buckets,
};

// Nothing in these leads back to the header.
const struct hc_shape hc_shape_empty_buckets = {
	.pattern.name = "%UnorderedMapOrSetBuckets",
	.pattern.container = CONTAINER,
	.use = use_buckets,
};
