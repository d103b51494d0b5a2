#include <heapcore/analysis/group_origin.h>

enum {
	SAMPLES = 5,
	MOST_PASSED = 4096, // blocks, in the search for one sample
};

// The first of the group among the members in [from, to), or HC_NO_ID.
static hc_id find_sample(const struct hc_heap *heap, const struct hc_naming *naming,
			 const uint64_t *members, const struct hc_group *group, struct hc_range ids)
{
	unsigned passed = 0;

	HC_EACH_ALLOCATION(block, heap, members, ids.start, ids.end) {
		if (hc_naming_label(naming, block.id) == group->label &&
		    (!group->size || block.size == group->size))
			return block.id;
		if (++passed == MOST_PASSED)
			break;
	}
	return HC_NO_ID;
}

const struct hc_origin *hc_analysis_group_origin(struct hc_analysis *analysis,
						 const uint64_t *members,
						 const struct hc_group *group)
{
	const struct hc_naming *naming = hc_analysis_naming(analysis);
	const struct hc_origin *origins[SAMPLES];
	uint64_t ids = analysis->heap->count;
	unsigned count = 0;

	if (!naming)
		return NULL;
	for (unsigned i = 0; i < SAMPLES; i++) {
		hc_id id =
			find_sample(analysis->heap, naming, members, group,
				    (struct hc_range){ids * i / SAMPLES, ids * (i + 1) / SAMPLES});
		if (id != HC_NO_ID)
			origins[count++] = hc_analysis_origin(analysis, id);
	}
	if (!count)
		return hc_analysis_origin(analysis, group->example);
	for (unsigned i = 0; i < count; i++) {
		unsigned alike = 0;
		for (unsigned j = 0; origins[i] && j < count; j++)
			alike += origins[j] && origins[j]->module == origins[i]->module &&
				 origins[j]->offset == origins[i]->offset;
		if (2 * alike > count)
			return origins[i];
	}
	return NULL;
}
