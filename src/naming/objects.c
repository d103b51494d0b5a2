// Labels blocks by their first word. Looking a word up may read a file, so the distinct words are
// collected in parallel, and then looked up in turn.
#include "block.h"
#include "runtime.h"

#include "naming/passes.h"
#include <heapcore/util/work.h>

enum {
	IS_HELD = 1 // if it is a make_shared block, its object is alive
};

struct kind {
	uint32_t label, inner_label;
};

struct search {
	struct hc_naming *types;
	const struct hc_heap *heap;
	uint64_t *candidates; // until the end, their labels are twice an index in `words`, plus
			      // IS_HELD
	uint8_t *workers; // of each block of ids
	struct {
		_Alignas(64) struct hc_map index_of;
		hc_u64s words;
		HC_VEC(const struct kind *) kinds; // of those words; NULL for none
		hc_u64s streams;
	} found[HC_MAX_THREADS];
	HC_VEC(struct kind) kinds;
	struct hc_map by_word; // to an index in `kinds`
};

static void collect_words(void *context, size_t from, size_t to, unsigned worker)
{
	struct search *search = context;
	const struct hc_core *core = search->types->roots->process->core;
	struct hc_allocation block = {0};

	search->workers[from / HC_BLOCK_IDS] = worker;
	for (size_t id = from; id < to; id++) {
		if (search->types->labels.numbers[id] || !hc_bit_test(search->heap->used, id))
			continue;
		hc_block_advance(search->heap, &block, id);
		uint64_t word = hc_allocation_word(search->heap, &block, 0);
		if (word < HC_PAGE || hc_heap_region(search->heap, word))
			continue;
		if (hc_core_module(core, word)) {
			hc_bit_set(search->candidates, block.id);
			uint64_t *index = hc_map_at(&search->found[worker].index_of, word);
			if (!*index) {
				HC_PUSH(&search->found[worker].words, word);
				*index = search->found[worker].words.count;
			}
			search->types->labels.numbers[id] =
				2 * (*index - 1) + hc_has_strong_count(search->heap, &block);
		} else if (hc_runtime_is_stream(word)) {
			HC_PUSH(&search->found[worker].streams, block.address);
		}
	}
}

static void add_kind(struct search *search, const struct hc_signature *signature)
{
	struct hc_label type = {
		.name = signature->name, .source = HC_FROM_VTABLE, .confidence = HC_SURE_TYPE};
	struct kind kind;

	if (!signature->is_vtable) {
		type.confidence = HC_GUESSED_TYPE;
		type.remark = "it starts with this constant's address, perhaps a vtable's";
	} else if (!signature->is_named) {
		type.remark = "the place of its vtable; the name takes the module's file";
	} else if (signature->inner_name) {
		type.remark = "only weak pointers are left, and the object inside is destroyed";
	}
	kind.label = kind.inner_label = hc_labels_add(&search->types->labels, type);
	if (signature->inner_name)
		kind.inner_label = hc_labels_add(&search->types->labels,
						 (struct hc_label){.name = signature->inner_name,
								   .source = HC_FROM_VTABLE,
								   .confidence = HC_SURE_TYPE});
	*hc_map_at(&search->by_word, signature->address) = search->kinds.count;
	HC_PUSH(&search->kinds, kind);
}

static void look_up_words(struct search *search, struct hc_signatures *signatures)
{
	HC_FREE_VEC hc_u64s words = {0};
	bool has_cxx = hc_runtime_has_cxx(search->types->roots);

	for (unsigned i = 0; i < hc_threads(); i++)
		HC_EACH(word, &search->found[i].words)
			HC_PUSH(&words, *word);
	HC_SORT(&words, hc_compare_u64);
	for (size_t i = 0; i < words.count && !hc_cancelled(); i++) {
		if (i && words.items[i] == words.items[i - 1])
			continue;
		const struct hc_signature *signature =
			hc_signatures_find(signatures, words.items[i]);
		if (signature && (signature->is_named ||
				  (has_cxx && (signature->is_vtable || signature->is_unread))))
			add_kind(search, signature);
	}
	for (unsigned i = 0; i < hc_threads(); i++)
		HC_EACH(word, &search->found[i].words) {
			const uint64_t *index = hc_map_find(&search->by_word, *word);
			HC_PUSH(&search->found[i].kinds,
				index ? &search->kinds.items[*index] : NULL);
		}
}

// Runs even after a cancellation, so that no label is left pointing at nothing.
static void apply_labels(struct search *search)
{
	uint32_t *labels = search->types->labels.numbers;

	HC_EACH_BIT(id, search->candidates, search->heap->count) {
		const struct kind *kind = search->found[search->workers[id / HC_BLOCK_IDS]]
						  .kinds.items[labels[id] / 2];
		labels[id] = !kind ? 0 : labels[id] & IS_HELD ? kind->inner_label : kind->label;
	}
}

void hc_types_find_objects(struct hc_naming *types)
{
	const struct hc_heap *heap = types->roots->heap;
	struct search search = {.types = types,
				.heap = heap,
				.candidates = hc_bitmap_create(heap->count),
				.workers = hc_alloc(heap->count / HC_BLOCK_IDS + 1, 1)};
	struct hc_signatures *signatures =
		hc_signatures_create(types->roots->process->core, types->binaries);
	HC_FREE_VEC hc_u64s streams = {0};

	hc_heap_parallel(heap, "finding objects", collect_words, &search);
	look_up_words(&search, signatures);
	apply_labels(&search);

	for (unsigned i = 0; i < hc_threads(); i++) {
		HC_EACH(stream, &search.found[i].streams)
			HC_PUSH(&streams, *stream);
		free(search.found[i].streams.items);
		free(search.found[i].words.items);
		free(search.found[i].kinds.items);
		hc_map_deinit(&search.found[i].index_of);
	}
	HC_SORT(&streams, hc_compare_u64);
	HC_EACH(stream, &streams)
		hc_runtime_label_stream(types, *stream);
	hc_runtime_label(types);

	hc_signatures_destroy(signatures);
	hc_map_deinit(&search.by_word);
	free(search.kinds.items);
	free(search.candidates);
	free(search.workers);
}
