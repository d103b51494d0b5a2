// The functions of a process, decoded on demand, with what is needed to walk them backwards.
#pragma once

#include "code/decoder.h"

#include <heapcore/code/code.h>
#include <heapcore/symbols/binaries.h>

#define HC_NOT_IN_FRAME INT64_MIN

// Registers go by the numbers of op.h.
struct hc_register_roles {
	unsigned word, sp, fp, result;
	unsigned return_size; // what a call pushes
	uint64_t preserved;
	unsigned argument_count; // in registers
	uint8_t arguments[8];
	unsigned register_count;
	const uint8_t *to_dwarf; // NULL where the numbers are the same
};

// Before an operation, as distances from the stack pointer at the function's entry.
struct hc_frame_offsets {
	int64_t sp, fp, scratch; // the last two may be HC_NOT_IN_FRAME
};

// One operation may follow another. Both are indexes.
struct hc_op_edge {
	uint64_t key;
	uint32_t other;
};
typedef HC_VEC(struct hc_op_edge) hc_op_edges;

struct hc_body {
	uint64_t bias;
	struct hc_function function;
	hc_ops ops; // never empty
	struct hc_frame_offsets *offsets;
	hc_op_edges before, after; // sorted
};

struct hc_bodies {
	const struct hc_core *core;
	struct hc_binaries *binaries;
	const struct hc_register_roles *roles;
	struct hc_code_decoder *decoder;
	struct hc_module_code **modules; // only their functions; NULL until needed
	HC_VEC(struct hc_body *) list;
	struct hc_map by_start; // to an index above, plus one
};

void hc_bodies_init(struct hc_bodies *bodies, const struct hc_core *core,
		    struct hc_binaries *binaries);
void hc_bodies_deinit(struct hc_bodies *bodies);
// The function that holds the address. NULL where its code or its bounds cannot be had.
const struct hc_body *hc_bodies_at(struct hc_bodies *bodies, uint64_t address);
// The first few instructions at the address, as if that were `address - *bias` in a module.
void hc_bodies_peek(struct hc_bodies *bodies, uint64_t address, uint64_t *bias, hc_ops *out);

// The edges with this key.
static inline hc_op_edges hc_op_edges_of(const hc_op_edges *edges, uint32_t op)
{
	size_t first = op ? HC_COUNT_UP_TO(edges, op - 1) : 0;
	size_t count = HC_COUNT_UP_TO(edges, op) - first;

	return (hc_op_edges){.items = count ? edges->items + first : NULL, .count = count};
}

static inline bool hc_op_sets_target(const struct hc_op *op)
{
	return op->kind <= HC_OP_LOAD;
}

// True for a jump that may lead to another function.
bool hc_op_leaves(const struct hc_body *body, const struct hc_op *op);
