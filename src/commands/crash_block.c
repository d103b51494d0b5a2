#include "commands/crash_block.h"

#include "commands/contents.h"
#include "commands/danglers.h"
#include "commands/describe.h"
#include "commands/origin.h"
#include "commands/query.h"

#include <heapcore/analysis/history.h>
#include <heapcore/analysis/places.h>
#include <heapcore/record/frees.h>

#include <inttypes.h>

enum {
	SHOWN_BYTES = 96,
	SHOWN_FRAMES = 8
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

const char *hc_former_type(struct hc_analysis *analysis, const struct hc_remains *remains,
			   const struct hc_danglers *holders)
{
	return former_type(analysis, remains, holders).name;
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

static void write_frame(struct hc_session *session, const char *frame)
{
	if (session->settings->json)
		hc_json_string(session->out, NULL, frame);
	else
		hc_out_line(session->out, "    %s", frame);
}

static void write_stacks(struct hc_session *session, const struct hc_history *history)
{
	const struct hc_sites *sites = hc_analysis_sites(session->analysis);
	bool json = session->settings->json;
	struct hc_out *out = session->out;
	HC_AUTO_TEXT frame = {0};

	if (json)
		hc_json_array(out, "allocated_by");
	else if (history->site)
		hc_out_line(out, "  allocated by:");
	for (size_t i = 0; history->site && i < HC_MIN(history->site->depth, SHOWN_FRAMES); i++) {
		hc_text_truncate(&frame, 0);
		hc_site_frame_describe(hc_sites_frame(sites, history->site, i), &frame);
		write_frame(session, hc_text_get(&frame));
	}
	if (json) {
		hc_json_array_end(out);
		hc_json_array(out, "freed_by");
	} else {
		hc_out_line(out, "  freed by:");
	}
	for (size_t i = 0; i < HC_MIN(history->freed_by.count, SHOWN_FRAMES); i++) {
		const struct hc_frame *each = &history->freed_by.items[i];
		hc_text_truncate(&frame, 0);
		if (each->function && each->file)
			hc_text_printf(&frame, "%s at %s:%u", each->function,
				       hc_base_name(each->file), each->line);
		else
			hc_frame_write(each, &frame);
		write_frame(session, hc_text_get(&frame));
	}
	if (json)
		hc_json_array_end(out);
}

void hc_write_crash_history(struct hc_session *session, const struct hc_crash *crash)
{
	struct hc_analysis *analysis = session->analysis;
	hc_id id = hc_heap_find(analysis->heap, crash->block ?: crash->slot);
	bool is_used = hc_heap_is_used(analysis->heap, id), json = session->settings->json;
	uint64_t block = is_used ? hc_heap_get(analysis->heap, id).address : crash->block;
	// An earlier block at the address matters only where a stale pointer to it may be the bug.
	bool is_wanted = block && (!is_used || crash->kind == HC_CRASH_WILD_POINTER);
	struct hc_history history = {0};
	struct hc_out *out = session->out;

	if (is_wanted && hc_analysis_history(analysis, block, &history) &&
	    history.is_reused == is_used) {
		if (json)
			hc_json_object(out, "history");
		else
			hc_out_line(out, "The recorder saw %s:",
				    is_used ? "an earlier block at that address" : "it");
		write_stacks(session, &history);
		if (json)
			hc_json_object_end(out);
	} else if (json) {
		hc_json_string(out, "history", NULL);
	} else if (is_wanted && !is_used) {
		hc_out_styled_line(
			out, HC_DIM, "%s",
			hc_record_has_frees(analysis->record)
				? "The recorder's history of frees no longer has this block."
				: "To see where it was allocated and freed, run the program "
				  "with 'heapcore --record --run', without sampling.");
	}
	free(history.freed_by.items);
}
