#include "commands/script_details.h"

#include <heapcore/analysis/analysis.h>
#include <heapcore/output/json.h>
#include <heapcore/output/table.h>

#include <inttypes.h>

static void write_json_attributes(struct hc_out *out,
				  const struct hc_script_description *description)
{
	hc_json_array(out, "attributes");
	HC_EACH(attribute, &description->attributes) {
		hc_json_object(out, NULL);
		hc_json_string(out, "name", attribute->name);
		hc_json_string(out, "value", attribute->value);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
	hc_json_number(out, "attributes_omitted", description->omitted);
}

static void write_attributes(struct hc_out *out, const struct hc_script_description *description)
{
	struct hc_table table = {.alignments = "ll", .indent = 4};

	HC_EACH(attribute, &description->attributes) {
		hc_table_cell(&table, "%s", attribute->name);
		hc_table_cell(&table, "%s", attribute->value);
	}
	hc_table_write(&table, out);
	if (description->omitted)
		hc_out_line(out, "    and %s more", hc_grouped(description->omitted).text);
}

void hc_write_script_object(struct hc_session *session, const struct hc_naming *naming,
			    const struct hc_allocation *allocation, bool with_attributes)
{
	if (!hc_naming_is_script(naming, allocation->id))
		return;
	struct hc_script_description description = hc_script_describe(naming, allocation);
	struct hc_out *out = session->out;
	uint64_t entries;
	bool is_collection = hc_script_count_entries(naming, allocation, &entries);
	HC_AUTO_TEXT remark = {0};

	if (session->settings->json) {
		hc_json_string(out, "value", description.value.chars);
		if (is_collection)
			hc_json_number(out, "entries", entries);
	} else if (description.value.length) {
		hc_out_line(out, "  value:   %s", description.value.chars);
	} else if (is_collection) {
		hc_out_line(out, "  holds:   %s %s", hc_grouped(entries).text,
			    entries == 1 ? "entry" : "entries");
	} else {
		hc_script_write_remark(naming, allocation, &remark);
		if (remark.length)
			hc_out_line(out, "  about:   %s", remark.chars);
	}
	if (with_attributes)
		(session->settings->json ? write_json_attributes : write_attributes)(out,
										     &description);
	hc_script_description_deinit(&description);
}

static void write_json_stacks(struct hc_out *out, const hc_script_stacks *stacks)
{
	hc_json_array(out, "script_stacks");
	HC_EACH(stack, stacks) {
		hc_json_object(out, NULL);
		hc_json_number_or_null(out, "thread", stack->thread ? stack->thread->tid : 0);
		hc_json_array(out, "frames");
		HC_EACH(frame, &stack->frames) {
			hc_json_object(out, NULL);
			hc_json_string(out, "function", frame->function);
			hc_json_string(out, "file", frame->file);
			hc_json_number_or_null(out, "line", frame->line);
			hc_json_object_end(out);
		}
		hc_json_array_end(out);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

// A deep stack keeps both its ends. Each line ends with a null byte.
static void write_frames(const struct hc_script_stack *stack, struct hc_text *out)
{
	enum {
		INNERMOST = 6,
		OUTERMOST = 2
	};
	size_t count = stack->frames.count;

	for (size_t i = 0; i < count; i++) {
		if (i == INNERMOST && count > INNERMOST + OUTERMOST + 1) {
			hc_text_printf(out, "... %s more frames%c",
				       hc_grouped(count - INNERMOST - OUTERMOST).text, '\0');
			i = count - OUTERMOST;
		}
		const struct hc_script_frame *frame = &stack->frames.items[i];
		hc_text_add(out, frame->function ?: "?");
		if (frame->file && frame->line)
			hc_text_printf(out, " (%s:%u)", hc_base_name(frame->file), frame->line);
		else if (frame->file)
			hc_text_printf(out, " (%s)", hc_base_name(frame->file));
		hc_text_append(out, "", 1);
	}
}

// The threads of a pool mostly wait in the same place, and are shown once.
static void write_stacks(struct hc_out *out, const hc_script_stacks *stacks)
{
	enum {
		MOST_SHOWN = 8
	};
	HC_FREE struct hc_text *texts = hc_alloc(stacks->count + 1, sizeof(*texts));
	HC_FREE bool *is_told = hc_alloc(stacks->count + 1, sizeof(*is_told));
	size_t shown = 0, left = stacks->count;

	for (size_t i = 0; i < stacks->count; i++)
		write_frames(&stacks->items[i], &texts[i]);
	for (size_t i = 0; i < stacks->count && shown < MOST_SHOWN; i++) {
		const struct hc_thread *thread = stacks->items[i].thread;
		size_t alike = 0;
		if (is_told[i] || !texts[i].length)
			continue;
		for (size_t j = i + 1; j < stacks->count; j++)
			if (texts[j].length == texts[i].length &&
			    !memcmp(texts[j].chars, texts[i].chars, texts[i].length))
				alike += is_told[j] = true;
		hc_out_text(out, "%-9s", shown++ ? "" : "Script");
		if (thread)
			hc_out_text(out, "thread %" PRIu32, thread->tid);
		else
			hc_out_text(out, "a thread");
		if (alike)
			hc_out_text(out, ", and %zu more like it", alike);
		hc_out_line(out, ":");
		for (size_t at = 0; at < texts[i].length; at += strlen(texts[i].chars + at) + 1)
			hc_out_line(out, "           %s", texts[i].chars + at);
		left -= alike + 1;
	}
	if (left && shown == MOST_SHOWN)
		hc_out_line(out, "         and %zu more thread%s; --json has all", left,
			    hc_plural(left));
	for (size_t i = 0; i < stacks->count; i++)
		free(texts[i].chars);
}

void hc_write_script_stacks(struct hc_session *session)
{
	const struct hc_analysis *analysis = session->analysis;

	if (!hc_runtime_first(analysis->heap))
		return;
	hc_script_stacks stacks = hc_script_stacks_list(analysis->heap, analysis->binaries);
	(session->settings->json ? write_json_stacks : write_stacks)(session->out, &stacks);
	hc_script_stacks_deinit(&stacks);
}
