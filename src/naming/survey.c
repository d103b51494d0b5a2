#include <heapcore/naming/survey.h>

#include "naming/runtime.h"
#include "naming/variables.h"
#include "naming/weak_strings.h"

#include <heapcore/containers/probe.h>
#include <heapcore/naming/signatures.h>
#include <heapcore/util/work.h>

#include <pthread.h>

static void note_missing_types(const struct hc_survey *survey)
{
	const struct hc_module *program = hc_core_executable(survey->catalog->core);

	if (!program || hc_binaries_knowledge(survey->binaries, program) != HC_KNOWS_LINES)
		return;
	bool is_rust = hc_catalog_index(survey->catalog, program)->language == HC_LANGUAGE_RUST;
	hc_caveats_note(
		survey->caveats,
		"%s has line tables but no types; build it with %s to have its blocks named.",
		program->name, is_rust ? "debug = 2 (rustc -g)" : "-g");
}

// No probe finds Rust's containers, nor a header that is kept in pieces.
static bool hides_containers(const struct hc_placed_variable *variable)
{
	if (variable->type->language == HC_LANGUAGE_RUST)
		return variable->type->plan.has_pointers;
	HC_EACH(slot, &variable->type->plan.slots)
		if (slot->kind == HC_SLOT_CONTAINER && variable->object.known)
			return true;
	return false;
}

static void read_variables(struct hc_survey *survey)
{
	note_missing_types(survey);
	survey->variables = hc_variables_create(survey->roots, survey->catalog);
	HC_EACH(variable, &survey->variables->all)
		survey->has_hidden_containers |= hides_containers(*variable);
}

static void look_at_first_words(void *context, const struct hc_offset_table *table, size_t from,
				size_t to)
{
	const struct hc_survey *survey = context;
	const struct hc_heap *heap = survey->roots->heap;
	const struct hc_core *core = survey->catalog->core;
	unsigned word = heap->mem->word;

	if (!table) {
		hc_bitmap_set_range(survey->telling_blocks, from, to);
		return;
	}
	uint64_t low = core->modules.count ? core->modules.items->range.start : 0;
	uint64_t extent = core->modules.count ? HC_LAST(&core->modules).range.end - low : 0;
	struct hc_range own = hc_heap_get(heap, from).region->range;
	for (size_t i = 0; i < to - from; i++) {
		uint64_t first = table->sizes[i] < word
					 ? 0
					 : hc_load(table->bytes + table->offsets[i], word);
		// Without a branch for each test, since neither is predictable.
		bool is_among_modules =
			(first - low < extent) & (first - own.start >= own.end - own.start);
		if ((is_among_modules || hc_starts_stream(first)) && !hc_heap_region(heap, first))
			hc_bit_set(survey->telling_blocks, from + i);
	}
}

static void *read_heap(void *context)
{
	struct hc_survey *survey = context;

	survey->containers = hc_probe_for_containers(
		survey->roots, (struct hc_probe_companion){look_at_first_words, survey},
		&survey->spare_words);
	hc_revoke_weak_strings(survey);
	return NULL;
}

struct hc_survey *hc_survey_create(const struct hc_roots *roots, struct hc_binaries *binaries,
				   struct hc_caveats *caveats)
{
	enum {
		STACK = 1 << 20
	};
	const struct hc_core *core = roots->process->core;
	struct hc_survey *survey = HC_NEW(struct hc_survey);
	pthread_attr_t attributes;
	pthread_t thread;

	*survey = (struct hc_survey){
		roots,
		binaries,
		caveats,
		.telling_blocks = hc_bitmap_create(roots->heap->count),
		.catalog = hc_catalog_create(core, binaries, hc_containers_recognize),
		.signatures = hc_signatures_create(core, binaries)};
	// Only one thread can read debug information, so the others go through the heap meanwhile.
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK);
	hc_progress_begin("reading debug information", 0);
	bool is_started =
		hc_threads() > 1 && !pthread_create(&thread, &attributes, read_heap, survey);
	pthread_attr_destroy(&attributes);
	read_variables(survey);
	if (is_started)
		pthread_join(thread, NULL);
	else
		read_heap(survey);
	return survey;
}

void hc_survey_destroy(struct hc_survey *survey)
{
	hc_variables_destroy(survey->variables);
	hc_signatures_destroy(survey->signatures);
	hc_catalog_destroy(survey->catalog);
	hc_container_table_destroy(survey->containers);
	free(survey->spare_words.items);
	free(survey->telling_blocks);
	free(survey);
}
