// Where the user is in one tab: which rows are open, and which is selected. It goes by the rows'
// keys, and so carries over to a newer model.
#pragma once

#include <heapcore/browse/model.h>

struct hc_view_line {
	const struct hc_browse_row *row;
	unsigned depth;
};

// All zeros is a view of nothing yet.
struct hc_view {
	const struct hc_browse_tab *tab;
	const struct hc_browse_model *first; // what growth is counted from; NULL for none
	bool sorts_by_growth;
	struct hc_map is_open; // by key, where the user has opened or closed a row
	HC_VEC(struct hc_view_line) lines;
	size_t selected, top; // lines; the second is the first on the screen
};

// Goes over to this tab. The one that it had must still exist.
void hc_view_show(struct hc_view *view, const struct hc_browse_tab *tab,
		  const struct hc_browse_model *first);
void hc_view_deinit(struct hc_view *view);

// NULL in an empty tab.
const struct hc_browse_row *hc_view_selection(const struct hc_view *view);
bool hc_view_is_open(const struct hc_view *view, const struct hc_browse_row *row);
// In bytes since the first model. False where that had no such row, and all of it counts.
bool hc_view_growth(const struct hc_view *view, const struct hc_browse_row *row, int64_t *growth);

void hc_view_move(struct hc_view *view, long lines);
// Opens the selected row; from an open one, steps to its first child.
void hc_view_go_in(struct hc_view *view);
// Closes the selected row; from a closed one, steps to its parent.
void hc_view_go_out(struct hc_view *view);
void hc_view_toggle(struct hc_view *view);
void hc_view_toggle_order(struct hc_view *view);

struct hc_view_match {
	size_t place, count; // the place is from 1; both are 0 where nothing matches
};
// Selects the next row, or the one before, whose label has the text in any case, also among those
// that are hidden. It wraps around.
struct hc_view_match hc_view_search(struct hc_view *view, const char *text, bool goes_back);
