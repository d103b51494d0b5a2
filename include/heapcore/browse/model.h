// What the full-screen view shows: tabs, each a tree of rows. It is plain data, and borrows nothing
// from an analysis.
#pragma once

#include <heapcore/util/map.h>
#include <heapcore/util/total.h>

struct hc_browse_row {
	uint32_t parent; // an index among its tab's rows; row 0 is the whole
	const char *label;
	struct hc_total total; // with all below it; without bytes, the row does not show
	bool is_leaked;
	// What stays the same when the process is looked at again: the row's name without any
	// figure. hc_browse_add_row() makes it unique in the tab.
	uint64_t key;
	// For whoever explains the row.
	unsigned kind;
	uint32_t index;
	uint64_t example; // an allocation's address, or 0

	hc_u32s children;
};

struct hc_browse_tab {
	const char *title, *if_empty; // literals
	HC_VEC(struct hc_browse_row) rows;
	struct hc_map by_key; // to a row's index
};

struct hc_browse_model {
	const char *title;
	const char *warning; // what no screen may leave out; or NULL
	uint64_t taken_at;   // as hc_date_now() gives it
	HC_VEC(struct hc_browse_tab) tabs;
	struct hc_names strings;
};

// The tab lasts until the next is added. Its row 0 has `whole`, of which the shares are.
struct hc_browse_tab *hc_browse_add_tab(struct hc_browse_model *model, const char *title,
					const char *if_empty, struct hc_total whole);
// Adds to the last tab, and copies the label. Returns the row's index.
uint32_t hc_browse_add_row(struct hc_browse_model *model, struct hc_browse_row row);
// NULL where there is no such tab or row.
const struct hc_browse_row *hc_browse_find_row(const struct hc_browse_model *model,
					       const char *title, uint64_t key);
void hc_browse_model_destroy(struct hc_browse_model *model);
HC_DEFINE_AUTO(hc_browse_model)
