#include "browse/view.h"

#include <string.h>

enum {
	LEAST_SHARE_OPENED = 4 // as a divisor of the whole
};

const struct hc_browse_row *hc_view_selection(const struct hc_view *view)
{
	return view->lines.count ? view->lines.items[view->selected].row : NULL;
}

// Until the user decides, the way to where most of the memory is stands open.
bool hc_view_is_open(const struct hc_view *view, const struct hc_browse_row *row)
{
	const uint64_t *choice = hc_map_find(&view->is_open, row->key);

	return row->children.count &&
	       (choice ? *choice
		       : row->total.bytes >=
				 view->tab->rows.items->total.bytes / LEAST_SHARE_OPENED);
}

bool hc_view_growth(const struct hc_view *view, const struct hc_browse_row *row, int64_t *growth)
{
	const struct hc_browse_row *before =
		view->first ? hc_browse_find_row(view->first, view->tab->title, row->key) : row;

	*growth = (int64_t)(row->total.bytes - (before ? before->total.bytes : 0));
	return before;
}

static const struct hc_browse_row *parent_of(const struct hc_view *view,
					     const struct hc_browse_row *row)
{
	return &view->tab->rows.items[row->parent];
}

// Smallest first, since they go onto a stack.
static int by_order_reversed(const void *left, const void *right, void *context)
{
	const struct hc_view *view = context;
	const struct hc_browse_row *a = ((const struct hc_view_line *)left)->row,
				   *b = ((const struct hc_view_line *)right)->row;
	int64_t growth_of_a = 0, growth_of_b = 0;

	if (view->sorts_by_growth) {
		hc_view_growth(view, a, &growth_of_a);
		hc_view_growth(view, b, &growth_of_b);
	}
	return HC_COMPARE(growth_of_a, growth_of_b)
		       ?: HC_COMPARE(a->total.bytes, b->total.bytes) ?: HC_COMPARE(b, a);
}

static void list_lines(struct hc_view *view, bool with_hidden)
{
	HC_FREE_VEC HC_VEC(struct hc_view_line) pending = {0};

	view->lines.count = 0;
	HC_PUSH(&pending, {view->tab->rows.items, 0});
	while (pending.count) {
		struct hc_view_line line = HC_POP(&pending);
		bool is_whole = line.row == view->tab->rows.items;
		size_t before = pending.count;
		if (!is_whole)
			HC_PUSH(&view->lines, line);
		if (!is_whole && !with_hidden && !hc_view_is_open(view, line.row))
			continue;
		HC_EACH(child, &line.row->children)
			if (view->tab->rows.items[*child].total.bytes)
				HC_PUSH(&pending,
					{&view->tab->rows.items[*child], line.depth + !is_whole});
		qsort_r(pending.items + before, pending.count - before, sizeof(line),
			by_order_reversed, view);
	}
}

static void select_row(struct hc_view *view, const struct hc_browse_row *row)
{
	view->selected = 0;
	for (size_t i = 0; i < view->lines.count; i++)
		if (view->lines.items[i].row == row)
			view->selected = i;
}

// `row` may be NULL.
static void reveal(struct hc_view *view, const struct hc_browse_row *row)
{
	for (const struct hc_browse_row *at = row; at && at->parent; at = parent_of(view, at))
		*hc_map_at(&view->is_open, parent_of(view, at)->key) = true;
	list_lines(view, false);
	select_row(view, row);
}

// The selected row, or else its nearest ancestor, as the newer tab has it.
static const struct hc_browse_row *counterpart(const struct hc_view *view,
					       const struct hc_browse_tab *newer)
{
	for (const struct hc_browse_row *row = hc_view_selection(view); row;
	     row = row->parent ? parent_of(view, row) : NULL) {
		const uint64_t *index = hc_map_find(&newer->by_key, row->key);
		if (index)
			return &newer->rows.items[*index];
	}
	return NULL;
}

void hc_view_show(struct hc_view *view, const struct hc_browse_tab *tab,
		  const struct hc_browse_model *first)
{
	const struct hc_browse_row *selection = counterpart(view, tab);

	view->tab = tab;
	view->first = first;
	reveal(view, selection);
}

void hc_view_deinit(struct hc_view *view)
{
	hc_map_deinit(&view->is_open);
	free(view->lines.items);
}

void hc_view_move(struct hc_view *view, long lines)
{
	long last = (long)view->lines.count - 1, wanted = (long)view->selected + lines;

	view->selected = HC_MAX(HC_MIN(wanted, last), 0);
}

void hc_view_toggle(struct hc_view *view)
{
	const struct hc_browse_row *row = hc_view_selection(view);

	if (!row)
		return;
	bool was_open = hc_view_is_open(view, row);
	*hc_map_at(&view->is_open, row->key) = !was_open;
	reveal(view, row);
}

void hc_view_go_in(struct hc_view *view)
{
	const struct hc_browse_row *row = hc_view_selection(view);

	if (row && hc_view_is_open(view, row))
		hc_view_move(view, 1);
	else
		hc_view_toggle(view);
}

void hc_view_go_out(struct hc_view *view)
{
	const struct hc_browse_row *row = hc_view_selection(view);

	if (row && hc_view_is_open(view, row))
		hc_view_toggle(view);
	else if (row && row->parent)
		select_row(view, parent_of(view, row));
}

void hc_view_toggle_order(struct hc_view *view)
{
	view->sorts_by_growth = !view->sorts_by_growth;
	reveal(view, hc_view_selection(view));
}

struct hc_view_match hc_view_search(struct hc_view *view, const char *text, bool goes_back)
{
	const struct hc_browse_row *selection = hc_view_selection(view);
	HC_FREE_VEC HC_VEC(const struct hc_browse_row *) matches = {0};
	size_t before = 0, up_to = 0; // matches before the selected row, without it and with it

	list_lines(view, true);
	HC_EACH(line, &view->lines) {
		bool is_match = strcasestr(line->row->label, text);
		if (line->row == selection) {
			before = matches.count;
			up_to = before + is_match;
		}
		if (is_match)
			HC_PUSH(&matches, line->row);
	}
	if (!matches.count) {
		reveal(view, selection);
		return (struct hc_view_match){0};
	}
	size_t place = (goes_back ? before + matches.count - 1 : up_to) % matches.count;
	reveal(view, matches.items[place]);
	return (struct hc_view_match){place + 1, matches.count};
}
