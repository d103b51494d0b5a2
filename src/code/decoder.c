// Capstone takes about a microsecond for an instruction, and a large server has millions. But they
// have only some ten thousand forms, apart from x86's displacements and immediates. So each form is
// decoded once, and its operations are kept as a template under the bytes that come before those.
#include "code/decoder.h"

#include <elf.h>
#include <string.h>

enum {
	LONGEST_KEY = 7, // bytes; the eighth holds their number
	AARCH64_SIZE = 4,
	RECENT_BITS = 12,
};

struct span {
	uint8_t at, size;
};

struct form {
	uint32_t first_op;
	uint8_t op_count, size;
	struct span displacement, immediate;
};

struct hc_code_decoder {
	unsigned machine, word;
	csh handle;
	cs_insn *instruction;
	struct hc_map by_key; // to the index of a form
	HC_VEC(struct form) forms;
	hc_ops ops;
	struct recent_form {
		uint64_t key;
		struct form form;
	} recent[1 << RECENT_BITS]; // spares most look-ups in the map
	uint8_t key_sizes[1 << 16]; // by the first two bytes: a bit for each size in use
};

struct hc_code_decoder *hc_code_decoder_create(unsigned machine, unsigned word)
{
	bool is_arm = machine == EM_AARCH64;
	cs_mode mode = is_arm ? CS_MODE_ARM : word == 8 ? CS_MODE_64 : CS_MODE_32;
	csh handle;

	if (word != (machine == EM_386 ? 4 : 8) ||
	    (!is_arm && machine != EM_X86_64 && machine != EM_386) ||
	    cs_open(is_arm ? CS_ARCH_ARM64 : CS_ARCH_X86, mode, &handle) != CS_ERR_OK)
		return NULL;
	cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
	struct hc_code_decoder *decoder = HC_NEW(struct hc_code_decoder);
	decoder->machine = machine;
	decoder->word = word;
	decoder->handle = handle;
	decoder->instruction = cs_malloc(handle);
	if (!decoder->instruction)
		hc_alloc_fail();
	return decoder;
}

void hc_code_decoder_destroy(struct hc_code_decoder *decoder)
{
	if (!decoder)
		return;
	cs_free(decoder->instruction, 1);
	cs_close(&decoder->handle);
	hc_map_deinit(&decoder->by_key);
	free(decoder->forms.items);
	free(decoder->ops.items);
	free(decoder);
}

static uint64_t leading_bytes(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	if (size >= sizeof(value))
		memcpy(&value, bytes, sizeof(value));
	else
		memcpy(&value, bytes, size);
	return value;
}

static uint64_t key_of(uint64_t leading, unsigned size)
{
	return (leading & ((1ULL << 8 * size) - 1)) | (uint64_t)size << 8 * LONGEST_KEY;
}

static uint64_t signed_at(const uint8_t *bytes, size_t left, struct span span)
{
	unsigned unused = 64 - 8 * span.size;

	if (!span.size)
		return 0;
	return (int64_t)(leading_bytes(bytes + span.at, left - span.at) << unused) >> unused;
}

// Capstone 4 misstates the sizes of both fields after some prefixes, but not where they begin.
// Returns the bytes that come before them.
static unsigned find_fields(const cs_insn *instruction, struct form *form)
{
	const cs_x86_encoding *encoding = &instruction->detail->x86.encoding;
	unsigned end = form->size;

	if (encoding->imm_offset && encoding->imm_offset < end && end - encoding->imm_offset <= 8) {
		form->immediate = (struct span){encoding->imm_offset, end - encoding->imm_offset};
		end = encoding->imm_offset;
	}
	if (encoding->disp_offset && encoding->disp_offset < end &&
	    end - encoding->disp_offset <= 8) {
		form->displacement =
			(struct span){encoding->disp_offset, end - encoding->disp_offset};
		end = encoding->disp_offset;
	}
	return end;
}

static const struct form *learn(struct hc_code_decoder *decoder, const uint8_t *bytes, size_t size)
{
	uint64_t leading = leading_bytes(bytes, size), address = 0;
	bool is_arm = decoder->machine == EM_AARCH64;
	struct form form = {.first_op = decoder->ops.count, .size = AARCH64_SIZE};
	struct hc_lifted lifted = {0};
	unsigned key_size = AARCH64_SIZE;

	if (is_arm && size < AARCH64_SIZE)
		return NULL;
	if (!cs_disasm_iter(decoder->handle, &bytes, &size, &address, decoder->instruction)) {
		if (!is_arm)
			return NULL;
		// Newer than Capstone. Most such instructions name their result in the lowest bits.
		if ((leading & 31) != 31)
			hc_lift_copy(&lifted, leading & 31, HC_ANYTHING);
	} else if (is_arm) {
		hc_lift_aarch64(decoder->instruction, &lifted);
	} else {
		hc_lift_x86(decoder->handle, decoder->instruction, decoder->word, &lifted);
		form.size = decoder->instruction->size;
		key_size = find_fields(decoder->instruction, &form);
		if (lifted.needs_all_bytes)
			key_size = form.size;
	}
	for (unsigned i = 0; i < lifted.count; i++) {
		struct hc_op *op = &lifted.ops[i];
		if (op->kind <= HC_OP_LOAD && op->target >= HC_WRITABLE_REGISTERS)
			op->target = HC_SCRATCH + 1;
		if (op->target >= HC_ALL_REGISTERS || op->index >= HC_ALL_REGISTERS)
			continue;
		HC_PUSH(&decoder->ops, *op);
		form.op_count++;
	}
	if (key_size <= LONGEST_KEY) {
		*hc_map_at(&decoder->by_key, key_of(leading, key_size)) = decoder->forms.count;
		for (unsigned second = 0; second < (key_size == 1 ? 256U : 1); second++)
			decoder->key_sizes[(uint16_t)(leading ^ second << 8)] |= 1 << key_size;
	}
	HC_PUSH(&decoder->forms, form);
	return &HC_LAST(&decoder->forms);
}

static const struct form *form_at(struct hc_code_decoder *decoder, const uint8_t *bytes,
				  size_t size)
{
	uint64_t leading = leading_bytes(bytes, size);

	for (unsigned sizes = decoder->key_sizes[(uint16_t)leading]; sizes; sizes &= sizes - 1) {
		uint64_t key = key_of(leading, __builtin_ctz(sizes));
		struct recent_form *recent =
			&decoder->recent[key * 0x9e3779b97f4a7c15ULL >> (64 - RECENT_BITS)];
		if (recent->key != key) {
			const uint64_t *index = hc_map_find(&decoder->by_key, key);
			if (!index)
				continue;
			*recent = (struct recent_form){key, decoder->forms.items[*index]};
		}
		return recent->form.size <= size ? &recent->form : NULL;
	}
	return learn(decoder, bytes, size);
}

static void fill_in(struct hc_op *op, const struct form *form, const uint8_t *bytes, size_t left)
{
	uint64_t constant = op->constant;

	if (op->source == HC_FROM_DISPLACEMENT)
		constant += signed_at(bytes, left, form->displacement);
	else if (op->source == HC_FROM_IMMEDIATE)
		constant += signed_at(bytes, left, form->immediate);
	else if (op->source == HC_FROM_NEGATED_IMMEDIATE)
		constant -= signed_at(bytes, left, form->immediate);
	if (op->base >= HC_NEXT_PC) {
		constant += op->base == HC_NEXT_PC ? op->end : op->start & ~0xfffU;
		op->base = HC_MODULE;
	}
	op->constant = (int64_t)constant;
}

// i386 pads code with "lea esi, [esi + 0]".
static bool does_nothing(const struct hc_op *op)
{
	return op->source == HC_FROM_DISPLACEMENT && op->kind == HC_OP_SET &&
	       op->target == op->base && op->index == HC_ZERO && !op->constant;
}

void hc_code_decode(struct hc_code_decoder *decoder, const uint8_t *bytes, size_t size,
		    uint32_t address, hc_ops *out)
{
	out->count = 0;
	for (size_t at = 0; at < size;) {
		const struct form *form = form_at(decoder, bytes + at, size - at);
		if (!form) {
			HC_PUSH(out, hc_op_of(HC_OP_JUMP, decoder->word, HC_ZERO, HC_ANYTHING, 0));
			HC_LAST(out).start = HC_LAST(out).end = address + at;
			return;
		}
		HC_RESERVE(out, HC_MOST_OPS);
		for (unsigned i = 0; i < form->op_count; i++) {
			struct hc_op *op = &out->items[out->count];
			*op = decoder->ops.items[form->first_op + i];
			op->start = address + at;
			op->end = op->start + form->size;
			fill_in(op, form, bytes + at, size - at);
			out->count += !does_nothing(op);
		}
		at += form->size;
	}
}
