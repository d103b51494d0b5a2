// Why an allocation is there: the path from its root, or what holds a leaked one.
#include "commands/describe.h"

#include "commands/reports.h"

#include <heapcore/analysis/places.h>

#include <inttypes.h>

// Continues an expression such as `table.buckets[12]` through the pointer that it names. A
// container's nodes and links all come to one `[...]`.
static void extend_expression(struct hc_text *expression, const char *member, enum hc_access access,
			      bool stays_in_container)
{
	if (access == HC_ACCESS_NODE) {
		if (!stays_in_container)
			hc_text_add(expression, "[...]");
		hc_text_add(expression, *member == '[' ? strchr(member, ']') + 1 : member);
	} else if (*member == '.' && access == HC_ACCESS_ARROW) {
		hc_text_printf(expression, "->%s", member + 1);
	} else if (*member == '+') {
		hc_text_printf(expression, "->[%s]", member);
	} else {
		hc_text_add(expression, member);
	}
}

static void write_step(struct hc_session *session, const struct hc_naming *naming,
		       const struct hc_step *step, const char *holder, const char *expression)
{
	struct hc_allocation target = hc_heap_get(session->analysis->heap, step->target);
	struct hc_out *out = session->out;
	HC_AUTO_TEXT title = {0};

	if (session->settings->json) {
		hc_json_object(out, NULL);
		hc_json_address(out, "address", target.address);
		hc_json_string(out, "name", expression);
		hc_json_string(out, "type", hc_types_of(naming->types, target.id)->name);
		hc_json_address_or_null(out, "from", step->slot);
		hc_json_bool(out, "weak", step->is_weak);
		hc_json_object_end(out);
		return;
	}
	hc_allocation_title(naming->types, &target, &title);
	hc_out_text(out, "    %s -> %" PRIx64, holder, target.address);
	if (step->value != target.address)
		hc_out_text(out, "+0x%" PRIx64, step->value - target.address);
	hc_out_line(out, "  %s%s", title.chars, step->is_weak ? "  (this word looks stale)" : "");
}

static void write_root(struct hc_session *session, const struct hc_anchor *anchor,
		       const struct hc_place *place)
{
	struct hc_out *out = session->out;
	HC_AUTO_TEXT name = {0};

	hc_place_write(place, &name);
	if (session->settings->json) {
		hc_json_object(out, NULL);
		hc_json_address_or_null(out, "address", anchor->slot);
		hc_json_string(out, "name", name.chars);
		hc_json_object_end(out);
	} else if (anchor->slot) {
		hc_out_line(out, "  root:    %s at %" PRIx64, name.chars, anchor->slot);
	} else {
		hc_out_line(out, "  root:    %s", name.chars);
	}
}

static void write_path(struct hc_session *session, const struct hc_path *path)
{
	struct hc_analysis *analysis = session->analysis;
	const struct hc_naming *naming = hc_analysis_naming(analysis);
	HC_AUTO_PLACE place = {0};
	HC_AUTO_TEXT expression = {0};
	HC_AUTO_TEXT member = {0};

	hc_place_of_anchor(analysis, naming, path->anchor, &place);
	write_root(session, path->anchor, &place);
	hc_text_printf(&expression, "%s%s", hc_text_get(&place.name), hc_text_get(&place.member));
	bool reads_like_source = place.source == HC_PLACE_VARIABLE;
	write_step(session, naming, path->steps.items, expression.chars, expression.chars);
	uint64_t container = 0;
	for (size_t i = 1; i < path->steps.count; i++) {
		const struct hc_step *step = &path->steps.items[i];
		struct hc_allocation source = hc_heap_get(
			analysis->heap,
			step->slot ? hc_heap_find(analysis->heap, step->slot) : step->target);
		enum hc_access access = hc_dwarf_access(naming->dwarf, source.id);
		uint64_t holder = access == HC_ACCESS_NODE
					  ? hc_types_holder(naming->types, source.id) ?: UINT64_MAX
					  : 0;
		bool stays_in_container = holder && holder == container;
		container = holder;
		if (path->omitted && i == path->omitted_before) {
			if (!stays_in_container)
				hc_text_add(&expression, "->...");
			if (!session->settings->json)
				hc_out_line(session->out, "    ... %s more steps",
					    hc_grouped(path->omitted).text);
		}
		hc_text_truncate(&member, 0);
		// The thread-locals of a library that was loaded late lie in a block.
		const struct hc_variable *variable =
			hc_dwarf_variable_at(naming->dwarf, step->slot, &member);
		if (variable) {
			hc_text_truncate(&expression, 0);
			hc_text_printf(&expression, "%s%s", variable->name, hc_text_get(&member));
			reads_like_source = true;
		} else {
			hc_member_write(naming, &source, step->slot, &member);
			extend_expression(&expression, hc_text_get(&member), access,
					  stays_in_container);
		}
		write_step(session, naming, step,
			   variable		      ? expression.chars
			   : member.length	      ? member.chars
			   : access == HC_ACCESS_NODE ? "(link)"
						      : "*",
			   expression.chars);
	}
	if (!session->settings->json && reads_like_source && path->steps.count > 1)
		hc_out_line(session->out, "  path:    %s", expression.chars);
}

static void write_leak(struct hc_session *session, const struct hc_allocation *allocation)
{
	const uint64_t *unreferenced = hc_analysis_unreferenced(session->analysis);
	const struct hc_causes *causes = hc_analysis_causes_with(session->analysis, allocation->id);
	struct hc_out *out = session->out;
	HC_AUTO_TEXT headline = {0};
	hc_id chief;

	if (!unreferenced || !causes)
		return;
	const struct hc_cause *cause = hc_cause_of(causes, allocation->id, &chief);
	uint64_t lost_with = hc_heap_get(session->analysis->heap, chief).address;
	if (session->settings->json) {
		hc_json_address(out, "lost_with", lost_with);
		hc_json_object(out, "cause");
		hc_json_cause(session, cause, true);
		hc_json_object_end(out);
		return;
	}
	if (hc_bit_test(unreferenced, allocation->id))
		hc_out_line(out, "  why:     nothing in use points at it");
	else if (chief != allocation->id)
		hc_out_line(out,
			    "  why:     it was lost with %" PRIx64 "; see: list incoming %" PRIx64,
			    lost_with, allocation->address);
	else
		hc_out_line(out,
			    "  why:     only leaked allocations point at it; see: list incoming "
			    "%" PRIx64,
			    allocation->address);
	hc_cause_headline(cause, &headline);
	hc_out_line(out, "  cause:   %s, %s in all", headline.chars,
		    hc_human_size(cause->total.bytes).text);
}

void hc_write_reason(struct hc_session *session, const struct hc_allocation *allocation)
{
	const uint64_t *anchored = hc_analysis_anchored(session->analysis);
	bool json = session->settings->json;
	struct hc_path path = {0};

	if (!anchored || (hc_bit_test(anchored, allocation->id) &&
			  !hc_analysis_path(session->analysis, allocation->id, &path)))
		return;
	if (json)
		hc_json_array(session->out, "path");
	if (path.anchor)
		write_path(session, &path);
	if (json)
		hc_json_array_end(session->out);
	if (json && path.omitted)
		hc_json_number(session->out, "steps_omitted", path.omitted);
	if (!path.anchor && hc_heap_is_used(session->analysis->heap, allocation->id))
		write_leak(session, allocation);
	free(path.steps.items);
}
