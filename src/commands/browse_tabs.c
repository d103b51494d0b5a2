#include "commands/browse_tabs.h"

#include "commands/origin.h"
#include "commands/reports.h"
#include "commands/top_table.h"

#include <heapcore/analysis/flame.h>
#include <heapcore/analysis/group_origin.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/analysis/summary.h>
#include <heapcore/util/work.h>

enum {
	MOST_ORIGINS = 50 // of causes and of types, from the first
};

static uint64_t address_of(const struct hc_analysis *analysis, hc_id id)
{
	return id == HC_NO_ID ? 0 : hc_heap_get(analysis->heap, id).address;
}

static uint64_t key_of(const char *type, uint64_t size)
{
	return type ? hc_hash_text(type) : size;
}

// Only its name and type, unless a sibling has those too: a row's blocks may be of one size at
// first, and of several later.
static uint64_t key_of_owner(const struct hc_owner *row, const struct hc_map *namesakes)
{
	uint64_t key = hc_hash_mix(hc_hash_text(row->name), key_of(row->type, 0));
	const uint64_t *count =
		namesakes ? hc_map_find(namesakes, hc_hash_mix(key, row->parent)) : NULL;

	return count && *count > 1 ? hc_hash_mix(key, row->size) : key;
}

static void add_owners(struct hc_browse_model *model, struct hc_analysis *analysis,
		       const struct hc_ownership *ownership)
{
	const struct hc_owner *rows = ownership->rows.items;
	HC_AUTO_MAP namesakes = {0};

	HC_EACH(row, &ownership->rows)
		++*hc_map_at(&namesakes, hc_hash_mix(key_of_owner(row, NULL), row->parent));
	hc_browse_add_tab(model, "Owners", "No allocation is anchored.", rows->held);
	for (uint32_t i = 1; i < ownership->rows.count && !hc_cancelled(); i++) {
		const struct hc_owner *row = &rows[i];
		HC_AUTO_TEXT label = {0};
		hc_owner_name(row, &label);
		hc_owner_details(analysis, ownership, row,
				 row->held.bytes >= rows->held.bytes / HC_LEAST_SHARE_WITH_ORIGIN,
				 &label);
		hc_browse_add_row(model, (struct hc_browse_row){
						 .parent = row->parent,
						 .label = hc_text_get(&label),
						 .total = row->held,
						 .key = key_of_owner(row, &namesakes),
						 .kind = HC_BROWSED_OWNER,
						 .index = i,
						 .example = address_of(analysis, row->example)});
	}
}

static void add_causes(struct hc_browse_model *model, struct hc_analysis *analysis,
		       const struct hc_causes *causes, enum hc_browsed kind)
{
	for (uint32_t i = 0; i < causes->list.count; i++) {
		const struct hc_cause *cause = &causes->list.items[i];
		HC_AUTO_TEXT label = {0};
		hc_text_add(&label, kind == HC_BROWSED_DOUBT ? "doubtful: " : "");
		hc_cause_headline(cause, &label);
		if (cause->site) {
			hc_text_add(&label, ", from ");
			hc_sites_describe(hc_analysis_sites(analysis), cause->site, &label);
		} else if (cause->likely_site) {
			hc_text_add(&label, ", by likeness probably from ");
			hc_sites_describe(hc_analysis_sites(analysis), cause->likely_site, &label);
		} else if (i < MOST_ORIGINS) {
			hc_text_add_origin(&label, ", ",
					   hc_analysis_origin(analysis, cause->example));
		}
		hc_browse_add_row(
			model,
			(struct hc_browse_row){.label = label.chars,
					       .total = cause->total,
					       .is_leaked = kind == HC_BROWSED_LEAK,
					       .key = hc_hash_mix(hc_hash_text(cause->name), kind),
					       .kind = kind,
					       .index = i,
					       .example = address_of(analysis, cause->example)});
	}
}

static void add_leaks(struct hc_browse_model *model, struct hc_session *session,
		      const struct hc_causes *lost, const struct hc_causes *doubtful)
{
	struct hc_total whole = lost->total;

	hc_total_add(&whole, doubtful->total);
	hc_browse_add_tab(model, "Leaks",
			  hc_leaks_are_sure(session)
				  ? "Nothing is lost."
				  : "Cannot tell: no leak shows in what could be read.",
			  whole);
	add_causes(model, session->analysis, lost, HC_BROWSED_LEAK);
	add_causes(model, session->analysis, doubtful, HC_BROWSED_DOUBT);
}

static void add_types(struct hc_browse_model *model, struct hc_analysis *analysis,
		      const struct hc_naming *naming)
{
	const uint64_t *used = analysis->heap->used;
	HC_FREE_VEC hc_groups groups = {0};

	hc_summarize(naming, used, &groups);
	hc_browse_add_tab(model, "Types", "Nothing is allocated.",
			  hc_heap_total(analysis->heap, used));
	HC_EACH(group, &groups) {
		const char *type = group->label->name;
		HC_AUTO_TEXT label = {0};
		hc_text_printf(&label, "%s x ", hc_grouped(group->total.count).text);
		if (type)
			hc_text_printf(&label, "%s%s", type, hc_label_caveat(group->label));
		else
			hc_text_printf(&label, "%s-byte block",
				       hc_grouped(group->total.bytes / group->total.count).text);
		if (group - groups.items < MOST_ORIGINS && !hc_label_identifies(group->label))
			hc_text_add_origin(&label, ", ",
					   hc_analysis_group_origin(analysis, used, group));
		hc_browse_add_row(
			model, (struct hc_browse_row){
				       .label = label.chars,
				       .total = group->total,
				       .key = hc_hash_mix(
					       key_of(type, 0),
					       hc_label_identifies(group->label) ? 0 : group->size),
				       .example = address_of(analysis, group->example)});
	}
}

static uint32_t add_part(struct hc_browse_model *model, uint32_t parent, const char *name,
			 struct hc_total total)
{
	return hc_browse_add_row(model, (struct hc_browse_row){.parent = parent,
							       .label = name,
							       .total = total,
							       .key = hc_hash_text(name),
							       .kind = HC_BROWSED_MEMORY});
}

static struct hc_total bytes(uint64_t amount)
{
	return (struct hc_total){0, amount};
}

static void add_memory(struct hc_browse_model *model, const struct hc_memory *memory,
		       struct hc_total leaked)
{
	const uint64_t *parts = memory->parts;

	hc_browse_add_tab(model, "Memory", "", bytes(memory->total));
	uint32_t heap = add_part(
		model, 0, "malloc's heap",
		bytes(memory->used.bytes + parts[HC_PART_OVERHEAD] + hc_memory_free(memory)));
	uint32_t used = add_part(model, heap, "used", memory->used);
	add_part(model, used, "anchored",
		 (struct hc_total){memory->used.count - leaked.count,
				   memory->used.bytes - leaked.bytes});
	add_part(model, used, "leaked", leaked);
	add_part(model, heap, "overhead",
		 bytes(parts[HC_PART_OVERHEAD] - hc_memory_unreadable(memory)));
	add_part(model, heap, "unreadable", bytes(hc_memory_unreadable(memory)));
	uint32_t unused = add_part(model, heap, "free", bytes(hc_memory_free(memory)));
	HC_EACH(part, &memory->free_parts)
		add_part(model, unused, part->phrase, bytes(part->bytes));
	add_part(model, 0, "stacks", bytes(parts[HC_PART_STACKS]));
	add_part(model, 0, "data of the program and its libraries", bytes(parts[HC_PART_MODULES]));
	if (memory->reserved)
		add_part(model, 0, "retained: addresses that malloc keeps, without pages",
			 bytes(memory->reserved));
	add_part(model, 0, "other mappings", bytes(parts[HC_PART_OTHER] - memory->reserved));
}

static void add_sites(struct hc_browse_model *model, const struct hc_flame *flame)
{
	hc_browse_add_tab(model, "Sites", "No allocation was recorded.", flame->nodes.items->total);
	for (size_t i = 1; i < flame->nodes.count; i++) {
		const struct hc_flame_node *node = &flame->nodes.items[i];
		hc_browse_add_row(model, (struct hc_browse_row){.parent = node->parent,
								.label = node->name,
								.total = node->total,
								.is_leaked = node->leaked ==
									     node->total.bytes,
								.key = hc_hash_text(node->name),
								.example = node->example});
	}
}

// The gravest thing that the rows do not show.
static void write_warning(struct hc_analysis *analysis, struct hc_text *out)
{
	if (analysis->caveats.gaps.list.count)
		hc_text_printf(out, "Counts may be off: %s", analysis->caveats.gaps.list.items[0]);
	else if (analysis->heap->damage.count)
		hc_text_add(out, "The heap is corrupt, so counts may be off; see: corruption");
	else if (analysis->heap->hidden_leaks.list.count)
		hc_text_printf(out, "Leaks may be hidden: %s",
			       analysis->heap->hidden_leaks.list.items[0]);
	else if (analysis->core->crashed)
		hc_text_add(out, "The process crashed; see: overview");
}

static void add_title(struct hc_browse_model *model, struct hc_analysis *analysis,
		      struct hc_total used, struct hc_total leaked)
{
	struct hc_moment moment = hc_moment_of(analysis->core);
	HC_FREE char *title =
		hc_format("%s: %s used, %s leaked", moment.program, hc_human_size(used.bytes).text,
			  hc_human_size(leaked.bytes).text);
	HC_AUTO_TEXT warning = {0};

	write_warning(analysis, &warning);
	model->title = hc_names_intern(&model->strings, title);
	model->warning = warning.length ? hc_names_intern(&model->strings, warning.chars) : NULL;
	model->taken_at = moment.taken_at;
}

struct hc_browse_model *hc_browse_tabs_create(struct hc_session *session)
{
	struct hc_analysis *analysis = session->analysis;
	const struct hc_ownership *ownership = hc_analysis_ownership(analysis);
	const struct hc_causes *lost = hc_analysis_leak_causes(analysis),
			       *doubtful = hc_analysis_doubtful_causes(analysis);
	const struct hc_naming *naming = hc_analysis_naming(analysis);
	const struct hc_memory *memory = hc_analysis_memory(analysis);
	const uint64_t *leaked = hc_analysis_leaked(analysis);
	HC_AUTO(hc_flame) *sites = hc_flame_of_sites(analysis);

	if (!ownership || !lost || !doubtful || !naming || !memory || !leaked)
		return NULL;
	HC_AUTO(hc_browse_model) *model = HC_NEW(struct hc_browse_model);
	add_owners(model, analysis, ownership);
	add_leaks(model, session, lost, doubtful);
	add_types(model, analysis, naming);
	add_memory(model, memory, hc_heap_total(analysis->heap, leaked));
	if (sites)
		add_sites(model, sites);
	add_title(model, analysis, memory->used, lost->total);
	return hc_cancelled() ? NULL : HC_TAKE(model);
}
