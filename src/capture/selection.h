// Chooses the pages of one mapping that go into the core, and where each is to be read.
#pragma once

#include "capture/backing.h"
#include "capture/note_format.h"
#include "capture/pages.h"
#include "capture/reader.h"

// What is in none of these is known to be zeros. Each is sorted, and they do not overlap.
struct hc_selection {
	hc_ranges from_process;
	hc_ranges from_backing;
	hc_ranges absent;

	// Whether the absent pages may hold what the process wrote, and then why they are absent.
	bool is_incomplete;
	enum hc_unread_cause cause;
};
void hc_selection_deinit(struct hc_selection *selection);

struct hc_selector {
	const struct hc_reader *reader;
	struct hc_backings backings;
	// Bytes of shared anonymous memory that may be faulted in, for want of another way to them.
	uint64_t may_fault_in;
};

// `pages` are those of the area alone.
struct hc_selection hc_select(struct hc_selector *selector, struct hc_area *area,
			      const struct hc_pages *pages);
