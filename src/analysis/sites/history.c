#include <heapcore/analysis/history.h>

#include "analysis/sites/table.h"

#include <heapcore/analysis/naming.h>
#include <heapcore/record/frees.h>

bool hc_analysis_history(struct hc_analysis *analysis, uint64_t address, struct hc_history *out)
{
	const struct hc_sites *sites =
		hc_record_has_frees(analysis->record) ? hc_analysis_sites(analysis) : NULL;
	struct hc_record_free freed;

	if (!sites || !hc_record_find_free(analysis->record, sites->tables, address, &freed))
		return false;
	*out = (struct hc_history){.is_reused = freed.is_reused};
	if (freed.allocated_by != HC_NO_STACK && sites->stacks[freed.allocated_by].native.count)
		out->site = &sites->list.items[sites->stacks[freed.allocated_by].site];
	const struct hc_record_stack *stack =
		freed.freed_by == HC_NO_STACK ? NULL : &sites->tables->stacks.items[freed.freed_by];
	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct hc_record_frame *frame =
			&sites->tables->frames.items[stack->first_frame + i];
		if (!frame->unloaded)
			hc_binaries_frames_at(analysis->binaries, frame->pc - 1, &out->freed_by);
	}
	if (!out->freed_by.count)
		hc_binaries_frames_at(analysis->binaries, freed.caller - 1, &out->freed_by);
	return true;
}
