// Lost memory by cause: each root, or root cycle, with all that hangs from it; alike ones merged.
#pragma once

#include <heapcore/analysis/doubts.h>
#include <heapcore/analysis/naming.h>

struct hc_cause {
	bool is_cycle;
	const struct hc_label
		*type;		    // of the root, or of a cycle's chief member; NULL where unknown
	uint64_t size;		    // of that; 0 where mixed
	const struct hc_site *site; // where it was allocated, if recorded
	// For blocks that are older than an attached recorder: the one site of all newer lost ones
	// that look the same. NULL where there is none, or more than one.
	const struct hc_site *likely_site;
	enum hc_doubt doubt_kind;
	const char *doubt; // the example's reason, for a doubtful one

	uint64_t instances;
	struct hc_total total;
	uint64_t untouched; // bytes in whole pages that were not resident
	hc_id example;
	hc_u32s roots; // of all instances; for a cycle, all its members

	char *name;  // "shop::Connection", "1,032-byte block"; none of the process's data
	char *cycle; // "shop::Connection.timer -> shop::RetryTimer.target -> shop::Connection", or
		     // NULL
	// The same as data. Each step leads to the next, and the last back to the first.
	HC_VEC(struct hc_cycle_step {
		char *block;  // named as `name` is; NULL for the steps left out of a long cycle
		char *member; // ".timer", "+0x18" or ""
	}) steps;
	char *sample; // of the contents, or NULL
};

struct hc_causes {
	HC_VEC(struct hc_cause) list; // largest first
	struct hc_total total;
	HC_VEC(struct hc_lost_instance {
		uint64_t chief;
		struct hc_total total;
	}) instances;	  // sorted; those with more than one block
	uint32_t *chiefs; // by id; for hc_cause_of()
};

// For any set of used allocations; every member is counted once. NULL if cancelled.
struct hc_causes *hc_causes_find(struct hc_analysis *analysis, const uint64_t *members);
void hc_causes_destroy(struct hc_causes *causes);
HC_DEFINE_AUTO(hc_causes)
// The cause that counts a member, and the root, or the cycle's chief member, that it hangs from.
const struct hc_cause *hc_cause_of(const struct hc_causes *causes, hc_id member, hc_id *chief);

// For a root or a cycle's chief member, all that was lost with it, itself included; else zeros.
struct hc_total hc_cause_instance_total(const struct hc_causes *causes, hc_id id);

// For what is leaked without a doubt, and for all that is doubtful.
const struct hc_causes *hc_analysis_leak_causes(struct hc_analysis *analysis);
const struct hc_causes *hc_analysis_doubtful_causes(struct hc_analysis *analysis);
// The one of those two that counts a leaked allocation.
const struct hc_causes *hc_analysis_causes_with(struct hc_analysis *analysis, hc_id leaked);
