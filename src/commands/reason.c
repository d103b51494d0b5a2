// Why an allocation is there: the path from its root, or what holds a leaked one.
#include "commands/describe.h"

#include "commands/reports.h"

#include <heapcore/analysis/path.h>
#include <heapcore/analysis/places.h>
#include <heapcore/naming/script.h>
#include <heapcore/naming/variables.h>

#include <inttypes.h>

void hc_write_title(const struct hc_naming *naming, const struct hc_allocation *allocation,
		    struct hc_text *out)
{
	const struct hc_label *label = hc_naming_label(naming, allocation->id);

	if (hc_label_identifies(label))
		hc_text_printf(out, "%s%s", label->name, hc_label_caveat(label));
	else
		hc_text_printf(out, "%s bytes", hc_grouped(allocation->size).text);
}

// Continues an expression such as `table.buckets[12]` through the pointer that it names. A
// container's nodes and links all come to one `[...]`.
static void extend_expression(struct hc_text *expression, const struct hc_member_path *member,
			      enum hc_access access, bool stays_in_container)
{
	enum hc_step_kind first = hc_member_path_first(member);

	if (access == HC_ACCESS_NODE) {
		if (!stays_in_container)
			hc_text_add(expression, "[...]");
		hc_member_path_write(member, hc_step_is_bracketed(first), expression);
	} else if (first == HC_STEP_FIELD && access == HC_ACCESS_ARROW) {
		hc_text_printf(expression, "->%s", member->steps[0].name);
		hc_member_path_write(member, 1, expression);
	} else if (first == HC_STEP_OFFSET) {
		hc_text_printf(expression, "->[+0x%" PRIx64 "]", member->steps[0].number);
	} else {
		hc_member_path_write(member, 0, expression);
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
		hc_json_string(out, "type", hc_naming_label(naming, target.id)->name);
		hc_json_address_or_null(out, "from", step->slot);
		hc_json_bool(out, "weak", step->is_weak);
		hc_json_object_end(out);
		return;
	}
	hc_write_title(naming, &target, &title);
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

// Whether two steps lead from like blocks to like blocks, as along a list or down a tree.
static bool is_repeated(const struct hc_naming *naming, const struct hc_step *step)
{
	const char *before = hc_label_type(hc_naming_label(naming, step[-1].target));
	const char *now = hc_label_type(hc_naming_label(naming, step->target));
	struct hc_allocation source = hc_heap_get(naming->heap, step[-1].target);

	if (step->is_weak || before != now ||
	    !hc_range_has(hc_allocation_range(&source), step->slot))
		return false;
	return now || source.size == hc_heap_get(naming->heap, step->target).size ||
	       (step[-1].slot && hc_heap_find(naming->heap, step[-1].slot) != HC_NO_ID &&
		step->slot - source.address ==
			step[-1].slot -
				hc_heap_get(naming->heap, hc_heap_find(naming->heap, step[-1].slot))
					.address);
}

// The text shows the first and the last step of a run of repeated ones; JSON has all.
static bool is_folded(const struct hc_naming *naming, const struct hc_path *path, size_t index)
{
	const struct hc_step *step = &path->steps.items[index];
	bool is_at_gap = path->omitted && index == path->omitted_before;

	return index > 1 && index + 1 < path->steps.count &&
	       (is_at_gap || is_repeated(naming, step)) &&
	       ((path->omitted && index + 1 == path->omitted_before) ||
		is_repeated(naming, step + 1)) &&
	       (is_at_gap || (path->omitted && index - 1 == path->omitted_before) ||
		is_repeated(naming, step - 1));
}

struct walk {
	struct hc_text expression;
	uint64_t container;
	size_t skipped;
	bool reads_like_source;
};

static void take_step(struct hc_session *session, const struct hc_naming *naming,
		      const struct hc_step *step, struct walk *walk)
{
	const struct hc_heap *heap = naming->heap;
	struct hc_allocation source = hc_heap_get(heap, step->source);
	enum hc_access access = hc_naming_access(naming, source.id);
	uint64_t container =
		access == HC_ACCESS_NODE ? hc_naming_header(naming, source.id) ?: UINT64_MAX : 0;
	bool stays_in_container = container && container == walk->container;
	struct hc_member_path member;
	HC_AUTO_TEXT holder = {0};

	walk->container = container;
	if (walk->skipped && !stays_in_container)
		hc_text_add(&walk->expression, "->...");
	if (walk->skipped && !session->settings->json)
		hc_out_line(session->out, "    ... %s more step%s", hc_grouped(walk->skipped).text,
			    hc_plural(walk->skipped));
	walk->skipped = 0;
	// The thread-locals of a library that was loaded late lie in a block.
	const struct hc_variable *variable = hc_naming_variable_at(naming, step->slot, &member);
	if (variable) {
		hc_text_add(&holder, variable->name);
		hc_text_truncate(&walk->expression, 0);
		hc_text_add(&walk->expression, variable->name);
		hc_member_path_write(&member, 0, &walk->expression);
		walk->reads_like_source = true;
	} else {
		hc_naming_member_path(naming, &source, step->slot - source.address, &member);
		if (hc_script_write_key(naming, &source, step->slot, &holder)) {
			hc_text_add(&walk->expression, holder.chars);
			hc_member_path_clear(&member);
		}
		extend_expression(&walk->expression, &member, access, stays_in_container);
	}
	hc_member_path_write(&member, 0, &holder);
	write_step(session, naming, step,
		   holder.length ? holder.chars
		   : access == HC_ACCESS_NODE || hc_naming_is_script(naming, source.id) ? "(link)"
											: "*",
		   walk->expression.chars);
}

static void write_path(struct hc_session *session, const struct hc_path *path)
{
	const struct hc_naming *naming = hc_analysis_naming(session->analysis);
	HC_AUTO_PLACE place = {0};
	struct walk walk = {0};

	if (!naming)
		return;
	hc_place_of_anchor(session->analysis, naming, path->anchor, &place);
	write_root(session, path->anchor, &place);
	hc_text_add(&walk.expression, hc_text_get(&place.name));
	hc_member_path_write(&place.path, 0, &walk.expression);
	walk.reads_like_source = place.source == HC_PLACE_VARIABLE;
	write_step(session, naming, path->steps.items, walk.expression.chars,
		   walk.expression.chars);
	for (size_t i = 1; i < path->steps.count; i++) {
		walk.skipped += i == path->omitted_before ? path->omitted : 0;
		if (!session->settings->json && is_folded(naming, path, i))
			walk.skipped++;
		else
			take_step(session, naming, &path->steps.items[i], &walk);
	}
	if (!session->settings->json && walk.reads_like_source && path->steps.count > 1)
		hc_out_line(session->out, "  path:    %s", walk.expression.chars);
	free(walk.expression.chars);
}

static void write_lost_count(struct hc_session *session, const struct hc_allocation *allocation)
{
	struct hc_script_life life = hc_script_life_of(session->analysis->heap, allocation);

	if (life.fate == HC_FATE_COUNTED)
		hc_out_line(session->out, "  count:   %s reference%s, by the object's own count",
			    hc_grouped(life.count).text, hc_plural(life.count));
}

static void write_leak(struct hc_session *session, const struct hc_allocation *allocation)
{
	const uint64_t *unreferenced = hc_analysis_unreferenced(session->analysis);
	const struct hc_causes *causes = hc_analysis_causes_with(session->analysis, allocation->id);
	struct hc_out *out = session->out;
	HC_AUTO_TEXT headline = {0};
	HC_AUTO_TEXT alive = {0};
	hc_id chief;

	if (!unreferenced || !causes)
		return;
	const struct hc_cause *cause = hc_cause_of(causes, allocation->id, &chief);
	struct hc_total retained = hc_cause_instance_total(causes, allocation->id);
	uint64_t lost_with = hc_heap_get(session->analysis->heap, chief).address;
	bool has_look_alikes = hc_write_look_alikes(session->analysis, cause, &alive);
	if (session->settings->json) {
		hc_json_address(out, "lost_with", lost_with);
		hc_json_number_or_null(out, "retained", retained.bytes);
		hc_json_string(out, "look_alikes", has_look_alikes ? alive.chars : NULL);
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
	write_lost_count(session, allocation);
	if (retained.count > 1)
		hc_out_line(out,
			    "  retains: %s in %s allocations; see: summarize retained %" PRIx64,
			    hc_human_size(retained.bytes).text, hc_grouped(retained.count).text,
			    allocation->address);
	hc_cause_headline(cause, &headline);
	hc_out_line(out, "  cause:   %s, %s in all", headline.chars,
		    hc_human_size(cause->total.bytes).text);
	if (has_look_alikes)
		hc_out_line(out, "  alive:   %s", alive.chars);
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
