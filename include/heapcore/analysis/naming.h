// The stages that name allocations. Ask for the least that will do: each costs more than the last.
#pragma once

#include <heapcore/analysis/analysis.h>
#include <heapcore/analysis/sites.h>
#include <heapcore/naming/contents.h>
#include <heapcore/naming/naming.h>
#include <heapcore/naming/signatures.h>
#include <heapcore/naming/variables.h>

// Sorted: the references that lie in a container's unused capacity. Names nothing, unless the
// program has containers that only debug information tells.
const hc_u64s *hc_analysis_spare_words(struct hc_analysis *analysis);
// As hc_analysis_types(), but only the members of the bitmap are sure to have their labels. Leaked
// blocks get the same as there. The analysis keeps the result.
const struct hc_naming *hc_analysis_types_of(struct hc_analysis *analysis, const uint64_t *members);
// Types, containers, members and variables. A block without a type may have no name at all.
const struct hc_naming *hc_analysis_types(struct hc_analysis *analysis);
// The same naming, in which blocks without a type are named after their owners or contents too.
const struct hc_naming *hc_analysis_naming(struct hc_analysis *analysis);

// The recorder's call stacks; also NULL where the process had no recorder.
struct hc_sites *hc_analysis_sites(struct hc_analysis *analysis);
// Without a recorder, those of an allocator's own profiler, which have no ages.
struct hc_sites *hc_analysis_any_sites(struct hc_analysis *analysis);
// Needs none of the naming passes.
struct hc_signatures *hc_analysis_signatures(struct hc_analysis *analysis);
