// A moment in a thread's recent past, and the way back to the one in which a value was set.
#pragma once

#include "code/body.h"

#include <heapcore/symbols/debug.h>

enum {
	HC_MOST_CHANGES = 48,
	HC_MOST_SETTERS = 8
};

// Just before an operation.
struct hc_moment {
	const struct hc_body *body;
	uint32_t op;
	size_t frame; // of the thread: the function's own, or that of the nearest caller with one
	// For a function that has returned or jumped on: the moment of the call or jump to it.
	const struct hc_moment *caller;

	uint64_t known; // a bit for each register
	uint64_t values[HC_LANES];
	uint64_t sp_base, fp_base; // what the offsets of the body count from
	uint64_t floor;		   // the stack below has been used again since

	// What has happened between then and the core.
	struct hc_since {
		uint64_t changed[HC_MOST_CHANGES]; // words that were stored to
		unsigned change_count;
		bool has_other_stores, has_call;
	} since;
};

// A register, or a word of the stack.
struct hc_holder {
	unsigned reg;
	uint64_t slot; // 0 for a register
};

struct hc_setters {
	uint32_t ops[HC_MOST_SETTERS];
	unsigned count;
	bool reaches_entry, are_too_many;
	bool *between; // by operation: lies on a way from one of them; to free()
	size_t visited;
};

// False where the frame's code cannot be read. A frame that a signal stopped is at the first
// operation of its instruction, and any other at its call.
bool hc_moment_of_frame(struct hc_bodies *bodies, const hc_calls *calls, size_t frame,
			struct hc_moment *out);
// Copies what the unwinder knows of the registers.
void hc_moment_take_registers(const struct hc_bodies *bodies, const struct hc_call *call,
			      struct hc_moment *moment);
// The moment before an operation of a function that the call or jump at `from` led to. `from` must
// outlive it.
struct hc_moment hc_moment_inside(const struct hc_bodies *bodies, const struct hc_moment *from,
				  const struct hc_body *body, uint32_t op);
// Takes over what is known at the entry of the function that `moment` leads to.
void hc_moment_inherit(struct hc_moment *moment, const struct hc_moment *entry);

bool hc_moment_value(const struct hc_bodies *bodies, const struct hc_moment *moment,
		     struct hc_holder holder, uint64_t *value);
// The operation's base + index * scale + constant, where the registers are known.
bool hc_moment_sum(const struct hc_bodies *bodies, const struct hc_moment *moment,
		   const struct hc_op *op, uint64_t *sum);
bool hc_moment_has_changed(const struct hc_moment *moment, uint64_t slot);

// What holds an argument at a call or a jump, or else at the entry.
struct hc_holder hc_argument_holder(const struct hc_register_roles *roles,
				    const struct hc_moment *moment, unsigned number, bool is_call);
// Of the load at the moment, from its pointer.
int64_t hc_moment_displacement(const struct hc_moment *moment);

// The operations that may have been the last to set the holder.
void hc_moment_find_setters(const struct hc_bodies *bodies, const struct hc_moment *moment,
			    struct hc_holder holder, struct hc_setters *out);
// Goes back to just after one of them, or to the entry for HC_NO_INDEX. It forgets what changed
// on the way.
void hc_moment_rewind(struct hc_bodies *bodies, struct hc_moment *moment,
		      const struct hc_setters *setters, uint32_t setter);
// From just after an operation to just before it.
void hc_moment_undo(struct hc_bodies *bodies, struct hc_moment *moment, uint32_t op);

// Where a stub at the address jumps to, or 0 where there is none.
uint64_t hc_stub_target(struct hc_bodies *bodies, const struct hc_moment *moment, uint64_t address);

static inline uint64_t hc_truncate(uint64_t value, unsigned width)
{
	return width >= 8 ? value : value & ((1ULL << 8 * width) - 1);
}
