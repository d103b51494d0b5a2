// Looks, in the modules that a block points into, for the one function that moves a fitting size
// into the first argument and then calls something. x86-64 only.
#include <heapcore/analysis/origins.h>

#include <elf.h>

enum {
	SMALLEST_TELLING_SIZE = 512,
	WORDS_READ = 32,
	MOVE_TO_EDI = 0xbf,
	CALL = 0xe8,
	FARTHEST_CALL = 24
};

struct origins {
	struct hc_map by_size; // to an index below, plus one
	HC_VEC(struct hc_origin *) found;
};

static void *create_origins(struct hc_analysis *analysis)
{
	(void)analysis;
	return HC_NEW(struct origins);
}

static void destroy_origins(void *result)
{
	struct origins *origins = result;

	HC_EACH(origin, &origins->found)
		free(*origin);
	free(origins->found.items);
	hc_map_deinit(&origins->by_size);
	free(origins);
}

static struct hc_origin *search(struct hc_analysis *analysis, const struct hc_module *module,
				struct hc_range sizes)
{
	struct hc_origin origin = {.module = module->name};
	struct hc_symbol symbol;
	uint8_t page[HC_PAGE];

	for (uint64_t at = module->range.start; at < module->range.end; at += sizeof(page)) {
		if (!hc_binaries_read(analysis->binaries, at, page, sizeof(page)))
			continue;
		for (size_t i = 0; i + FARTHEST_CALL + 5 < sizeof(page); i++) {
			if (page[i] != MOVE_TO_EDI ||
			    !hc_range_has(sizes, hc_load(page + i + 1, 4)))
				continue;
			const uint8_t *call = memchr(page + i + 5, CALL, FARTHEST_CALL);
			if (!call)
				continue;
			if (origin.function ||
			    !hc_binaries_symbol(analysis->binaries, at + i, &symbol))
				return NULL;
			origin.function = symbol.name;
			origin.offset = at + (call - page) + 5 - module->bias;
		}
	}
	return origin.function ? memcpy(HC_NEW(struct hc_origin), &origin, sizeof(origin)) : NULL;
}

const struct hc_origin *hc_analysis_origin(struct hc_analysis *analysis, hc_id id)
{
	static const struct hc_stage stage = {create_origins, destroy_origins};
	struct origins *origins = hc_analysis_stage(analysis, &stage);
	const struct hc_heap *heap = analysis->heap;

	if (!origins || !hc_heap_is_used(heap, id) || analysis->core->arch->machine != EM_X86_64)
		return NULL;
	struct hc_allocation block = hc_heap_get(heap, id);
	const struct hc_module *module = NULL;
	for (uint64_t i = 0; !module && i < WORDS_READ; i++)
		module = hc_core_module(analysis->core, hc_allocation_word(heap, &block, 8 * i));
	if (!module || hc_module_is_libc(module) || block.size < SMALLEST_TELLING_SIZE)
		return NULL;
	uint64_t *index = hc_map_at(&origins->by_size, hc_hash_mix(module->bias, block.size));
	if (!*index) {
		HC_PUSH(&origins->found,
			search(analysis, module, hc_heap_requests_for(heap, &block)));
		*index = origins->found.count;
	}
	return origins->found.items[*index - 1];
}

const struct hc_origin *hc_analysis_origin_under(struct hc_analysis *analysis, hc_id id,
						 hc_id holder)
{
	(void)holder;
	return hc_analysis_origin(analysis, id);
}
