// A full-screen view of trees of sizes, on ncurses. It knows no heap.
#pragma once

#include <heapcore/browse/model.h>
#include <heapcore/util/error.h>
#include <heapcore/util/text.h>

// Both functions run on another thread, one call at a time, so that keys work meanwhile.
struct hc_browse_source {
	void *context;
	// Appends lines about a row of the newest model.
	void (*explain)(void *context, const struct hc_browse_row *row, struct hc_text *out);
	// Looks again. Sets no model once there is to be no further look. NULL for a core.
	struct hc_error *(*refresh)(void *context, struct hc_browse_model **out);
	double every; // seconds
};

// An error where there is no terminal to draw on.
struct hc_error *hc_browse_check_terminal(void);
// Takes over the model, and returns when the user leaves, with the terminal as it was.
struct hc_error *hc_browse(struct hc_browse_model *model, const struct hc_browse_source *source);
