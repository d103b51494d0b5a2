// The order of the search: sites, deferred headers, rivals, and then spare capacity.
#include <heapcore/containers/probe.h>

#include "containers/rivals.h"
#include "containers/sites.h"

#include <heapcore/util/work.h>

// A reference in spare capacity, and the block whose claim says so.
struct spare_word {
	uint64_t address;
	hc_id id;
};

struct probing {
	struct hc_site_scan scan;
	const struct hc_roots *roots;
	struct hc_probe_companion companion;
	hc_ranges root_pieces;
	HC_VEC(struct hc_deferred_header) deferred;
	HC_VEC(struct spare_word) spare[HC_MAX_THREADS];
	struct hc_prober probers[HC_MAX_THREADS];
};

// NOLINTBEGIN(bugprone-macro-parentheses): `prober` is a declarator
#define EACH_PROBER(prober, search)                        \
	for (struct hc_prober *prober = (search)->probers; \
	     prober < (search)->probers + hc_threads(); prober++)
// NOLINTEND(bugprone-macro-parentheses)

static void list_in_span(const struct hc_heap *heap, struct hc_span span, hc_u64s *out)
{
	unsigned word = heap->mem->word;

	for (uint64_t at = 0; at + word <= hc_range_size(span.range); at += word)
		if (hc_heap_is_used(heap, hc_heap_find(heap, hc_load(span.bytes + at, word))))
			HC_PUSH(out, span.range.start + at);
}

void hc_list_references(const struct hc_heap *heap, const struct hc_allocation *block,
			struct hc_range range, hc_u64s *out)
{
	const struct hc_region *region = block->region;

	range.start = hc_align_down(range.start, heap->mem->word);
	if (range.start >= range.end || hc_range_size(range) < heap->mem->word)
		return;
	if (region->bytes && range.start >= region->range.start && range.end <= region->range.end &&
	    hc_range_size(range) < HC_PAGE)
		return list_in_span(heap,
				    (struct hc_span){range, region->bytes + (range.start -
									     region->range.start)},
				    out);
	HC_EACH_SPAN(span, heap->mem, range)
		list_in_span(heap, span, out);
}

void hc_sort_distinct(hc_u64s *words)
{
	size_t distinct = 0;

	HC_SORT(words, hc_compare_u64);
	HC_EACH(word, words)
		if (!distinct || *word != words->items[distinct - 1])
			words->items[distinct++] = *word;
	words->count = distinct;
}

static void cut_roots(struct probing *search)
{
	enum {
		PIECE = 4 << 20
	};

	HC_EACH(root, &search->roots->ranges)
		HC_EACH_SPAN(span, search->roots->heap->mem, root->range)
			for (uint64_t at = span.range.start; at < span.range.end;) {
				uint64_t end = at + HC_MIN(PIECE, span.range.end - at);
				HC_PUSH(&search->root_pieces, {at, end});
				at = end;
			}
}

static void scan_root(void *context, size_t index, unsigned worker)
{
	struct probing *search = context;
	struct hc_range piece = search->root_pieces.items[index];
	const struct hc_root_range *root = HC_RANGE_FIND(&search->roots->ranges, piece.start);

	hc_scan_root_sites(&search->scan, &search->probers[worker], root->range, piece);
}

static void scan_blocks(void *context, size_t from, size_t to, unsigned worker)
{
	struct probing *search = context;
	struct hc_offset_table table;

	// Blocks whose memory is in several pieces are taken in smaller batches.
	for (size_t count = to - from; from < to;) {
		size_t end = HC_MIN(from + count, to);
		bool is_filled = hc_offset_table_fill(&table, search->roots->heap, from, end);
		if (!is_filled && end - from > 1) {
			count = (end - from) / 2;
			continue;
		}
		if (search->scan.count)
			hc_scan_block_sites(&search->scan, &search->probers[worker],
					    is_filled ? &table : NULL, from, end);
		search->companion.look(search->companion.context, is_filled ? &table : NULL, from,
				       end);
		from = end;
		count = is_filled ? 2 * count : 1;
	}
}

static void finish_header(void *context, size_t index, unsigned worker)
{
	struct probing *search = context;
	const struct hc_deferred_header *deferred = &search->deferred.items[index];

	deferred->finish(&search->probers[worker], deferred->header);
}

static void scan_all(struct probing *search)
{
	hc_parallel(search->root_pieces.count, scan_root, search);
	hc_heap_parallel(search->roots->heap, "finding containers", scan_blocks, search);
}

// Gives every thread the sum, and makes up for what some have left out on a false impression.
static void agree_on_abi(struct probing *search)
{
	struct hc_site_scan all = search->scan;
	int64_t lead = 0;
	bool has_skipped = false;

	EACH_PROBER(prober, search) {
		lead += prober->new_abi_lead;
		has_skipped |= prober->has_skipped_old_abi;
	}
	EACH_PROBER(prober, search)
		prober->new_abi_lead = lead;
	if (!has_skipped || lead > 0)
		return;
	search->scan.count = 0;
	for (unsigned i = 0; i < all.count; i++)
		if (all.probes[i].probe->needs_old_abi)
			search->scan.probes[search->scan.count++] = all.probes[i];
	scan_all(search);
	search->scan = all;
}

static void settle(struct probing *search)
{
	const struct hc_prepared_probe *probes = search->scan.probes;
	HC_FREE_VEC hc_bids outbid = {0};

	EACH_PROBER(prober, search)
		HC_EACH(deferred, &prober->deferred)
			HC_PUSH(&search->deferred, *deferred);
	hc_parallel(search->deferred.count, finish_header, search);
	for (unsigned i = 0; i < search->scan.count; i++)
		if (probes[i].library->conclude &&
		    (!i || probes[i].library != probes[i - 1].library))
			probes[i].library->conclude(search->probers);
	EACH_PROBER(prober, search)
		HC_EACH(bid, &prober->outbid)
			HC_PUSH(&outbid, *bid);
	hc_rivals_settle(search->probers, &outbid);
}

static void measure_blocks(void *context, size_t from, size_t to, unsigned worker)
{
	struct probing *search = context;
	const struct hc_prober *prober = &search->probers[worker];
	const struct hc_heap *heap = prober->heap;
	HC_FREE_VEC hc_u64s found = {0};
	struct hc_container container;

	HC_EACH_ALLOCATION(block, heap, prober->to_measure, from, to) {
		hc_block_fetch_ahead(&block);
		const struct hc_pattern *pattern =
			&hc_patterns[hc_container_table_pattern(prober->table, block.id)];
		if (pattern->is_node ||
		    !hc_pattern_read(heap, pattern,
				     hc_container_table_header(prober->table, block.id), &block,
				     &container))
			continue;
		struct hc_use use = hc_container_use(&container, &block, pattern->part);
		found.count = 0;
		hc_list_references(heap, &block, (struct hc_range){block.address, use.used.start},
				   &found);
		hc_list_references(heap, &block,
				   (struct hc_range){use.used.end, block.address + block.size},
				   &found);
		hc_list_references(heap, &block, use.spare_in_header, &found);
		HC_EACH(address, &found)
			HC_PUSH(&search->spare[worker], {*address, block.id});
	}
}

// A spare word may be the start of a stale header that nothing rivalled. Drops its claim.
static void revoke_stale_claims(struct probing *search)
{
	const struct hc_prober *prober = search->probers;
	HC_FREE_VEC hc_u32s revoked = {0};

	for (unsigned i = 0; i < hc_threads(); i++)
		HC_EACH(spare, &search->spare[i]) {
			struct hc_object word = hc_heap_object(prober->heap, spare->address,
							       prober->heap->mem->word);
			uint64_t value;
			hc_object_word(prober->heap->mem, &word, 0, &value);
			hc_id id = hc_heap_find(prober->heap, value);
			if (id != HC_NO_ID &&
			    hc_container_table_header(prober->table, id) == spare->address &&
			    !hc_patterns[hc_container_table_pattern(prober->table, id)]
				     .is_verified &&
			    hc_header_is_stale(prober, spare->address))
				HC_PUSH(&revoked, id);
		}
	HC_EACH(id, &revoked)
		prober->table->entries[*id] = 0;
}

struct hc_container_table *hc_probe_for_containers(const struct hc_roots *roots,
						   struct hc_probe_companion companion,
						   hc_u64s *spare_words)
{
	const struct hc_heap *heap = roots->heap;
	struct hc_container_table *table = hc_container_table_create(heap);
	struct probing search = {.scan.classify = hc_word_classifier_for(heap->mem->word),
				 .roots = roots,
				 .companion = companion};

	*spare_words = (hc_u64s){0};
	for (const struct hc_library *const *library = hc_libraries; *library; library++)
		if ((*library)->probes && (*library)->is_present(roots))
			hc_site_scan_add(&search.scan, *library);
	HC_FREE uint64_t *visited = hc_bitmap_create(heap->count);
	HC_FREE uint64_t *to_measure = hc_bitmap_create(heap->count);
	EACH_PROBER(prober, &search)
		*prober = (struct hc_prober){.roots = roots,
					     .heap = heap,
					     .table = table,
					     .visited = visited,
					     .to_measure = to_measure};

	if (search.scan.count)
		cut_roots(&search);
	scan_all(&search);
	agree_on_abi(&search);
	settle(&search);
	hc_heap_parallel(heap, "measuring containers", measure_blocks, &search);
	revoke_stale_claims(&search);

	for (unsigned i = 0; i < hc_threads(); i++) {
		struct hc_prober *prober = &search.probers[i];
		HC_EACH(spare, &search.spare[i])
			if (table->entries[spare->id])
				HC_PUSH(spare_words, spare->address);
		HC_EACH(address, &prober->spare_words)
			HC_PUSH(spare_words, *address);
		free(search.spare[i].items);
		free(prober->outbid.items);
		free(prober->deferred.items);
		free(prober->spare_words.items);
	}
	hc_sort_distinct(spare_words);
	free(search.root_pieces.items);
	free(search.deferred.items);
	return table;
}
