// x86-64 and i386 instructions as operations. What is not understood forgets what it writes.
#include "code/op.h"

#include <string.h>

enum {
	AX,
	CX,
	DX,
	BX,
	SP,
	BP,
	SI,
	DI,
	R8
};

struct lifter {
	csh handle;
	const cs_insn *instruction;
	const cs_x86_op *to, *from;
	unsigned word, operand_count;
	struct hc_lifted *out;
};

static unsigned number_of(unsigned reg)
{
	static const uint16_t names[][4] = {
		{X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL},
		{X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL},
		{X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL},
		{X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL},
		{X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
		{X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
		{X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
		{X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
	};
	static const uint16_t eighth[] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B};

	if (reg == X86_REG_INVALID || reg == X86_REG_RIZ || reg == X86_REG_EIZ)
		return HC_ZERO;
	if (reg == X86_REG_RIP)
		return HC_NEXT_PC;
	for (unsigned size = 0; size < 4; size++) {
		for (unsigned i = 0; i < R8; i++)
			if (names[i][size] == reg)
				return i;
		if (reg - eighth[size] < 8)
			return R8 + reg - eighth[size];
	}
	if (reg - X86_REG_XMM0 < 32)
		return HC_LANES + 2 * (reg - X86_REG_XMM0);
	return reg - X86_REG_YMM0 < 32 ? HC_LANES + 2 * (reg - X86_REG_YMM0) : HC_ANYTHING;
}

static bool is_vector(unsigned number)
{
	return number >= HC_LANES && number < HC_WRITABLE_REGISTERS;
}

static void forget(struct lifter *lifter, unsigned reg)
{
	static const uint16_t high[] = {X86_REG_AH, X86_REG_CH, X86_REG_DH, X86_REG_BH};
	unsigned number = number_of(reg);

	for (unsigned i = 0; i < HC_LENGTH(high); i++)
		if (reg == high[i])
			number = i;
	if (number < HC_WRITABLE_REGISTERS)
		hc_lift_copy(lifter->out, number, HC_ANYTHING);
	if (is_vector(number))
		hc_lift_copy(lifter->out, number + 1, HC_ANYTHING);
}

static void touch(struct lifter *lifter, unsigned kind, unsigned width, unsigned target,
		  const cs_x86_op *place, int beyond)
{
	const x86_op_mem *mem = &place->mem;
	bool is_thread_local = mem->segment == X86_REG_FS || mem->segment == X86_REG_GS;
	struct hc_op op = hc_op_of(kind, width, target,
				   is_thread_local ? HC_ANYTHING : number_of(mem->base), beyond);

	op.index = number_of(mem->index);
	op.scale = mem->scale;
	op.source = HC_FROM_DISPLACEMENT;
	hc_lift(lifter->out, op);
}

static void with_immediate(struct lifter *lifter, unsigned kind, unsigned width, unsigned target,
			   unsigned base, unsigned source)
{
	struct hc_op op = hc_op_of(kind, width, target, base, 0);

	op.source = source;
	hc_lift(lifter->out, op);
}

// The register that has the operand's value.
static unsigned fetch(struct lifter *lifter, const cs_x86_op *operand)
{
	if (operand->type == X86_OP_REG)
		return number_of(operand->reg);
	if (operand->type == X86_OP_MEM)
		touch(lifter, HC_OP_LOAD, HC_MIN(operand->size, 8), HC_SCRATCH, operand, 0);
	else
		with_immediate(lifter, HC_OP_SET, lifter->word, HC_SCRATCH, HC_ZERO,
			       HC_FROM_IMMEDIATE);
	return HC_SCRATCH;
}

static void combine(struct lifter *lifter, unsigned kind, unsigned base, unsigned index,
		    int32_t scale)
{
	struct hc_op op = hc_op_of(kind, lifter->to->size, number_of(lifter->to->reg), base, 0);

	op.index = index;
	op.scale = scale;
	hc_lift(lifter->out, op);
}

// Those whose result is a whole general register.
static bool lift_arithmetic(struct lifter *lifter)
{
	const cs_x86_op *from = lifter->from;
	unsigned id = lifter->instruction->id, width = lifter->to->size;
	unsigned target = number_of(lifter->to->reg);
	bool is_constant = lifter->operand_count == 2 && from->type == X86_OP_IMM;
	bool is_itself = lifter->operand_count == 2 && from->type == X86_OP_REG &&
			 from->reg == lifter->to->reg;

	if ((id == X86_INS_XOR || id == X86_INS_SUB) && is_itself) {
		hc_lift_copy(lifter->out, target, HC_ZERO);
	} else if (id == X86_INS_MOV || id == X86_INS_MOVABS || id == X86_INS_MOVSXD ||
		   id == X86_INS_MOVZX) {
		if (is_constant)
			with_immediate(lifter, HC_OP_SET, width, target, HC_ZERO,
				       HC_FROM_IMMEDIATE);
		else if (from->type == X86_OP_MEM)
			touch(lifter, HC_OP_LOAD, from->size, target, from, 0);
		else
			hc_lift(lifter->out,
				hc_op_of(HC_OP_SET, from->size, target, number_of(from->reg), 0));
	} else if (id == X86_INS_LEA) {
		touch(lifter, HC_OP_SET, width, target, from, 0);
	} else if (is_constant && (id == X86_INS_ADD || id == X86_INS_SUB)) {
		with_immediate(lifter, HC_OP_SET, width, target, target,
			       id == X86_INS_ADD ? HC_FROM_IMMEDIATE : HC_FROM_NEGATED_IMMEDIATE);
	} else if (id == X86_INS_ADD || id == X86_INS_SUB) {
		combine(lifter, HC_OP_SET, target, fetch(lifter, from), id == X86_INS_ADD ? 1 : -1);
	} else if (id == X86_INS_INC || id == X86_INS_DEC) {
		hc_lift(lifter->out,
			hc_op_of(HC_OP_SET, width, target, target, id == X86_INS_INC ? 1 : -1));
	} else if (is_constant && (id == X86_INS_AND || id == X86_INS_OR)) {
		with_immediate(lifter, id == X86_INS_AND ? HC_OP_AND : HC_OP_OR, width, target,
			       target, HC_FROM_IMMEDIATE);
	} else if (is_constant && id == X86_INS_SHL) {
		lifter->out->needs_all_bytes = true;
		if (from->imm < 0 || from->imm > 30)
			return false;
		combine(lifter, HC_OP_SET, HC_ZERO, target, 1 << from->imm);
	} else if (id == X86_INS_IMUL && lifter->operand_count == 2) {
		combine(lifter, HC_OP_MULTIPLY, target, fetch(lifter, from), 0);
	} else if (id == X86_INS_IMUL && lifter->operand_count == 3) {
		with_immediate(lifter, HC_OP_SET, width, HC_SCRATCH + 1, HC_ZERO,
			       HC_FROM_IMMEDIATE);
		combine(lifter, HC_OP_MULTIPLY, HC_SCRATCH + 1, fetch(lifter, from), 0);
	} else if (cs_insn_group(lifter->handle, lifter->instruction, X86_GRP_CMOV)) {
		combine(lifter, HC_OP_CHOOSE, target, fetch(lifter, from), 0);
	} else {
		return false;
	}
	return true;
}

static void move_lanes(struct lifter *lifter, unsigned width, unsigned lanes)
{
	const cs_x86_op *to = lifter->to, *from = lifter->from;

	for (unsigned i = 0; i < lanes; i++)
		if (to->type == X86_OP_MEM)
			touch(lifter, HC_OP_STORE, width, number_of(from->reg) + i, to, 8 * (int)i);
		else if (from->type == X86_OP_MEM)
			touch(lifter, HC_OP_LOAD, width, number_of(to->reg) + i, from, 8 * (int)i);
		else
			hc_lift(lifter->out, hc_op_of(HC_OP_SET, width, number_of(to->reg) + i,
						      number_of(from->reg) + i, 0));
}

// Compilers set two fields at once through a vector register.
static bool lift_vector(struct lifter *lifter)
{
	const cs_x86_op *to = lifter->to, *from = lifter->from;
	const cs_x86_op *last = to + lifter->operand_count - 1;
	const char *name = lifter->instruction->mnemonic;
	unsigned target = to->type == X86_OP_REG ? number_of(to->reg) : HC_ZERO;
	unsigned source = from->type == X86_OP_REG ? number_of(from->reg) : HC_ZERO;
	bool is_pair = lifter->operand_count == 2;

	if (target == HC_ANYTHING || source == HC_ANYTHING || from->type == X86_OP_IMM ||
	    (!is_vector(target) && !is_vector(source)))
		return false;
	name += *name == 'v';
	if (is_pair && (to->type == X86_OP_MEM || is_vector(target)) &&
	    (from->type == X86_OP_MEM || is_vector(source)) &&
	    (!strncmp(name, "movdq", 5) || !strncmp(name, "movap", 5) ||
	     !strncmp(name, "movup", 5))) {
		move_lanes(lifter, 8, 2);
	} else if (is_pair && (!strcmp(name, "movq") || !strcmp(name, "movd") ||
			       !strcmp(name, "movsd") || !strcmp(name, "movss"))) {
		move_lanes(lifter, HC_MIN(HC_MIN(to->size, from->size), 8), 1);
		if (is_vector(target))
			hc_lift_copy(lifter->out, target + 1, HC_ZERO);
	} else if (is_vector(target) && last->type == X86_OP_REG && last[-1].type == X86_OP_REG &&
		   last->reg == last[-1].reg &&
		   (!strcmp(name, "pxor") || !strncmp(name, "xorp", 4))) {
		hc_lift_copy(lifter->out, target, HC_ZERO);
		hc_lift_copy(lifter->out, target + 1, HC_ZERO);
	} else if (is_vector(target) && last[-1].type == X86_OP_REG &&
		   (!strcmp(name, "punpcklqdq") || !strcmp(name, "movlhps") ||
		    !strcmp(name, "movhps"))) {
		hc_lift_copy(lifter->out, target + 1, fetch(lifter, last));
		hc_lift_copy(lifter->out, target, number_of(last[-1].reg));
	} else {
		return false;
	}
	return true;
}

static void go_to(struct lifter *lifter, unsigned kind)
{
	if (lifter->to->type == X86_OP_IMM)
		with_immediate(lifter, kind, lifter->word, HC_ZERO, HC_NEXT_PC, HC_FROM_IMMEDIATE);
	else
		hc_lift(lifter->out,
			hc_op_of(kind, lifter->word, HC_ZERO, fetch(lifter, lifter->to), 0));
}

static void pop(struct lifter *lifter, unsigned target)
{
	hc_lift(lifter->out, hc_op_of(HC_OP_LOAD, lifter->word, target, SP, 0));
	hc_lift(lifter->out, hc_op_of(HC_OP_SET, lifter->word, SP, SP, lifter->word));
}

static bool lift_control_or_stack(struct lifter *lifter)
{
	struct hc_lifted *out = lifter->out;
	unsigned word = lifter->word;

	switch (lifter->instruction->id) {
	case X86_INS_NOP:
	case X86_INS_ENDBR32:
	case X86_INS_ENDBR64:
		return true;
	case X86_INS_CALL:
		go_to(lifter, HC_OP_CALL);
		return true;
	case X86_INS_JMP:
		go_to(lifter, HC_OP_JUMP);
		return true;
	case X86_INS_RET:
		hc_lift(out, hc_op_of(HC_OP_RETURN, word, HC_ZERO, HC_ZERO, 0));
		return true;
	case X86_INS_UD2:
	case X86_INS_HLT:
	case X86_INS_INT3:
		hc_lift(out, hc_op_of(HC_OP_TRAP, word, HC_ZERO, HC_ZERO, 0));
		return true;
	case X86_INS_PUSH:
		hc_lift(out,
			hc_op_of(HC_OP_STORE, word, fetch(lifter, lifter->to), SP, -(int)word));
		hc_lift(out, hc_op_of(HC_OP_SET, word, SP, SP, -(int)word));
		return true;
	case X86_INS_POP:
		pop(lifter,
		    lifter->to->type == X86_OP_REG ? number_of(lifter->to->reg) : HC_SCRATCH);
		return true;
	case X86_INS_LEAVE:
		hc_lift_copy(out, SP, BP);
		pop(lifter, BP);
		return true;
	case X86_INS_CDQE:
		return true;
	case X86_INS_STOSB:
	case X86_INS_STOSD:
	case X86_INS_STOSQ:
		hc_lift(out, hc_op_of(HC_OP_FILL, word, AX, DI, 0));
		hc_lift_copy(out, DI, HC_ANYTHING);
		hc_lift_copy(out, CX, HC_ANYTHING);
		return true;
	default:
		if (!cs_insn_group(lifter->handle, lifter->instruction, X86_GRP_JUMP) ||
		    !lifter->operand_count)
			return false;
		go_to(lifter, HC_OP_BRANCH);
		return true;
	}
}

// Capstone's own marks for reading and writing are wrong for many instructions.
static bool only_reads_first_operand(const struct lifter *lifter)
{
	static const char *const prefixes[] = {"test", "ucomis", "comis", "vucomis", "prefetch",
					       "fld",  "fild",	 "div",	  "idiv"};
	unsigned id = lifter->instruction->id;

	for (size_t i = 0; i < HC_LENGTH(prefixes); i++)
		if (!strncmp(lifter->instruction->mnemonic, prefixes[i], strlen(prefixes[i])))
			return lifter->to->size < 16 || strstr(prefixes[i], "comis");
	return id == X86_INS_CMP || id == X86_INS_BT || id == X86_INS_MUL ||
	       (id == X86_INS_IMUL && lifter->operand_count == 1);
}

static void lift_unknown(struct lifter *lifter)
{
	const cs_x86_op *to = lifter->to;
	bool writes = lifter->operand_count && !only_reads_first_operand(lifter);
	cs_regs read, written;
	uint8_t read_count, written_count = 0;

	for (unsigned i = writes; i < lifter->operand_count; i++)
		if (to[i].type == X86_OP_MEM)
			fetch(lifter, &to[i]);
	if (writes && to->type == X86_OP_MEM)
		touch(lifter, HC_OP_STORE, HC_MIN(to->size, 8), HC_ANYTHING, to, 0);
	if (writes && to->type == X86_OP_REG)
		forget(lifter, to->reg);
	cs_regs_access(lifter->handle, lifter->instruction, read, &read_count, written,
		       &written_count);
	for (unsigned i = 0; i < written_count; i++)
		if (!lifter->operand_count || to->type != X86_OP_REG || written[i] != to->reg)
			forget(lifter, written[i]);
}

void hc_lift_x86(csh handle, const cs_insn *instruction, unsigned word, struct hc_lifted *out)
{
	const cs_x86 *detail = &instruction->detail->x86;
	const cs_x86_op *to = detail->operands, *from = to + 1;
	struct lifter lifter = {handle, instruction, to, from, word, detail->op_count, out};
	unsigned id = instruction->id;

	if (lift_control_or_stack(&lifter) || (detail->op_count >= 2 && lift_vector(&lifter)))
		return;
	// These two pad code, as a nop does.
	if ((id == X86_INS_XCHG || (id == X86_INS_MOV && word == 4)) && to->type == X86_OP_REG &&
	    from->type == X86_OP_REG && to->reg == from->reg)
		return;
	if (detail->op_count && to->type == X86_OP_REG && to->size >= 4 &&
	    number_of(to->reg) < HC_GENERAL_REGISTERS && lift_arithmetic(&lifter))
		return;
	if (id == X86_INS_MOV && to->type == X86_OP_MEM) {
		touch(&lifter, HC_OP_STORE, to->size, fetch(&lifter, from), to, 0);
	} else if (id == X86_INS_MUL && to->size >= 4) {
		struct hc_op op = hc_op_of(HC_OP_MULTIPLY, to->size, AX, AX, 0);
		op.index = fetch(&lifter, to);
		hc_lift(out, op);
		hc_lift_copy(out, DX, HC_ANYTHING);
	} else {
		lift_unknown(&lifter);
	}
}
