#include <heapcore/naming/survey.h>

#include "naming/variables.h"

#include <heapcore/containers/probe.h>
#include <heapcore/naming/signatures.h>
#include <heapcore/util/work.h>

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

struct hc_survey *hc_survey_create(const struct hc_roots *roots, struct hc_binaries *binaries,
				   struct hc_caveats *caveats)
{
	const struct hc_core *core = roots->process->core;
	struct hc_survey *survey = HC_NEW(struct hc_survey);

	*survey = (struct hc_survey){
		roots, binaries, caveats,
		.catalog = hc_catalog_create(core, binaries, hc_containers_recognize),
		.signatures = hc_signatures_create(core, binaries)};
	survey->containers = hc_probe_for_containers(roots, &survey->spare_words);
	hc_progress_begin("reading debug information", 0);
	note_missing_types(survey);
	survey->variables = hc_variables_create(roots, survey->catalog);
	HC_EACH(variable, &survey->variables->all)
		survey->has_hidden_containers |= hides_containers(*variable);
	return survey;
}

void hc_survey_destroy(struct hc_survey *survey)
{
	hc_variables_destroy(survey->variables);
	hc_signatures_destroy(survey->signatures);
	hc_catalog_destroy(survey->catalog);
	hc_container_table_destroy(survey->containers);
	free(survey->spare_words.items);
	free(survey);
}
