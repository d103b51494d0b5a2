// Standard error: warnings, errors, and the line that shows the progress of long work.
#pragma once

#include <heapcore/util/alloc.h>

// Writes "heapcore: <label>: <text>" as one escaped line. `label` may be NULL.
HC_PRINTF(2, 3) void hc_status_say(const char *label, const char *format, ...);

// Allows the progress line, which suits only a terminal.
void hc_status_allow_progress(void);
// Work begins; its progress shows once it has taken a second.
void hc_status_show(void);
// Wipes the line, until the next hc_status_show().
void hc_status_hide(void);

// While a full-screen view has the terminal, no progress shows, and messages wait.
void hc_status_hold(void);
void hc_status_release(void);
