#include "commands/reports.h"

#include <heapcore/analysis/reach.h>
#include <heapcore/output/table.h>

#include <inttypes.h>

enum {
	ROWS_A_SCREEN = 17,
	ROOTS_ALWAYS_SHOWN = 4,
	JSON_CHILDREN = 50,
	JSON_ROOTS = 1000
};

static bool matches(const struct hc_ownership *ownership, const struct hc_owner *row,
		    const char *word)
{
	HC_AUTO_TEXT text = {0};

	hc_owner_path(ownership, row, &text);
	if (hc_ends_with(hc_text_get(&text), word))
		return true;
	hc_text_truncate(&text, 0);
	hc_owner_label(row, &text);
	return strstr(hc_text_get(&text), word);
}

// A number is a place among the children; other words match the nearest, then the largest, row.
static struct hc_error *descend(const struct hc_ownership *ownership, const char *word,
				const struct hc_owner **row)
{
	HC_FREE_VEC hc_u32s queue = {0};
	uint64_t place;

	if (strspn(word, "0123456789") == strlen(word) && hc_parse_number(word, 10, &place)) {
		if (!place || place > (*row)->children.count)
			return hc_error_new(
				"there is no row %s here; give a number from 1 to %zu, or a name",
				word, (*row)->children.count);
		*row = &ownership->rows.items[(*row)->children.items[place - 1]];
		return NULL;
	}
	HC_PUSH(&queue, *row - ownership->rows.items);
	for (size_t at = 0; at < queue.count; at++) {
		const struct hc_owner *candidate = &ownership->rows.items[queue.items[at]];
		if (at && matches(ownership, candidate, word)) {
			*row = candidate;
			return NULL;
		}
		HC_EACH(child, &candidate->children)
			HC_PUSH(&queue, *child);
	}
	return hc_error_new(
		"no owner, field or type here matches '%.80s'; give a name that 'top' shows", word);
}

// Recurses once for each level of the tree, whose depth is capped.
static void write_json_row(struct hc_session *session, const struct hc_ownership *ownership,
			   const struct hc_owner *row, uint64_t limit)
{
	struct hc_out *out = session->out;
	HC_AUTO_TEXT label = {0};
	HC_AUTO_TEXT path = {0};

	hc_owner_label(row, &label);
	hc_owner_path(ownership, row, &path);
	hc_json_object(out, NULL);
	hc_json_string(out, "name", hc_text_get(&label));
	hc_json_string(out, "path", hc_text_get(&path));
	hc_json_string(out, "type", row->type);
	hc_json_total(out, row->retained);
	hc_json_number(out, "own_bytes", row->own.bytes);
	hc_json_number(out, "instances", HC_MAX(row->instances, 1));
	hc_json_bool(out, "shared", row->is_shared);
	hc_json_bool(out, "guess", row->type && !row->has_sure_type);
	hc_json_address_or_null(
		out, "example",
		row->own.count ? hc_heap_get(session->analysis->heap, row->example).address : 0);
	hc_json_array(out, "children");
	for (size_t i = 0; i < HC_MIN(row->children.count, limit); i++)
		write_json_row(session, ownership, &ownership->rows.items[row->children.items[i]],
			       limit);
	hc_json_array_end(out);
	hc_json_object_end(out);
}

// The largest rows at any depth, each only after its parent. Slivers are left out unless asked for.
static bool *choose_rows(const struct hc_ownership *ownership, const struct hc_owner *top,
			 uint64_t limit, bool is_asked)
{
	const struct hc_owner *rows = ownership->rows.items;
	bool *shown = hc_alloc(ownership->rows.count, sizeof(bool));
	HC_FREE_VEC HC_VEC(struct next {
		const struct hc_owner *parent;
		size_t place;
	}) open = {0};

	HC_PUSH(&open, {top, 0});
	for (uint64_t count = 0; count < limit; count++) {
		struct next *best = NULL;
		uint64_t best_worth = 0;
		HC_EACH(next, &open) {
			if (next->place == next->parent->children.count)
				continue;
			uint64_t worth =
				rows[next->parent->children.items[next->place]].retained.bytes;
			bool is_due = next->parent == top && next->place < ROOTS_ALWAYS_SHOWN;
			if (!is_due && !is_asked && 200 * worth < top->retained.bytes)
				continue;
			worth = is_due && count + ROOTS_ALWAYS_SHOWN - next->place >= limit
					? UINT64_MAX
					: worth;
			best = worth > best_worth ? next : best;
			best_worth = HC_MAX(worth, best_worth);
		}
		if (!best)
			break;
		uint32_t index = best->parent->children.items[best->place++];
		shown[index] = true;
		if (rows[index].children.count)
			HC_PUSH(&open, {&rows[index], 0});
	}
	return shown;
}

static void add_cells(struct hc_table *table, struct hc_total total, uint64_t whole,
		      uint64_t instances)
{
	hc_table_cell(table, "%s", hc_human_size(total.bytes).text);
	if (whole)
		hc_table_cell(table, "%.0f%%", 100.0 * (double)total.bytes / (double)whole);
	else
		hc_table_cell(table, "%s", "");
	hc_table_cell(table, "%s", hc_grouped(total.count).text);
	hc_table_cell(table, "%s",
		      instances > 1 ? hc_human_size(total.bytes / instances).text : "");
}

static void add_rows(struct hc_table *table, const struct hc_ownership *ownership,
		     const struct hc_owner *parent, const bool *shown, int depth)
{
	struct hc_total rest = {0};
	size_t hidden = 0;

	HC_EACH(index, &parent->children) {
		const struct hc_owner *row = &ownership->rows.items[*index];
		HC_AUTO_TEXT label = {0};
		if (!shown[*index]) {
			hc_total_add(&rest, row->retained);
			hidden++;
			continue;
		}
		hc_owner_label(row, &label);
		add_cells(table, row->retained, parent->retained.bytes, row->instances);
		hc_table_cell(table, "%*s%s", 2 * depth, "", hc_text_get(&label));
		add_rows(table, ownership, row, shown, depth + 1);
	}
	if (hidden && (!depth || parent == ownership->rows.items)) {
		add_cells(table, rest, parent->retained.bytes, 0);
		hc_table_cell(table, "(%s more)", hc_grouped(hidden).text);
	}
}

static void write_ending(struct hc_session *session, const struct hc_ownership *ownership,
			 const struct hc_owner *top)
{
	bool is_whole = top == ownership->rows.items;
	const struct hc_owner *largest =
		is_whole ? &ownership->rows.items[top->children.items[0]] : top;
	const struct hc_owner *place = hc_owner_accumulation(ownership, largest), *sampled = place;
	HC_AUTO_TEXT path = {0};

	hc_owner_path(ownership, place, &path);
	hc_out_styled_line(session->out, HC_BOLD, "Memory accumulates in %s: %s in %s allocation%s",
			   path.chars, hc_human_size(place->retained.bytes).text,
			   hc_grouped(place->retained.count).text,
			   hc_plural(place->retained.count));
	hc_write_notes(session);
	while (!sampled->own.count)
		sampled = &ownership->rows.items[sampled->children.items[0]];
	uint64_t example = hc_heap_get(session->analysis->heap, sampled->example).address;
	if (is_whole && largest->children.count)
		hc_out_line(session->out, "Next: top 1, or explain %" PRIx64, example);
	else
		hc_out_line(session->out, "Next: explain %" PRIx64, example);
}

static void write_text(struct hc_session *session, const struct hc_ownership *ownership,
		       const struct hc_owner *top, struct hc_total leaked, uint64_t limit)
{
	HC_FREE bool *shown = choose_rows(
		ownership, top, limit == UINT64_MAX ? ROWS_A_SCREEN : limit, limit != UINT64_MAX);
	struct hc_table table = {.alignments = "rrrrl"};
	HC_AUTO_TEXT label = {0};
	bool is_whole = top == ownership->rows.items;

	hc_table_heading(&table, "RETAINED\tSHARE\tALLOCATIONS\tEACH\tOWNER");
	if (!is_whole) {
		hc_owner_label(top, &label);
		add_cells(&table, top->retained, 0, top->instances);
		hc_table_cell(&table, "%s", hc_text_get(&label));
	}
	add_rows(&table, ownership, top, shown, !is_whole);
	if (is_whole && leaked.count) {
		add_cells(&table, leaked, 0, 0);
		hc_table_cell(&table, "(leaked; see: leaks)");
	}
	hc_table_write(&table, session->out);
	if (top->retained.count)
		write_ending(session, ownership, top);
	else
		hc_out_line(session->out, "No allocation is anchored. Next: memory");
}

static struct hc_error *run_top(struct hc_session *session, struct hc_args args)
{
	uint64_t limit = UINT64_MAX;
	struct hc_error *error = hc_take_limit(&args, &limit);

	if (error)
		return error;
	const struct hc_ownership *ownership = hc_analysis_ownership(session->analysis);
	const uint64_t *lost = hc_analysis_leaked(session->analysis);
	if (!ownership || !lost)
		return hc_error_cancelled();
	const struct hc_owner *top = ownership->rows.items;
	HC_EACH(word, &args)
		if ((error = descend(ownership, *word, &top)))
			return error;
	struct hc_total leaked = hc_heap_total(session->analysis->heap, lost);
	if (!session->settings->json) {
		write_text(session, ownership, top, leaked, limit);
		return NULL;
	}
	uint64_t children = limit == UINT64_MAX ? JSON_CHILDREN : limit;
	hc_json_total(session->out, top->retained);
	hc_json_array(session->out, "owners");
	if (args.count)
		write_json_row(session, ownership, top, children);
	for (size_t i = 0; !args.count && i < HC_MIN(top->children.count,
						     limit == UINT64_MAX ? JSON_ROOTS : limit);
	     i++)
		write_json_row(session, ownership, &ownership->rows.items[top->children.items[i]],
			       children);
	hc_json_array_end(session->out);
	hc_json_object(session->out, "leaked");
	hc_json_total(session->out, leaked);
	hc_json_object_end(session->out);
	return NULL;
}

const struct hc_command hc_command_top = {
	.name = "top",
	.usage = "[PATH]... [/limit N]",
	.summary = "Show who holds the memory, as a tree of owners",
	.details = "An owner retains what would be freed with it. SHARE is of the row above it in "
		   "the tree.\n"
		   "Each word of PATH goes deeper: a part of a name or type, or a row's place from "
		   "1.\n",
	.examples = "top\ntop 1 /limit 40\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.run = run_top,
};
