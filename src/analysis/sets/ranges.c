// Sets of ranges of the address space.
#include "analysis/sets/builders.h"

#include <heapcore/util/work.h>

// Takes those whose flags under `mask` are `wanted`.
#define RANGE_SET(name, list, mask, wanted)                                                       \
	struct hc_error *name(struct hc_analysis *analysis, const struct hc_set_request *request, \
			      struct hc_set *out)                                                 \
	{                                                                                         \
		const struct hc_areas *areas = hc_analysis_areas(analysis);                       \
		(void)request;                                                                    \
		if (!areas)                                                                       \
			return hc_error_cancelled();                                              \
		HC_EACH(area, &areas->list)                                                       \
			if ((area->flags & (mask)) == (wanted))                                   \
				HC_PUSH(&out->areas, *area);                                      \
		return NULL;                                                                      \
	}
#define ALL_FLAGS (HC_READ | HC_WRITE | HC_EXECUTE)

RANGE_SET(hc_build_arenas, arenas, HC_READ, HC_READ)
RANGE_SET(hc_build_stacks, stacks, HC_READ, HC_READ)
RANGE_SET(hc_build_modules, modules, HC_READ, HC_READ)
RANGE_SET(hc_build_writable, all, HC_WRITE, HC_WRITE)
RANGE_SET(hc_build_read_only, all, ALL_FLAGS, HC_READ)
RANGE_SET(hc_build_executable, all, HC_WRITE | HC_EXECUTE, HC_EXECUTE)
RANGE_SET(hc_build_inaccessible, all, ALL_FLAGS, 0)

static const char *name_of_slot(const struct hc_analysis *analysis, const struct hc_area *area,
				uint64_t slot)
{
	hc_id id = hc_heap_find(analysis->heap, slot);

	if (HC_RANGE_FIND(&analysis->roots->dead, slot))
		return "dead stack";
	if (hc_heap_is_used(analysis->heap, id))
		return "used allocation";
	return hc_heap_is_free(analysis->heap, id) ? "free allocation" : area->name;
}

struct hc_error *hc_build_pointers(struct hc_analysis *analysis,
				   const struct hc_set_request *request, struct hc_set *out)
{
	const struct hc_mem *mem = &analysis->core->mem;
	const struct hc_areas *areas = hc_analysis_areas(analysis);

	if (!areas)
		return hc_error_cancelled();
	if (!request->arguments[0])
		return hc_error_new("most of memory is null pointers; give another address");
	hc_progress_begin("finding pointers", areas->all.count);
	HC_EACH(area, &areas->all) {
		for (struct hc_words words = {.mem = mem, .rest = area->range};
		     hc_words_next(&words);)
			if (words.value == request->arguments[0] ||
			    (words.value & mem->address_mask) == request->arguments[0])
				HC_PUSH(&out->areas, {{words.address, words.address + mem->word},
						      area->kind,
						      area->flags,
						      name_of_slot(analysis, area, words.address)});
		hc_progress_add(1);
	}
	return NULL;
}
