// Why the kernel would not let this process trace another, and what to do about it.
#pragma once

#include "capture/proc.h"

#include <heapcore/util/error.h>

struct hc_refusal {
	int number; // errno
	struct hc_task_status self, target;
	int yama_scope; // 0 without Yama
	bool is_child;
	bool is_dumpable;
};

struct hc_error *hc_refusal_explain(const struct hc_refusal *refusal);
// Gathers the facts, then explains them.
struct hc_error *hc_refusal_error(pid_t tid, int number);
