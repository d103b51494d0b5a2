// The flow of control in one function. A "run" is a basic block: a block here is one of the heap's.
#pragma once

#include "code/op.h"

#include <heapcore/code/code.h>

struct hc_run_of_ops {
	uint32_t first, end;   // its operations
	uint32_t next[2];      // HC_NO_INDEX for none
	uint32_t place;	       // in `order`; HC_NO_INDEX where nothing leads here
	uint32_t dominator;    // the nearest
	uint32_t depth;	       // how many dominate it
	uint32_t written;      // a bit for each general register that it sets
	uint32_t loop_written; // likewise for the loops that begin here
	bool begins_loop;
	bool has_entry;	  // something jumps or falls into it
	bool is_switch;	  // it ends in a computed jump, which may lead to any of `cases`
	bool always_runs; // on every way to a return
};

struct hc_control {
	HC_VEC(struct hc_run_of_ops) runs;
	hc_u32s order; // each comes after all that lead to it, loops aside
	hc_u32s cases; // the runs that no direct jump leads to
	hc_u32s run_of_op, pending;
};

// Reuses the memory of the last function. `clobbered` has the registers that a call may change.
void hc_control_build(struct hc_control *flow, const hc_ops *ops,
		      const struct hc_function *function, uint32_t clobbered);
void hc_control_deinit(struct hc_control *flow);
bool hc_control_dominates(const struct hc_control *flow, uint32_t run, uint32_t later);

static inline bool hc_op_stays_in(const struct hc_op *op, const struct hc_function *function)
{
	return op->base == HC_MODULE && op->constant >= function->start &&
	       op->constant < function->end;
}
