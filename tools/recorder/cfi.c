// SPDX-License-Identifier: MIT
// The tables belong to loaded code, so their structure is trusted. What they say is not.
#include "cfi.h"

#include <string.h>
#include <sys/auxv.h>

enum {
	CFA_NOP = 0x00,
	CFA_ADVANCE_1 = 0x02,
	CFA_ADVANCE_2 = 0x03,
	CFA_ADVANCE_4 = 0x04,
	CFA_OFFSET_EXTENDED = 0x05,
	CFA_RESTORE_EXTENDED = 0x06,
	CFA_UNDEFINED = 0x07,
	CFA_SAME_VALUE = 0x08,
	CFA_REGISTER = 0x09,
	CFA_REMEMBER_STATE = 0x0a,
	CFA_RESTORE_STATE = 0x0b,
	CFA_DEFINE = 0x0c,
	CFA_DEFINE_REGISTER = 0x0d,
	CFA_DEFINE_OFFSET = 0x0e,
	CFA_DEFINE_EXPRESSION = 0x0f,
	CFA_EXPRESSION = 0x10,
	CFA_OFFSET_SIGNED = 0x11,
	CFA_DEFINE_SIGNED = 0x12,
	CFA_DEFINE_OFFSET_SIGNED = 0x13,
	CFA_VALUE_OFFSET = 0x14,
	CFA_VALUE_OFFSET_SIGNED = 0x15,
	CFA_VALUE_EXPRESSION = 0x16,
	CFA_NEGATE_RETURN_STATE = 0x2d,
	CFA_ARGUMENTS_SIZE = 0x2e,
	// These carry an operand in their low six bits.
	CFA_ADVANCE = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
	OPERAND_MASK = 0x3f,

	OP_DEREFERENCE = 0x06,
	OP_REGISTER_PLUS = 0x70,

	ENCODED_POINTER = 0x00,
	ENCODED_U32 = 0x03,
	ENCODED_U64 = 0x04,
	ENCODED_S32 = 0x0b,
	ENCODED_SIZE_MASK = 0x07,
	ENCODED_BASE_MASK = 0x70,
	ENCODED_FROM_HERE = 0x10,
	ENCODED_FROM_INDEX = 0x30,

	MOST_REMEMBERED = 4,
	// In place of a distance or a register.
	ELSEWHERE = -2,
	STORED_NEAR_FP = -3,
	UNDEFINED = -4,
};

// All is kept small, since the program may have little stack to spare.
struct row {
	int32_t base, frame_size, fp_below, return_below;
};

struct program {
	const uint8_t *at, *end;
	uintptr_t location, target;
	int32_t code_unit, data_unit, return_column;
	uint8_t remembered_count, address_encoding;
	bool has_extra_data, is_signal_frame;
	int32_t initial_fp_below, initial_return_below;
	struct row row, remembered[MOST_REMEMBERED];
};

static int32_t load32(const uint8_t *at)
{
	int32_t value;

	memcpy(&value, at, sizeof(value));
	return value;
}

static uint64_t read_fixed(struct program *program, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size; i++)
		value |= (uint64_t)*program->at++ << 8 * i;
	return value;
}

static int64_t read_leb(struct program *program, bool is_signed)
{
	uint64_t value = 0;
	unsigned shift = 0;
	uint8_t byte;

	do {
		byte = *program->at++;
		value |= (uint64_t)(byte & 0x7f) << shift % 64;
		shift += 7;
	} while (byte & 0x80);
	if (is_signed && byte & 0x40 && shift < 64)
		value |= UINT64_MAX << shift;
	return (int64_t)value;
}

static int64_t read_unsigned(struct program *program)
{
	return read_leb(program, false);
}

static void save(struct program *program, int64_t column, int64_t below)
{
	if (column == HCR_DWARF_FP)
		program->row.fp_below = below;
	else if (column == program->return_column)
		program->row.return_below = below;
	else if (column == HCR_DWARF_SP)
		program->row.base = ELSEWHERE;
}

static void save_at_offset(struct program *program, int64_t column, bool is_signed)
{
	int64_t below = -read_leb(program, is_signed) * program->data_unit;

	save(program, column, below > 0 ? below : ELSEWHERE);
}

static void restore(struct program *program, int64_t column)
{
	save(program, column,
	     column == HCR_DWARF_FP ? program->initial_fp_below : program->initial_return_below);
}

// Passes over an expression. True where it is the frame pointer plus `*offset`, and then a load
// from there if `is_loaded`: the two forms by which GCC describes a realigned frame.
static bool read_fp_expression(struct program *program, bool is_loaded, int32_t *offset)
{
	int64_t size = read_unsigned(program);
	const uint8_t *end = program->at + size;
	bool is_known = size > 1 && *program->at++ == OP_REGISTER_PLUS + HCR_DWARF_FP;

	*offset = is_known ? read_leb(program, true) : 0;
	is_known = is_known && program->at + is_loaded == end &&
		   (!is_loaded || *program->at == OP_DEREFERENCE);
	program->at = end;
	return is_known;
}

static void save_by_expression(struct program *program, bool is_place)
{
	int64_t column = read_unsigned(program);
	int32_t offset;
	bool is_at_fp = read_fp_expression(program, false, &offset) && !offset && is_place;

	save(program, column, is_at_fp && column == HCR_DWARF_FP ? HCR_SAVED_AT_FP : ELSEWHERE);
}

// False for one that is not understood.
static bool run_extended(struct program *program, uint8_t operation)
{
	switch (operation) {
	case CFA_NOP:
	case CFA_NEGATE_RETURN_STATE: // signatures are always stripped
		return true;
	case CFA_ADVANCE_1:
	case CFA_ADVANCE_2:
	case CFA_ADVANCE_4:
		program->location +=
			read_fixed(program, 1U << (operation - CFA_ADVANCE_1)) * program->code_unit;
		return true;
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_SIGNED:
		save_at_offset(program, read_unsigned(program), operation == CFA_OFFSET_SIGNED);
		return true;
	case CFA_RESTORE_EXTENDED:
		restore(program, read_unsigned(program));
		return true;
	case CFA_UNDEFINED:
	case CFA_SAME_VALUE:
		save(program, read_unsigned(program), operation == CFA_UNDEFINED ? UNDEFINED : 0);
		return true;
	case CFA_EXPRESSION:
	case CFA_VALUE_EXPRESSION:
		save_by_expression(program, operation == CFA_EXPRESSION);
		return true;
	case CFA_REGISTER:
	case CFA_VALUE_OFFSET:
	case CFA_VALUE_OFFSET_SIGNED:
		save(program, read_unsigned(program), ELSEWHERE);
		read_unsigned(program);
		return true;
	case CFA_REMEMBER_STATE:
		if (program->remembered_count == MOST_REMEMBERED)
			return false;
		program->remembered[program->remembered_count++] = program->row;
		return true;
	case CFA_RESTORE_STATE:
		if (!program->remembered_count)
			return false;
		program->row = program->remembered[--program->remembered_count];
		return true;
	case CFA_DEFINE:
		program->row.base = read_unsigned(program);
		program->row.frame_size = read_unsigned(program);
		return true;
	case CFA_DEFINE_SIGNED:
		program->row.base = read_unsigned(program);
		program->row.frame_size = read_leb(program, true) * program->data_unit;
		return true;
	case CFA_DEFINE_OFFSET_SIGNED:
		program->row.frame_size = read_leb(program, true) * program->data_unit;
		return true;
	case CFA_DEFINE_EXPRESSION:
		program->row.base = read_fp_expression(program, true, &program->row.frame_size)
					    ? STORED_NEAR_FP
					    : ELSEWHERE;
		return true;
	case CFA_DEFINE_REGISTER:
		program->row.base = read_unsigned(program);
		return true;
	case CFA_DEFINE_OFFSET:
		program->row.frame_size = read_unsigned(program);
		return true;
	case CFA_ARGUMENTS_SIZE:
		read_unsigned(program);
		return true;
	default:
		return false;
	}
}

static bool run(struct program *program)
{
	while (program->at < program->end && program->location <= program->target) {
		uint8_t operation = *program->at++, operand = operation & OPERAND_MASK;
		if (operation >= CFA_RESTORE)
			restore(program, operand);
		else if (operation >= CFA_OFFSET)
			save_at_offset(program, operand, false);
		else if (operation >= CFA_ADVANCE)
			program->location += operand * program->code_unit;
		else if (!run_extended(program, operation))
			return false;
	}
	return true;
}

// 0 for an encoding that is not understood.
static size_t encoded_size(uint8_t encoding)
{
	unsigned form = encoding & ENCODED_SIZE_MASK;

	return form == ENCODED_U32 ? 4 : form == ENCODED_U64 || form == ENCODED_POINTER ? 8 : 0;
}

static bool read_augmentation(struct program *program, const char *letters)
{
	int64_t size = read_unsigned(program);
	const uint8_t *data = program->at;

	program->at += size;
	for (; *letters; letters++) {
		if (*letters == 'R')
			program->address_encoding = *data++;
		else if (*letters == 'L')
			data++;
		else if (*letters == 'P' && encoded_size(*data))
			data += 1 + encoded_size(*data);
		else if (*letters == 'S')
			program->is_signal_frame = true;
		else if (*letters != 'B' && *letters != 'G') // these two have no data
			return false;
	}
	return true;
}

// Reads the part that many functions share, and runs its instructions.
static bool run_common_entry(struct program *program, const uint8_t *entry)
{
	const char *letters = (const char *)entry + 9;
	uint8_t version = entry[8];

	program->has_extra_data = letters[0] == 'z';
	if ((version != 1 && version != 3) || (letters[0] && !program->has_extra_data))
		return false;
	program->at = (const uint8_t *)letters + strlen(letters) + 1;
	program->end = entry + 4 + (uint32_t)load32(entry);
	program->code_unit = read_unsigned(program);
	program->data_unit = read_leb(program, true);
	program->return_column = read_unsigned(program);
	if ((program->has_extra_data && !read_augmentation(program, letters + 1)) || !run(program))
		return false;
	program->initial_fp_below = program->row.fp_below;
	program->initial_return_below = program->row.return_below;
	return true;
}

// Reads a function's start and size. False unless it holds the target.
static bool read_range(struct program *program)
{
	size_t size = encoded_size(program->address_encoding);
	unsigned base = program->address_encoding & ENCODED_BASE_MASK;

	if (!size || (base && base != ENCODED_FROM_HERE))
		return false;
	program->location = base ? (uintptr_t)program->at : 0;
	uint64_t start = read_fixed(program, size);
	program->location += size == sizeof(int32_t) ? (uint64_t)(int32_t)start : start;
	return program->target - program->location < read_fixed(program, size);
}

// The index is a sorted table of pairs: where a function starts, and where its entry is.
static const uint8_t *entry_before(const uint8_t *index, uintptr_t pc)
{
	const uint8_t *pairs = index + 12;
	size_t low = 0, high = (uint32_t)load32(index + 8);

	while (low < high) {
		size_t middle = (low + high) / 2;
		if ((uintptr_t)index + load32(pairs + 8 * middle) <= pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? index + load32(pairs + 8 * low - 4) : NULL;
}

static struct hcr_step step_of(struct row row)
{
	enum hcr_step_kind kind = row.base == HCR_DWARF_SP     ? HCR_STEP_FROM_SP
				  : row.base == HCR_DWARF_FP   ? HCR_STEP_FROM_FP
				  : row.base == STORED_NEAR_FP ? HCR_STEP_REALIGNED
							       : HCR_STEP_NONE;

	if (row.return_below < 0 || row.fp_below < HCR_SAVED_AT_FP)
		kind = HCR_STEP_NONE;
	return (struct hcr_step){kind, row.frame_size, row.fp_below, row.return_below};
}

// Apart from run_entry(), so that their frames are not on the stack together.
__attribute__((noinline)) static const uint8_t *find_entry(uintptr_t pc)
{
	static const uint8_t usual_index[] = {1, ENCODED_FROM_HERE | ENCODED_S32, ENCODED_U32,
					      ENCODED_FROM_INDEX | ENCODED_S32};
	struct hcr_object object;

	if (!hcr_object_at(pc, &object) || !object.frame_index ||
	    memcmp(object.frame_index, usual_index, sizeof(usual_index)) != 0)
		return NULL;
	return entry_before(object.frame_index, pc);
}

// An entry has its length, the way back to the common entry, the function's start and size, extra
// data, and instructions. Reads up to the extra data; false unless the function holds the target.
static bool open_entry(struct program *program, const uint8_t *entry)
{
	if (load32(entry) < 0 || !run_common_entry(program, entry + 4 - load32(entry + 4)))
		return false;
	program->at = entry + 8;
	program->end = entry + 4 + load32(entry);
	return read_range(program);
}

__attribute__((noinline)) static struct hcr_step run_entry(const uint8_t *entry, uintptr_t pc)
{
	const struct hcr_step none = {.kind = HCR_STEP_NONE};
	struct program program = {.target = pc, .row.base = ELSEWHERE};

	if (!open_entry(&program, entry))
		return none;
	if (program.is_signal_frame)
		return (struct hcr_step){.kind = HCR_STEP_SIGNAL};
	int64_t extra = program.has_extra_data ? read_unsigned(&program) : 0;
	program.at += extra;
	return run(&program) ? step_of(program.row) : none;
}

struct hcr_step hcr_cfi_step(uintptr_t pc)
{
	const uint8_t *entry = find_entry(pc);

	hcr_scrub_deeper();
	return entry ? run_entry(entry, pc) : (struct hcr_step){.kind = HCR_STEP_NONE};
}

__attribute__((noinline)) static bool is_described(const uint8_t *entry, uintptr_t pc)
{
	struct program program = {.target = pc};

	return open_entry(&program, entry);
}

// Such code says that it has no caller; or is assembly without unwind information, among functions
// that have some; or is the start of the function that makecontext() returns to.
bool hcr_cfi_is_stack_base(uintptr_t pc)
{
	const uintptr_t in_libc = (uintptr_t)getauxval;
	const uint8_t *entry = find_entry(pc - 1);
	struct hcr_object object;

	if (!entry || !hcr_object_at(pc - 1, &object))
		return false;
	if (is_described(entry, pc - 1))
		return run_entry(entry, pc - 1).return_below == UNDEFINED;
	if (is_described(entry_before(object.frame_index, pc), pc))
		return in_libc >= object.start && in_libc < object.end;
	return entry != entry_before(object.frame_index, UINTPTR_MAX);
}
