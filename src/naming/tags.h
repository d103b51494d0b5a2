// What an address in a module says about the blocks that hold it.
#pragma once

#include <heapcore/naming/naming.h>

// A later kind says more than an earlier one.
enum hc_tag_kind {
	HC_TAG_NONE,
	HC_TAG_UNNAMED_TABLE, // of functions; the name is that of the first
	HC_TAG_FUNCTION,
	HC_TAG_TABLE,
	HC_TAG_STRING,
	HC_TAG_CLASS,
	HC_TAG_COROUTINE,
};

struct hc_tag {
	enum hc_tag_kind kind;
	char *name; // to free(); NULL for no tag
};

// Names come from symbols and constants only, never from what the process has written.
struct hc_tag hc_tag_read(const struct hc_survey *survey, uint64_t address);

// What else a block holds, beside an object whose vtable's address lies at an offset.
enum hc_crowd {
	HC_ALONE,
	HC_MANY_ALIKE, // no object has members of its own class, so this is an array or a slab
	HC_MANY_KINDS, // those may be members, but the block is whole pages, as a pool's is
};
enum hc_crowd hc_crowd_in(const struct hc_survey *survey, const struct hc_allocation *block,
			  uint64_t offset);
// The label for such a block, or 0: it is not named after the first of many kinds.
uint32_t hc_crowd_label(struct hc_naming *naming, enum hc_crowd crowd, const char *class);
