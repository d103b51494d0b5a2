// A pointer to a trait object is two words, and the symbol of the destructor spells the type:
//
//     value | vtable ---> core::ptr::drop_in_place<T> | size | alignment | methods ...
//
// The compiler merges destructors that have the same code, so the name is a guess.
#include "naming/trait_objects.h"

#include "naming/untyped.h"

#include <heapcore/containers/blocks.h>
#include <heapcore/containers/fit.h>
#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	DESTRUCTOR,
	SIZE,
	ALIGNMENT
};

struct trait_search {
	struct hc_naming *naming;
	struct hc_map labels; // by vtable and offset; 0 where there is no name
};

static char *type_of_vtable(const struct hc_naming *naming, uint64_t vtable)
{
	static const char prefix[] = "core::ptr::drop_in_place";
	struct hc_symbol symbol;

	if (!hc_binaries_symbol(naming->survey->binaries, hc_mem_peek(naming->heap->mem, vtable),
				&symbol) ||
	    !hc_starts_with(symbol.name, prefix))
		return NULL;
	const char *start = strchr(symbol.name, '<'), *end = strrchr(symbol.name, '>');
	return start && end > start + 1 ? hc_strndup(start + 1, end - start - 1) : NULL;
}

// The label for the block that the two words point to, or 0.
static uint32_t label_target(struct trait_search *search, uint64_t pointer, uint64_t vtable,
			     struct hc_allocation *target)
{
	enum {
		MOST_ALIGNED = 4096
	};
	struct hc_naming *naming = search->naming;
	const struct hc_heap *heap = naming->heap;
	const struct hc_module *module = hc_core_module(naming->roots->process->core, vtable);
	uint64_t word = heap->mem->word;

	if (!module || !hc_range_has(module->relro, vtable) ||
	    !hc_heap_used_at(heap, pointer, target))
		return 0;
	uint64_t size = hc_mem_peek(heap->mem, vtable + SIZE * word);
	uint64_t alignment = hc_mem_peek(heap->mem, vtable + ALIGNMENT * word);
	if (alignment - 1 >= MOST_ALIGNED || alignment & (alignment - 1) || size > target->size)
		return 0;
	// An Rc or an Arc has two counts before the value.
	uint64_t offset = hc_align_up(2 * word, alignment);
	enum hc_fit counted = hc_request_fit(heap, target, offset + size);
	if (counted < HC_FIT_LOOSE || hc_request_fit(heap, target, size) >= counted)
		offset = 0;
	if (!hc_request_fits(heap, target, offset + size))
		return 0;

	uint64_t key = hc_hash_mix(offset, vtable);
	if (!hc_map_find(&search->labels, key)) {
		HC_FREE char *type = type_of_vtable(naming, vtable);
		HC_FREE char *name = type && offset ? hc_format("%s at +%u", type, (unsigned)offset)
						    : HC_TAKE(type);
		struct hc_label label = {
			name, HC_FROM_VTABLE, HC_GUESSED_TYPE,
			.remark = "a trait object, by the vtable beside its address"};
		*hc_map_at(&search->labels, key) = name ? hc_labels_add(&naming->labels, label) : 0;
	}
	return *hc_map_at(&search->labels, key);
}

static void follow_block(struct trait_search *search, const struct hc_allocation *block)
{
	struct hc_words words = hc_allocation_words(search->naming->heap, block);
	struct hc_allocation target;

	for (uint64_t before = 0; hc_words_next(&words); before = words.value) {
		uint32_t label = before ? label_target(search, before, words.value, &target) : 0;
		if (label)
			hc_offer_label(search->naming, target.id, label);
	}
}

// Only blocks of the sizes in which the sample has met such a pointer are read.
void hc_name_trait_objects(struct hc_naming *naming, const hc_sightings *sightings)
{
	const struct hc_heap *heap = naming->heap;
	struct trait_search search = {.naming = naming};
	HC_AUTO_MAP sizes = {0};

	HC_EACH(sighting, sightings) {
		if (!sighting->after_block_pointer)
			continue;
		struct hc_allocation example = hc_heap_get(heap, sighting->example), target;
		if (label_target(&search, hc_block_word(heap, &example, sighting->index - 1),
				 sighting->value, &target) &&
		    hc_binaries_knowledge(naming->survey->binaries,
					  hc_core_module(naming->roots->process->core,
							 sighting->value)) < HC_KNOWS_TYPES)
			hc_map_at(&sizes, sighting->size);
	}
	HC_EACH_ALLOCATION(block, heap, naming->scope, 0, sizes.count ? heap->count : 0) {
		if (hc_cancelled())
			break;
		if (hc_map_find(&sizes, block.size))
			follow_block(&search, &block);
	}
	hc_map_deinit(&search.labels);
}
