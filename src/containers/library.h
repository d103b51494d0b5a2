// The libraries whose containers are known. To add one, write its decoders in a folder of their
// own, and give it a row in `hc_libraries` and its patterns rows in `hc_patterns`.
#pragma once

#include <heapcore/containers/decoder.h>
#include <heapcore/graph/roots.h>

// Of two patterns that claim a block with equal right, the later wins.
enum hc_pattern_number {
	HC_NO_PATTERN,
	HC_PATTERN_VECTOR,
	HC_PATTERN_LONG_STRING,
	HC_PATTERN_LIBCXX_STRING,
	HC_PATTERN_COW_STRING,
	HC_PATTERN_EMPTY_BUCKETS,
	HC_PATTERN_OLD_LIST_NODE,
	HC_PATTERN_LIST_NODE,
	HC_PATTERN_DEQUE_BLOCK,
	HC_PATTERN_DEQUE_MAP,
	HC_PATTERN_HASH_NODE,
	HC_PATTERN_HASH_BUCKETS,
	HC_PATTERN_TREE_NODE,
	HC_PATTERN_LIBCXX_DEQUE_BLOCK,
	HC_PATTERN_LIBCXX_DEQUE_MAP,
	HC_PATTERN_LIBCXX_TREE_NODE,
	HC_PATTERN_END
};

struct hc_probe;
struct hc_probe_site;
struct hc_prober;

struct hc_library {
	const struct hc_container_decoder *const *decoders; // ended by NULL
	// For a type that none of their recipes binds. May be NULL.
	void (*adapt)(struct hc_catalog *catalog, struct hc_layout *type);

	// The rest is NULL for a library whose layouts only debug information tells.
	const struct hc_probe *const *probes; // ended by NULL
	bool (*is_present)(const struct hc_roots *roots);
	// True for a word that only looks like a pointer, and so starts no header. It is asked only
	// of the first few words that one of class HC_WORD_SELF points to.
	bool (*is_leftover)(const struct hc_probe_site *site);
	// Runs on one thread, after all probes. May be NULL.
	void (*conclude)(struct hc_prober *prober);
};

extern const struct hc_library *const hc_libraries[]; // ended by NULL
