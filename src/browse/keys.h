// What each key does.
#pragma once

#include "browse/screen.h"

#include <heapcore/util/text.h>

enum {
	HC_MOST_TABS = 9 // each has a digit
};

struct hc_controls {
	struct hc_screen screen;
	struct hc_view views[HC_MOST_TABS];
	struct hc_text search;
	struct hc_text message; // for the last line, until the next key
	bool shows_help, has_quit;
};

extern const char hc_key_help[];

// `key` is as getch() gives it.
void hc_controls_press(struct hc_controls *controls, int key);
// The search that is being typed, the message, or else the keys. For free().
char *hc_controls_last_line(const struct hc_controls *controls);
