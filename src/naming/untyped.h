// For the namers that come after debug information, and judge each remaining block by itself.
#pragma once

#include <heapcore/naming/naming.h>

struct hc_block_judge {
	// The number of a label without a role, or 0. Threads call it at once.
	uint32_t (*label)(const void *context, const struct hc_allocation *block);
	// False for a size that never gets one. It spares the look at most small blocks.
	bool (*wants_size)(const void *context, uint64_t size);
	const void *context;
};

// True where some block of the scope has no sure type.
bool hc_has_untyped_blocks(const struct hc_naming *naming);
// Asks the judge about each of those.
void hc_name_untyped_blocks(struct hc_naming *naming, struct hc_block_judge judge);
// Gives a block the label, unless its own is as sure.
void hc_offer_label(struct hc_naming *naming, hc_id id, uint32_t label);
