#include "commands/top_table.h"

#include "commands/origin.h"

#include <heapcore/naming/contents.h>
#include <heapcore/output/table.h>

enum {
	LINES_A_SCREEN = 18,
	ROOTS_ALWAYS_SHOWN = 4,
	MOST_RIVALS_SHOWN = 2,
	SLIVER = 200 // as a divisor of the whole
};

// A row, and the one that is shown for it: the end of a long way through single blocks.
struct line {
	const struct hc_owner *first, *row;
	size_t parent, children; // a line's index, and how many of the row's children are shown
};

struct screen {
	struct hc_session *session;
	const struct hc_ownership *ownership;
	HC_VEC(struct line) lines; // the first is the top
	struct hc_table table;
};

bool hc_owner_sample(const struct hc_heap *heap, const struct hc_owner *row, struct hc_text *out)
{
	if (row->type || !row->own.count)
		return false;
	struct hc_allocation example = hc_heap_get(heap, row->example);
	HC_AUTO_TEXT sample = {0};
	bool is_text = hc_contents_sample(heap, &example, &sample);
	hc_text_add(out, is_text ? sample.chars : "");
	return is_text;
}

const struct hc_origin *hc_owner_origin(struct hc_analysis *analysis, const struct hc_owner *row)
{
	return row->own.count && !row->has_sure_type ? hc_analysis_origin(analysis, row->example)
						     : NULL;
}

static const struct hc_owner *child_of(const struct screen *screen, const struct hc_owner *row,
				       size_t place)
{
	return &screen->ownership->rows.items[row->children.items[place]];
}

static const struct hc_owner *skip_long_way(const struct screen *screen,
					    const struct hc_owner *first)
{
	enum {
		SHORTEST_SKIPPED = 2,
		NEARLY_ALL_PERCENT = 95
	};
	const struct hc_owner *last = first;
	unsigned skipped = 0;

	while (first->parent && last->own.count <= 1 && last->children.count &&
	       100 * child_of(screen, last, 0)->held.bytes >=
		       NEARLY_ALL_PERCENT * first->held.bytes) {
		last = child_of(screen, last, 0);
		skipped++;
	}
	// Types on the way are worth a line, unless they are many.
	return skipped >= SHORTEST_SKIPPED + (first->type ? 2U : 0) ? last : first;
}

// The largest rows at any depth, each only after its parent. Slivers are left out unless asked for.
static void choose_lines(struct screen *screen, uint64_t limit)
{
	bool is_asked = limit != UINT64_MAX;
	uint64_t room = is_asked ? limit : LINES_A_SCREEN,
		 whole = screen->lines.items->row->held.bytes;

	while (room) {
		size_t best = 0;
		uint64_t best_worth = 0;
		for (size_t i = 0; i < screen->lines.count; i++) {
			const struct line *line = &screen->lines.items[i];
			if (line->children == line->row->children.count)
				continue;
			uint64_t worth = child_of(screen, line->row, line->children)->held.bytes;
			bool is_due = !i && line->children < ROOTS_ALWAYS_SHOWN;
			if (!is_due && !is_asked && SLIVER * worth < whole)
				continue;
			worth = is_due && room <= ROOTS_ALWAYS_SHOWN - line->children + 1
					? UINT64_MAX
					: worth;
			best = worth > best_worth ? i : best;
			best_worth = HC_MAX(worth, best_worth);
		}
		struct line *parent = &screen->lines.items[best];
		// A first child brings a line for the rest with it.
		uint64_t needed = 1 + (!is_asked && best && !parent->children);
		if (!best_worth || needed > room)
			return;
		room -= needed;
		const struct hc_owner *child = child_of(screen, parent->row, parent->children++);
		HC_PUSH(&screen->lines, {child, skip_long_way(screen, child), best, 0});
	}
}

static void add_figures(struct hc_table *table, struct hc_total total, uint64_t whole)
{
	hc_table_cell(table, "%s", hc_human_size(total.bytes).text);
	if (whole)
		hc_table_cell(table, "%.0f%%", 100.0 * (double)total.bytes / (double)whole);
	else
		hc_table_cell(table, "%s", "");
	hc_table_cell(table, "%s", hc_grouped(total.count).text);
}

static void write_rivals(const struct hc_ownership *ownership, const struct hc_owner *row,
			 struct hc_text *out)
{
	for (size_t i = 0; i < HC_MIN(row->rivals.count, MOST_RIVALS_SHOWN); i++)
		hc_text_printf(out, "%s%s", i ? ", " : "; also reached from ",
			       ownership->rows.items[row->rivals.items[i].row].name);
	hc_text_add(out, row->rivals.count > MOST_RIVALS_SHOWN ? " and others" : "");
}

void hc_owner_details(struct hc_analysis *analysis, const struct hc_ownership *ownership,
		      const struct hc_owner *row, bool with_origin, struct hc_text *out)
{
	uint64_t count = hc_owner_count(row);
	// Below a probable root, all is as probable.
	bool is_probable = !row->parent && hc_owner_is_probable(row);
	HC_AUTO_TEXT sample = {0};

	hc_text_add(out, is_probable ? ", probably" : "");
	hc_text_add(out, out->length && row->own.count ? "  " : "");
	hc_owner_kind(row, out);
	if (row->type && count > 1)
		hc_text_printf(out, ", %s each", hc_human_size(row->held.bytes / count).text);
	if (row->remark && !row->is_script)
		hc_text_printf(out, ", %s", row->remark);
	if (hc_owner_sample(analysis->heap, row, &sample))
		hc_text_printf(out, ", holding %s", sample.chars);
	if (with_origin)
		hc_text_add_origin(out, ", ", hc_owner_origin(analysis, row));
	if (is_probable)
		write_rivals(ownership, row, out);
}

static void write_label(const struct screen *screen, const struct line *line, struct hc_text *out)
{
	const struct hc_owner *row = line->row,
			      *above = &screen->ownership->rows.items[line->first->parent];

	if (row == line->first)
		hc_owner_name(row, out);
	else
		hc_owner_short_path(screen->ownership, above, row, out);
	hc_owner_details(screen->session->analysis, screen->ownership, row,
			 SLIVER * row->held.bytes >= screen->lines.items->row->held.bytes, out);
}

static void add_rest(struct screen *screen, const struct line *line, struct hc_total rest,
		     int depth)
{
	size_t hidden = line->row->children.count - line->children;
	bool has_own = line->row->own.count;

	// Less would not show in the figures above it.
	if (!rest.count || !line->children ||
	    (depth && SLIVER * rest.bytes < line->row->held.bytes))
		return;
	add_figures(&screen->table, rest, line->row->held.bytes);
	if (!hidden)
		hc_table_cell(&screen->table, "%*s(%s)", 2 * depth, "",
			      rest.count > line->row->own.count ? "the rest"
			      : line->row->own.count == 1	? "the block itself"
								: "the blocks themselves");
	else
		hc_table_cell(&screen->table, "%*s(%s%s more)", 2 * depth, "",
			      has_own ? "its own blocks, and " : "", hc_grouped(hidden).text);
}

// Recurses once for each level of the tree, whose depth is capped.
static void add_lines_below(struct screen *screen, size_t parent, int depth)
{
	const struct line *above = &screen->lines.items[parent];
	struct hc_total rest = above->row->held;

	for (size_t i = parent + 1; i < screen->lines.count; i++) {
		const struct line *line = &screen->lines.items[i];
		HC_AUTO_TEXT label = {0};
		if (line->parent != parent)
			continue;
		write_label(screen, line, &label);
		add_figures(&screen->table, line->row->held, above->row->held.bytes);
		hc_table_cell(&screen->table, "%*s%s", 2 * depth, "", hc_text_get(&label));
		add_lines_below(screen, i, depth + 1);
		rest.count -= line->row->held.count;
		rest.bytes -= line->row->held.bytes;
	}
	add_rest(screen, above, rest, depth);
}

void hc_write_top_table(struct hc_session *session, const struct hc_ownership *ownership,
			const struct hc_owner *top, struct hc_total leaked, uint64_t limit)
{
	struct screen screen = {session, ownership, .table.alignments = "rrrl"};
	bool is_whole = top == ownership->rows.items;
	HC_AUTO_TEXT label = {0};

	HC_PUSH(&screen.lines, {top, top, 0, 0});
	choose_lines(&screen, limit);
	hc_table_heading(&screen.table, "HELD\tSHARE\tALLOCATIONS\tOWNER");
	if (!is_whole) {
		write_label(&screen, screen.lines.items, &label);
		add_figures(&screen.table, top->held, 0);
		hc_table_cell(&screen.table, "%s", hc_text_get(&label));
	}
	add_lines_below(&screen, 0, !is_whole);
	if (is_whole && leaked.count) {
		add_figures(&screen.table, leaked, 0);
		hc_table_cell(&screen.table, "(leaked; see: leaks)");
	}
	hc_table_write(&screen.table, session->out);
	free(screen.lines.items);
}
