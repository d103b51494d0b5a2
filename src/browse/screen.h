// Draws one screen: the title and the tabs, the rows, the pane, and the last line.
#pragma once

#include "browse/view.h"

struct hc_screen {
	const struct hc_browse_model *model;
	struct hc_view *view; // of the tab that shows
	bool is_typing;	      // in the last line
	bool is_pane_large;
	long pane_top; // its first line that shows
};

struct hc_screen_texts {
	const char *activity; // at the end of the title; may be ""
	const char *pane;     // lines that are escaped already
	const char *last_line;
};

// Once, after the terminal is opened.
void hc_screen_choose_colors(void);
// Scrolls the view until its selected row shows, and keeps `pane_top` within the pane's text.
void hc_screen_draw(struct hc_screen *screen, struct hc_screen_texts texts);
// How many lines the rows and the pane have now.
int hc_screen_row_lines(const struct hc_screen *screen);
int hc_screen_pane_lines(const struct hc_screen *screen);
