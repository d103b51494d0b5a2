// The gate: holds one process after another against a policy, and keeps the verdicts. They are
// plain data, and outlive the analyses that they came from.
#pragma once

#include <heapcore/analysis/snapshot.h>
#include <heapcore/capture/run.h>
#include <heapcore/gate/suppressions.h>

// Sizes apply to each process on its own.
struct hc_policy {
	hc_strs suppressions;			  // files
	const char *baseline;			  // a snapshot, or a core
	const struct hc_binary_options *binaries; // for such a core
	uint64_t max_leaked, max_growth;
	bool has_max_growth, strict;
};

enum hc_reason_kind {
	HC_REASON_PROGRAM,
	HC_REASON_CORRUPTION,
	HC_REASON_LEAK,
	HC_REASON_GROWTH,
	HC_REASON_GAP, // fails nothing, but rules "clean" out
};
const char *hc_reason_kind_name(enum hc_reason_kind kind);

struct hc_reason {
	enum hc_reason_kind kind;
	char *message;	  // holds none of the process's data
	char *contents;	  // a further sentence that does, or NULL
	char *rule;	  // the suppression that would accept a leak, or NULL
	uint64_t example; // an address, or 0
};

// Each outranks those before it.
enum hc_outcome {
	HC_OUTCOME_CLEAN,
	HC_OUTCOME_UNKNOWN,
	HC_OUTCOME_FAILED
};
const char *hc_outcome_name(enum hc_outcome outcome);

// Where the heap was understood, the others add up to the first, and with --strict to more.
struct hc_leak_totals {
	struct hc_total all;
	struct hc_total doubtful, suppressed, in_baseline;
	struct hc_total counted;	   // against the allowance
	struct hc_total doubtful_anchored; // no part of the others; 0 with --strict
};

struct hc_verdict {
	char *name;    // the core's path, or the process
	char *program; // for a process of a run, its name without its id; otherwise NULL
	char *error;   // why it could not be checked at all, or NULL
	enum hc_outcome outcome;
	HC_VEC(struct hc_reason) reasons;
	struct hc_leak_totals leaks;
	struct hc_names notes;
};

struct hc_rule_hits {
	uint64_t leaks;
	struct hc_total total; // with all that hangs from them
};

struct hc_gate {
	struct hc_policy policy;
	hc_rules rules;
	struct hc_snapshot *baseline;
	// What a process is held against, oldest first: the baseline, then any that the caller
	// adds.
	HC_VEC(const struct hc_snapshot *) earlier;

	HC_VEC(struct hc_verdict) verdicts;
	struct hc_rule_hits *hits; // for each rule, over all verdicts
	bool saw_stacks;
	bool ran_program; // and so the next two say how it ended
	int exit_status, signal;
};

// Reads the policy's files. Its strings must outlive the gate.
struct hc_error *hc_gate_create(const struct hc_policy *policy, struct hc_gate **out);
void hc_gate_destroy(struct hc_gate *gate);
HC_DEFINE_AUTO(hc_gate)

// Adds a verdict. `analysis` is indexed, or NULL where `ending` has no core. `ending` is NULL
// unless the process belongs to a run.
struct hc_error *hc_gate_judge(struct hc_gate *gate, const char *name, struct hc_analysis *analysis,
			       const struct hc_ending *ending);
// Adds the verdict on a core that could not be read.
void hc_gate_add_error(struct hc_gate *gate, const char *name, const struct hc_error *error);
// Drops the verdicts and the hits, and keeps the policy.
void hc_gate_reset(struct hc_gate *gate);

enum hc_outcome hc_gate_outcome(const struct hc_gate *gate);
struct hc_leak_totals hc_gate_totals(const struct hc_gate *gate);

// Records what a run leaves unchecked. This gap alone casts no doubt on the program's own leaks.
void hc_ending_add_caveats(const struct hc_ending *ending, struct hc_caveats *caveats);
// "exited with status 3", "died of SIGSEGV"; NULL for success.
char *hc_ending_describe_failure(const struct hc_ending *ending);
