// aarch64 instructions as operations. What is not understood forgets its first operand.
#include "code/op.h"

#include <string.h>

enum {
	SP = 31,
	INSTRUCTION_SIZE = 4
};

struct named_register {
	unsigned number, width;
};

static struct named_register register_of(unsigned reg)
{
	static const struct {
		uint16_t first, count, number, width;
	} banks[] = {
		{ARM64_REG_X0, 29, 0, 8},	  {ARM64_REG_W0, 31, 0, 4},
		{ARM64_REG_X29, 1, 29, 8},	  {ARM64_REG_X30, 1, 30, 8},
		{ARM64_REG_SP, 1, SP, 8},	  {ARM64_REG_XZR, 1, HC_ZERO, 8},
		{ARM64_REG_WZR, 1, HC_ZERO, 4},	  {ARM64_REG_INVALID, 1, HC_ZERO, 8},
		{ARM64_REG_V0, 32, HC_LANES, 16}, {ARM64_REG_Q0, 32, HC_LANES, 16},
		{ARM64_REG_D0, 32, HC_LANES, 8},  {ARM64_REG_S0, 32, HC_LANES, 4},
		{ARM64_REG_H0, 32, HC_LANES, 2},  {ARM64_REG_B0, 32, HC_LANES, 1},
	};

	for (size_t i = 0; i < HC_LENGTH(banks); i++) {
		unsigned place = reg - banks[i].first, step = banks[i].number == HC_LANES ? 2 : 1;
		if (place < banks[i].count)
			return (struct named_register){banks[i].number + step * place,
						       banks[i].width};
	}
	return (struct named_register){HC_ANYTHING, 8};
}

static bool is_vector(unsigned number)
{
	return number >= HC_LANES && number < HC_WRITABLE_REGISTERS;
}

static unsigned number_of(const cs_arm64_op *operand)
{
	return operand->type == ARM64_OP_REG ? register_of(operand->reg).number : HC_ANYTHING;
}

static int64_t immediate_of(const cs_arm64_op *operand)
{
	return (int64_t)((uint64_t)operand->imm << (operand->shift.value & 63));
}

static void forget(const cs_arm64_op *operand, struct hc_lifted *out)
{
	unsigned number = number_of(operand);

	if (number < HC_WRITABLE_REGISTERS)
		hc_lift_copy(out, number, HC_ANYTHING);
	if (is_vector(number))
		hc_lift_copy(out, number + 1, HC_ANYTHING);
}

// Capstone gives a target as if the instruction were at 0.
static struct hc_op relative(unsigned kind, unsigned target, int64_t address)
{
	return hc_op_of(kind, 8, target, HC_NEXT_PC,
			(int64_t)((uint64_t)address - INSTRUCTION_SIZE));
}

static bool lift_control(const cs_insn *instruction, struct hc_lifted *out)
{
	const cs_arm64 *detail = &instruction->detail->arm64;
	const cs_arm64_op *last = &detail->operands[detail->op_count ? detail->op_count - 1 : 0];
	bool is_always = detail->cc == ARM64_CC_INVALID || detail->cc == ARM64_CC_AL;
	unsigned id = instruction->id;

	if (id == ARM64_INS_B || id == ARM64_INS_CBZ || id == ARM64_INS_CBNZ ||
	    id == ARM64_INS_TBZ || id == ARM64_INS_TBNZ)
		hc_lift(out, relative(id == ARM64_INS_B && is_always ? HC_OP_JUMP : HC_OP_BRANCH,
				      HC_ZERO, last->imm));
	else if (id == ARM64_INS_BL)
		hc_lift(out, relative(HC_OP_CALL, HC_ZERO, last->imm));
	else if (id == ARM64_INS_BR || id == ARM64_INS_BLR)
		hc_lift(out, hc_op_of(id == ARM64_INS_BR ? HC_OP_JUMP : HC_OP_CALL, 8, HC_ZERO,
				      number_of(last), 0));
	else if (id == ARM64_INS_RET || id == ARM64_INS_BRK)
		hc_lift(out, hc_op_of(id == ARM64_INS_RET ? HC_OP_RETURN : HC_OP_TRAP, 8, HC_ZERO,
				      HC_ZERO, 0));
	else
		return id == ARM64_INS_CMP || id == ARM64_INS_CMN || id == ARM64_INS_TST ||
		       id == ARM64_INS_CCMP || id == ARM64_INS_CCMN || id == ARM64_INS_FCMP;
	return true;
}

// The bytes moved for each register; 0 unless it is a plain load or store.
static unsigned width_moved(const cs_insn *instruction)
{
	static const char *const stems[] = {"ldur", "stur", "ldr", "str", "ldp", "stp"};

	for (size_t i = 0; i < HC_LENGTH(stems); i++) {
		if (strncmp(instruction->mnemonic, stems[i], strlen(stems[i])) != 0)
			continue;
		char last = instruction->mnemonic[strlen(instruction->mnemonic) - 1];
		if (last == 'b' || last == 'h' || last == 'w')
			return last == 'b' ? 1 : last == 'h' ? 2 : 4;
		return register_of(instruction->detail->arm64.operands[0].reg).width;
	}
	return 0;
}

static bool lift_memory(const cs_insn *instruction, struct hc_lifted *out)
{
	const cs_arm64 *detail = &instruction->detail->arm64;
	unsigned width = width_moved(instruction), count = 0;
	unsigned kind = instruction->mnemonic[0] == 'l' ? HC_OP_LOAD : HC_OP_STORE;

	while (count < detail->op_count && detail->operands[count].type == ARM64_OP_REG)
		count++;
	if (!width || count == detail->op_count || detail->operands[count].type != ARM64_OP_MEM)
		return false;
	const cs_arm64_op *place = &detail->operands[count];
	unsigned base = register_of(place->mem.base).number;
	struct hc_op sum = hc_op_of(HC_OP_SET, 8, HC_SCRATCH, base, place->mem.disp);
	sum.index = register_of(place->mem.index).number;
	sum.scale = 1 << (place->shift.value & 7);
	hc_lift(out, sum);
	for (unsigned i = 0; i < count; i++)
		for (unsigned at = 0; at < width; at += 8)
			hc_lift(out, hc_op_of(kind, HC_MIN(width, 8),
					      number_of(&detail->operands[i]) + at / 8, HC_SCRATCH,
					      (int64_t)i * width + at));
	if (detail->writeback)
		hc_lift(out, hc_op_of(HC_OP_SET, 8, base, HC_SCRATCH,
				      count + 1 < detail->op_count ? place[1].imm : 0));
	return true;
}

static bool lift_vector(const cs_insn *instruction, struct hc_lifted *out)
{
	const cs_arm64_op *to = instruction->detail->arm64.operands, *from = to + 1;
	unsigned id = instruction->id, target = number_of(to);
	bool is_whole_lane = from->type == ARM64_OP_REG && register_of(from->reg).width == 8;

	if (id == ARM64_INS_MOVI && !from->imm) {
		hc_lift_copy(out, target, HC_ZERO);
		hc_lift_copy(out, target + 1, HC_ZERO);
	} else if (is_whole_lane &&
		   (id == ARM64_INS_FMOV || id == ARM64_INS_INS || id == ARM64_INS_MOV)) {
		hc_lift_copy(out, target + (to->vector_index == 1), number_of(from));
	} else if (is_whole_lane && id == ARM64_INS_DUP) {
		hc_lift_copy(out, target, number_of(from));
		hc_lift_copy(out, target + 1, number_of(from));
	} else {
		return false;
	}
	return true;
}

static bool lift_with_immediate(unsigned id, const cs_arm64_op *last, struct hc_op op,
				struct hc_lifted *out)
{
	uint64_t value = immediate_of(last);

	if (id == ARM64_INS_MOV || id == ARM64_INS_MOVZ || id == ARM64_INS_MOVN) {
		op.base = HC_ZERO;
		op.constant = (int64_t)(id == ARM64_INS_MOVN ? ~value : value);
	} else if (id == ARM64_INS_MOVK) {
		hc_lift(out, hc_op_of(HC_OP_AND, op.width, op.target, op.target,
				      (int64_t) ~(0xffffULL << (last->shift.value & 63))));
		op = hc_op_of(HC_OP_OR, op.width, op.target, op.target, (int64_t)value);
	} else if (id == ARM64_INS_ADD || id == ARM64_INS_SUB) {
		op.constant = (int64_t)(id == ARM64_INS_ADD ? value : -value);
	} else if (id == ARM64_INS_AND || id == ARM64_INS_ORR) {
		op.kind = id == ARM64_INS_AND ? HC_OP_AND : HC_OP_OR;
		op.constant = (int64_t)value;
	} else if (id == ARM64_INS_ADRP) {
		op = hc_op_of(HC_OP_SET, 8, op.target, HC_PC_PAGE, last->imm);
	} else if (id == ARM64_INS_ADR) {
		op = relative(HC_OP_SET, op.target, last->imm);
	} else if ((id == ARM64_INS_LSL || id == ARM64_INS_SBFIZ || id == ARM64_INS_UBFIZ) &&
		   value <= 30) {
		op.index = op.base;
		op.base = HC_ZERO;
		op.scale = 1 << value;
	} else {
		return false;
	}
	hc_lift(out, op);
	return true;
}

static bool lift_arithmetic(const cs_insn *instruction, struct hc_lifted *out)
{
	const cs_arm64 *detail = &instruction->detail->arm64;
	const cs_arm64_op *to = detail->operands, *last = to + HC_MIN(detail->op_count - 1, 2);
	unsigned id = instruction->id;
	struct hc_op op = hc_op_of(HC_OP_SET, register_of(to->reg).width, number_of(to),
				   number_of(to + 1), 0);
	bool shifts_left = last->shift.type == ARM64_SFT_INVALID ||
			   (last->shift.type == ARM64_SFT_LSL && last->shift.value <= 30);

	if (last->type == ARM64_OP_IMM)
		return lift_with_immediate(id, last, op, out);
	if (id == ARM64_INS_MOV || id == ARM64_INS_SXTW) {
		if (is_vector(op.base))
			return false;
	} else if ((id == ARM64_INS_ADD || id == ARM64_INS_SUB) && shifts_left) {
		op.index = number_of(last);
		op.scale = (id == ARM64_INS_ADD ? 1 : -1) * (1 << last->shift.value);
	} else if (id == ARM64_INS_MUL || id == ARM64_INS_UMULL || id == ARM64_INS_SMULL ||
		   id == ARM64_INS_CSEL || (id == ARM64_INS_CSINC && number_of(last) == HC_ZERO)) {
		op.kind = id == ARM64_INS_CSEL || id == ARM64_INS_CSINC ? HC_OP_CHOOSE
									: HC_OP_MULTIPLY;
		op.index = number_of(last);
		if (id == ARM64_INS_CSINC) {
			hc_lift(out, hc_op_of(HC_OP_SET, 8, HC_SCRATCH, HC_ZERO, 1));
			op.index = HC_SCRATCH;
		}
	} else {
		return false;
	}
	hc_lift(out, op);
	return true;
}

void hc_lift_aarch64(const cs_insn *instruction, struct hc_lifted *out)
{
	const cs_arm64 *detail = &instruction->detail->arm64;
	const cs_arm64_op *to = detail->operands;

	if (lift_control(instruction, out) || !detail->op_count || to->type != ARM64_OP_REG ||
	    lift_memory(instruction, out))
		return;
	if (detail->op_count >= 2 &&
	    (is_vector(number_of(to)) ? lift_vector : lift_arithmetic)(instruction, out))
		return;
	// An exclusive store writes its status to the first operand; other stores only read it.
	if (strncmp(instruction->mnemonic, "st", 2) != 0 || strchr(instruction->mnemonic, 'x'))
		forget(to, out);
}
