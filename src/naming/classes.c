// Looking a word up may read a file, so the distinct kinds of block are collected in parallel, and
// then looked up in turn.
#include "naming/classes.h"

#include "naming/roles.h"
#include "naming/runtime.h"
#include "naming/tags.h"

#include <heapcore/containers/libstdcxx.h>
#include <heapcore/naming/signatures.h>
#include <heapcore/util/work.h>

enum {
	BATCH = 32 // blocks that are fetched from memory together
};

// Blocks with one first word and one size; and if from make_shared, all alive or all destroyed.
struct block_kind {
	hc_id example;
	uint32_t label;
};

struct collector {
	_Alignas(64) struct hc_map index_of;
	HC_VEC(struct block_kind) kinds;
	hc_u32s kind_of; // for each candidate that this thread has met, in turn
	hc_u64s streams;
};

struct class_search {
	struct hc_naming *naming;
	uint64_t *candidates;
	struct kind_batch {
		const struct collector *collector;
		size_t first; // in its `kind_of`
	} * batches;	      // for each HC_BLOCK_IDS ids
	struct collector collectors[HC_MAX_THREADS];
};

static void add_candidate(struct class_search *search, struct collector *collector,
			  const struct hc_allocation *block, uint64_t word)
{
	const struct hc_heap *heap = search->naming->heap;
	// No references is 0 in libstdc++, and -1 in libc++.
	uint64_t key = hc_hash_mix(hc_hash_mix(0, word),
				   4 * block->size + HC_MIN(hc_strong_count(heap, block) + 1U, 2));
	const uint64_t *known = hc_map_find(&collector->index_of, key);

	if (!known && !hc_core_module(search->naming->roots->process->core, word)) {
		if (hc_starts_stream(word))
			HC_PUSH(&collector->streams, block->address);
		return;
	}
	if (!known) {
		*hc_map_at(&collector->index_of, key) = collector->kinds.count;
		HC_PUSH(&collector->kinds, {block->id, 0});
	}
	HC_PUSH(&collector->kind_of, known ? *known : collector->kinds.count - 1);
	hc_bit_set(search->candidates, block->id);
}

static void collect(void *context, size_t from, size_t to, unsigned worker)
{
	struct class_search *search = context;
	struct collector *collector = &search->collectors[worker];
	const struct hc_naming *naming = search->naming;
	const struct hc_heap *heap = naming->heap;
	const uint64_t *telling = naming->survey->telling_blocks;
	struct hc_allocation blocks[BATCH];
	size_t id = from;

	search->batches[from / HC_BLOCK_IDS] =
		(struct kind_batch){collector, collector->kind_of.count};
	for (struct hc_allocation block = {0}; id < to;) {
		unsigned count = 0;
		for (; count < BATCH && (id = hc_bitmap_next(telling, id, to)) < to; id++) {
			if (!hc_bit_test(naming->scope, id) || hc_naming_in_container(naming, id))
				continue;
			hc_heap_seek(heap, &block, id);
			__builtin_prefetch(block.bytes);
			blocks[count++] = block;
		}
		for (unsigned i = 0; i < count; i++)
			add_candidate(search, collector, &blocks[i],
				      hc_allocation_word(heap, &blocks[i], 0));
	}
}

static struct hc_label label_of(const struct hc_signature *signature, bool holds_inner)
{
	struct hc_label label = {signature->name, HC_FROM_VTABLE, .confidence = HC_SURE_TYPE};

	if (!signature->is_vtable) {
		label.confidence = HC_GUESSED_TYPE;
		label.remark = "it starts with this constant's address, perhaps a vtable's";
	} else if (!signature->is_named) {
		label.remark = "the place of its vtable; the name takes the module's file";
	} else if (holds_inner) {
		label.name = signature->inner_name;
	} else if (signature->inner_name) {
		label.remark = "only weak pointers are left, and the object inside is destroyed";
	}
	return label;
}

// NULL where debug information does not have the class, or the block is too small for it.
static const struct hc_role *role_of(struct hc_naming *naming, const struct hc_signature *signature,
				     const struct hc_allocation *block)
{
	struct hc_catalog *catalog = naming->catalog;
	struct hc_layout *type =
		hc_catalog_find(catalog, hc_core_module(catalog->core, signature->address),
				signature->inner_name ?: signature->name);

	if (!type)
		return NULL;
	uint64_t offset =
		hc_align_up(signature->inner_offset, hc_layout_plan(catalog, type)->alignment);
	enum hc_fit fit = hc_request_fit(naming->heap, block, offset + type->size);
	if (fit == HC_FIT_NOT)
		return NULL;
	// With room to spare it may be the first of an array, or the first member of something.
	return hc_role_add(naming,
			   (struct hc_role){fit == HC_FIT_ROOMY ? HC_ROLE_INNER : HC_ROLE_OBJECT,
					    HC_TIER_SURE, type, offset, .is_dynamic = true});
}

static bool has_class_of_its_size(struct hc_naming *naming, const struct hc_signature *signature,
				  const struct hc_allocation *block)
{
	const struct hc_role *role = role_of(naming, signature, block);

	return role && role->kind == HC_ROLE_OBJECT;
}

static uint32_t look_up(struct hc_naming *naming, hc_id example, bool has_cxx)
{
	struct hc_allocation block = hc_heap_get(naming->heap, example);
	const struct hc_signature *signature =
		hc_signatures_of(naming->survey->signatures, naming->heap, &block);

	if (!signature ||
	    !(signature->is_named || (has_cxx && (signature->is_vtable || signature->is_unread))))
		return 0;
	enum hc_crowd crowd =
		signature->is_named ? hc_crowd_in(naming->survey, &block, 0) : HC_ALONE;
	if (crowd && !has_class_of_its_size(naming, signature, &block))
		return hc_crowd_label(naming, crowd, signature->inner_name ?: signature->name);
	bool holds_inner = hc_signature_holds_inner(signature, naming->heap, &block);
	uint32_t basis = hc_labels_add(&naming->labels, label_of(signature, holds_inner));
	const struct hc_role *role = signature->is_named && (holds_inner || !signature->inner_name)
					     ? role_of(naming, signature, &block)
					     : NULL;
	return role ? hc_role_add_label(naming, role, basis) : basis;
}

static int by_example(const void *left, const void *right)
{
	return HC_COMPARE((*(struct block_kind *const *)left)->example,
			  (*(struct block_kind *const *)right)->example);
}

// In the order of the blocks, so that nothing depends on which thread met a kind.
static void look_up_kinds(struct class_search *search)
{
	HC_FREE_VEC HC_VEC(struct block_kind *) kinds = {0};

	for (unsigned i = 0; i < hc_threads(); i++)
		HC_EACH(kind, &search->collectors[i].kinds)
			HC_PUSH(&kinds, kind);
	HC_SORT(&kinds, by_example);
	bool has_cxx = kinds.count && hc_libstdcxx_is_present(search->naming->roots);
	HC_EACH(kind, &kinds)
		(*kind)->label =
			hc_cancelled() ? 0 : look_up(search->naming, (*kind)->example, has_cxx);
}

static void apply_labels(void *context, size_t from, size_t to, unsigned worker)
{
	struct class_search *search = context;
	struct kind_batch batch = search->batches[from / HC_BLOCK_IDS];

	(void)worker;
	for (size_t id = from; (id = hc_bitmap_next(search->candidates, id, to)) < to; id++)
		hc_labels_set(
			&search->naming->labels, id,
			batch.collector->kinds.items[batch.collector->kind_of.items[batch.first++]]
				.label);
}

void hc_name_classes(struct hc_naming *naming)
{
	const struct hc_heap *heap = naming->heap;
	HC_FREE uint64_t *candidates = hc_bitmap_create(heap->count);
	HC_FREE struct kind_batch *batches =
		hc_alloc(heap->count / HC_BLOCK_IDS + 1, sizeof(*batches));
	struct class_search search = {naming, candidates, .batches = batches};
	HC_FREE_VEC hc_u64s streams = {0};

	hc_heap_parallel(heap, "finding objects", collect, &search);
	look_up_kinds(&search);
	hc_heap_parallel(heap, "finding objects", apply_labels, &search);
	for (struct collector *collector = search.collectors;
	     collector < search.collectors + hc_threads(); collector++) {
		HC_EACH(stream, &collector->streams)
			HC_PUSH(&streams, *stream);
		free(collector->streams.items);
		free(collector->kinds.items);
		free(collector->kind_of.items);
		hc_map_deinit(&collector->index_of);
	}
	HC_SORT(&streams, hc_compare_u64);
	HC_EACH(stream, &streams)
		hc_name_stream(naming, *stream);
}
