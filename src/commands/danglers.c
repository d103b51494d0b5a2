#include "commands/danglers.h"

#include "commands/describe.h"

#include <heapcore/analysis/places.h>

#include <inttypes.h>

enum {
	MOST_HOLDERS = 1000
};

static const struct {
	const char *key, *phrase;
} evidences[] = {
	[HC_LINK_POINTS_BACK] = {"points back", "the freed block points back"},
	[HC_LINK_IN_LIST] = {"in a list", "a link of a list whose other link is sound"},
	[HC_LINK_FITS_TYPE] = {"fits its type", "the field's type fits what is left"},
	[HC_LINK_PLAIN] = {NULL, NULL},
};

// For the many plain hints: the names from debug information would cost more than all the rest.
static void name_by_symbols(struct hc_analysis *analysis, const struct hc_dangling *dangling,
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

void hc_name_dangling(struct hc_analysis *analysis, const struct hc_naming *naming,
		      const struct hc_dangling *dangling, struct hc_text *out)
{
	HC_AUTO_PLACE place = {0};

	if (dangling->holder == HC_NO_ID) {
		hc_place_of_anchor(analysis, naming, &dangling->anchor, &place);
		hc_place_write(&place, out);
		return;
	}
	struct hc_allocation holder = hc_heap_get(analysis->heap, dangling->holder);
	if (!hc_naming_has_members(naming, holder.id)) {
		name_by_symbols(analysis, dangling, out);
		return;
	}
	hc_member_write(naming, &holder, dangling->anchor.slot, out);
	hc_text_add(out, out->length ? " of the " : "a link of the ");
	hc_write_title(naming, &holder, out);
	hc_text_printf(out, " at %" PRIx64, holder.address);
}

static void write_dangling(struct hc_session *session, const struct hc_dangling *dangling,
			   bool needs_name)
{
	const struct hc_naming *naming = needs_name ? hc_analysis_types(session->analysis) : NULL;
	const char *phrase = evidences[dangling->evidence].phrase;
	struct hc_out *out = session->out;
	HC_AUTO_TEXT name = {0};

	if (naming)
		hc_name_dangling(session->analysis, naming, dangling, &name);
	else
		name_by_symbols(session->analysis, dangling, &name);
	if (!session->settings->json) {
		hc_out_line(out, "    %s -> %" PRIx64 "%s%s", name.chars, dangling->anchor.value,
			    phrase ? ": " : "", phrase ?: "");
		return;
	}
	hc_json_object(out, NULL);
	hc_json_address_or_null(out, "address", dangling->anchor.slot);
	hc_json_string(out, "name", name.chars);
	hc_json_address(out, "target", dangling->anchor.value);
	hc_json_string(out, "evidence", evidences[dangling->evidence].key);
	hc_json_object_end(out);
}

static bool is_unnamed_in_frame(struct hc_analysis *analysis, const struct hc_naming *naming,
				const struct hc_dangling *dangling)
{
	HC_AUTO_PLACE place = {0};

	if (dangling->holder != HC_NO_ID ||
	    hc_anchor_kind(analysis->roots, &dangling->anchor) < HC_ROOT_STACK)
		return false;
	hc_place_of_anchor(analysis, naming, &dangling->anchor, &place);
	return place.source != HC_PLACE_VARIABLE;
}

bool hc_find_stale_holders(struct hc_analysis *analysis, struct hc_range block,
			   struct hc_danglers *out)
{
	HC_FREE uint64_t *target = hc_bitmap_create(analysis->heap->count);
	const struct hc_naming *naming = hc_analysis_types(analysis);
	HC_FREE_VEC __typeof__(out->first) unnamed = {0};
	size_t kept = 0;

	hc_bit_set(target, hc_heap_find(analysis->heap, block.start));
	if (!naming ||
	    !hc_analysis_danglers(analysis, (struct hc_dangler_query){target, block, MOST_HOLDERS},
				  out))
		return false;
	HC_EACH(holder, &out->first) {
		if (is_unnamed_in_frame(analysis, naming, holder))
			HC_PUSH(&unnamed, *holder);
		else
			out->first.items[kept++] = *holder;
	}
	HC_EACH(holder, &unnamed)
		out->first.items[kept++] = *holder;
	return true;
}

void hc_write_stale_holders(struct hc_session *session, const struct hc_danglers *holders,
			    uint64_t limit)
{
	size_t shown = HC_MIN(holders->first.count, limit);
	struct hc_out *out = session->out;

	if (session->settings->json)
		hc_json_array(out, "holders");
	else
		hc_out_line(out, "  %s",
			    holders->count ? "still pointed at by:"
					   : "nothing in use points at it now");
	for (size_t i = 0; i < shown; i++)
		write_dangling(session, &holders->first.items[i], true);
	if (session->settings->json)
		hc_json_array_end(out);
	else if (holders->count > shown)
		hc_out_line(out, "    ... and %s more", hc_grouped(holders->count - shown).text);
}

static void write_range(struct hc_session *session, const struct hc_danglers *hints, size_t from,
			size_t to)
{
	for (size_t i = from; i < to; i++)
		write_dangling(session, &hints->first.items[i],
			       hints->first.items[i].evidence != HC_LINK_PLAIN);
}

void hc_write_hints(struct hc_session *session, const struct hc_danglers *hints, bool with_plain)
{
	struct hc_out *out = session->out;
	size_t strong = 0;

	if (session->settings->json) {
		hc_json_number(out, "hint_count", hints->count);
		hc_json_array(out, "hints");
		write_range(session, hints, 0, hints->first.count);
		hc_json_array_end(out);
		return;
	}
	while (strong < hints->first.count && hints->first.items[strong].evidence != HC_LINK_PLAIN)
		strong++;
	if (hints->count)
		hc_out_newline(out);
	if (strong)
		hc_out_line(out,
			    "Hint, not a finding: structures in use seem to link to freed blocks.");
	write_range(session, hints, 0, strong);
	uint64_t rest = hints->count - strong;
	if (!rest)
		return;
	hc_out_line(out,
		    "%s%s%s word%s in use point%s at free memory, as in most healthy programs%s",
		    strong ? "" : "Hint, not a finding: ", hc_grouped(rest).text,
		    strong ? " more" : "", hc_plural(rest), rest == 1 ? "s" : "",
		    with_plain ? "." : "; see: corruption /limit 20");
	if (with_plain)
		write_range(session, hints, strong, hints->first.count);
}
