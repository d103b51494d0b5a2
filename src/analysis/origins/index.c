#include "analysis/origins/index.h"

#include <heapcore/symbols/debug.h>
#include <heapcore/symbols/files.h>
#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

#include <math.h>

enum {
	DEEPEST_DEPENDENCY = 64,
	POPULARITY_ROUNDS = 3,
	MOST_DATA_READ = 64 << 10,
};

// Priors, relative to a maker in the executable. They were tuned against the recorder.
static const float by_distance[HC_NEVER_USED + 1] = {1, 0.7F, 0.5F, 0.3F, 0.2F, 0.15F, 0.1F, 0.01F};
static const float if_idle = 0.15F, if_presumed = 0.25F, if_copy = 0.1F;
// A function that many call is likelier to have run.
static const float from_each_caller = 0.5F, popularity_exponent = 0.4F, most_popularity = 50;

struct loading {
	struct hc_analysis *analysis;
	struct hc_maker_index *makers;
	struct hc_code_reader *reader;
	struct hc_map by_name; // to a module's index, plus one
	bool *is_begun;
	hc_strs *needed;
};

// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
static void read_module(struct loading *loading, size_t index, unsigned depth)
{
	struct hc_maker_module *entry = &loading->makers->modules.items[index];
	struct hc_binaries *binaries = loading->analysis->binaries;

	if (loading->is_begun[index] || depth == DEEPEST_DEPENDENCY || hc_cancelled())
		return;
	loading->is_begun[index] = true;
	HC_EACH(name, &loading->needed[index]) {
		const uint64_t *known =
			hc_map_find(&loading->by_name, hc_hash_text(hc_base_name(*name)));
		if (known)
			read_module(loading, *known - 1, depth + 1);
	}
	Elf *elf = hc_binaries_elf(binaries, entry->module);
	entry->code = elf ? hc_code_read(loading->reader, elf) : NULL;
	entry->bias = hc_binaries_bias(binaries, entry->module);
}

// Libraries come before their users, and the executable before its plugins.
static void read_modules(struct hc_analysis *analysis, struct hc_maker_index *makers)
{
	size_t count = analysis->core->modules.count;
	HC_FREE char *cache = hc_code_cache_folder();
	HC_AUTO(hc_code_reader) *reader = hc_code_reader_create(cache);
	HC_FREE bool *is_begun = hc_alloc(count + 1, sizeof(*is_begun));
	HC_FREE hc_strs *needed = hc_alloc(count + 1, sizeof(*needed));
	struct loading loading = {analysis, makers, reader, {0}, is_begun, needed};

	for (size_t i = 0; i < count; i++) {
		const struct hc_module *module = &analysis->core->modules.items[i];
		Elf *elf = hc_binaries_elf(analysis->binaries, module);
		const char *name = elf ? hc_code_libraries(elf, &needed[i]) : NULL;
		*hc_map_at(&loading.by_name,
			   hc_hash_text(hc_base_name(name ? name : module->name))) = i + 1;
		HC_PUSH(&makers->modules, {.module = module});
	}
	for (size_t i = 0; i < count; i++)
		if (makers->modules.items[i].module->is_executable)
			read_module(&loading, i, 0);
	for (size_t i = 0; i < count; i++) {
		read_module(&loading, i, 0);
		free(needed[i].items);
	}
	hc_map_deinit(&loading.by_name);
}

// For each name that is asked for: 0 where the executable asks, 1 where only libraries do.
static void collect_wanted(struct hc_analysis *analysis, const struct hc_maker_index *makers,
			   struct hc_map *wanted)
{
	HC_EACH(entry, &makers->modules)
		if (entry->code)
			HC_EACH(name, &entry->code->imports)
				*hc_map_at(wanted, *name) = 1;
	HC_EACH(entry, &makers->modules) {
		HC_FREE_VEC hc_u64s names = {0};
		if (!entry->code || !entry->module->is_executable)
			continue;
		hc_code_names_for_dlsym(hc_binaries_elf(analysis->binaries, entry->module),
					entry->code, &names);
		HC_EACH(name, &names)
			*hc_map_at(wanted, *name) = 0;
		HC_EACH(name, &entry->code->imports)
			*hc_map_at(wanted, *name) = 0;
	}
}

static void measure_distances(struct hc_maker_module *entry, const struct hc_map *wanted)
{
	const struct hc_module_code *code = entry->code;
	uint8_t *distances = entry->distances = hc_alloc(code->functions.count + 1, 1);
	HC_FREE_VEC hc_u32s pending = {0};

	for (size_t i = 0; i < code->functions.count && !entry->module->is_executable; i++)
		distances[i] =
			code->functions.items[i].is_in_table ? HC_FAR_FROM_USE - 2 : HC_NEVER_USED;
	HC_EACH(export, &code->exports) {
		const uint64_t *by_library = hc_map_find(wanted, export->name);
		if (by_library)
			distances[export->function] = HC_MIN(distances[export->function],
							     HC_USED_BY_LIBRARY * *by_library);
	}
	for (uint32_t i = 0; i < code->functions.count; i++)
		if (distances[i] != HC_NEVER_USED)
			HC_PUSH(&pending, i);
	for (size_t at = 0; at < pending.count; at++) {
		const struct hc_function *function = &code->functions.items[pending.items[at]];
		unsigned next = HC_MIN(distances[pending.items[at]] + 1, HC_FAR_FROM_USE);
		for (uint32_t i = 0; i < function->callee_count; i++) {
			uint32_t callee = code->callees.items[function->first_callee + i];
			if (distances[callee] > next) {
				distances[callee] = next;
				HC_PUSH(&pending, callee);
			}
		}
	}
}

// A library that has been used has mostly left a block in one of its variables.
static bool looks_idle(const struct hc_analysis *analysis, const struct hc_module *module)
{
	struct hc_words words = {.mem = &analysis->core->mem, .rest = module->data};

	if (module->is_executable || hc_range_size(module->data) > MOST_DATA_READ)
		return false;
	while (hc_words_next(&words))
		if (hc_heap_is_used(analysis->heap, hc_heap_find(analysis->heap, words.value)))
			return false;
	return true;
}

// The caller frees the result.
static float *measure_popularity(const struct hc_maker_module *entry)
{
	const struct hc_module_code *code = entry->code;
	float *before = hc_alloc(code->functions.count + 1, sizeof(*before));

	for (unsigned round = 0; round < POPULARITY_ROUNDS; round++) {
		float *after = hc_alloc(code->functions.count + 1, sizeof(*after));
		for (size_t caller = 0; caller < code->functions.count; caller++) {
			const struct hc_function *function = &code->functions.items[caller];
			float passed = from_each_caller *
				       fminf(1 + before[caller], most_popularity) *
				       by_distance[entry->distances[caller]];
			for (uint32_t i = 0; i < function->callee_count; i++)
				after[code->callees.items[function->first_callee + i]] += passed;
		}
		free(before);
		before = after;
	}
	return before;
}

// A call with many variants is likelier than one with few, but not in proportion.
static void set_priors(const struct hc_analysis *analysis, struct hc_maker_module *entry)
{
	const struct hc_module_code *code = entry->code;
	bool is_idle = looks_idle(analysis, entry->module);
	HC_FREE float *popularity = measure_popularity(entry);
	HC_AUTO_MAP variants = {0};

	entry->priors = hc_alloc(code->makers.count + 1, sizeof(*entry->priors));
	HC_EACH(maker, &code->makers)
		if (maker->flags & HC_MAKER_VARIANT)
			++*hc_map_at(&variants, maker->call);
	HC_EACH(maker, &code->makers) {
		unsigned distance = entry->distances[maker->user];
		float prior = by_distance[distance] * (is_idle && distance > 1 ? if_idle : 1) *
			      powf(fminf(1 + popularity[maker->user], most_popularity),
				   popularity_exponent);
		if (maker->flags & HC_MAKER_VARIANT)
			prior /= sqrtf((float)*hc_map_find(&variants, maker->call) + 1);
		entry->priors[maker - code->makers.items] =
			prior * (maker->flags & HC_MAKER_PRESUMED ? if_presumed : 1) *
			(maker->flags & HC_MAKES_COPY ? if_copy : 1);
	}
}

bool hc_number_is_rare(uint64_t value, unsigned width)
{
	int bits = __builtin_popcountll(value);

	// One byte over and over is what memory is filled with.
	return width >= 4 && value > UINT16_MAX && bits >= 7 && bits <= 8 * (int)width - 7 &&
	       (uint32_t)value > UINT16_MAX && (uint32_t)value != (value & 0xff) * 0x01010101U;
}

static void index_maker(const struct hc_analysis *analysis, struct hc_maker_index *makers,
			struct hc_maker_key candidate)
{
	const struct hc_maker_module *entry = &makers->modules.items[candidate.module];
	const struct hc_maker *maker = hc_maker_of(makers, candidate);

	candidate.key = maker->global ? hc_heap_find(analysis->heap,
						     hc_mem_peek(&analysis->core->mem,
								 entry->bias + maker->global))
				      : HC_NO_ID;
	if (candidate.key != HC_NO_ID)
		HC_PUSH(&makers->by_keeper, candidate);
	candidate.key = maker->size;
	if (maker->size) {
		HC_PUSH(&makers->by_size, candidate);
		return;
	}
	makers->varying += entry->priors[candidate.maker];
	for (uint32_t i = 0; i < maker->count; i++) {
		const struct hc_stored *store = &entry->code->stores.items[maker->first + i];
		candidate.key = maker->first + i;
		if (store->kind == HC_STORED_LENGTH)
			HC_PUSH(&makers->measured, candidate);
		if (store->kind == HC_STORED_ADDRESS)
			candidate.key = hc_mark_key(store->offset, entry->bias + store->value);
		else if (store->kind == HC_STORED_NUMBER &&
			 hc_number_is_rare(store->value, store->width))
			candidate.key = hc_mark_key(store->offset, store->value);
		else
			continue;
		HC_PUSH(&makers->by_mark, candidate);
	}
}

struct hc_maker_index *hc_maker_index_create(struct hc_analysis *analysis)
{
	struct hc_maker_index *makers = HC_NEW(struct hc_maker_index);
	HC_AUTO_MAP wanted = {0};

	read_modules(analysis, makers);
	collect_wanted(analysis, makers, &wanted);
	for (uint32_t i = 0; i < makers->modules.count && !hc_cancelled(); i++) {
		struct hc_maker_module *entry = &makers->modules.items[i];
		makers->lacks_executable |= entry->module->is_executable && !entry->code;
		if (!entry->code)
			continue;
		measure_distances(entry, &wanted);
		set_priors(analysis, entry);
		for (uint32_t maker = 0; maker < entry->code->makers.count; maker++)
			index_maker(analysis, makers, (struct hc_maker_key){0, i, maker});
	}
	HC_SORT(&makers->by_size, hc_compare_u64);
	HC_SORT(&makers->by_mark, hc_compare_u64);
	HC_SORT(&makers->by_keeper, hc_compare_u64);
	return makers;
}

void hc_maker_index_destroy(struct hc_maker_index *makers)
{
	HC_EACH(entry, &makers->modules) {
		hc_module_code_destroy(entry->code);
		free(entry->distances);
		free(entry->priors);
	}
	free(makers->modules.items);
	free(makers->by_size.items);
	free(makers->by_mark.items);
	free(makers->measured.items);
	free(makers->by_keeper.items);
	free(makers);
}
