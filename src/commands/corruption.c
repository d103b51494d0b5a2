// What damaged the heap: the findings and their culprits, how the process died, and hints.
#include "commands/contents.h"
#include "commands/describe.h"
#include "commands/query.h"

#include <heapcore/analysis/corruption.h>
#include <heapcore/analysis/places.h>
#include <heapcore/heap/allocator.h>
#include <heapcore/util/work.h>

#include <inttypes.h>

enum {
	DEFAULT_LIMIT = 5,
	DETAILED_FINDINGS = 2, // without /limit
	SHOWN_BYTES = 96,      // of a culprit, and of the damage
	MOST_FRAMES = 24,
	HOLDERS_SHOWN = 3
};

static bool is_allocation(const struct hc_heap *heap, hc_id id)
{
	return hc_heap_is_used(heap, id) || hc_heap_is_free(heap, id);
}

// By symbols alone: the names from debug information would cost more than all the rest.
static void name_holder(struct hc_analysis *analysis, const struct hc_dangling *dangling,
			struct hc_text *out)
{
	const struct hc_anchor *anchor = &dangling->anchor;
	struct hc_symbol symbol;

	if (dangling->holder != HC_NO_ID) {
		uint64_t address = hc_heap_get(analysis->heap, dangling->holder).address;
		hc_text_printf(out, "allocation %" PRIx64 "+0x%" PRIx64, address,
			       anchor->slot - address);
		return;
	}
	const struct hc_thread *thread = hc_anchor_thread(analysis->roots, anchor);
	const struct hc_module *module = hc_core_module(analysis->core, anchor->slot);
	if (!anchor->slot)
		hc_text_printf(out, "register %s",
			       analysis->roots->values.items[anchor->root].name);
	else if (module && hc_binaries_symbol(analysis->binaries, anchor->slot, &symbol))
		hc_text_printf(out, "%s+0x%" PRIx64, symbol.name,
			       anchor->slot - symbol.range.start);
	else if (module)
		hc_text_printf(out, "%s+0x%" PRIx64, module->name, anchor->slot - module->bias);
	else
		hc_text_printf(out, "%s at %" PRIx64,
			       hc_anchor_kind(analysis->roots, anchor) == HC_ROOT_STACK ? "stack"
											: "memory",
			       anchor->slot);
	if (thread)
		hc_text_printf(out, " (thread %" PRIu32 ")", thread->tid);
}

static void write_danglers(struct hc_session *session, const struct hc_danglers *danglers,
			   const char *key)
{
	struct hc_out *out = session->out;
	bool json = session->settings->json;
	HC_AUTO_TEXT name = {0};

	if (json)
		hc_json_array(out, key);
	HC_EACH(dangling, &danglers->first) {
		hc_text_truncate(&name, 0);
		name_holder(session->analysis, dangling, &name);
		if (!json) {
			hc_out_line(out, "    %s -> %" PRIx64, name.chars, dangling->anchor.value);
			continue;
		}
		hc_json_object(out, NULL);
		hc_json_address_or_null(out, "address", dangling->anchor.slot);
		hc_json_string(out, "name", name.chars);
		hc_json_address(out, "target", dangling->anchor.value);
		hc_json_object_end(out);
	}
	if (json)
		hc_json_array_end(out);
	else if (danglers->count > danglers->first.count)
		hc_out_line(out, "    ... and %s more",
			    hc_grouped(danglers->count - danglers->first.count).text);
}

// For a block that was used after free(), whoever still points at it is the suspect.
static void write_stale_holders(struct hc_session *session, hc_id id)
{
	HC_FREE uint64_t *target = hc_bitmap_create(session->analysis->heap->count);
	struct hc_danglers danglers = {0};

	hc_bit_set(target, id);
	hc_analysis_danglers(session->analysis, target, HOLDERS_SHOWN, &danglers);
	if (!session->settings->json)
		hc_out_line(session->out, "  %s",
			    danglers.count ? "still pointed at by:"
					   : "nothing in use points at it now");
	write_danglers(session, &danglers, "holders");
	free(danglers.first.items);
}

// An overflow shows at a block's end, and all else at its start.
static void write_culprit(struct hc_session *session, const struct hc_damage *finding, hc_id id)
{
	const struct hc_heap *heap = session->analysis->heap;
	struct hc_allocation culprit = hc_heap_get(heap, id);
	struct hc_range shown = hc_allocation_range(&culprit);
	bool at_end = finding->kind == HC_DAMAGE_OVERFLOW || finding->kind == HC_DAMAGE_OFF_BY_ONE;

	if (culprit.size > SHOWN_BYTES && at_end)
		shown.start = shown.end - SHOWN_BYTES;
	else if (culprit.size > SHOWN_BYTES)
		shown.end = shown.start + SHOWN_BYTES;
	hc_write_allocation_head(session, &culprit);
	hc_write_description(session, &culprit);
	if (hc_heap_is_free(heap, id))
		write_stale_holders(session, id);
	else
		hc_write_reason(session, &culprit);
	if (session->settings->json)
		hc_json_address(session->out, "contents_address", shown.start);
	else if (culprit.size > SHOWN_BYTES)
		hc_out_line(session->out, "Its %s %d bytes:", at_end ? "last" : "first",
			    SHOWN_BYTES);
	else
		hc_out_line(session->out, "Its contents:");
	hc_write_contents(session, shown, true);
}

static struct hc_range shown_damage(const struct hc_damage *finding)
{
	return (struct hc_range){finding->bytes.start,
				 finding->bytes.start +
					 HC_MIN(hc_range_size(finding->bytes), SHOWN_BYTES)};
}

static void write_finding_object(struct hc_session *session, const struct hc_damage *finding,
				 bool in_detail)
{
	const struct hc_heap *heap = session->analysis->heap;
	hc_id id = hc_heap_find_start(heap, finding->culprit);
	struct hc_out *out = session->out;

	hc_json_object(out, NULL);
	hc_json_string(out, "kind", hc_damage_kind_name(finding->kind));
	hc_json_address_or_null(out, "address",
				hc_range_size(finding->bytes) ? finding->bytes.start
							      : finding->culprit);
	hc_json_number(out, "size", hc_range_size(finding->bytes));
	hc_json_address_or_null(out, "culprit", finding->culprit);
	hc_json_string(out, "message", finding->message);
	hc_write_contents(session, shown_damage(finding), false);
	if (in_detail && is_allocation(heap, id)) {
		hc_json_object(out, "allocation");
		write_culprit(session, finding, id);
		hc_json_object_end(out);
	}
	hc_json_object_end(out);
}

static void write_finding(struct hc_session *session, const struct hc_damage *finding,
			  bool in_detail)
{
	const struct hc_heap *heap = session->analysis->heap;
	hc_id id = hc_heap_find_start(heap, finding->culprit);
	uint64_t size = hc_range_size(finding->bytes);
	struct hc_out *out = session->out;

	hc_out_newline(out);
	hc_out_style(out, HC_RED);
	hc_out_text(out, "%s", hc_damage_kind_name(finding->kind));
	hc_out_style(out, HC_PLAIN);
	hc_out_line(out, ": %s", finding->message);
	if (size && in_detail) {
		hc_out_line(out, "Damaged: %s byte%s at %" PRIx64, hc_grouped(size).text,
			    hc_plural(size), finding->bytes.start);
		hc_write_contents(session, shown_damage(finding), true);
	}
	if (!finding->culprit) {
		hc_out_line(out, "Culprit: unknown");
		return;
	}
	hc_out_styled_line(out, HC_BOLD, "Culprit: %" PRIx64, finding->culprit);
	if (in_detail && is_allocation(heap, id))
		write_culprit(session, finding, id);
}

static void write_findings(struct hc_session *session, const hc_findings *findings, uint64_t limit,
			   uint64_t detailed)
{
	const struct hc_analysis *analysis = session->analysis;
	uint64_t lost = hc_ranges_size(&analysis->heap->lost);
	struct hc_out *out = session->out;

	if (session->settings->json) {
		hc_json_array(out, "findings");
		for (size_t i = 0; i < findings->count; i++)
			write_finding_object(session, &findings->items[i], i < detailed);
		hc_json_array_end(out);
		hc_json_number(out, "lost_bytes", lost);
		return;
	}
	if (findings->count)
		hc_out_styled_line(out, HC_BOLD, "The heap is corrupt: %s finding%s",
				   hc_grouped(findings->count).text, hc_plural(findings->count));
	else if (hc_caveats_reliable(&analysis->caveats))
		hc_out_styled_line(out, HC_GREEN, "No corruption found in %s chunks.",
				   hc_grouped(analysis->heap->count).text);
	else
		hc_out_styled_line(
			out, HC_YELLOW,
			"Cannot tell: no finding, but not all of the heap could be checked.");
	if (findings->count && lost)
		hc_out_line(
			out,
			"%s behind broken headers could not be read as chunks; nothing that those "
			"bytes point at is called leaked.",
			hc_human_size(lost).text);
	for (size_t i = 0; i < findings->count && i < limit && hc_out_is_open(out); i++)
		write_finding(session, &findings->items[i], i < detailed);
	if (findings->count > limit)
		hc_out_line(out, "... and %s more; see: corruption /limit %zu",
			    hc_grouped(findings->count - limit).text, findings->count);
}

static void write_stack(struct hc_session *session, const struct hc_thread *thread)
{
	const hc_frames *frames = hc_binaries_backtrace(session->analysis->binaries, thread);
	struct hc_out *out = session->out;
	HC_AUTO_TEXT name = {0};

	for (size_t i = 0; i < frames->count && i < MOST_FRAMES; i++) {
		const struct hc_frame *frame = &frames->items[i];
		hc_text_truncate(&name, 0);
		hc_frame_write(frame, &name);
		if (!session->settings->json) {
			hc_out_line(out, "  #%-2zu %s", i, hc_text_get(&name));
			continue;
		}
		hc_json_object(out, NULL);
		hc_json_address(out, "pc", frame->pc);
		hc_json_string(out, "function", frame->function);
		hc_json_string(out, "file", frame->file);
		hc_json_number_or_null(out, "line", frame->line);
		hc_json_string(out, "module", frame->module ? frame->module->name : NULL);
		hc_json_object_end(out);
	}
}

// A fault is shown without findings too: freeing a mapped chunk twice leaves no other trace.
static void write_crash(struct hc_session *session)
{
	const struct hc_core *core = session->analysis->core;
	struct hc_abort_message message = hc_heap_abort_message(session->analysis->heap);
	bool is_shown = core->threads.count && (message.text || core->has_fault_address);
	struct hc_out *out = session->out;

	if (session->settings->json && !is_shown) {
		hc_json_string(out, "crash", NULL);
	} else if (session->settings->json) {
		hc_json_object(out, "crash");
		hc_json_string(out, "message", message.text);
		hc_json_string(out, "meaning", message.meaning);
		hc_json_number(out, "thread", core->threads.items[0].tid);
		hc_json_array(out, "frames");
		write_stack(session, core->threads.items);
		hc_json_array_end(out);
		hc_json_object_end(out);
	} else if (is_shown) {
		hc_out_newline(out);
		if (message.text)
			hc_out_styled_line(out, HC_BOLD, "%s aborted: %s", message.author,
					   message.text);
		else
			hc_out_styled_line(out, HC_BOLD, "The process faulted at address %" PRIx64,
					   core->fault_address);
		if (message.meaning)
			hc_out_line(out, "That means: %s.", message.meaning);
		hc_out_line(out, "Thread %" PRIu32 " was in:", core->threads.items[0].tid);
		write_stack(session, core->threads.items);
	}
}

static void write_hints(struct hc_session *session, const struct hc_danglers *hints)
{
	if (session->settings->json) {
		hc_json_number(session->out, "hint_count", hints->count);
	} else if (hints->count) {
		hc_out_newline(session->out);
		hc_out_line(session->out,
			    "Hint, not a finding: %s word%s in use point%s at the start of a free "
			    "chunk. "
			    "Most such pointers are never followed.",
			    hc_grouped(hints->count).text, hc_plural(hints->count),
			    hints->count == 1 ? "s" : "");
	}
	write_danglers(session, hints, "hints");
}

// What a clean result does not rule out.
static void write_unchecked(struct hc_session *session)
{
	if (session->settings->json)
		hc_json_array(session->out, "unchecked");
	HC_EACH(allocator, &session->analysis->heap->allocators) {
		const char *sentence = allocator->ops->unchecked;
		if (sentence && session->settings->json)
			hc_json_string(session->out, NULL, sentence);
		else if (sentence)
			hc_out_line(session->out, "Not checked: %s.", sentence);
	}
	if (session->settings->json)
		hc_json_array_end(session->out);
}

static void write_next_step(struct hc_session *session, const hc_findings *findings,
			    const struct hc_danglers *hints)
{
	const struct hc_damage *first = findings->items;

	hc_write_notes(session);
	if (findings->count && first->culprit)
		hc_out_styled_line(session->out, HC_DIM, "see: describe pointers %" PRIx64,
				   first->culprit);
	else if (findings->count && hc_range_size(first->bytes))
		hc_out_styled_line(session->out, HC_DIM, "see: describe %" PRIx64,
				   first->bytes.start);
	else if (hints->first.count && hints->first.items[0].anchor.slot)
		hc_out_styled_line(session->out, HC_DIM, "see: explain %" PRIx64,
				   hints->first.items[0].anchor.slot);
}

extern const struct hc_command hc_command_corruption;

static struct hc_error *run_corruption(struct hc_session *session, struct hc_args args)
{
	struct hc_analysis *analysis = session->analysis;
	size_t given = args.count;
	uint64_t limit = DEFAULT_LIMIT;
	struct hc_error *error = hc_take_limit(&args, &limit);
	struct hc_danglers hints = {0};

	if (error || args.count)
		return error ? error
			     : hc_usage_error(&hc_command_corruption, "it takes only /limit");
	const hc_findings *findings = hc_analysis_findings(analysis);
	if (findings && hc_analysis_danglers(analysis, analysis->heap->free, limit, &hints)) {
		write_findings(session, findings, limit, given ? limit : DETAILED_FINDINGS);
		write_unchecked(session);
		write_crash(session);
		write_hints(session, &hints);
		if (!session->settings->json)
			write_next_step(session, findings, &hints);
	}
	free(hints.first.items);
	return hc_cancelled() ? hc_error_cancelled() : NULL;
}

const struct hc_command hc_command_corruption = {
	.name = "corruption",
	.usage = "[/limit N]",
	.summary = "Find what damaged the heap",
	.details = "Checks the headers and lists that malloc relies on. Each bug gives one "
		   "finding, with the\n"
		   "allocation that is likely to blame. Where glibc aborted, its message and the "
		   "stack follow.\n"
		   "Pointers to free chunks are hints, and never findings.\n",
	.examples = "corruption\ncorruption /limit 20\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.reports_damage = true,
	.run = run_corruption,
};
