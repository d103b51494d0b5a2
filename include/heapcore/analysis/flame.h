// All used memory as one tree, as a flame graph shows it.
#pragma once

#include <heapcore/analysis/leaks.h>
#include <heapcore/analysis/ownership.h>

struct hc_flame_node {
	uint32_t parent;
	const char *name;      // none of the process's data
	struct hc_total total; // with all below it
	uint64_t own, leaked;  // bytes: in no child, and of the total
	uint64_t children;
	uint64_t example; // an allocation's address, or 0
	// What it stands for, if either; the analysis keeps them.
	const struct hc_owner *owner;
	const struct hc_cause *cause;
};

struct hc_flame {
	HC_VEC(struct hc_flame_node)
	nodes; // the first is the whole; a parent precedes its children
	struct hc_names strings;
};

// The ownership tree, and beside it the leaks by cause. NULL if cancelled.
struct hc_flame *hc_flame_of_owners(struct hc_analysis *analysis);
// By call stack, less the runtime's frames; estimates under sampling. NULL if cancelled, and
// without the recorder.
struct hc_flame *hc_flame_of_sites(struct hc_analysis *analysis);
void hc_flame_destroy(struct hc_flame *flame);
HC_DEFINE_AUTO(hc_flame)
