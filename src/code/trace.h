// The tracing of one function: a single pass over its operations, with values in place of data.
//
//     trace.c     follows the flow, and does the arithmetic
//     calls.c     applies the summaries of callees
//     memory.c    loads, stores, and the meeting of two ways
//     conclude.c  turns what was seen into makers, and the function's own summary
#pragma once

#include "code/control.h"
#include "code/decoder.h"
#include "code/image.h"
#include "code/summary.h"

enum {
	HC_MOST_SLOTS = 24,
	HC_MOST_PARTS = 4,
};

struct hc_convention {
	unsigned registers, sp;
	uint32_t clobbered;
	unsigned stack_arguments; // these come first
	unsigned register_arguments;
	uint8_t arguments[HC_MOST_ARGUMENTS];
};

// What is known at one place. Registers beyond the general ones last only within straight code.
struct hc_machine_state {
	struct hc_value registers[HC_GENERAL_REGISTERS];
	unsigned slot_count;
	struct hc_stack_slot {
		int32_t offset;
		uint32_t width;
		struct hc_value value;
	} slots[HC_MOST_SLOTS];
};

// The stores to one base, as a list from the last.
struct hc_effect_list {
	uint32_t last, count;
};

// A block that the function gets from a call or, where ways meet, any one of several.
struct hc_fresh {
	struct hc_new_block block;
	unsigned part_count; // a block from a call is its own only part
	uint16_t parts[HC_MOST_PARTS];
	struct hc_effect_list effects;
	uint32_t inherited; // how many of those came with it
	uint32_t global, holder_offset;
	bool is_own;	    // its origin is a call in this function
	bool is_read_first; // so it is no new block after all
};

enum hc_progress {
	HC_UNSEEN,
	HC_WAITING, // for its callees
	HC_SUMMARIZED,
};

struct hc_trace {
	// For the whole module.
	const struct hc_image *image;
	const struct hc_convention *convention;
	struct hc_code_decoder *decoder;
	struct hc_module_code *code;
	const struct hc_summary **of_symbols; // for imports; each may be NULL
	struct hc_summary *summaries;	      // by function, as is the next
	uint8_t *progress;
	bool is_draft; // only summaries are wanted
	hc_effects summarized;
	struct hc_map by_target; // to an index below
	HC_VEC(struct hc_target {
		uint32_t function; // or HC_NO_INDEX
		const struct hc_summary *summary;
		unsigned pc_register; // plus one, where all it does is to set that to its caller
		bool is_pointer;      // with no known value
	}) targets;

	// For the function under way.
	uint32_t function, run;
	hc_ops ops, stub_ops;
	struct hc_control flow;
	struct hc_machine_state now;
	struct hc_value others[HC_ALL_REGISTERS - HC_GENERAL_REGISTERS];
	bool has_lanes;
	HC_VEC(struct hc_machine_state) entries; // by run, as is the next
	HC_VEC(bool) is_entered;
	HC_VEC(struct hc_fresh) fresh;
	hc_effects effects;
	struct hc_effect_list of_arguments[HC_MOST_ARGUMENTS];
	hc_effects kept_blocks; // stores of new blocks anywhere but on the stack
	hc_u32s callees;
	hc_u32s unseen; // callees that should have been traced first
	unsigned call_count;
	uint16_t opaque_count;
	struct hc_value length; // the last result of strlen
	struct hc_value result;
	bool has_result, may_return;
};

static inline struct hc_value *hc_trace_register(struct hc_trace *trace, unsigned number)
{
	return number < HC_GENERAL_REGISTERS ? &trace->now.registers[number]
					     : &trace->others[number - HC_GENERAL_REGISTERS];
}

// Gives an unknown value an identity, so that it is recognized where it turns up again.
static inline struct hc_value hc_trace_identify(struct hc_trace *trace, struct hc_value value)
{
	if (value.kind != HC_VALUE_UNKNOWN || trace->opaque_count == UINT16_MAX)
		return value;
	return (struct hc_value){
		.kind = HC_VALUE_OPAQUE, .index = trace->opaque_count++, .detail = 1};
}

static inline struct hc_value hc_trace_sum(struct hc_trace *trace, const struct hc_op *op)
{
	struct hc_value sum = hc_value_plus(*hc_trace_register(trace, op->base), op->constant);

	if (op->index == HC_ZERO)
		return sum;
	return hc_value_add(sum, hc_value_multiply(*hc_trace_register(trace, op->index),
						   hc_value_of(HC_VALUE_NUMBER, op->scale)));
}

// trace.c. The first expects the function's operations in `ops`.
const struct hc_convention *hc_convention_of(unsigned machine);
void hc_trace_function(struct hc_trace *trace, uint32_t function);
void hc_trace_deinit(struct hc_trace *trace);

// calls.c. A target is seen through the PLT.
struct hc_target hc_trace_target(struct hc_trace *trace, struct hc_value address);
// False where the callee never returns.
bool hc_trace_call(struct hc_trace *trace, const struct hc_op *op);

// memory.c
struct hc_value hc_trace_load(struct hc_trace *trace, struct hc_value place, unsigned width);
void hc_trace_store(struct hc_trace *trace, struct hc_effect effect);
void hc_trace_forget_stack(struct hc_trace *trace, int64_t from, int64_t to);
void hc_trace_mark(struct hc_trace *trace, struct hc_value block, unsigned flag);
struct hc_value hc_trace_add_block(struct hc_trace *trace, struct hc_new_block block, bool is_own);
struct hc_value hc_trace_either(struct hc_trace *trace, struct hc_value a, struct hc_value b);
// Weakens `state` so that it also holds for the way that leads here.
void hc_trace_join(struct hc_trace *trace, struct hc_machine_state *state);

// conclude.c
void hc_trace_conclude(struct hc_trace *trace);
