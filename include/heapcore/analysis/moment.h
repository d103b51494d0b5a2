// Which process a core or a snapshot shows, and when.
#pragma once

#include <heapcore/core/core.h>

// The strings are borrowed, and "" where unknown.
struct hc_moment {
	const char *source;  // the file, or the process that was captured
	const char *program; // the executable's name
	uint64_t pid;	     // 0 where unknown
	uint64_t taken_at;   // as hc_date_now() gives it; 0 where unknown
	// Only heapcore's own cores hold their time. For others it is the date of the file, which
	// copying may have changed.
	bool is_file_date;
};

struct hc_moment hc_moment_of(const struct hc_core *core);
