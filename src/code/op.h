// The few operations to which the instructions of every architecture are reduced.
#pragma once

#include <heapcore/util/map.h>

#include <capstone/capstone.h>

// Registers. The general ones come first, in the machine's own numbering.
enum {
	HC_GENERAL_REGISTERS = 32,
	HC_SCRATCH = HC_GENERAL_REGISTERS, // two, for use within one instruction
	HC_LANES = HC_SCRATCH + 2,	   // the two 8-byte halves of each vector register
	HC_WRITABLE_REGISTERS = HC_LANES + 64,
	HC_ZERO = HC_WRITABLE_REGISTERS,
	HC_ANYTHING,
	HC_MODULE, // the module's address 0
	HC_ALL_REGISTERS,
	// The decoder turns these into HC_MODULE: the instruction's end, and its page.
	HC_NEXT_PC = HC_ALL_REGISTERS,
	HC_PC_PAGE,
};

// "The sum" is base + index * scale + constant.
enum hc_op_kind {
	HC_OP_SET,	// target = the sum
	HC_OP_MULTIPLY, // target = base * index
	HC_OP_AND,	// target = base & constant
	HC_OP_OR,	// target = base | constant
	HC_OP_CHOOSE,	// target = base or index
	HC_OP_LOAD,	// target = what is at the sum
	HC_OP_STORE,	// the sum is given target
	HC_OP_FILL,	// memory from the sum on is given copies of target
	HC_OP_CALL,	// these three go to the sum
	HC_OP_JUMP,
	HC_OP_BRANCH,
	HC_OP_RETURN,
	HC_OP_TRAP,
};

// Which bytes of an x86 instruction are part of `constant`.
enum hc_op_source {
	HC_FROM_OPCODE,
	HC_FROM_DISPLACEMENT,
	HC_FROM_IMMEDIATE,
	HC_FROM_NEGATED_IMMEDIATE,
};

struct hc_op {
	uint8_t kind, width, target, base, index, source;
	int32_t scale;
	int64_t constant;
	uint32_t start, end; // of the instruction
};
typedef HC_VEC(struct hc_op) hc_ops;

enum {
	HC_MOST_OPS = 8
};

// One instruction, as if at address 0.
struct hc_lifted {
	struct hc_op ops[HC_MOST_OPS];
	unsigned count;
	bool needs_all_bytes; // the immediate went into more than a `constant`
};

static inline void hc_lift(struct hc_lifted *out, struct hc_op op)
{
	if (out->count < HC_MOST_OPS)
		out->ops[out->count++] = op;
}

static inline struct hc_op hc_op_of(unsigned kind, unsigned width, unsigned target, unsigned base,
				    int64_t constant)
{
	return (struct hc_op){.kind = kind,
			      .width = width,
			      .target = target,
			      .base = base,
			      .index = HC_ZERO,
			      .constant = constant};
}

static inline void hc_lift_copy(struct hc_lifted *out, unsigned target, unsigned from)
{
	hc_lift(out, hc_op_of(HC_OP_SET, 8, target, from, 0));
}

void hc_lift_x86(csh handle, const cs_insn *instruction, unsigned word, struct hc_lifted *out);
void hc_lift_aarch64(const cs_insn *instruction, struct hc_lifted *out);
