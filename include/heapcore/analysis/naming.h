// The names of allocations, from all sources.
#pragma once

#include <heapcore/analysis/analysis.h>
#include <heapcore/analysis/sites.h>
#include <heapcore/dwarf/dwarf.h>
#include <heapcore/types/shapes.h>

struct hc_naming {
	struct hc_types *types;
	struct hc_dwarf *dwarf;
};

const struct hc_naming *hc_analysis_naming(struct hc_analysis *analysis);
// The recorder's call stacks; also NULL where the process had no recorder.
struct hc_sites *hc_analysis_sites(struct hc_analysis *analysis);
// Needs none of the naming passes.
struct hc_signatures *hc_analysis_signatures(struct hc_analysis *analysis);

// How much of a block is in use, by its container or its type. False where nothing says.
bool hc_naming_fill(const struct hc_naming *naming, const struct hc_allocation *allocation,
		    struct hc_fill *out);

// True for a name that says what a block is, not only what it looks like.
static inline bool hc_type_is_known(const struct hc_type *type)
{
	return type->source > HC_SOURCE_CONTENTS;
}
