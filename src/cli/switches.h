// Environment variables that make libraries give their memory back to malloc, so that --run sees
// each block by itself.
#pragma once

#include <heapcore/core/core.h>

struct hc_switches {
	hc_strs environment; // for execve(); borrows its strings
	hc_strs added;	     // as NAME=VALUE
};

// A variable that `environment` has keeps its value. With `is_wanted` false, none is added.
struct hc_switches hc_switches_set(char *const *environment, bool is_wanted, bool is_recording);
// Says which were added.
void hc_switches_add_note(const struct hc_switches *switches, const struct hc_core *core,
			  struct hc_caveats *caveats);
void hc_switches_deinit(struct hc_switches *switches);
