// SPDX-License-Identifier: MIT
// Interprets classic BPF. The kernel has checked the code: its jumps lead forward and stay inside,
// it ends in a return, and it reads only words of the call and scratch words that it has written.
#include "seccomp_filter.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct machine {
	uint32_t accumulator, index, scratch[BPF_MEMWORDS];
};

// False for the place of the call's instruction, which the recorder does not know.
static bool load(const struct machine *machine, struct sock_filter step,
		 const struct seccomp_data *call, uint32_t *out)
{
	switch (BPF_MODE(step.code)) {
	case BPF_ABS:
		memcpy(out, (const char *)call + step.k, sizeof(*out));
		return step.k - offsetof(struct seccomp_data, instruction_pointer) >=
		       sizeof(call->instruction_pointer);
	case BPF_LEN:
		*out = sizeof(*call);
		return true;
	case BPF_MEM:
		*out = machine->scratch[step.k];
		return true;
	case BPF_IMM:
		*out = step.k;
		return true;
	default:
		return false;
	}
}

static bool calculate(unsigned operation, uint32_t *value, uint32_t operand)
{
	switch (operation) {
	case BPF_ADD:
		*value += operand;
		return true;
	case BPF_SUB:
		*value -= operand;
		return true;
	case BPF_MUL:
		*value *= operand;
		return true;
	case BPF_DIV:
		*value = operand ? *value / operand : 0;
		return operand;
	case BPF_AND:
		*value &= operand;
		return true;
	case BPF_OR:
		*value |= operand;
		return true;
	case BPF_XOR:
		*value ^= operand;
		return true;
	case BPF_LSH:
		*value <<= operand % 32;
		return operand < 32;
	case BPF_RSH:
		*value >>= operand % 32;
		return operand < 32;
	case BPF_NEG:
		*value = -*value;
		return true;
	default:
		return false;
	}
}

static uint32_t jump_distance(struct sock_filter step, uint32_t value, uint32_t operand)
{
	switch (BPF_OP(step.code)) {
	case BPF_JEQ:
		return value == operand ? step.jt : step.jf;
	case BPF_JGT:
		return value > operand ? step.jt : step.jf;
	case BPF_JGE:
		return value >= operand ? step.jt : step.jf;
	case BPF_JSET:
		return value & operand ? step.jt : step.jf;
	default:
		return step.k;
	}
}

__attribute__((noinline)) bool hcr_seccomp_allows(const struct sock_filter *code,
						  const struct seccomp_data *call)
{
	struct machine machine = {0};

	for (bool is_certain = true; is_certain; code++) {
		uint32_t operand = BPF_SRC(code->code) == BPF_X ? machine.index : code->k;
		switch (BPF_CLASS(code->code)) {
		case BPF_LD:
			is_certain = load(&machine, *code, call, &machine.accumulator);
			break;
		case BPF_LDX:
			is_certain = load(&machine, *code, call, &machine.index);
			break;
		case BPF_ST:
			machine.scratch[code->k] = machine.accumulator;
			break;
		case BPF_STX:
			machine.scratch[code->k] = machine.index;
			break;
		case BPF_ALU:
			is_certain = calculate(BPF_OP(code->code), &machine.accumulator, operand);
			break;
		case BPF_JMP:
			code += jump_distance(*code, machine.accumulator, operand);
			break;
		case BPF_MISC:
			if (BPF_MISCOP(code->code) == BPF_TAX)
				machine.index = machine.accumulator;
			else
				machine.accumulator = machine.index;
			break;
		default:
			operand = BPF_RVAL(code->code) == BPF_A ? machine.accumulator : code->k;
			return (operand & ~SECCOMP_RET_DATA) == SECCOMP_RET_ALLOW;
		}
	}
	return false;
}
