#include "commands/crash_block.h"

#include "commands/contents.h"
#include "commands/danglers.h"
#include "commands/describe.h"
#include "commands/origin.h"
#include "commands/query.h"

#include <inttypes.h>

enum {
	SHOWN_BYTES = 96
};

struct former_type {
	const char *name, *source;
};

static struct former_type former_type(struct hc_analysis *analysis,
				      const struct hc_remains *remains,
				      const struct hc_danglers *holders)
{
	struct hc_signatures *signatures = hc_analysis_signatures(analysis);
	const struct hc_naming *naming = hc_analysis_types(analysis);
	uint64_t first = hc_mem_peek(&analysis->core->mem, remains->block.start);
	const struct hc_signature *signature =
		signatures && !remains->overwritten ? hc_signatures_find(signatures, first) : NULL;

	// Each destructor sets the vtable to its own class's.
	if (signature && signature->is_vtable && signature->is_named)
		return (struct former_type){signature->name,
					    "or a class derived from it, by its vtable"};
	HC_EACH(holder, &holders->first) {
		const char *name = naming ? hc_dangling_type(analysis, naming, holder) : NULL;
		if (name)
			return (struct former_type){name, "by the type of a pointer to it"};
	}
	return (struct former_type){0};
}

static void write_head(struct hc_session *session, const struct hc_allocation *allocation,
		       const struct hc_remains *remains)
{
	const struct hc_heap *heap = session->analysis->heap;
	uint32_t tid = hc_heap_caching_thread(heap, allocation);
	struct hc_out *out = session->out;

	if (session->settings->json) {
		hc_json_address(out, "address", remains->block.start);
		hc_json_number_or_null(out, "size", remains->is_intact ? allocation->size : 0);
		hc_json_bool(out, "used", false);
		hc_json_string(out, "allocator", hc_heap_allocator_name(heap, allocation));
		hc_json_number_or_null(out, "cached_by", tid);
		return;
	}
	hc_out_text(out, "Freed block at %" PRIx64, remains->block.start);
	if (remains->is_intact)
		hc_out_text(out, " of size %" PRIx64, allocation->size);
	hc_out_newline(out);
	if (tid)
		hc_out_line(out, "  state:   free, in the cache of thread %" PRIu32, tid);
	else
		hc_out_line(out, "  state:   free, %s%s",
			    remains->is_intact ? "" : "merged with the free memory around it: ",
			    hc_heap_where_free(heap, allocation));
}

static void write_freed(struct hc_session *session, const struct hc_allocation *allocation,
			uint64_t block, uint64_t limit)
{
	struct hc_analysis *analysis = session->analysis;
	struct hc_remains remains = hc_heap_remains(analysis->heap, allocation, block);
	struct hc_danglers holders = {0};
	struct hc_out *out = session->out;
	HC_AUTO_TEXT text = {0};

	remains.block.start = block;
	hc_find_stale_holders(analysis, remains.block, &holders);
	struct former_type type = former_type(analysis, &remains, &holders);
	const struct hc_origin *origin =
		remains.is_intact ? hc_analysis_origin_of_freed(analysis, allocation->id) : NULL;
	write_head(session, allocation, &remains);
	if (session->settings->json) {
		hc_json_string(out, "type", type.name);
		hc_json_origin(out, origin);
	} else {
		if (type.name)
			hc_out_line(out, "  was:     %s (%s)", type.name, type.source);
		hc_text_add_origin(&text, "", origin);
		if (text.length)
			hc_out_line(out, "  origin:  %s", text.chars);
	}
	hc_write_stale_holders(session, &holders, limit);
	free(holders.first.items);
	if (!session->settings->json && remains.overwritten)
		hc_out_line(out,
			    "What is left of it; the first %" PRIu64
			    " bytes are the allocator's now:",
			    remains.overwritten);
	else if (!session->settings->json)
		hc_out_line(out, "What is left of it:");
	remains.block.end = HC_MIN(remains.block.end, block + SHOWN_BYTES);
	hc_write_contents(session, remains.block, true);
}

static void write_used(struct hc_session *session, const struct hc_allocation *allocation)
{
	struct hc_range shown = {allocation->address,
				 allocation->address + HC_MIN(allocation->size, SHOWN_BYTES)};

	hc_write_allocation_head(session, allocation);
	hc_write_description(session, allocation);
	hc_write_origin(session, allocation);
	hc_write_reason(session, allocation);
	if (!session->settings->json)
		hc_out_line(session->out, "It begins with:");
	hc_write_contents(session, shown, true);
}

void hc_write_crash_block(struct hc_session *session, const struct hc_crash *crash, uint64_t limit)
{
	const struct hc_heap *heap = session->analysis->heap;
	hc_id id = hc_heap_find(heap, crash->block ?: crash->slot);
	bool json = session->settings->json;

	if (!hc_heap_is_used(heap, id) && !hc_heap_is_free(heap, id)) {
		if (json)
			hc_json_string(session->out, "allocation", NULL);
		return;
	}
	struct hc_allocation allocation = hc_heap_get(heap, id);
	if (json)
		hc_json_object(session->out, "allocation");
	else
		hc_out_newline(session->out);
	if (hc_heap_is_free(heap, id))
		write_freed(session, &allocation, crash->block ?: allocation.address, limit);
	else
		write_used(session, &allocation);
	if (json)
		hc_json_object_end(session->out);
}
