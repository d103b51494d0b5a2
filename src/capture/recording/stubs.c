#include "capture/recording/stubs.h"

#include <capstone/capstone.h>
#include <string.h>

enum {
	ORIGINAL_AT = 32,
	LONGEST_INSTRUCTION = 15,
	LONGEST_FUNCTION = 1 << 16,
	PRCTL = 157,
	SECCOMP = 317,
	JUMP = 0xe9,
	BREAKPOINT = 0xcc,
};

struct writer {
	struct hc_stub *stub;
	size_t size;
	bool has_failed;
};

static void put(struct writer *writer, const void *bytes, size_t size)
{
	writer->has_failed |= size > HC_STUB_SIZE - writer->size;
	if (writer->has_failed)
		return;
	memcpy(writer->stub->code + writer->size, bytes, size);
	writer->size += size;
}

#define PUT(writer, literal) put(writer, literal, sizeof(literal) - 1)

static void put_32(struct writer *writer, uint32_t value)
{
	put(writer, &value, sizeof(value));
}

// The last four bytes of a jump.
static void put_distance(struct writer *writer, uint64_t target)
{
	int64_t distance = (int64_t)(target - (writer->stub->address + writer->size + 4));

	writer->has_failed |= distance != (int32_t)distance;
	put_32(writer, (uint32_t)distance);
}

static void put_jump(struct writer *writer, uint64_t target)
{
	put(writer, &(uint8_t){JUMP}, 1);
	put_distance(writer, target);
}

static void put_diversion(struct writer *writer, enum hcr_shape shape)
{
	bool passes_hook = shape != HCR_IS_PRCTL && shape != HCR_IS_SYSCALL;

	if (shape == HCR_IS_SYSCALL) {
		PUT(writer, "\x81\xff"); // cmp $PRCTL, %edi
		put_32(writer, PRCTL);
		PUT(writer, "\x74\x08\x81\xff"); // je 1f; cmp $SECCOMP, %edi
		put_32(writer, SECCOMP);
		PUT(writer, "\x75"); // jne original; 1:
		put(writer, &(uint8_t){ORIGINAL_AT - writer->size - 1}, 1);
	}
	put(writer, passes_hook ? "\x49\xb8" : "\x49\xbb", 2); // movabs $hook, %r8 or %r11
	put(writer, &writer->stub->hook_address, 8);
	put(writer, passes_hook ? "\x41\xff\x20" : "\x41\xff\x23", 3); // jmp *(that)
}

static bool is_branch(csh decoder, const cs_insn *instruction, uint64_t *target)
{
	const cs_x86 *x86 = &instruction->detail->x86;

	*target = x86->op_count ? (uint64_t)x86->operands[0].imm : 0;
	return (cs_insn_group(decoder, instruction, CS_GRP_JUMP) ||
		cs_insn_group(decoder, instruction, CS_GRP_CALL)) &&
	       x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM;
}

static void move_branch(struct writer *writer, const cs_insn *instruction, uint64_t target)
{
	const uint8_t *opcode = instruction->detail->x86.opcode;
	uint64_t next = instruction->address + instruction->size;

	if (instruction->id == X86_INS_CALL) {
		// It returns into the function itself, which has unwind information.
		PUT(writer, "\x68"); // push
		put_32(writer, (uint32_t)next);
		PUT(writer, "\xc7\x44\x24\x04"); // movl to 4(%rsp)
		put_32(writer, (uint32_t)(next >> 32));
		put_jump(writer, target);
	} else if (instruction->id == X86_INS_JMP) {
		put_jump(writer, target);
	} else if (opcode[0] >> 4 == 7 || (opcode[0] == 0x0f && opcode[1] >> 4 == 8)) {
		uint8_t condition = (opcode[0] == 0x0f ? opcode[1] : opcode[0]) & 0xf;
		put(writer, (uint8_t[]){0x0f, 0x80 | condition}, 2);
		put_distance(writer, target);
	} else {
		writer->has_failed = true;
	}
}

static bool uses_own_address(const cs_x86 *x86)
{
	for (size_t i = 0; i < x86->op_count; i++)
		if (x86->operands[i].type == X86_OP_MEM && x86->operands[i].mem.base == X86_REG_RIP)
			return true;
	return false;
}

static void move_instruction(struct writer *writer, csh decoder, const cs_insn *instruction)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	size_t start = writer->size, operand_at = x86->encoding.disp_offset;
	uint64_t target;
	int32_t distance;

	if (is_branch(decoder, instruction, &target)) {
		move_branch(writer, instruction, target);
		return;
	}
	// A breakpoint is another tool's.
	writer->has_failed |= cs_insn_group(decoder, instruction, CS_GRP_CALL) ||
			      instruction->bytes[0] == BREAKPOINT;
	put(writer, instruction->bytes, instruction->size);
	if (writer->has_failed || !uses_own_address(x86))
		return;
	memcpy(&distance, instruction->bytes + operand_at, sizeof(distance));
	int64_t moved =
		distance + (int64_t)(instruction->address - (writer->stub->address + start));
	writer->has_failed = distance != x86->disp || moved != (int32_t)moved;
	memcpy(writer->stub->code + start + operand_at, &(int32_t){(int32_t)moved}, 4);
}

// The whole function is decoded, since none of it may branch into the middle of the new jump.
static void move_beginning(struct writer *writer, csh decoder, const uint8_t *bytes,
			   struct hc_range code)
{
	size_t left = hc_range_size(code) + LONGEST_INSTRUCTION;
	uint64_t at = code.start, moved_to = code.start, target;
	cs_insn *instruction = cs_malloc(decoder);

	if (!instruction)
		hc_alloc_fail();
	while (at < HC_MAX(code.end, code.start + HCR_JUMP_SIZE) &&
	       cs_disasm_iter(decoder, &bytes, &left, &at, instruction)) {
		writer->has_failed |= is_branch(decoder, instruction, &target) &&
				      target - code.start - 1 < HCR_JUMP_SIZE - 1;
		if (moved_to >= code.start + HCR_JUMP_SIZE)
			continue;
		if (instruction->address < code.end)
			move_instruction(writer, decoder, instruction);
		else // a very short function needs padding behind it
			writer->has_failed |=
				instruction->id != X86_INS_NOP && instruction->id != X86_INS_INT3;
		moved_to = at;
	}
	cs_free(instruction, 1);
	writer->has_failed |= moved_to < code.start + HCR_JUMP_SIZE;
	put_jump(writer, moved_to);
}

struct hc_error *hc_stub_make(const struct hc_reader *reader, const struct hc_entry_point *entry,
			      struct hc_stub *stub)
{
	struct hc_range code = {entry->code.start,
				HC_MIN(entry->code.end, entry->code.start + LONGEST_FUNCTION)};
	HC_FREE uint8_t *bytes = hc_alloc(hc_range_size(code) + LONGEST_INSTRUCTION, 1);
	int64_t distance = (int64_t)(stub->address - (code.start + HCR_JUMP_SIZE));
	struct writer writer = {stub, 0, distance != (int32_t)distance};
	csh decoder;

	if (!hc_reader_read(reader, code.start, bytes, hc_range_size(code) + LONGEST_INSTRUCTION))
		return hc_error_new("the code of its %s cannot be read", entry->name);
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
		return hc_error_new("this build of heapcore cannot decode x86-64 code");
	cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
	memset(stub->code, BREAKPOINT, sizeof(stub->code));
	put_diversion(&writer, entry->shape);
	writer.size = ORIGINAL_AT;
	move_beginning(&writer, decoder, bytes, code);
	cs_close(&decoder);
	if (writer.has_failed)
		return hc_error_new("the first instructions of its %s cannot be moved, as when "
				    "another tool has a probe there",
				    entry->name);
	stub->hook = (struct hcr_hook){.target = stub->address + ORIGINAL_AT,
				       .original = stub->address + ORIGINAL_AT,
				       .entry = code.start,
				       .shape = entry->shape,
				       .function = entry->function,
				       .jump = {JUMP}};
	memcpy(stub->hook.plain, bytes, HCR_JUMP_SIZE);
	memcpy(stub->hook.jump + 1, &(int32_t){(int32_t)distance}, 4);
	return NULL;
}
