// The rows that `browse` shows.
#pragma once

#include <heapcore/browse/model.h>
#include <heapcore/shell/session.h>

// A row's `kind`.
enum hc_browsed {
	HC_BROWSED_BLOCKS, // only its example says more
	HC_BROWSED_OWNER,  // `index` is among the rows of the ownership
	HC_BROWSED_LEAK,   // among the leaks' causes
	HC_BROWSED_DOUBT,  // among the doubtful ones
	HC_BROWSED_MEMORY
};

// NULL if cancelled.
struct hc_browse_model *hc_browse_tabs_create(struct hc_session *session);
