// A runtime's objects in the script's own words, for the blocks whose label is from a runtime.
#pragma once

#include <heapcore/naming/naming.h>
#include <heapcore/runtime/runtime.h>

static inline bool hc_naming_is_script(const struct hc_naming *naming, hc_id id)
{
	return naming->scripts && hc_naming_label(naming, id)->source == HC_FROM_RUNTIME;
}

// The length of a collection; false for any other block.
bool hc_script_count_entries(const struct hc_naming *naming, const struct hc_allocation *allocation,
			     uint64_t *out);

// The rest are for one thread at a time.

// Appends what the runtime remarks on such objects, if anything.
void hc_script_write_remark(const struct hc_naming *naming, const struct hc_allocation *allocation,
			    struct hc_text *out);
// Appends "['key-7']" where the slot lies under a key of a table. That is the process's data, which
// member paths leave out.
bool hc_script_write_key(const struct hc_naming *naming, const struct hc_allocation *allocation,
			 uint64_t slot, struct hc_text *out);
// Appends an object's value, or else its first attributes. False for a buffer, and for a block that
// is not a runtime's.
bool hc_script_write_sample(const struct hc_naming *naming, const struct hc_allocation *allocation,
			    struct hc_text *out);
// All zeros for a block that is not a runtime's.
struct hc_script_description hc_script_describe(const struct hc_naming *naming,
						const struct hc_allocation *allocation);
