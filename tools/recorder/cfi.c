// SPDX-License-Identifier: MIT
// The tables belong to code that is running, so they are trusted as the C++ runtime trusts them.
#include "cfi.h"

#include <string.h>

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
	CFA_OFFSET_SIGNED = 0x11,
	CFA_NEGATE_RETURN_STATE = 0x2d,
	CFA_ARGUMENTS_SIZE = 0x2e,
	// These carry an operand in their low six bits.
	CFA_ADVANCE = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
	OPERAND_MASK = 0x3f,

	ENCODED_U32 = 0x03,
	ENCODED_S32 = 0x0b,
	ENCODED_FORM_MASK = 0x0f,
	ENCODED_FROM_HERE = 0x10,
	ENCODED_FROM_INDEX = 0x30,

	MOST_REMEMBERED = 4,
	// In place of a distance.
	UNDEFINED = -1,
	ELSEWHERE = -2,
};

struct row {
	int64_t base, frame_size, fp_below, return_below;
};

struct program {
	const uint8_t *at, *end;
	uintptr_t location, target;
	int64_t code_unit, data_unit, return_column;
	struct row row, initial, remembered[MOST_REMEMBERED];
	unsigned remembered_count;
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

	memcpy(&value, program->at, size);
	program->at += size;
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
	     column == HCR_DWARF_FP ? program->initial.fp_below : program->initial.return_below);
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
	case CFA_REGISTER:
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

// True where it says that functions' addresses have the usual encoding, and nothing strange.
static bool read_augmentation(struct program *program, const char *letters)
{
	int64_t size = read_unsigned(program);
	const uint8_t *data = program->at;
	bool is_usual = false;

	program->at += size;
	for (; *letters; letters++) {
		if (*letters == 'R') {
			is_usual = *data++ == (ENCODED_FROM_HERE | ENCODED_S32);
		} else if (*letters == 'L') {
			data++;
		} else if (*letters == 'P') {
			unsigned form = *data & ENCODED_FORM_MASK;
			if (form != ENCODED_S32 && form != ENCODED_U32)
				return false;
			data += 1 + sizeof(int32_t);
		} else if (*letters != 'B') {
			return false;
		}
	}
	return is_usual;
}

// Runs the part that many functions share.
static bool run_common_entry(struct program *program, const uint8_t *entry)
{
	const char *letters = (const char *)entry + 9;
	uint8_t version = entry[8];

	if ((version != 1 && version != 3) || letters[0] != 'z')
		return false;
	program->at = (const uint8_t *)letters + strlen(letters) + 1;
	program->end = entry + 4 + (uint32_t)load32(entry);
	program->code_unit = read_unsigned(program);
	program->data_unit = read_leb(program, true);
	program->return_column = read_unsigned(program);
	if (!read_augmentation(program, letters + 1) || !run(program))
		return false;
	program->initial = program->row;
	return true;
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
	if (row.return_below == UNDEFINED)
		return (struct hcr_step){.kind = HCR_STEP_NONE};
	if (row.return_below <= 0 || row.fp_below < 0 ||
	    (row.base != HCR_DWARF_SP && row.base != HCR_DWARF_FP))
		return (struct hcr_step){.kind = HCR_STEP_UNUSUAL};
	return (struct hcr_step){row.base == HCR_DWARF_SP ? HCR_STEP_FROM_SP : HCR_STEP_FROM_FP,
				 row.frame_size, row.fp_below, row.return_below};
}

struct hcr_step hcr_cfi_step(uintptr_t pc)
{
	static const uint8_t usual_index[] = {1, ENCODED_FROM_HERE | ENCODED_S32, ENCODED_U32,
					      ENCODED_FROM_INDEX | ENCODED_S32};
	const struct hcr_step none = {.kind = HCR_STEP_NONE}, unusual = {.kind = HCR_STEP_UNUSUAL};
	struct program program = {.target = pc, .row.base = ELSEWHERE};
	struct hcr_object object;

	if (!hcr_object_at(pc, &object) || !object.frame_index)
		return none;
	if (memcmp(object.frame_index, usual_index, sizeof(usual_index)) != 0)
		return unusual;
	const uint8_t *entry = entry_before(object.frame_index, pc);
	if (!entry)
		return none;

	// Its length, the way back to the common entry, the function's start and size, extra data.
	if (load32(entry) < 0 || !run_common_entry(&program, entry + 4 - load32(entry + 4)))
		return unusual;
	program.location = (uintptr_t)entry + 8 + load32(entry + 8);
	if (pc - program.location >= (uint32_t)load32(entry + 12))
		return none;
	program.at = entry + 16;
	program.end = entry + 4 + load32(entry);
	int64_t extra = read_unsigned(&program);
	program.at += extra;
	return run(&program) ? step_of(program.row) : unusual;
}
