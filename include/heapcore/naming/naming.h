// What each allocation is, and which container it belongs to. Unknown is better than wrong.
// Threads may share a finished naming, except where a function says otherwise.
#pragma once

#include <heapcore/naming/labels.h>
#include <heapcore/naming/survey.h>

struct hc_naming {
	const struct hc_roots *roots;
	const struct hc_heap *heap;
	struct hc_labels labels;
	struct hc_container_table *containers;
	hc_u64s spare_words; // sorted: the references that lie in a container's unused capacity

	// The rest is for the namers.
	const struct hc_survey *survey;
	struct hc_catalog *catalog;
	const uint64_t *scope; // the blocks to name
	struct hc_typing *typing;
	struct hc_script_names *scripts; // NULL in a process without a runtime
	struct hc_flow *flow;		 // only while types are being found
};

struct hc_naming_request {
	const uint64_t
		*scope; // a bitmap of used blocks, which must outlive the naming; NULL for all
	// Gives the bitmap of anchored blocks, or NULL once cancelled. It is called only where a
	// guess depends on it.
	const uint64_t *(*anchored)(void *context);
	void *context;
};

// Finds the types of blocks. A naming of all blocks adds to the survey's table of containers, so
// there can be just one, and none with a scope after it. The result is NULL where the types within
// a scope depend on those outside it.
struct hc_naming *hc_naming_create(const struct hc_survey *survey,
				   struct hc_naming_request request);
// Names the blocks without a type after their owners or their contents. It may be called again
// after a cancellation.
void hc_naming_name_the_rest(struct hc_naming *naming);
void hc_naming_destroy(struct hc_naming *naming);

static inline const struct hc_label *hc_naming_label(const struct hc_naming *naming, hc_id id)
{
	return &naming->labels.list.items[hc_labels_number(&naming->labels, id)];
}

// The address of the header of the container that owns the block. 0 for a block of no container,
// for one that is shared, and where rival headers cannot be told apart.
static inline uint64_t hc_naming_header(const struct hc_naming *naming, hc_id id)
{
	return hc_container_table_header(naming->containers, id);
}

// NULL where the block has no container's shape. DWARF may give such a block a header all the same.
static inline const struct hc_pattern *hc_naming_pattern(const struct hc_naming *naming, hc_id id)
{
	unsigned number = hc_container_table_pattern(naming->containers, id);

	return number ? &hc_patterns[number] : NULL;
}

// True where the block has a header or a pattern.
static inline bool hc_naming_in_container(const struct hc_naming *naming, hc_id id)
{
	return naming->containers->entries[id];
}

// Fetches from memory what the last three functions read.
static inline void hc_naming_prefetch(const struct hc_naming *naming, hc_id id)
{
	__builtin_prefetch(&naming->containers->entries[id]);
}

// How much of a block is in use, by its container or its type. False where nothing says.
bool hc_naming_fill(const struct hc_naming *naming, const struct hc_allocation *allocation,
		    struct hc_fill *out);
