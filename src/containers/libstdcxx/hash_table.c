// std::unordered_map, std::unordered_set and their multi kinds.
//
//     buckets | their count | first node | size | largest load | next resize | a single bucket
//
// The nodes form one list. A bucket points at the link before its first node, so exactly one
// bucket points back into the header.
#include "containers/libstdcxx/decoders.h"

#include "containers/binding.h"
#include "containers/libstdcxx/header.h"
#include "containers/nodes.h"

enum {
	BUCKETS,
	BUCKET_COUNT,
	FIRST,
	SIZE,
	LOAD,
	NEXT_RESIZE,
	SINGLE_BUCKET
};

static enum hc_container_state read_table(struct hc_container *table)
{
	table->length = table->fields[SIZE];
	return hc_nodes_read(table, table->fields[FIRST], 0);
}

static bool find_buckets(const struct hc_container *table, struct hc_allocation *buckets)
{
	const struct hc_heap *heap = table->heap;

	return hc_heap_used_at(heap, table->fields[BUCKETS], buckets) &&
	       table->fields[BUCKET_COUNT] <= buckets->size &&
	       hc_request_fits(heap, buckets, table->fields[BUCKET_COUNT] * heap->mem->word);
}

static void walk(const struct hc_container *table, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	struct hc_allocation buckets;

	if (find_buckets(table, &buckets))
		visitor->block(visitor, table, &buckets, HC_PART_TABLE);
	// The size lags by one in the middle of an insertion.
	if (state == HC_CONTAINER_HOLDS)
		hc_nodes_walk_chain(table, visitor, 0, table->length + 1);
}

static void measure(const struct hc_container *table, const struct hc_allocation *block,
		    enum hc_container_part part, struct hc_use *out)
{
	if (part == HC_PART_NODE)
		return hc_nodes_measure(table, block, part, out);
	if (!table->header)
		return;
	out->capacity = table->fields[BUCKET_COUNT] * table->heap->mem->word;
	out->used.end = block->address + out->capacity;
}

// libc++ keeps the hash between a node's link and its element.
static bool bind(struct hc_layout *type, struct hc_binding *binding)
{
	if (hc_find_field(binding->catalog, type, "__bucket_list_").type)
		binding->link_bytes *= 2;
	return hc_std_bind(type, binding);
}

const struct hc_container_decoder hc_std_hash_table = {
	.recipes = (const struct hc_recipe[]){{"std::unordered_", "std::_Hashtable<", 1},
					      {"std::unordered_", "std::__hash_table<", 0},
					      {0}},
	.fields = {"_M_buckets|__bucket_list_", "+", "_M_before_begin|__p1_|__first_node_",
		   "_M_element_count|__p2_|__size_"},
	.field_count = LOAD + 1,
	.link_words = 1,
	.node_noun = "node",
	.table_noun = "buckets",
	.bind = bind,
	.read = read_table,
	.walk = walk,
	.measure = measure,
};

static bool is_load_factor(uint32_t bits)
{
	float load;

	memcpy(&load, &bits, sizeof(load));
	return load >= 0.01F && load <= 1000;
}

// Asking the buckets for their header reads them once, however many stale copies it has.
static void claim_by_buckets(struct hc_prober *prober, const struct hc_allocation *buckets)
{
	const struct hc_heap *heap = prober->heap;
	struct hc_container table;
	struct hc_allocation own;

	for (struct hc_words words = hc_allocation_words(heap, buckets); hc_words_next(&words);) {
		if (!words.value || hc_heap_find_start(heap, words.value) != HC_NO_ID)
			continue;
		hc_container_read_at(heap, &hc_std_hash_table,
				     words.value - FIRST * heap->mem->word, &table);
		if (is_load_factor(table.fields[LOAD]) && find_buckets(&table, &own) &&
		    own.id == buckets->id)
			hc_prober_claim_all(prober, &table, table.header, HC_PATTERN_HASH_BUCKETS,
					    HC_PATTERN_HASH_NODE);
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

static void match_buckets(struct hc_prober *prober, const struct hc_probe_site *site)
{
	struct hc_container table;
	struct hc_allocation buckets;

	if (!is_load_factor(hc_site_word(site, LOAD)))
		return;
	enum hc_container_state state =
		hc_site_read(prober, site, &hc_std_hash_table, BUCKETS, &table);
	if (!find_buckets(&table, &buckets))
		return;
	if (table.fields[FIRST] && hc_bit_set_shared(prober->visited, buckets.id))
		claim_by_buckets(prober, &buckets);
	else if (state == HC_CONTAINER_EMPTY &&
		 begins_empty(prober->heap, &buckets, table.fields[BUCKET_COUNT]))
		hc_prober_claim_all(prober, &table, table.header, HC_PATTERN_EMPTY_BUCKETS,
				    HC_NO_PATTERN);
}

const struct hc_probe hc_probe_buckets = {{[HC_WORD_POINTER] = 1 << BUCKETS,
					   [HC_WORD_NUMBER] = 1 << BUCKET_COUNT | 1 << SIZE,
					   [HC_WORD_NONZERO] = 1 << BUCKET_COUNT,
					   [HC_WORD_FLOAT] = 1 << LOAD},
					  .match = match_buckets};

// For a table whose only bucket is in the header.
static void match_single_bucket(struct hc_prober *prober, const struct hc_probe_site *site)
{
	struct hc_container table;

	if (site->value != site->address + SINGLE_BUCKET * site->word ||
	    hc_site_word(site, BUCKET_COUNT) != 1 ||
	    hc_site_word(site, SINGLE_BUCKET) != site->address + FIRST * site->word)
		return;
	hc_site_read(prober, site, &hc_std_hash_table, BUCKETS, &table);
	hc_prober_claim_all(prober, &table, table.header, HC_NO_PATTERN, HC_PATTERN_HASH_NODE);
}

const struct hc_probe hc_probe_single_bucket = {
	{[HC_WORD_POINTER] = 1 << FIRST,
	 [HC_WORD_NUMBER] = 1 << BUCKET_COUNT | 1 << SIZE,
	 [HC_WORD_NONZERO] = 1 << BUCKETS | 1 << BUCKET_COUNT | 1 << SINGLE_BUCKET,
	 [HC_WORD_FLOAT] = 1 << LOAD},
	.match = match_single_bucket};
