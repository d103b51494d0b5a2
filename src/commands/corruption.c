// What damaged the heap: the findings and their culprits, how the process died, and hints.
#include "commands/contents.h"
#include "commands/crash.h"
#include "commands/danglers.h"
#include "commands/describe.h"
#include "commands/query.h"

#include <heapcore/analysis/corruption.h>
#include <heapcore/heap/allocator.h>
#include <heapcore/util/work.h>

#include <inttypes.h>

enum {
	DEFAULT_LIMIT = 5,
	DETAILED_FINDINGS = 2, // without /limit
	SHOWN_BYTES = 96,      // of a culprit, and of the damage
	HOLDERS_SHOWN = 3
};

static bool is_allocation(const struct hc_heap *heap, hc_id id)
{
	return hc_heap_is_used(heap, id) || hc_heap_is_free(heap, id);
}

// For a block that was used after free(), whoever still points at it is the suspect.
static void write_stale_holders(struct hc_session *session, const struct hc_allocation *culprit)
{
	struct hc_remains remains =
		hc_heap_remains(session->analysis->heap, culprit, culprit->address);
	struct hc_danglers holders = {0};

	hc_find_stale_holders(session->analysis, remains.block, &holders);
	hc_write_stale_holders(session, &holders, HOLDERS_SHOWN);
	free(holders.first.items);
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
		write_stale_holders(session, &culprit);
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
	else if (hc_analysis_crash(session->analysis)->is_heap_bug)
		hc_out_styled_line(out, HC_YELLOW,
				   "No finding in %s chunks, but the crash points at a heap bug.",
				   hc_grouped(analysis->heap->count).text);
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

// A plain abort() says nothing about the heap.
static void write_crash(struct hc_session *session, const struct hc_crash *crash)
{
	bool is_shown = crash->kind == HC_CRASH_ABORT
				? hc_heap_abort_message(session->analysis->heap).text != NULL
				: crash->kind != HC_CRASH_NONE;

	if (session->settings->json && !is_shown) {
		hc_json_string(session->out, "crash", NULL);
	} else if (session->settings->json) {
		hc_json_object(session->out, "crash");
		hc_write_crash(session, crash);
		hc_json_object_end(session->out);
	} else if (is_shown) {
		hc_out_newline(session->out);
		hc_write_crash(session, crash);
	}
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
	const struct hc_crash *crash = hc_analysis_crash(session->analysis);

	hc_write_notes(session);
	if (crash->block && !crash->damage)
		hc_out_styled_line(session->out, HC_DIM, "see: crash");
	else if (findings->count && first->culprit)
		hc_out_styled_line(session->out, HC_DIM, "see: describe pointers %" PRIx64,
				   first->culprit);
	else if (findings->count && hc_range_size(first->bytes))
		hc_out_styled_line(session->out, HC_DIM, "see: describe %" PRIx64,
				   first->bytes.start);
	else if (hints->first.count && hints->first.items[0].evidence != HC_LINK_PLAIN)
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
	if (findings && hc_analysis_hints(analysis, limit, &hints)) {
		write_findings(session, findings, limit, given ? limit : DETAILED_FINDINGS);
		write_unchecked(session);
		write_crash(session, hc_analysis_crash(analysis));
		hc_write_hints(session, &hints, given);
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
		   "allocation that is likely to blame. Where the process crashed, the reason and "
		   "the stack follow.\n"
		   "Pointers to free chunks are hints, and never findings; /limit shows the plain "
		   "ones too.\n",
	.examples = "corruption\ncorruption /limit 20\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.reports_damage = true,
	.run = run_corruption,
};
