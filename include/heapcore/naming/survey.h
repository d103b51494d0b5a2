// What every naming of a core starts from: the containers that their shapes give away, and the
// variables and types of the program. After a cancellation it is fit only to be destroyed.
#pragma once

#include <heapcore/containers/table.h>
#include <heapcore/graph/roots.h>
#include <heapcore/symbols/binaries.h>

struct hc_survey {
	const struct hc_roots *roots;
	struct hc_binaries *binaries;
	struct hc_caveats *caveats;
	struct hc_container_table *containers;
	hc_u64s spare_words; // sorted: the references in the unused capacity of those containers
	// Variables lead to containers that only their types tell, and so to further spare words.
	bool has_hidden_containers;
	uint64_t *telling_blocks; // a bitmap of those whose first word may be a vtable's or a
				  // stream's

	struct hc_catalog *catalog;
	struct hc_variables *variables;
	struct hc_signatures *signatures;
};

struct hc_survey *hc_survey_create(const struct hc_roots *roots, struct hc_binaries *binaries,
				   struct hc_caveats *caveats);
void hc_survey_destroy(struct hc_survey *survey);
