#include "commands/report_blocks.h"

#include <heapcore/analysis/block_name.h>
#include <heapcore/analysis/group_origin.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/output/page.h>

enum {
	MOST_CAUSES = 100,
	MOST_TYPES = 500, // in each state
	MOST_ORIGINS = 20 // of the causes, and of the types in each state
};

void hc_report_maker(struct hc_out *out, const char *site, const struct hc_origin *origin)
{
	HC_AUTO_TEXT calls = {0};
	bool has_site = site && *site;

	hc_text_add_origin(&calls, "", has_site ? NULL : origin);
	hc_page_name(out, "site", has_site ? site : NULL);
	hc_page_name(out, "origin", calls.chars);
}

void hc_report_cause_maker(struct hc_analysis *analysis, const struct hc_cause *cause,
			   struct hc_out *out)
{
	HC_AUTO_TEXT site = {0};

	if (cause->site || cause->likely_site)
		hc_sites_describe(hc_analysis_sites(analysis), cause->site ?: cause->likely_site,
				  &site);
	if (cause->likely_site)
		hc_text_add(&site, " (probably, by likeness)");
	hc_report_maker(out, site.chars,
			site.chars ? NULL : hc_analysis_origin(analysis, cause->example));
}

static void write_cause(const struct hc_session *session, const struct hc_cause *cause,
			bool with_origin, struct hc_out *out)
{
	hc_json_object(out, NULL);
	hc_page_name(out, "name", cause->name);
	hc_json_array(out, "steps");
	HC_EACH(step, &cause->steps) {
		hc_json_object(out, NULL);
		hc_page_name(out, "block", step->block);
		hc_page_name(out, "member", step->member);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
	hc_json_number(out, "instances", cause->instances);
	hc_json_total(out, cause->total);
	hc_json_address(out, "example",
			hc_heap_get(session->analysis->heap, cause->example).address);
	hc_page_name(out, "sample", session->settings->with_contents ? cause->sample : NULL);
	if (with_origin || cause->site || cause->likely_site)
		hc_report_cause_maker(session->analysis, cause, out);
	hc_json_string(out, "doubt", cause->doubt);
	hc_json_object_end(out);
}

static void write_causes(const struct hc_session *session, const char *key,
			 const struct hc_causes *causes, struct hc_out *out)
{
	if (!causes)
		return;
	hc_json_object(out, key);
	hc_json_total(out, causes->total);
	hc_json_number(out, "cause_count", causes->list.count);
	hc_json_array(out, "causes");
	for (size_t i = 0; i < HC_MIN(causes->list.count, MOST_CAUSES); i++)
		write_cause(session, &causes->list.items[i], i < MOST_ORIGINS, out);
	hc_json_array_end(out);
	hc_json_object_end(out);
}

void hc_report_causes(const struct hc_session *session, struct hc_out *out)
{
	write_causes(session, "leaks", hc_analysis_leak_causes(session->analysis), out);
	write_causes(session, "doubtful", hc_analysis_doubtful_causes(session->analysis), out);
}

static void write_type(const struct hc_session *session, const struct hc_group *group,
		       struct hc_out *out)
{
	const struct hc_heap *heap = session->analysis->heap;
	struct hc_allocation example = hc_heap_get(heap, group->example);
	const char *type = hc_label_type(group->label);
	HC_AUTO_TEXT name = {0};
	HC_AUTO_TEXT sample = {0};

	hc_block_name(type, group->label->confidence == HC_GUESSED_TYPE, group->size, &name);
	if (session->settings->with_contents)
		hc_contents_sample(heap, &example, &sample);
	hc_page_name(out, "name", name.chars);
	hc_page_name(out, "remark", type ? NULL : group->label->name);
	hc_json_string(out, "source", hc_label_source_name(group->label));
	hc_json_total(out, group->total);
	hc_json_number_or_null(out, "size", group->size);
	hc_page_name(out, "sample", sample.chars);
}

// Returns how many groups there are, written or not.
static size_t write_types(const struct hc_session *session, const struct hc_naming *naming,
			  const uint64_t *members, const char *state, struct hc_out *out)
{
	struct hc_analysis *analysis = session->analysis;
	const struct hc_sites *sites = hc_analysis_sites(analysis);
	HC_FREE_VEC hc_groups groups = {0};

	if (sites)
		hc_summarize_in_detail(naming, sites, members, &groups);
	else
		hc_summarize(naming, members, &groups);
	for (size_t i = 0; i < HC_MIN(groups.count, MOST_TYPES); i++) {
		const struct hc_group *group = &groups.items[i];
		bool wants_origin = i < MOST_ORIGINS && group->label->confidence != HC_SURE_TYPE;
		hc_json_object(out, NULL);
		write_type(session, group, out);
		hc_json_string(out, "state", state);
		hc_report_maker(out, group->site ? group->site->name : NULL,
				wants_origin && !group->site
					? hc_analysis_group_origin(analysis, members, group)
					: NULL);
		hc_json_object_end(out);
	}
	return groups.count;
}

uint64_t hc_report_types(const struct hc_session *session, struct hc_out *out)
{
	struct hc_analysis *analysis = session->analysis;
	const struct hc_heap *heap = analysis->heap;
	const struct hc_naming *naming = hc_analysis_naming(analysis);
	const struct hc_doubts *doubts = hc_analysis_doubts(analysis);
	const uint64_t *leaked = hc_analysis_leaked(analysis);
	const uint64_t *garbage = hc_analysis_garbage(analysis);
	uint64_t type_count = 0, garbage_bytes = 0;

	if (!naming || !doubts || !leaked || !garbage)
		return 0;
	HC_FREE uint64_t *doubtful = hc_bitmap_copy(doubts->anchored, heap->count);
	HC_FREE uint64_t *rest = hc_bitmap_copy(heap->used, heap->count);
	hc_bitmap_unite(doubtful, doubts->leaked, heap->count);
	// A block has the first of these states that applies.
	const struct {
		const char *name;
		const uint64_t *members;
	} states[] = {{"doubtful", doubtful},
		      {"leaked", leaked},
		      {"garbage", garbage},
		      {"reachable", heap->used}};
	hc_json_array(out, "types");
	for (size_t i = 0; i < HC_LENGTH(states); i++) {
		HC_FREE uint64_t *members = hc_bitmap_copy(states[i].members, heap->count);
		hc_bitmap_intersect(members, rest, heap->count);
		hc_bitmap_subtract(rest, members, heap->count);
		type_count += write_types(session, naming, members, states[i].name, out);
		if (states[i].members == garbage)
			garbage_bytes = hc_heap_total(heap, members).bytes;
	}
	hc_json_array_end(out);
	hc_json_number(out, "type_count", type_count);
	return garbage_bytes;
}
